//! `cargo dejasim test`

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use clap::Args;
use dejasim::replay::REPLAY_VARIABLE;

use super::Status;
use crate::ci::{CiArgs, Record};
use crate::output::Printer;
use crate::run::Case;
use crate::session::{Session, SweepArgs};
use crate::{children, schedule, shell};

/// Run each test on many seeds
#[derive(Args)]
#[command(after_help = "Examples:
  cargo dejasim test                                  every test, on 100 seeds each
  cargo dejasim test session --seeds 10000 --release  the tests with `session` in their names
  cargo dejasim test --load 50ms --faults             on a busy machine with a bad network
  cargo dejasim test --seed 17 -- --exact a::b        one run again
  cargo dejasim test --seed 17 --debugger gdb a::b    and under a debugger")]
pub struct Test {
    /// Build the tests and run none
    #[arg(long)]
    no_run: bool,
    /// Run one --seed of one test under this program, such as gdb, lldb or "rr record"
    #[arg(long, value_name = "COMMAND", requires = "seed")]
    debugger: Option<String>,
    /// A failure never stops the other tests, so this changes nothing
    #[arg(long, hide = true)]
    no_fail_fast: bool,
    #[command(flatten)]
    sweep: SweepArgs,
    #[command(flatten)]
    ci: CiArgs,
}

impl Test {
    pub fn run(self) -> Result<Status> {
        let request = self.sweep.request()?;
        let session = Session::build(self.sweep.cargo.clone())?;
        if self.no_run {
            return Ok(Status::Passed);
        }
        let plan = session.plan(&request)?;
        let printer = Printer::for_request(self.sweep.format, &request);
        if request.filter.list {
            printer.list(&plan);
            return Ok(Status::Passed);
        }
        if let Some(debugger) = &self.debugger {
            return debug(debugger, &plan.cases, None);
        }

        let started = Instant::now();
        let reporter = self.ci.begin(&printer);
        printer.starting(&plan);
        let verdicts = schedule::run_all(&plan.cases, &request, &printer)?;
        printer.summary(&plan, &verdicts, started.elapsed());
        let records: Vec<_> = verdicts.iter().map(Record::of).collect();
        reporter.finish(&records, Some(session.project.root()))?;
        Ok(Status::of(verdicts.iter().map(|verdict| verdict.outcome)))
    }
}

/// Becomes the debugger, which needs the terminal and its signals to itself.
pub(super) fn debug(debugger: &str, cases: &[Case], file: Option<&Path>) -> Result<Status> {
    let [case] = cases else {
        bail!(
            "--debugger needs exactly one test, and has {}; choose one with -p, --test and `-- --exact NAME`",
            shell::count(cases.len(), "test")
        );
    };
    let words = shlex::split(debugger).filter(|words| !words.is_empty());
    let mut words = words.with_context(|| format!("--debugger {debugger:?} is not a command"))?;
    for (program, separator) in [("gdb", "--args"), ("lldb", "--")] {
        if words[0].ends_with(program) && !words.iter().any(|word| word == separator) {
            words.push(separator.into());
        }
    }
    let prefix: Vec<_> = words.iter().map(OsString::from).collect();
    let mut command = case.test.binary.launch.command_through(&prefix);
    case.steer(&mut command);
    command.envs(file.map(|file| (REPLAY_VARIABLE, file)));
    children::kill_all();
    Err(command.exec()).with_context(|| format!("could not start {}", words[0]))
}
