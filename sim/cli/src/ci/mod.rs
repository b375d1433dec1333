//! Results for continuous integration.
//!
//! | Module | Job |
//! |---|---|
//! | [`record`] | a test's JSON line read back, and failures grouped by cause |
//! | [`shards`] | many shards' records as one run's |
//! | [`junit`] | JUnit XML |
//! | [`github`] | GitHub's annotations and job summary |

mod github;
mod junit;
mod record;
mod shards;

use std::io::Write;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use cargo_metadata::camino::Utf8Path;
use clap::Args;
use dejasim::replay::write_atomically;

pub use self::record::{Record, text};
pub use self::shards::{gaps, merge};
use crate::output::Printer;

/// The arguments of each verb that ends with a list of results.
#[derive(Args)]
#[command(next_help_heading = "Continuous integration")]
pub struct CiArgs {
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "PATH")]
    junit: Option<PathBuf>,
    /// Annotate failures and write a job summary [default: on in GitHub Actions]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    github: Option<bool>,
}

/// Reports the results once they are known.
pub struct Reporter<'a> {
    args: &'a CiArgs,
    printer: &'a Printer,
    /// Present under GitHub Actions.
    pause: Option<github::Pause>,
}

impl CiArgs {
    /// Call this before anything that a test said is printed.
    pub fn begin<'a>(&'a self, printer: &'a Printer) -> Reporter<'a> {
        let in_actions = || env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
        let is_on = self.github.unwrap_or_else(in_actions);
        Reporter {
            args: self,
            printer,
            pause: is_on.then(|| github::Pause::begin(printer)),
        }
    }
}

impl Reporter<'_> {
    /// `root` is the folder that the failures' relative paths start from, where it is known.
    pub fn finish(self, records: &[Record], root: Option<&Utf8Path>) -> Result<()> {
        if let Some(path) = &self.args.junit {
            write_atomically(path, junit::xml(records)?.as_bytes())
                .with_context(|| format!("could not write {}", path.display()))?;
        }
        let Some(pause) = self.pause else {
            return Ok(());
        };
        pause.end(self.printer);
        let checkout = env::var("GITHUB_WORKSPACE").unwrap_or_default();
        let inside = root.and_then(|root| root.strip_prefix(checkout).ok());
        for annotation in github::annotations(records, inside.filter(|it| it.is_relative())) {
            self.printer.say(annotation);
        }
        if let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) {
            let file = fs::File::options().create(true).append(true).open(&path);
            file.and_then(|mut file| file.write_all(github::summary(records).as_bytes()))
                .with_context(|| format!("could not write the job summary {}", path.display()))?;
        }
        Ok(())
    }
}
