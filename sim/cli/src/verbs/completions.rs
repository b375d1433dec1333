//! `cargo dejasim completions`

use std::io::Write;

use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{CommandLine, Status};

/// Print a shell's completion script for `cargo-dejasim`
#[derive(Args)]
#[command(after_help = "Examples:
  cargo dejasim completions bash > ~/.local/share/bash-completion/completions/cargo-dejasim
  cargo dejasim completions fish > ~/.config/fish/completions/cargo-dejasim.fish
  cargo dejasim completions zsh > ~/.zfunc/_cargo-dejasim")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<Status> {
        // A script for `cargo` itself would displace cargo's own completions.
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut CommandLine::command(),
            "cargo-dejasim",
            &mut script,
        );
        std::io::stdout().write_all(&script)?;
        Ok(Status::Passed)
    }
}
