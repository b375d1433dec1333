//! `cargo dejasim trace`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use dejasim::{Divergence, Event, Report, Run};

use super::{Status, duration, view};
use crate::output::{Format, Printer};
use crate::replay::{Replay, ReplayArgs};
use crate::timeline::{self, Cast};

/// How many events are shown on each side of a difference.
const CONTEXT: usize = 6;

/// Print a failure's trace, compare it with another run, or export it for Perfetto
#[derive(Args)]
#[command(after_help = "Examples:
  cargo dejasim trace FILE --task 3 --task reader   two tasks, by number and by name
  cargo dejasim trace FILE --node server --from 30s
  cargo dejasim trace FILE --diff                   where it parts from the nearest passing run
  cargo dejasim trace FILE --chrome trace.json      for ui.perfetto.dev")]
pub struct Trace {
    /// Take the nearest passing run, in place of the failing one
    #[arg(long, conflicts_with = "diff")]
    passing: bool,
    /// Show the first difference from the nearest passing run, or from the run in OTHER
    #[arg(long, value_name = "OTHER", conflicts_with_all = ["chrome", "Selection"])]
    diff: Option<Option<PathBuf>>,
    /// Write the trace in Chrome's format
    #[arg(long, value_name = "OUT", conflicts_with = "Selection")]
    chrome: Option<PathBuf>,
    /// With `json`, one object an event
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    source: ReplayArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Filters")]
struct Selection {
    /// Only this task: its number, or part of its name or of its spawn's file:line
    #[arg(long)]
    task: Vec<String>,
    /// Only the tasks on this node
    #[arg(long, value_name = "NAME")]
    node: Vec<String>,
    /// Only from this virtual time on, such as 1500ms
    #[arg(long, value_name = "TIME", value_parser = duration)]
    from: Option<Duration>,
    /// Only up to and including this virtual time
    #[arg(long, value_name = "TIME", value_parser = duration)]
    to: Option<Duration>,
}

impl Trace {
    pub fn run(self) -> Result<Status> {
        let traced = |file| -> Result<Report> {
            let replay = Replay::build(file, self.source.cargo.clone())?;
            let report = replay.run(true)?.report().cloned();
            Ok(report.expect("a replay has a report"))
        };
        let report = traced(&self.source.file)?;
        let printer = Printer::new(self.format);
        let run = pick(&report, self.passing)?;
        match (&self.diff, &self.chrome) {
            (Some(Some(other)), _) => compare(run, pick(&traced(other)?, false)?, &printer),
            (Some(None), _) => compare(run, pick(&report, true)?, &printer),
            (None, Some(out)) => {
                return view::export(&self.source.file, out, &timeline::chrome(run));
            }
            (None, None) => {
                let mut run = run.clone();
                self.selection.apply(&mut run.trace)?;
                match self.format {
                    Format::Human => printer.say(run.to_string().trim_end()),
                    Format::Json => run.trace.iter().for_each(|event| printer.json(event)),
                }
            }
        }
        Ok(Status::Passed)
    }
}

fn pick(report: &Report, passing: bool) -> Result<&Run> {
    let run = match passing {
        true => report.replayed.as_ref().and_then(|it| it.passing.as_ref()),
        false => report.run.as_ref(),
    };
    run.context(match report.failure() {
        Some(_) => "no passing run was found: the test fails on every schedule that was tried",
        None => "the file's run passes now, so there is no failing run to set it against",
    })
}

fn compare(first: &Run, second: &Run, printer: &Printer) {
    let divergence = Divergence::between(&first.trace, &second.trace);
    printer.json(&divergence);
    let Some(divergence) = divergence else {
        return printer.say("the two runs have the same events");
    };
    let start = |run: &Run, side: usize| {
        let is_first = |event: &Event| Some(event) == divergence.events[side].as_ref();
        run.trace
            .iter()
            .position(is_first)
            .unwrap_or(run.trace.len())
    };
    let shared = &first.trace[..start(first, 0)];
    printer.say(format_args!(
        "the runs agree on {} events, up to:",
        divergence.shared
    ));
    let last_shared = &shared[shared.len().saturating_sub(CONTEXT)..];
    last_shared
        .iter()
        .for_each(|event| printer.say(format_args!("  {event}")));
    for (side, (run, which, mark)) in [(first, "first", '-'), (second, "second", '+')]
        .into_iter()
        .enumerate()
    {
        let ending = if run.failure.is_some() {
            "fails"
        } else {
            "passes"
        };
        printer.say(format_args!("then the {which}, which {ending}:"));
        let rest = run.trace[start(run, side)..].iter().take(CONTEXT);
        rest.for_each(|event| printer.say(format_args!("{mark} {event}")));
    }
}

impl Selection {
    fn apply(&self, trace: &mut Vec<Event>) -> Result<()> {
        let cast = Cast::of(trace);
        let mut tasks = Vec::new();
        for wanted in self.task.iter().map(|wanted| wanted.trim().to_lowercase()) {
            let found = cast
                .tasks
                .iter()
                .filter(|task| match wanted.parse::<u64>() {
                    Ok(number) => task.number == number,
                    Err(_) => format!("{} {}", task.name, task.site)
                        .to_lowercase()
                        .contains(&wanted),
                });
            let before = tasks.len();
            tasks.extend(found.map(|task| task.number));
            if tasks.len() == before {
                bail!("no task in the trace has the number, name or spawn site {wanted:?}");
            }
        }
        tasks.sort_unstable();
        let mut nodes = Vec::new();
        for wanted in &self.node {
            let is_wanted = |name: &String| name.eq_ignore_ascii_case(wanted.trim());
            let index = cast.nodes.iter().position(is_wanted).with_context(|| {
                format!("the trace has no node {wanted:?}; it has {:?}", cast.nodes)
            })?;
            nodes.push(index as u64);
        }
        let times = self.from.unwrap_or_default()..=self.to.unwrap_or(Duration::MAX);
        trace.retain(|event| {
            (tasks.is_empty() || tasks.binary_search(&event.task).is_ok())
                && (nodes.is_empty() || nodes.contains(&event.node))
                && times.contains(&event.time)
        });
        Ok(())
    }
}
