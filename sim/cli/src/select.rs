//! Lists the tests in built binaries, and picks those that the filters ask for.

use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Parser};

use crate::build::Binary;
use crate::{children, shell};

/// One test of a binary.
#[derive(Clone)]
pub struct Test<'a> {
    pub binary: &'a Binary,
    /// libtest's name for it, or the target's name if the binary has its own `main`.
    pub name: String,
    /// Whether it is marked `#[ignore]`.
    pub is_ignored: bool,
}

impl Test<'_> {
    /// The arguments that make the binary run this test alone.
    pub fn arguments(&self) -> Vec<&str> {
        if !self.binary.uses_libtest {
            return Vec::new();
        }
        let alone = [
            "--exact",
            "--include-ignored",
            "--nocapture",
            "--test-threads=1",
        ];
        [&*self.name].into_iter().chain(alone).collect()
    }

    /// Package, target and name, as nextest shows them.
    pub fn title(&self) -> String {
        let Binary {
            package,
            target,
            kind,
            ..
        } = self.binary;
        match *kind {
            "lib" => format!("{package} {}", self.name),
            "test" => format!("{package}::{target} {}", self.name),
            _ => format!("{package}::{kind}/{target} {}", self.name),
        }
    }
}

/// The filters, before and after `--`.
#[derive(Args, Clone, Debug, Default)]
pub struct FilterArgs {
    /// Run only the tests whose names contain this text
    #[arg(value_name = "FILTER", help_heading = "Arguments")]
    pub filters: Vec<String>,
    /// libtest's arguments: more filters, --exact, --skip TEXT, --ignored, --include-ignored,
    /// --nocapture, --test-threads N, --list
    #[arg(last = true, value_name = "ARGS", help_heading = "Arguments")]
    pub libtest: Vec<String>,
}

impl FilterArgs {
    /// Reads the arguments after `--`, or exits with a usage error.
    pub fn parse(&self) -> Filter {
        Filter::parse_from(self.filters.iter().chain(&self.libtest))
    }
}

/// The arguments that `cargo test` passes on to libtest.
#[derive(Parser, Debug, Default)]
#[command(
    name = "cargo dejasim test --",
    no_binary_name = true,
    args_override_self = true
)]
pub struct Filter {
    /// Run only the tests whose names contain one of these
    #[arg(value_name = "FILTER")]
    pub names: Vec<String>,
    /// Match whole names
    #[arg(long)]
    pub exact: bool,
    /// Leave out the tests whose names contain this text
    #[arg(long, value_name = "TEXT")]
    pub skip: Vec<String>,
    /// Run only the ignored tests
    #[arg(long, conflicts_with = "include_ignored")]
    pub ignored: bool,
    /// Run the ignored tests too
    #[arg(long)]
    pub include_ignored: bool,
    /// Show what passing tests print
    #[arg(long, aliases = ["nocapture", "no-capture"])]
    pub show_output: bool,
    /// Run at most this many tests at once
    #[arg(long, value_name = "N")]
    pub test_threads: Option<std::num::NonZeroUsize>,
    /// Name the tests and run none
    #[arg(long)]
    pub list: bool,
    /// Show only failures and the summary
    #[arg(short, long)]
    pub quiet: bool,
}

/// The tests that a filter picked.
pub struct Selection<'a> {
    pub tests: Vec<Test<'a>>,
    /// Those that matched but are marked `#[ignore]`.
    pub ignored: Vec<Test<'a>>,
    /// How many did not match.
    pub filtered_out: usize,
}

impl Filter {
    /// Picks from `all`. A name that matches nothing is an error, since a typo
    /// would otherwise pass.
    pub fn select<'a>(&self, all: &[Test<'a>]) -> Result<Selection<'a>> {
        let total = all.len();
        for name in &self.names {
            if !all.iter().any(|test| self.matches(name, test)) {
                let advice = match all.iter().find(|test| test.name.contains(name)) {
                    Some(near) => format!("--exact wants a whole name, such as `{}`", near.name),
                    None => "`cargo dejasim test -- --list` names them".into(),
                };
                let total = shell::count(total, "test");
                bail!("no test matches `{name}` among {total}; {advice}");
            }
        }
        let matching = all.iter().filter(|test| {
            (self.names.is_empty() || self.names.iter().any(|name| self.matches(name, test)))
                && !self.skip.iter().any(|name| self.matches(name, test))
                && (test.is_ignored || !self.ignored)
        });
        let (tests, ignored): (Vec<_>, Vec<_>) = matching
            .cloned()
            .partition(|test| !test.is_ignored || self.ignored || self.include_ignored);
        let filtered_out = total - tests.len() - ignored.len();
        ensure!(
            total == 0 || filtered_out < total,
            "no test matches: --skip or --ignored leaves out every one that the filters allow"
        );
        Ok(Selection {
            tests,
            ignored,
            filtered_out,
        })
    }

    fn matches(&self, wanted: &str, test: &Test) -> bool {
        if self.exact {
            test.name == wanted
        } else {
            test.name.contains(wanted)
        }
    }
}

/// Every test in `binaries`, in order.
pub fn list(binaries: &[Binary]) -> Result<Vec<Test<'_>>> {
    let mut tests = Vec::new();
    for binary in binaries {
        let (names, ignored) = if binary.uses_libtest {
            (ask(binary, &[])?, ask(binary, &["--ignored"])?)
        } else {
            (vec![binary.target.clone()], Vec::new())
        };
        tests.extend(names.into_iter().map(|name| Test {
            binary,
            is_ignored: ignored.contains(&name),
            name,
        }));
    }
    Ok(tests)
}

fn ask(binary: &Binary, arguments: &[&str]) -> Result<Vec<String>> {
    let mut command = binary.launch.command();
    command.args(["--list", "--format=terse"]).args(arguments);
    let output = children::spawn(command.stdout(Stdio::piped()))?.wait_with_output()?;
    let (target, status) = (&binary.target, output.status);
    ensure!(
        status.success(),
        "could not list the tests of `{target}`: {status}"
    );
    let lines = String::from_utf8(output.stdout).with_context(|| format!("listing `{target}`"))?;
    let names = lines.lines().filter_map(|line| line.strip_suffix(": test"));
    Ok(names.map(String::from).collect())
}
