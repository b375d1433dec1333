//! Prints results: [`text`] for a reader, and [`mod@json`] for a program.

pub mod json;
pub mod text;

use std::fmt::Display;
use std::io::Write;
use std::sync::Once;
use std::time::Duration;

use clap::ValueEnum;
use dejasim::{Outcome, Report};
use indexmap::IndexMap;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde::Serialize;
use serde_json::json;

use crate::run::Verdict;
use crate::select::Test;
use crate::session::{Plan, Request};
use crate::shell::{self, DOUBTFUL, GOOD};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Human,
    Json,
}

/// Where results go, around a progress bar that only a terminal shows.
pub struct Printer {
    pub format: Format,
    /// Whether to leave out all but failures and the summary.
    pub quiet: bool,
    /// Whether to show what passing tests print.
    pub show_output: bool,
    /// Whether each test that ends gets a line of JSON.
    pub has_test_lines: bool,
    bar: ProgressBar,
    slow_advice: Once,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            quiet: false,
            show_output: false,
            has_test_lines: true,
            bar: ProgressBar::hidden(),
            slow_advice: Once::new(),
        }
    }

    /// A printer that shows as much as `request` asks for.
    pub fn for_request(format: Format, request: &Request) -> Self {
        let options = request.options.resolve();
        let show_output = request.filter.show_output || options.seed.is_some();
        Self {
            quiet: request.filter.quiet,
            show_output,
            ..Self::new(format)
        }
    }

    /// Prints text, where it does not mix with JSON. A reader that has gone away is no error, so
    /// that the exit status still tells the verdict.
    pub fn say(&self, text: impl Display) {
        self.bar.suspend(|| match self.format {
            Format::Human => drop(writeln!(anstream::stdout(), "{text}")),
            Format::Json => drop(writeln!(anstream::stderr(), "{text}")),
        });
    }

    /// Prints a line of JSON, if that is the format.
    pub fn json(&self, line: &impl Serialize) {
        if self.format == Format::Json {
            let line = serde_json::to_string(line).expect("lines are plain data");
            self.bar
                .suspend(|| drop(writeln!(std::io::stdout(), "{line}")));
        }
    }

    /// Shows the progress bar, with `template` after its heading and clock.
    pub fn show_bar(&self, heading: &str, template: &str) -> &ProgressBar {
        let style = ProgressStyle::with_template(&format!(
            "{{prefix:>12.cyan.bold}} [{{elapsed_precise:>9}}] {template}"
        ));
        self.bar
            .set_style(style.expect("a valid template").progress_chars("=> "));
        self.bar.set_prefix(heading.to_owned());
        self.bar.set_draw_target(ProgressDrawTarget::stderr());
        &self.bar
    }

    pub fn hide_bar(&self) {
        self.bar.finish_and_clear();
    }

    /// Names the tests, for `--list`.
    pub fn list(&self, plan: &Plan) {
        for test in plan.cases.iter().map(|case| &case.test) {
            let (package, target) = (&test.binary.package, &test.binary.target);
            match self.format {
                Format::Human => self.say(test.title()),
                Format::Json => {
                    self.json(&json!({ "package": package, "target": target, "test": test.name }))
                }
            }
        }
    }

    pub fn starting(&self, plan: &Plan) {
        if !self.quiet {
            self.say(shell::headed(
                GOOD,
                "Starting",
                shell::count(plan.cases.len(), "test"),
            ));
            for (test, reason) in &plan.skipped {
                self.say(text::untimed(
                    "SKIP",
                    format_args!("{} ({reason})", test.title()),
                ));
            }
        }
        self.show_bar("Running", "[{bar:25}] {pos}/{len}: {wide_msg}")
            .set_length(plan.cases.len() as u64);
    }

    pub fn running<'a>(&self, tests: impl Iterator<Item = &'a Test<'a>>) {
        self.bar
            .set_message(tests.map(|test| &*test.name).collect::<Vec<_>>().join(", "));
    }

    pub fn slow(&self, test: &Test, so_far: Duration) {
        self.say(shell::headed(
            DOUBTFUL,
            "SLOW",
            format_args!("[>{:>7}s] {}", so_far.as_secs(), test.title()),
        ));
        self.slow_advice.call_once(|| {
            self.say(shell::headed(
                DOUBTFUL,
                "",
                "to run fewer seeds, pass --seeds, or set `seeds` for that test in Cargo.toml",
            ))
        });
    }

    pub fn finished(&self, verdict: &Verdict) {
        self.bar.inc(1);
        if self.has_test_lines {
            self.json(&json::Line::new(verdict));
        }
        let passed = verdict.outcome == Outcome::Passed;
        if !(self.quiet && passed) {
            self.say(text::status(verdict));
        }
        let traced = verdict.report().filter(|report| report.is_traced);
        match traced.and_then(|report| report.run.as_ref()) {
            Some(run) => self.say(run),
            _ if self.show_output && passed => text::output(verdict)
                .lines()
                .for_each(|line| self.say(line)),
            _ => {}
        }
    }

    /// Ends a command: each problem in full, then the counts.
    pub fn summary(&self, plan: &Plan, verdicts: &[Verdict], duration: Duration) {
        self.hide_bar();
        let problems = || {
            verdicts
                .iter()
                .filter(|verdict| verdict.outcome != Outcome::Passed)
        };
        // One thread or socket in a shared helper or macro can stop many tests, and is one thing to read.
        let mut stopped = IndexMap::<_, Vec<_>>::new();
        for verdict in problems() {
            match verdict.report().and_then(Report::failure) {
                Some(failure) if verdict.outcome == Outcome::Unsupported => {
                    let cause = (&verdict.test.binary.package, &failure.message);
                    stopped.entry(cause).or_default().push(verdict)
                }
                _ => self.say(text::problem(verdict)),
            }
        }
        stopped
            .values()
            .for_each(|alike| self.say(text::unsupported(alike)));
        self.say(format_args!(
            "{}------------",
            if problems().next().is_some() {
                "\n"
            } else {
                ""
            }
        ));
        self.say(text::summary(plan, verdicts, duration));
        problems().for_each(|verdict| self.say(text::status(verdict)));
    }
}
