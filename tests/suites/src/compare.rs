//! Runs a project's tests on real tokio and on the simulator, and lists those that differ.

use std::collections::BTreeMap;
use std::fs;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;
use wait_timeout::ChildExt;

use crate::scratch::{Project, executables, json_lines};

const REAL_TEST_LIMIT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Run {
    /// The simulator's strategy.
    #[arg(long, default_value = "fifo")]
    strategy: String,
    /// Seeds for each test.
    #[arg(long, default_value = "1")]
    seeds: String,
    /// The percentage that has to pass.
    #[arg(long, default_value_t = 95)]
    required: usize,
}

impl Run {
    /// Whether enough of the tests that pass on real tokio pass on the simulator.
    pub fn compare(&self, project: &Project) -> Result<bool> {
        let real = passing_on_real_tokio(project)?;
        ensure!(!real.is_empty(), "no test passes on real tokio");
        let simulated = self.simulate(project)?;
        let mut passed = 0;
        for test in &real {
            match simulated.get(test) {
                Some(line) if line["outcome"] == "passed" => passed += 1,
                Some(line) => {
                    let message = line["message"].as_str().unwrap_or_default();
                    let first_line = message.lines().next().unwrap_or_default();
                    println!("{test}: {}: {first_line}", text(&line["outcome"]));
                }
                None => println!("{test}: did not run"),
            }
        }
        let (total, percent) = (real.len(), 100.0 * passed as f64 / real.len() as f64);
        println!("{passed} of the {total} tests that pass on real tokio pass ({percent:.1}%)");
        Ok(passed * 100 >= total * self.required)
    }

    fn simulate(&self, project: &Project) -> Result<BTreeMap<String, Value>> {
        let mut command = project.simulate()?;
        command.args([
            "--no-shrink",
            "--strategy",
            &self.strategy,
            "--seeds",
            &self.seeds,
        ]);
        let name = |line: &Value| format!("{} {}", text(&line["target"]), text(&line["test"]));
        let lines = json_lines(project, &mut command)?.into_iter();
        Ok(lines.map(|line| (name(&line), line)).collect())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Each test gets a process, as under the simulator. The list is kept beside each binary, whose
/// name changes with the versions that went into it.
fn passing_on_real_tokio(project: &Project) -> Result<Vec<String>> {
    let mut build = project.command("cargo");
    build.args(["test", "--no-run"]).args(&project.test_args);
    let mut passing = Vec::new();
    for artifact in executables(&mut build)?
        .into_iter()
        .filter(|built| built.profile.test)
    {
        let binary = artifact.executable.expect("only programs are listed");
        let kept = binary.with_extension("passing");
        if !kept.exists() {
            eprintln!("running {} on real tokio", artifact.target.name);
            let list = project
                .command(&binary)
                .args(["--list", "--format", "terse"])
                .args(project.skips())
                .output()?;
            let mut names = String::new();
            for line in String::from_utf8(list.stdout)?.lines() {
                if let Some(test) = line.strip_suffix(": test")
                    && passes(project, binary.as_str(), test)?
                {
                    names.extend([test, "\n"]);
                }
            }
            fs::write(&kept, names)?;
        }
        let target = &artifact.target.name;
        passing.extend(
            fs::read_to_string(kept)?
                .lines()
                .map(|test| format!("{target} {test}")),
        );
    }
    passing.sort();
    Ok(passing)
}

fn passes(project: &Project, binary: &str, test: &str) -> Result<bool> {
    let log = project.root.join("real.log");
    let mut command = project.command(binary);
    command
        .args(["--exact", test])
        .stdout(fs::File::create(&log)?)
        .stderr(Stdio::null());
    let mut child = command.stdin(Stdio::null()).spawn()?;
    if child.wait_timeout(REAL_TEST_LIMIT)?.is_none() {
        child.kill()?;
        child.wait()?;
    }
    // An ignored test exits with success too.
    Ok(String::from_utf8_lossy(&fs::read(log)?).contains("test result: ok. 1 passed"))
}
