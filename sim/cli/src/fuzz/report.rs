//! Shows a campaign while it runs, and at its end.

use std::time::Duration;

use dejasim::{Outcome, Sometimes};
use indicatif::{HumanCount, ProgressBar};
use serde::Serialize;

use super::{Campaign, Tally};
use crate::output::{Printer, json, text};
use crate::run::Verdict;
use crate::shell::{self, BAD, GOOD};

/// How often a log that is not a terminal gets a line.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// The running totals.
pub struct Live<'a> {
    printer: &'a Printer,
    bar: &'a ProgressBar,
    next_line: Duration,
}

impl<'a> Live<'a> {
    pub fn new(printer: &'a Printer, campaign: &Campaign) -> Self {
        let tests = shell::count(campaign.tallies.len(), "test");
        let until = campaign.length.map_or("until Ctrl-C".into(), |length| {
            format!("for {}", humantime::format_duration(length))
        });
        printer.say(shell::headed(
            GOOD,
            "Fuzzing",
            format_args!("{tests} {until}"),
        ));
        Self {
            printer,
            bar: printer.show_bar("Fuzzing", "{wide_msg}"),
            next_line: LOG_INTERVAL,
        }
    }

    pub fn update(&mut self, campaign: &Campaign) {
        let elapsed = campaign.started.elapsed();
        if !self.bar.is_hidden() {
            self.bar.set_message(totals(campaign));
        } else if elapsed >= self.next_line && !self.printer.quiet {
            self.next_line = elapsed + LOG_INTERVAL;
            self.printer.say(shell::headed(
                GOOD,
                "Fuzzing",
                format_args!("{} {}", text::clock(elapsed), totals(campaign)),
            ));
        }
    }
}

fn totals(campaign: &Campaign) -> String {
    let tallies = &campaign.tallies;
    let seeds: u64 = tallies.iter().map(|tally| tally.seeds_run).sum();
    let pace = HumanCount((seeds as f64 / campaign.started.elapsed().as_secs_f64()) as u64);
    let findings: usize = tallies.iter().map(|tally| tally.findings.len()).sum();
    let unreached = match tallies
        .iter()
        .flat_map(Tally::unreached)
        .collect::<Vec<_>>()[..]
    {
        [] => String::new(),
        [only] => format!(", unreached: {:?}", only.label),
        [first, ref rest @ ..] => format!(", unreached: {:?} and {} more", first.label, rest.len()),
    };
    format!(
        "{}, {pace}/s, {}, {}{unreached}",
        counted_seeds(seeds),
        schedules(tallies),
        shell::count(findings, "finding")
    )
}

fn counted_seeds(seeds: u64) -> String {
    let ending = if seeds == 1 { "" } else { "s" };
    format!("{} seed{ending}", HumanCount(seeds))
}

fn schedules(tallies: &[Tally]) -> String {
    let about = if tallies.iter().all(|tally| tally.schedules.is_exact()) {
        ""
    } else {
        "about "
    };
    format!(
        "{about}{} distinct",
        HumanCount(tallies.iter().map(distinct).sum())
    )
}

/// An estimate can overshoot.
fn distinct(tally: &Tally) -> u64 {
    tally.schedules.count().min(tally.seeds_run)
}

/// Announces a new cause at once, with its replay, so that nothing is lost if the command is killed.
pub fn found(printer: &Printer, verdict: &Verdict) {
    printer.say(text::status(verdict));
    printer.say(shell::headed(GOOD, "", &verdict.replay));
}

/// The JSON line of a finding, or of a test that has none.
#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    line: json::Line<'a>,
    distinct_schedules: u64,
    /// How many seeds showed this cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    occurrences: Option<u64>,
}

/// Prints every finding in full, then a line for each test and the totals.
pub fn summary(printer: &Printer, campaign: &Campaign) {
    printer.hide_bar();
    for tally in &campaign.tallies {
        let print_line = |verdict, occurrences| {
            let mut line = json::Line::new(verdict);
            line.seeds_run = tally.seeds_run.max(1);
            line.sometimes = &tally.sometimes;
            printer.json(&Line {
                line,
                distinct_schedules: distinct(tally),
                occurrences,
            });
        };
        for finding in &tally.findings {
            print_line(&finding.example, Some(finding.count));
            printer.say(text::problem(&finding.example));
        }
        if let (Some(passed), []) = (&tally.passed, &tally.findings[..]) {
            print_line(passed, None);
        }
    }
    printer.say("\n------------");
    for tally in campaign
        .tallies
        .iter()
        .filter(|tally| !printer.quiet || !tally.findings.is_empty())
    {
        printer.say(test_line(tally));
    }
    let clean = campaign
        .tallies
        .iter()
        .all(|tally| tally.findings.is_empty());
    let clock = text::clock(campaign.started.elapsed());
    printer.say(shell::headed(
        if clean { GOOD } else { BAD },
        "Summary",
        format_args!("{clock} {}", totals(campaign)),
    ));
}

fn test_line(tally: &Tally) -> String {
    let (label, style) = match (tally.findings.first(), &tally.passed) {
        (Some(finding), _) => text::label(finding.example.outcome),
        (None, Some(_)) => text::label(Outcome::Passed),
        (None, None) => return text::untimed("UNFINISHED", tally.case.test.title()),
    };
    let extent = match tally.seeds_run {
        0 => "not simulated".into(),
        seeds => format!(
            "{}, {}",
            counted_seeds(seeds),
            schedules(std::slice::from_ref(tally))
        ),
    };
    let mut line = shell::headed(
        style,
        label,
        format_args!(
            "{} {} ({extent})",
            text::clock(tally.spent),
            tally.case.test.title()
        ),
    );
    for finding in &tally.findings {
        if let Some(failure) = finding.failure() {
            let cause = failure.to_string();
            let cause = cause
                .lines()
                .next()
                .and_then(|headline| headline.split(", in task").next());
            line += &format!(
                "\n{:>24} {}: {}",
                "",
                cause.unwrap_or_default(),
                shell::count(finding.count, "seed")
            );
        }
    }
    for Sometimes { label, site, .. } in tally.unreached() {
        line += &format!(
            "\n{:>24} sometimes!({label:?}) at {site} was never true",
            ""
        );
    }
    line
}
