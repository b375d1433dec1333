//! `cargo dejasim test`

use std::time::Instant;

use anyhow::Result;
use clap::Args;

use super::Status;
use crate::ci::{CiArgs, Record};
use crate::output::Printer;
use crate::session::{Plan, Request, Session, SweepArgs};
use crate::{debugger, kept, schedule, shell};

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
        if self.no_run {
            return Session::build(self.sweep.cargo).map(|_| Status::Passed);
        }
        super::sweep(&self.sweep, &request, |plan, printer| {
            self.test(&request, &plan, &printer)
        })
    }

    fn test(&self, request: &Request, plan: &Plan, printer: &Printer) -> Result<Status> {
        if let Some(debugger) = &self.debugger {
            return debugger::exec(debugger, &plan.cases, None);
        }

        let started = Instant::now();
        let reporter = self.ci.begin(printer);
        printer.starting(plan);
        let verdicts = schedule::run_all(&plan.cases, request, printer)?;
        printer.summary(plan, &verdicts, started.elapsed());
        let options = request.options.resolve();
        if options.kept && options.seed.is_none() {
            kept::strays(plan).iter().for_each(shell::warning);
        }
        let records: Vec<_> = verdicts.iter().map(Record::of).collect();
        reporter.finish(&records, Some(plan.session.project.root()))?;
        Ok(Status::of(verdicts.iter().map(|verdict| verdict.outcome)))
    }
}
