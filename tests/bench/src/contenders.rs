//! Building each contender, and timing it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contender {
    Madsim,
    Turmoil,
    PausedTokio,
    Library,
    Layer,
}

/// What one process, with all that it started, cost.
#[derive(Clone, Copy)]
pub struct Cost {
    pub cpu: Duration,
    pub wall: Duration,
}

pub struct Builds {
    pub debug: bool,
}

fn here() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn children_cpu() -> Result<Duration> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok(Duration::from_micros(
        (usage.user_time() + usage.system_time()).num_microseconds() as u64,
    ))
}

pub fn time(command: &mut Command) -> Result<Cost> {
    let (cpu, wall) = (children_cpu()?, Instant::now());
    let output = command.stdout(Stdio::null()).output()?;
    ensure!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(Cost {
        wall: wall.elapsed(),
        cpu: children_cpu()? - cpu,
    })
}

impl Builds {
    fn binary(&self, target: &str, name: &str) -> PathBuf {
        here()
            .join(target)
            .join(if self.debug { "debug" } else { "release" })
            .join(name)
    }

    fn release(&self) -> Option<&'static str> {
        (!self.debug).then_some("--release")
    }

    pub fn build(&self) -> Result<()> {
        let cargo = |package: &str, target: &str| {
            let mut command = Command::new("cargo");
            command
                .current_dir(here())
                .args(["build", "-p", package, "--target-dir", target])
                .args(self.release());
            command
        };
        time(&mut cargo("on-library", "target"))?;
        time(&mut cargo("on-native", "target"))?;
        time(cargo("on-madsim", "target/madsim").env("RUSTFLAGS", "--cfg madsim"))?;
        time(
            Command::new("cargo")
                .current_dir(here().join("../.."))
                .args(["build", "-p", "cargo-dejasim", "--target-dir", "target"]),
        )?;
        time(&mut self.command(Contender::Layer, "session", 1, 1)).map(drop)
    }

    /// Every contender runs its seeds one at a time, at its default settings.
    pub fn command(
        &self,
        contender: Contender,
        workload: &str,
        operations: u64,
        seeds: u64,
    ) -> Command {
        let mut command = Command::new(match contender {
            Contender::Madsim => self.binary("target/madsim", "on-madsim"),
            Contender::Turmoil | Contender::PausedTokio => self.binary("target", "on-native"),
            Contender::Library => self.binary("target", "on-library"),
            Contender::Layer => here().join("../../target/debug/cargo-dejasim"),
        });
        let seeds = seeds.to_string();
        command
            .env("WORKLOAD", workload)
            .env("OPERATIONS", operations.to_string());
        match contender {
            Contender::Madsim => command
                .env("MADSIM_TEST_NUM", seeds)
                .env("MADSIM_TEST_SEED", "0"),
            Contender::Turmoil => command.env("SEEDS", seeds).arg("turmoil"),
            Contender::PausedTokio => command.env("SEEDS", seeds),
            Contender::Library => command
                .env("DEJASIM_SEEDS", seeds)
                .env("DEJASIM_WORKERS", "1"),
            Contender::Layer => command
                .current_dir(here().join("layer"))
                .arg("test")
                .args(self.release())
                .env("DEJASIM_SEEDS", seeds)
                .env("DEJASIM_WORKERS", "1"),
        };
        command
    }
}
