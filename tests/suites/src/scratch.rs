//! Throwaway cargo projects under `target/suites`, which share one build folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Artifact, Message, MetadataCommand, Package};
use serde_json::Value;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("this is tests/suites")
}

pub fn build_folder() -> PathBuf {
    repository().join("target/suites/build")
}

pub struct Project {
    pub root: PathBuf,
    /// Arguments that every test run of this project takes.
    pub test_args: Vec<String>,
    /// Parts of the names of tests that are not compared.
    pub skipped: &'static [&'static str],
}

impl Project {
    pub fn empty(name: &str) -> Self {
        let name = name.replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "");
        Self {
            root: repository().join("target/suites").join(name),
            test_args: Vec::new(),
            skipped: &[],
        }
    }

    /// A library with no code, whose manifest goes on with `tables`.
    pub fn new(name: &str, tables: &str) -> Result<Self> {
        let project = Self::empty(name);
        // In a shared build folder, cargo takes two packages of one name for the same package.
        let name = project
            .root
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .replace('.', "-");
        let package = format!("[package]\nname = \"suite-{name}\"\nedition = \"2021\"\n");
        project.write_manifest(&format!("{package}[lib]\ntest = false\n{tables}"))?;
        project.write("src/lib.rs", "")?;
        Ok(project)
    }

    pub fn write_manifest(&self, manifest: &str) -> Result<()> {
        self.write(
            "Cargo.toml",
            format!("{manifest}\n[workspace]\n[profile.dev]\ndebug = false\n"),
        )
    }

    /// Leaves an equal file alone, so that cargo does not build it again.
    pub fn write(&self, file: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
        let path = self.root.join(file);
        if fs::read(&path).is_ok_and(|old| old == contents.as_ref()) {
            return Ok(());
        }
        fs::create_dir_all(path.parent().expect("a file is in a folder"))?;
        fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn dependency(&self, name: &str) -> Result<Package> {
        let metadata = MetadataCommand::new().current_dir(&self.root).exec()?;
        let package = metadata
            .packages
            .into_iter()
            .find(|package| *package.name == name);
        package.with_context(|| format!("{} does not depend on {name}", self.root.display()))
    }

    /// libtest's arguments for leaving those out.
    pub fn skips(&self) -> impl Iterator<Item = &str> {
        self.skipped.iter().flat_map(|name| ["--skip", name])
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(&self.root)
            .env("CARGO_TARGET_DIR", build_folder());
        command.env("CARGO_INCREMENTAL", "0");
        command
    }

    /// `cargo dejasim test`, freshly built from this repository.
    pub fn simulate(&self) -> Result<Command> {
        let mut build = Command::new("cargo");
        build
            .current_dir(repository())
            .args(["build", "--quiet", "--package", "cargo-dejasim"]);
        let cli = executables(&mut build)?
            .pop()
            .and_then(|artifact| artifact.executable);
        let mut command = self.command(cli.context("cargo built no cargo-dejasim")?);
        command.args(["dejasim", "test"]).args(&self.test_args);
        Ok(command)
    }
}

/// Runs a cargo command that builds, and returns the programs that it made.
pub fn executables(cargo: &mut Command) -> Result<Vec<Artifact>> {
    cargo
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit());
    let output = cargo.output()?;
    ensure!(output.status.success(), "{cargo:?} failed");
    let built =
        Message::parse_stream(output.stdout.as_slice()).filter_map(|message| match message {
            Ok(Message::CompilerArtifact(artifact)) if artifact.executable.is_some() => {
                Some(artifact)
            }
            _ => None,
        });
    Ok(built.collect())
}

/// Runs `cargo dejasim test`, and keeps its reports in the project's `simulated.log`.
pub fn json_lines(project: &Project, simulate: &mut Command) -> Result<Vec<Value>> {
    let log = project.root.join("simulated.log");
    simulate
        .args(["--format", "json", "--"])
        .args(project.skips())
        .stderr(fs::File::create(&log)?);
    let lines = simulate.output()?.stdout;
    ensure!(
        !lines.is_empty(),
        "no test ran:\n{}",
        fs::read_to_string(log)?
    );
    Ok(serde_json::Deserializer::from_slice(&lines)
        .into_iter()
        .collect::<Result<_, _>>()?)
}
