//! Building and running dejasim and the peers, all in release and on one core.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// Trials begin this many seeds apart, so that none overlap.
const TRIAL_SPACING: u64 = 1_000_003;

/// One search for one bug.
#[derive(Clone, Copy)]
pub struct Trial {
    /// Up to and including the first that failed, if one did.
    pub seeds: Option<u64>,
    /// Wall time of the test's process.
    pub seconds: f64,
}

fn here() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Printing a panic's backtrace takes longer than most searches.
fn contender(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env("RUST_BACKTRACE", "0");
    command
}

fn succeed(command: &mut Command) -> Result<Output> {
    let output = command
        .output()
        .with_context(|| format!("cannot start {command:?}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed:\n{errors}");
    Ok(output)
}

pub fn build_dejasim() -> Result<()> {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(here().join("../.."));
    succeed(cargo.args(["build", "-p", "cargo-dejasim", "--target-dir", "target"])).map(drop)
}

/// One test's JSON line from `cargo dejasim`, and the time on its status line.
pub struct Verdict {
    pub line: Value,
    pub seconds: f64,
}

impl Verdict {
    pub fn text(&self, field: &str) -> &str {
        self.line[field].as_str().unwrap_or("")
    }

    pub fn case(&self) -> &str {
        self.text("test").split("::").next().unwrap_or("")
    }

    pub fn trial(&self) -> Trial {
        let failed = self.text("outcome") == "failed";
        Trial {
            seeds: self.line["seeds_run"].as_u64().filter(|_| failed),
            seconds: self.seconds,
        }
    }
}

/// Runs a verb of `cargo dejasim` on the cases.
pub fn dejasim(verb: &str, arguments: &[&str]) -> Result<Vec<Verdict>> {
    let mut command = contender(here().join("../../target/debug/cargo-dejasim"));
    command
        .current_dir(here().join("cases"))
        .env("NO_COLOR", "1");
    let output = command
        .args([verb, "--format", "json"])
        .args(arguments)
        .output()?;
    let status = String::from_utf8_lossy(&output.stderr);
    ensure!(
        matches!(output.status.code(), Some(0 | 1)),
        "{command:?} failed:\n{status}"
    );
    let seconds = |test: &str| {
        let line = status
            .lines()
            .find(|line| line.contains(&format!(" {test} (")))?;
        line.split_once('[')?
            .1
            .split_once("s]")?
            .0
            .trim()
            .parse()
            .ok()
    };
    let verdict = |line: &str| {
        let line: Value = serde_json::from_str(line)?;
        let seconds = line["test"].as_str().and_then(seconds).unwrap_or(f64::NAN);
        Ok(Verdict { line, seconds })
    };
    String::from_utf8(output.stdout)?
        .lines()
        .map(verdict)
        .collect()
}

/// One trial of the planted form of each of `cases`, or of all if that is empty.
pub fn sweep(cases: &[&str], trial: u64, seeds: u64, options: &[&str]) -> Result<Vec<Verdict>> {
    let (first_seed, seeds) = ((trial * TRIAL_SPACING).to_string(), seeds.to_string());
    let tests: Vec<_> = cases
        .iter()
        .map(|case| format!("{case}::planted"))
        .collect();
    let mut arguments = vec![
        "--release",
        "--workers",
        "1",
        "--first-seed",
        &first_seed,
        "--seeds",
        &seeds,
    ];
    arguments.extend(options);
    arguments.extend([
        "--",
        if cases.is_empty() {
            "::planted"
        } else {
            "--exact"
        },
    ]);
    arguments.extend(tests.iter().map(String::as_str));
    dejasim("test", &arguments)
}

pub struct Peer(PathBuf);

impl Peer {
    pub fn build(name: &str) -> Result<Peer> {
        let (folder, mut cargo) = (here().join(name), Command::new("cargo"));
        if name == "madsim" {
            cargo.env("RUSTFLAGS", "--cfg madsim");
        }
        succeed(
            cargo
                .current_dir(&folder)
                .args(["build", "--release", "--target-dir", "target"]),
        )?;
        Ok(Peer(folder.join(format!("target/release/on-{name}"))))
    }

    pub fn cases(&self) -> Result<Vec<String>> {
        let listed = String::from_utf8(succeed(&mut contender(&self.0))?.stdout)?;
        Ok(listed.lines().map(String::from).collect())
    }

    pub fn search(&self, case: &str, strategy: &str, trial: u64, seeds: u64) -> Result<Trial> {
        let numbers = [trial * TRIAL_SPACING, seeds].map(|number| number.to_string());
        let started = Instant::now();
        let output = succeed(contender(&self.0).args([case, strategy]).args(numbers))?;
        Ok(Trial {
            seeds: String::from_utf8(output.stdout)?.trim().parse().ok(),
            seconds: started.elapsed().as_secs_f64(),
        })
    }
}
