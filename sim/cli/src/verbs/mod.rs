//! The command line. Each verb has a file with its arguments and a `run`.

mod completions;
mod fuzz;
mod keep;
mod margins;
mod merge;
mod replay;
mod test;
mod trace;
mod view;

use std::time::Duration;

use anyhow::Result;
use clap::builder::styling::{AnsiColor, Styles};
use clap::{ColorChoice, Parser, Subcommand};
use dejasim::Outcome;

use crate::output::Printer;
use crate::session::{Plan, Request, Session, SweepArgs};
use crate::shell;

const STYLES: Styles = Styles::styled()
    .header(shell::GOOD)
    .usage(shell::GOOD)
    .literal(shell::HINT)
    .placeholder(AnsiColor::Cyan.on_default());

/// Runs tokio tests on a deterministic simulator: a virtual clock, many seeded schedules, and a
/// replay for every failure.
#[derive(Parser)]
#[command(name = "cargo-dejasim", bin_name = "cargo dejasim", version, styles = STYLES)]
#[command(after_help = "Exit status:
  0  every test passed
  1  a test failed
  2  usage or build error
  3  none failed, but one was unsupported or non-deterministic")]
struct CommandLine {
    /// When to use colour
    #[arg(
        long,
        global = true,
        value_name = "WHEN",
        env = "CARGO_TERM_COLOR",
        default_value_t,
        ignore_case = true
    )]
    color: ColorChoice,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
#[command(args_override_self = true)]
enum Verb {
    Test(Box<test::Test>),
    Fuzz(Box<fuzz::Fuzz>),
    Margins(Box<margins::Margins>),
    Replay(Box<replay::Replay>),
    View(Box<view::View>),
    Trace(Box<trace::Trace>),
    Keep(Box<keep::Keep>),
    Merge(Box<merge::Merge>),
    Completions(completions::Completions),
}

pub fn run() -> Result<Status> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    // Cargo passes the subcommand's name along, and a direct call does not.
    if arguments.get(1).is_some_and(|word| word == "dejasim") {
        arguments.remove(1);
    }
    let line = CommandLine::parse_from(arguments);
    shell::choose_colour(line.color);
    match line.verb {
        Verb::Test(verb) => verb.run(),
        Verb::Fuzz(verb) => verb.run(),
        Verb::Margins(verb) => verb.run(),
        Verb::Replay(verb) => verb.run(),
        Verb::View(verb) => verb.run(),
        Verb::Trace(verb) => verb.run(),
        Verb::Keep(verb) => verb.run(),
        Verb::Merge(verb) => verb.run(),
        Verb::Completions(verb) => verb.run(),
    }
}

/// Builds the project and hands `verb` the tests that `request` picks, unless it asks for their list.
fn sweep(
    args: &SweepArgs,
    request: &Request,
    verb: impl FnOnce(Plan, Printer) -> Result<Status>,
) -> Result<Status> {
    let session = Session::build(args.cargo.clone())?;
    let plan = session.plan(request)?;
    let printer = Printer::for_request(args.format, request);
    if request.filter.list {
        printer.list(&plan);
        return Ok(Status::Passed);
    }
    verb(plan, printer)
}

fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    humantime::parse_duration(&text.trim().to_lowercase())
}

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Passed = 0,
    Failed = 1,
    /// A usage or build error.
    Error = 2,
    /// None failed, but one was unsupported or non-deterministic.
    Undecided = 3,
}

impl Status {
    pub fn of(outcomes: impl IntoIterator<Item = Outcome>) -> Self {
        outcomes
            .into_iter()
            .fold(Self::Passed, |status, outcome| match (status, outcome) {
                (Self::Failed, _) | (_, Outcome::Failed) => Self::Failed,
                (_, Outcome::Passed) => status,
                (_, Outcome::Unsupported | Outcome::Nondeterministic) => Self::Undecided,
            })
    }
}
