//! `cargo dejasim replay`

use anyhow::Result;
use clap::Args;
use dejasim::Outcome;

use super::Status;
use crate::output::{Format, Printer, text};
use crate::replay::ReplayArgs;
use crate::{debugger, shell};

/// Run the failure in a replay file again, and say what became of it
#[derive(Args)]
#[command(after_help = "Example:
  cargo dejasim replay target/dejasim/replays/FILE.json

Exit status:
  0  mended: the run passes, and so do the schedules near it
  1  the test fails, as recorded or in another way
  2  the file cannot be read, its test is unknown, or the build failed")]
pub struct Replay {
    /// With `json`, one object on stdout, and all text on stderr
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Run the recorded run under this program, such as gdb, lldb or "rr record"
    #[arg(long, value_name = "COMMAND")]
    debugger: Option<String>,
    #[command(flatten)]
    source: ReplayArgs,
}

impl Replay {
    pub fn run(self) -> Result<Status> {
        let replay = self.source.build()?;
        if let Some(debugger) = &self.debugger {
            let case = replay.case()?.with("seed", replay.file.seed);
            return debugger::exec(debugger, &[case], Some(&replay.path));
        }
        let verdict = replay.run(false)?;
        let printer = Printer::new(self.format);
        printer.finished(&verdict);
        let report = verdict.report().expect("a replay has a report");
        match verdict.outcome {
            Outcome::Passed => printer.say(report.to_string().trim_end()),
            _ => printer.say(text::problem(&verdict)),
        }
        if report.replayed.as_ref().is_some_and(|it| !it.is_identical) {
            shell::note(format_args!("recorded with {}", replay.file.versions));
        }
        Ok(Status::of([verdict.outcome]))
    }
}
