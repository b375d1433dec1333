//! Results as a user reads them.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::time::Duration;

use anstyle::Style;
use dejasim::{Escaped, EventKind, Outcome, Report, short_site};

use crate::run::{Detail, Verdict};
use crate::session::Plan;
use crate::shell::{self, BAD, DOUBTFUL, GOOD, HINT};

/// Each outcome's label in the left column, its word in the summary, and its colour.
const OUTCOMES: [(Outcome, &str, &str, Style); 4] = [
    (Outcome::Passed, "PASS", "passed", GOOD),
    (Outcome::Failed, "FAIL", "failed", BAD),
    (Outcome::Unsupported, "UNSUPPORTED", "unsupported", DOUBTFUL),
    (
        Outcome::Nondeterministic,
        "NONDET",
        "non-deterministic",
        DOUBTFUL,
    ),
];

pub fn label(outcome: Outcome) -> (&'static str, Style) {
    let (_, label, _, style) = OUTCOMES
        .iter()
        .find(|(known, ..)| *known == outcome)
        .expect("all are listed");
    (label, *style)
}

/// A line for a test that has no time to show.
pub fn untimed(label: &str, rest: impl Display) -> String {
    shell::headed(DOUBTFUL, label, format_args!("[{:9}] {rest}", ""))
}

pub fn clock(duration: Duration) -> String {
    format!("[{:>8.3}s]", duration.as_secs_f64())
}

/// One line on how a test ended.
pub fn status(verdict: &Verdict) -> String {
    let seeds = match verdict.report() {
        None => "not simulated".into(),
        Some(dejasim::Report {
            exhaustion: Some(exhaustion),
            ..
        }) => exhaustion.to_string(),
        Some(report) => report.failing_seed().map_or_else(
            || shell::count(report.seeds_run, "seed"),
            |seed| format!("seed {seed}"),
        ),
    };
    let (label, style) = label(verdict.outcome);
    shell::headed(
        style,
        label,
        format_args!(
            "{} {} ({seeds})",
            clock(verdict.duration),
            verdict.test.title()
        ),
    )
}

/// What a passing test printed and logged, on the one seed that was looked at closely.
pub fn output(verdict: &Verdict) -> String {
    let Some(run) = verdict.report().and_then(|report| report.run.as_ref()) else {
        return verdict.output.clone();
    };
    let logs = run
        .trace
        .iter()
        .filter(|event| event.kind == EventKind::Log);
    logs.fold(run.output(), |text, event| format!("{text}{event}\n"))
        .trim_end()
        .to_owned()
}

/// Everything about a test that did not pass. It ends with the command that replays it.
pub fn problem(verdict: &Verdict) -> String {
    let (label, style) = label(verdict.outcome);
    let mut text = format!("\n{style}--- {label}: {}{style:#}\n", verdict.test.title());
    match &verdict.detail {
        Detail::Swept(report) => {
            text += &report.findings().to_string();
            text.extend(order_hint(verdict, report));
            if let Some(view) = &verdict.view {
                text += &format!("\n{HINT}timeline:{HINT:#} {view}");
            }
        }
        Detail::Broken(why) if !verdict.output.contains(why) => drop(writeln!(
            text,
            "{}",
            format!("{}\n{why}", verdict.output).trim_start()
        )),
        Detail::Broken(_) | Detail::Native => drop(writeln!(text, "{}", verdict.output)),
    }
    format!("{text}\n{HINT}replay:{HINT:#} {}", verdict.replay)
}

/// The first of some tests that one unsupported thing stopped, and how to leave them all out.
pub fn unsupported(alike: &[&Verdict]) -> String {
    let package = &alike[0].test.binary.package;
    let opening = match alike.len() - 1 {
        0 => "To leave this test out".into(),
        more => format!(
            "The same stopped {}. To leave them out",
            shell::count(more, "more test")
        ),
    };
    let tests: BTreeMap<_, _> = alike
        .iter()
        .map(|verdict| (&verdict.test.name, site(verdict)))
        .collect();
    let entries = tests.into_iter().map(|(name, its_site)| {
        let name = serde_json::Value::from(name.as_str());
        let elsewhere = its_site.filter(|_| its_site != site(alike[0]));
        let note = elsewhere.map(|site| format!(" # at {}", Escaped(short_site(site))));
        format!("\n  {name} = {{ skip = true }}{}", note.unwrap_or_default())
    });
    format!(
        "{}\n\n{opening}, say so in the Cargo.toml of {package}:\n\n  [package.metadata.dejasim.tests]{}",
        problem(alike[0]),
        String::from_iter(entries)
    )
}

fn site<'a>(verdict: &'a Verdict) -> Option<&'a str> {
    verdict.report()?.failure()?.site.as_deref()
}

/// The test may be what is wrong: many spawn, yield once, and assert.
fn order_hint(verdict: &Verdict, report: &Report) -> Option<String> {
    let name = serde_json::Value::from(&*verdict.test.name);
    let package = &verdict.test.binary.package;
    report.is_about_order().then(|| {
        format!(
            "\nThis seed passes under `--strategy fifo`, the order of one thread. If it is the test that assumes\n\
             that order, and not the code under test, say so in the Cargo.toml of {package}:\n\n  \
             [package.metadata.dejasim.tests.{name}]\n  strategy = \"fifo\"\n"
        )
    })
}

/// The counts of a whole command.
pub fn summary(plan: &Plan, verdicts: &[Verdict], duration: Duration) -> String {
    let mut counts = Vec::new();
    let mut worst = GOOD;
    for (outcome, _, word, style) in OUTCOMES {
        let count = verdicts
            .iter()
            .filter(|verdict| verdict.outcome == outcome)
            .count();
        if count > 0 || outcome == Outcome::Passed {
            counts.push(format!("{count} {style}{word}{style:#}"));
            worst = if worst == GOOD { style } else { worst };
        }
    }
    let others = [
        (plan.skipped.len(), "skipped"),
        (plan.filtered_out, "filtered out"),
    ];
    counts.extend(
        others
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, word)| format!("{count} {word}")),
    );
    let seeds: u64 = verdicts
        .iter()
        .filter_map(Verdict::report)
        .map(|report| report.seeds_run)
        .sum();
    let (tests, seeds) = (
        shell::count(verdicts.len(), "test"),
        shell::count(seeds, "seed"),
    );
    shell::headed(
        worst,
        "Summary",
        format_args!(
            "{} {tests} run, {seeds}: {}",
            clock(duration),
            counts.join(", ")
        ),
    )
}
