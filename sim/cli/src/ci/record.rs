//! A test's JSON line read back, and failures grouped by their cause.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use dejasim::replay::wording;
use dejasim::{Escaped, Outcome, short_site};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::output::json::Line;
use crate::output::text as report;
use crate::run::Verdict;
use crate::shell::{self, BAD, GOOD, HINT};

/// One line of `--format json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub package: String,
    pub target: String,
    pub test: String,
    pub outcome: Outcome,
    pub seeds_run: u64,
    /// The other fields, which a merge passes on as they are.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
    /// These two are known only to the command that ran the test.
    #[serde(skip)]
    pub duration: Option<Duration>,
    #[serde(skip)]
    report: Option<String>,
}

impl Record {
    pub fn of(verdict: &Verdict) -> Self {
        let line = serde_json::to_value(Line::new(verdict)).and_then(serde_json::from_value);
        let problem = || console::strip_ansi_codes(report::problem(verdict).trim()).into_owned();
        Self {
            duration: Some(verdict.duration),
            report: (verdict.outcome != Outcome::Passed).then(problem),
            ..line.expect("a line is a record")
        }
    }

    pub fn parse_lines(text: &str) -> Result<Vec<Self>> {
        let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}'));
        let records = (1..)
            .zip(lines)
            .filter(|(_, line)| !line.trim().is_empty())
            .map(|(number, line)| {
                serde_json::from_str(line).with_context(|| {
                    format!("line {number} is not a whole result of `--format json`")
                })
            })
            .collect::<Result<Vec<_>>>()?;
        ensure!(
            !records.is_empty(),
            "it holds no results, so its shard may not have built"
        );
        Ok(records)
    }

    /// One of the other fields, or nothing if the line has no such text.
    pub fn field(&self, name: &str) -> &str {
        self.rest.get(name).and_then(Value::as_str).unwrap_or("")
    }

    pub fn title(&self) -> String {
        format!("{}::{} {}", self.package, self.target, self.test)
    }

    /// The kind of problem and its place. Failures that share this are taken for one bug.
    pub fn cause(&self) -> String {
        let kind = self.field("kind").replace('_', " ");
        match self.field("site") {
            "" => format!("{kind}: {}", wording(self.field("message"))),
            site => format!("{kind} at {}", short_site(site)),
        }
    }

    /// All that is known of the problem.
    pub fn details(&self) -> String {
        let (message, replay) = (self.field("message"), self.field("replay"));
        let brief = || format!("{}\n{message}\n\nreplay: {replay}", self.cause());
        self.report.clone().unwrap_or_else(brief)
    }
}

/// The records that did not pass, by cause. Causes that fail more tests come first.
pub fn by_cause(records: &[Record]) -> Vec<(String, Vec<&Record>)> {
    let mut causes = BTreeMap::<_, Vec<_>>::new();
    for record in records.iter().filter(|it| it.outcome != Outcome::Passed) {
        causes.entry(record.cause()).or_default().push(record);
    }
    let mut causes: Vec<_> = causes.into_iter().collect();
    causes.sort_by_key(|(_, records)| std::cmp::Reverse(records.len()));
    causes
}

/// `12 tests, 1200 seeds: 10 passed, and 2 did not, from 1 cause`.
pub fn counts(records: &[Record]) -> String {
    let mut tests = BTreeMap::<_, bool>::new();
    for record in records {
        *tests.entry(record.title()).or_insert(true) &= record.outcome == Outcome::Passed;
    }
    let passed = tests.values().filter(|&&passed| passed).count();
    let seeds = (records.iter()).fold(0, |sum: u64, record| sum.saturating_add(record.seeds_run));
    let (all, seeds) = (
        shell::count(tests.len(), "test"),
        shell::count(seeds, "seed"),
    );
    match by_cause(records).len() {
        0 => format!("{all}, {seeds}: all passed"),
        causes => format!(
            "{all}, {seeds}: {passed} passed, and {} did not, from {}",
            tests.len() - passed,
            shell::count(causes, "cause")
        ),
    }
}

/// The report that `merge` prints.
pub fn text(records: &[Record]) -> String {
    let mut text = String::new();
    for (cause, records) in by_cause(records) {
        let (label, style) = report::label(records[0].outcome);
        _ = writeln!(text, "{style}--- {label}: {}{style:#}", Escaped(&cause));
        for line in records[0].field("message").lines() {
            _ = writeln!(text, "  {}", Escaped(line));
        }
        for record in records {
            let seed = match record.field("seed") {
                "" => "no seed".into(),
                seed => format!("seed {}", Escaped(seed)),
            };
            _ = writeln!(text, "\n  {} ({seed})", Escaped(&record.title()));
            for (name, field) in [("replay", "replay"), ("replay file", "replay_file")] {
                let value = record.field(field);
                if !value.is_empty() {
                    _ = writeln!(text, "    {HINT}{name}:{HINT:#} {}", Escaped(value));
                }
            }
        }
        text.push('\n');
    }
    let style = if text.is_empty() { GOOD } else { BAD };
    text + &shell::headed(style, "Summary", counts(records))
}
