//! `cargo dejasim margins`

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use dejasim::load::Slowdown;
use dejasim::margins::{LimitKind, Margin};
use serde::Serialize;

use super::Status;
use crate::output::Printer;
use crate::run::{Case, Verdict};
use crate::schedule;
use crate::session::{Plan, Request, SweepArgs};
use crate::shell::HINT;

/// Report how close each timeout comes to firing, and under what load it does
#[derive(Args)]
#[command(after_help = "Examples:
  cargo dejasim margins                                   every timeout, on an idle machine
  cargo dejasim margins session --load 50ms --seeds 1000  with limits suggested for that load")]
pub struct Margins {
    #[command(flatten)]
    sweep: SweepArgs,
}

impl Margins {
    pub fn run(self) -> Result<Status> {
        let request = self.sweep.request()?;
        super::sweep(&self.sweep, &request, |plan, printer| {
            Self::measure(&request, plan, printer)
        })
    }

    fn measure(request: &Request, mut plan: Plan, mut printer: Printer) -> Result<Status> {
        printer.has_test_lines = false;
        let measuring = |case| {
            Case {
                measures_margins: true,
                ..case
            }
            .with("no_shrink", true)
        };
        plan.cases = plan.cases.into_iter().map(measuring).collect();

        let started = Instant::now();
        printer.starting(&plan);
        let verdicts = schedule::run_all(&plan.cases, request, &printer)?;
        printer.summary(&plan, &verdicts, started.elapsed());

        let mut all = dejasim::margins::Margins::default();
        verdicts
            .iter()
            .filter_map(margins_of)
            .for_each(|margins| all.merge(margins.clone()));
        printer.say(format_args!("\n{}", all.to_string().trim_end()));
        for (rank, margin) in all.timeouts.iter().enumerate() {
            let is_its_own =
                |other: &Margin| other.site == margin.site && other.tightest == margin.tightest;
            let found = plan.cases.iter().zip(&verdicts).find(|(_, verdict)| {
                margins_of(verdict).is_some_and(|margins| margins.timeouts.iter().any(is_its_own))
            });
            let (case, _) = found.expect("the tightest case is from one of the tests");
            let line = Line::new(margin, case);
            if rank == 0 {
                printer.say(format_args!(
                    "\n{HINT}the tightest case:{HINT:#} {}",
                    line.replay
                ));
            }
            printer.json(&line);
        }
        Ok(Status::of(verdicts.iter().map(|verdict| verdict.outcome)))
    }
}

fn margins_of<'a>(verdict: &'a Verdict) -> Option<&'a dejasim::margins::Margins> {
    verdict.report()?.margins.as_ref()
}

/// One timeout's line of JSON.
#[derive(Serialize)]
struct Line<'a> {
    site: &'a str,
    kind: LimitKind,
    limit_ms: serde_json::Number,
    limit_varies: bool,
    median_ms: serde_json::Number,
    p99_ms: serde_json::Number,
    worst_ms: serde_json::Number,
    used: f64,
    set: u64,
    fired: u64,
    fires_at_load_ms: Option<serde_json::Number>,
    fires_at_slowdown: Option<f64>,
    suggested_ms: Option<serde_json::Number>,
    package: &'a str,
    target: &'a str,
    test: &'a str,
    /// A string, since many readers of JSON round large numbers.
    seed: String,
    replay: String,
}

impl<'a> Line<'a> {
    /// `case` is the test of the tightest case.
    fn new(margin: &'a Margin, case: &'a Case) -> Self {
        let (tightest, test) = (&margin.tightest, &case.test);
        let given = case.given.clone().with("strategy", tightest.strategy);
        Self {
            site: &margin.site,
            kind: margin.kind,
            limit_ms: milliseconds(tightest.limit),
            limit_varies: margin.limit_varies,
            median_ms: milliseconds(margin.median()),
            p99_ms: milliseconds(margin.p99()),
            worst_ms: milliseconds(margin.worst),
            used: tightest.used,
            set: margin.set,
            fired: margin.fired,
            fires_at_load_ms: margin.fires_at_load.map(milliseconds),
            fires_at_slowdown: margin.fires_at_slowdown.map(Slowdown::factor),
            suggested_ms: margin.suggested_limit().map(milliseconds),
            package: &test.binary.package,
            target: &test.binary.target,
            test: &test.name,
            seed: tightest.seed.to_string(),
            replay: case
                .session
                .replay_command(test, &[("seed", tightest.seed)], &given),
        }
    }
}

/// A whole number where it can be, which readers take as an integer and as a float alike.
fn milliseconds(time: Duration) -> serde_json::Number {
    let fraction = serde_json::Number::from_f64(time.as_nanos() as f64 / 1e6);
    let is_whole = time.subsec_nanos().is_multiple_of(1_000_000);
    fraction
        .filter(|_| !is_whole)
        .unwrap_or((time.as_millis() as u64).into())
}
