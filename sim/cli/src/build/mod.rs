//! Builds a project's test binaries on the simulator, with one run of `cargo test`.
//!
//! Cargo calls back into this program twice over: as [`rustc`]'s wrapper, and to [`launch`] each
//! binary.

mod launch;
mod rustc;

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::{Artifact, Message, Target};

pub use self::launch::Launch;
use crate::project::Project;
use crate::swap::Swap;
use crate::{cargo, children, shell};

/// A built test binary.
pub struct Binary {
    pub package: String,
    /// The name of its target.
    pub target: String,
    /// The kind of its target, as in cargo's flag for it: `lib`, `bin`, `test`, `example`, `bench`.
    pub kind: &'static str,
    /// False for `harness = false`: the binary is one test, with a `main` of its own.
    pub uses_libtest: bool,
    pub launch: Launch,
}

/// If cargo has started this process in the course of [`build`], does what it asks.
pub fn answer_cargo() -> Option<Result<()>> {
    let sources = env::var_os(rustc::SOURCES)?;
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    Some(match &arguments[..] {
        [marker, executable, ..] if marker == launch::MARKER => Launch::print(executable.into()),
        _ => rustc::run(arguments, Path::new(&sources)),
    })
}

/// Builds the test binaries that the project's cargo arguments select, in cargo's order.
pub fn build(project: &Project) -> Result<Vec<Binary>> {
    for _attempt in 0..2 {
        let swap = Swap::prepare(project)?;
        let binaries = run_cargo(project, &mut cargo_test(project, &swap)?)?;
        if swap.is_current(project)? {
            return Ok(binaries);
        }
    }
    bail!("the project's manifests or lock file keep changing during the build; try again")
}

fn cargo_test(project: &Project, swap: &Swap) -> Result<Command> {
    let cargo = &project.cargo;
    let mut command = swap.command(cargo, "test");
    command.args(cargo.args.package_arguments());
    command.args(cargo.args.target_arguments());
    command.args(cargo.args.compile_arguments());
    command.args(cargo.args.progress_arguments());
    command.arg("--message-format=json-render-diagnostics");

    let folder = project.folder.join("build");
    command.arg("--target-dir").arg(&folder);
    command.args(cargo::config("build.build-dir", folder.as_str()));

    let program = env::current_exe()?;
    command
        .env("RUSTC_WRAPPER", &program)
        .env(rustc::SOURCES, &swap.sources);
    command.envs(
        cargo
            .rustc_wrapper
            .as_ref()
            .map(|path| (rustc::USERS_WRAPPER, path)),
    );
    // Only the variable overrides a runner of the user's in every form, and cargo splits it at spaces.
    let runner = match program.to_str() {
        Some(path) if !path.contains(char::is_whitespace) => path.to_owned(),
        _ => format!("/proc/{}/exe", std::process::id()),
    };
    let platform = cargo.platform.to_uppercase().replace(['-', '.'], "_");
    command.env(
        format!("CARGO_TARGET_{platform}_RUNNER"),
        format!("{runner} {}", launch::MARKER),
    );

    // Cargo's messages pass through a pipe, so it cannot see for itself where they end up.
    command.args([
        "--color",
        if shell::is_coloured() {
            "always"
        } else {
            "never"
        },
    ]);
    if let Some((_, width)) = console::Term::stderr().size_checked() {
        command.args(cargo::config("term.progress.when", "always"));
        command.args(cargo::config("term.progress.width", i64::from(width)));
    }
    Ok(command)
}

fn run_cargo(project: &Project, command: &mut Command) -> Result<Vec<Binary>> {
    let mut child = children::spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let stderr = child.stderr.take().expect("piped above");
    let relay = thread::spawn(|| relay_progress(stderr));
    let output = child.wait_with_output()?;
    drop(relay.join());
    ensure!(output.status.success(), "the tests did not build");

    let mut artifacts = HashMap::new();
    let mut binaries = Vec::new();
    for message in Message::parse_stream(&output.stdout[..]) {
        match message? {
            Message::CompilerArtifact(artifact) => {
                if let Some(executable) = artifact.executable.clone() {
                    artifacts.insert(executable.into_std_path_buf(), artifact);
                }
            }
            // Anything else that is not cargo's own was printed by a procedural macro.
            Message::TextLine(line) => {
                let Ok(mut launch) = serde_json::from_str::<Launch>(&line) else {
                    continue;
                };
                launch.restore_environment(command);
                launch.runner.clone_from(&project.cargo.runner);
                let artifact = artifacts.get(&launch.executable);
                let artifact = artifact.context("cargo ran a binary that it did not report")?;
                binaries.push(describe(artifact, launch)?);
            }
            _ => {}
        }
    }
    Ok(binaries)
}

/// Passes on cargo's messages and progress bar, but not its claims to be running the tests.
fn relay_progress(cargo: impl Read) -> io::Result<()> {
    let mut cargo = BufReader::new(cargo);
    let mut line = Vec::new();
    loop {
        let available = cargo.fill_buf()?;
        if available.is_empty() {
            return io::stderr().write_all(&line);
        }
        let end = available.iter().position(|byte| b"\r\n".contains(byte));
        let length = end.map_or(available.len(), |end| end + 1);
        line.extend(&available[..length]);
        cargo.consume(length);
        if end.is_some() {
            let text = String::from_utf8_lossy(&line);
            let plain = console::strip_ansi_codes(&text);
            if !(plain.starts_with("     Running ") && plain.trim_end().ends_with(')')) {
                drop(io::stderr().write_all(&line));
            }
            line.clear();
        }
    }
}

fn describe(artifact: &Artifact, launch: Launch) -> Result<Binary> {
    let manifest: toml::Table = fs::read_to_string(&artifact.manifest_path)?.parse()?;
    let target = &artifact.target;
    let kind = kind(target);
    let declared = match manifest.get(kind) {
        Some(toml::Value::Array(targets)) => targets.iter().find(|declared| {
            declared.get("name").and_then(toml::Value::as_str) == Some(&target.name)
        }),
        library => library,
    };
    let harness = declared.and_then(|declared| declared.get("harness")?.as_bool());
    let package = manifest
        .get("package")
        .and_then(|package| package.get("name")?.as_str());
    Ok(Binary {
        package: package.context("a manifest names no package")?.to_owned(),
        target: target.name.clone(),
        kind,
        uses_libtest: harness.unwrap_or(true),
        launch,
    })
}

/// The kind of a target, as in cargo's flag for it.
pub fn kind(target: &Target) -> &'static str {
    let kinds = [
        (target.is_test(), "test"),
        (target.is_bin(), "bin"),
        (target.is_example(), "example"),
        (target.is_bench(), "bench"),
    ];
    kinds
        .iter()
        .find(|(matches, _)| *matches)
        .map_or("lib", |(_, kind)| kind)
}
