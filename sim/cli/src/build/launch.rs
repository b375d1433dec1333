//! This program as cargo's test runner.
//!
//! Cargo gives each test binary a working folder and many variables, some from build scripts and
//! its configuration. Rather than work those out again, we have cargo start this program in the
//! binary's place, and print what it was given.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// The first argument when cargo calls back as a runner.
pub const MARKER: &str = "print-launch";

/// How cargo would have started a test binary.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub executable: PathBuf,
    pub working_folder: PathBuf,
    environment: Vec<(OsString, OsString)>,
    /// The user's own runner with its arguments, if there is one.
    #[serde(skip)]
    pub runner: Vec<OsString>,
}

impl Launch {
    /// Prints this process's launch as one line, among cargo's own JSON messages.
    pub fn print(executable: PathBuf) -> Result<()> {
        let launch = Self {
            executable,
            working_folder: env::current_dir()?,
            environment: env::vars_os().collect(),
            runner: Vec::new(),
        };
        println!("{}", serde_json::to_string(&launch)?);
        Ok(())
    }

    /// Undoes the variables that were set on `cargo` only to steer the build.
    pub fn restore_environment(&mut self, cargo: &Command) {
        for (name, _) in cargo.get_envs() {
            self.environment.retain(|(present, _)| present != name);
            self.environment
                .extend(env::var_os(name).map(|value| (name.to_owned(), value)));
        }
    }

    /// Starts the binary as cargo would, through the user's runner.
    pub fn command(&self) -> Command {
        self.command_through(&self.runner)
    }

    /// Starts the binary as cargo would, but through the program and arguments in `prefix`.
    pub fn command_through(&self, prefix: &[OsString]) -> Command {
        let mut words = prefix.to_vec();
        words.push(self.executable.clone().into());
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(&self.working_folder);
        command.env_clear().envs(self.environment.iter().cloned());
        command
    }
}
