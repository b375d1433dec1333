//! Runs one test's process, and reads its verdict.

use std::fs;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use dejasim::replay::REPLAY_VARIABLE;
use dejasim::{CORES_VARIABLE, Options, Outcome, REPORT_VARIABLE, Report, Shard};

use crate::options::Overrides;
use crate::select::Test;
use crate::session::Session;
use crate::{children, replay};

const INSTA_ROOT: &str = "INSTA_WORKSPACE_ROOT";

type Swept = Result<Report, dejasim::Error>;

/// A test with its options.
#[derive(Clone)]
pub struct Case<'a> {
    pub session: &'a Session,
    pub test: Test<'a>,
    /// The manifests' defaults, which give way to the test's code.
    pub defaults: Overrides,
    /// The options that beat the test's code.
    pub options: Overrides,
    /// The part of them that the user gave to this command, and that a replay must be given too.
    pub given: Overrides,
    /// Whether its report is to hold its timeouts too.
    pub measures_margins: bool,
}

/// How a test ended.
pub struct Verdict<'a> {
    pub test: Test<'a>,
    pub outcome: Outcome,
    /// The part of the seeds that it ran.
    pub shard: Option<Shard>,
    pub detail: Detail,
    /// What the test's own process printed, without libtest's lines.
    pub output: String,
    /// A shell command that runs the reported seed again.
    pub replay: String,
    /// A shell command that draws its timeline, if it has a replay file.
    pub view: Option<String>,
    pub duration: Duration,
}

pub enum Detail {
    /// The report of the test's sweep, or of its last if it made several.
    Swept(Box<Report>),
    /// The test passed without starting a simulation.
    Native,
    /// The test failed outside any seed, for this reason.
    Broken(String),
}

impl Verdict<'_> {
    pub fn report(&self) -> Option<&Report> {
        match &self.detail {
            Detail::Swept(report) => Some(report),
            Detail::Native | Detail::Broken(_) => None,
        }
    }

    pub fn report_mut(&mut self) -> Option<&mut Report> {
        match &mut self.detail {
            Detail::Swept(report) => Some(report),
            Detail::Native | Detail::Broken(_) => None,
        }
    }
}

impl<'a> Case<'a> {
    /// This case with one more option, which does not go into its replay command.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.options = self.options.with(name, value);
        self
    }

    /// Makes a command for the test's binary run this test alone, with these options alone.
    pub fn steer(&self, command: &mut Command) {
        for name in Options::names() {
            command.env_remove(Options::variable(name));
        }
        // HTTP clients would send the simulated network's traffic to a proxy that is not on it.
        for name in ["http_proxy", "https_proxy", "all_proxy"] {
            command.env_remove(name).env_remove(name.to_uppercase());
        }
        // Without this, insta asks cargo, and a child process is not simulated.
        if !command.get_envs().any(|(name, _)| name == INSTA_ROOT) {
            command.env(INSTA_ROOT, self.session.project.root());
        }
        command
            .args(self.test.arguments())
            .envs(self.options.variables())
            .env(dejasim::DEFAULTS_VARIABLE, self.defaults.to_json())
            .env(
                dejasim::BINARY_VARIABLE,
                &self.test.binary.launch.executable,
            )
            .env_remove(CORES_VARIABLE)
            .env(
                dejasim::margins::VARIABLE,
                if self.measures_margins { "1" } else { "0" },
            )
            .env_remove(REPLAY_VARIABLE)
            .env_remove(REPORT_VARIABLE);
    }

    pub fn run(&self) -> Result<Verdict<'a>> {
        self.run_with(|_| ())
    }

    /// Runs the test after `adjust` has had its turn at the command.
    pub fn run_with(&self, adjust: impl FnOnce(&mut Command)) -> Result<Verdict<'a>> {
        // Files and not pipes, which a process that the test left behind would hold open.
        let scratch = tempfile::tempdir_in(&self.session.project.folder)?;
        let (reports, printed) = (
            scratch.path().join("reports"),
            scratch.path().join("output"),
        );
        let sink = fs::File::options()
            .create(true)
            .append(true)
            .open(&printed)?;
        let mut command = self.test.binary.launch.command();
        self.steer(&mut command);
        command
            .env(REPORT_VARIABLE, &reports)
            .stdout(sink.try_clone()?)
            .stderr(sink);
        adjust(&mut command);

        let started = Instant::now();
        let status = children::spawn(&mut command)?.wait()?;
        let duration = started.elapsed();

        let printed = String::from_utf8_lossy(&fs::read(printed)?).into_owned();
        let reports = fs::read_to_string(reports).unwrap_or_default();
        let report = reports
            .lines()
            .map(serde_json::from_str)
            .collect::<Result<_, _>>();
        let report = report.map(decisive);
        let report = report.with_context(|| {
            format!("could not read the report of `{}`; is the project's dejasim of another version than this cargo-dejasim?", self.test.name)
        })?;
        let finished = !self.test.binary.uses_libtest || printed.contains("\ntest result: ");
        let output = without_libtest(&printed, &self.test);
        let (outcome, mut detail) = judge(report, status, finished, &output);

        let seeds = match &detail {
            Detail::Swept(report) => report.replay_seeds(),
            Detail::Native | Detail::Broken(_) => Vec::new(),
        };
        let mut given = self.given.clone();
        if let Detail::Swept(report) = &detail
            && let Some(margins) = &report.margins
        {
            given = given.with("strategy", margins.strategy);
        }
        let mut replay = self.session.replay_command(&self.test, &seeds, &given);
        let mut view = None;
        if let Detail::Swept(report) = &mut detail {
            let args = &self.session.project.cargo.args;
            replay::save(report, &self.test, self.session)?;
            view = (report.replay_file.as_ref()).map(|file| replay::command("view", file, args));
            // A seed alone does not give the run that a file holds.
            if let Some(replayed) = &report.replayed {
                replay = replay::command("replay", &replayed.file, args);
            }
            report.replay.clone_from(&replay);
        }
        Ok(Verdict {
            test: self.test.clone(),
            outcome,
            shard: self.options.resolve().shard,
            detail,
            output,
            replay,
            view,
            duration,
        })
    }
}

/// The last of a test's sweeps speaks for it, unless that passed and an earlier one was a replay.
fn decisive(mut sweeps: Vec<Swept>) -> Option<Swept> {
    let last = sweeps.pop()?;
    let has_passed = last.as_ref().is_ok_and(|it| it.outcome == Outcome::Passed);
    let is_replay = |sweep: &Swept| sweep.as_ref().is_ok_and(|it| it.replayed.is_some());
    sweeps
        .into_iter()
        .find(|it| has_passed && is_replay(it))
        .or(Some(last))
}

/// `finished` says whether the harness came to its own end.
fn judge(
    report: Option<Swept>,
    status: ExitStatus,
    finished: bool,
    output: &str,
) -> (Outcome, Detail) {
    let broken = |why: String| (Outcome::Failed, Detail::Broken(why));
    match report {
        Some(Err(error)) => broken(error.to_string()),
        // A plain test may expect a sweep of its own to fail.
        Some(Ok(report)) if status.success() && finished && report.outcome == Outcome::Failed => {
            (Outcome::Passed, Detail::Native)
        }
        Some(Ok(report)) if status.success() || report.outcome != Outcome::Passed => {
            (report.outcome, Detail::Swept(Box::new(report)))
        }
        None if status.success() && finished => (Outcome::Passed, Detail::Native),
        None if status.success() => {
            broken("the test ended the process before it had finished".into())
        }
        _ => broken(
            complaint(output).unwrap_or_else(|| format!("the test's process ended with {status}")),
        ),
    }
}

/// What libtest says of an expected panic, or the last panic, or the error that the test returned.
fn complaint(output: &str) -> Option<String> {
    let openings = [
        "test did not panic",
        "panic did not contain",
        "panicked at ",
        "Error: ",
    ];
    let start = openings.iter().find_map(|opening| output.rfind(opening))?;
    let ends = |line: &&str| {
        line.starts_with("note: run with `RUST_BACKTRACE") || *line == "stack backtrace:"
    };
    Some(
        output[start..]
            .lines()
            .take_while(|line| !ends(line))
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

/// Cuts libtest's opening and closing lines, which would only repeat our own.
fn without_libtest(printed: &str, test: &Test) -> String {
    let opened = printed.strip_prefix(&format!("\nrunning 1 test\ntest {} ", test.name));
    let Some((_, body)) = opened.and_then(|rest| rest.split_once("... ")) else {
        return printed.to_owned();
    };
    let end = ["ok\n\ntest result: ", "FAILED\n\nfailures:\n"]
        .iter()
        .find_map(|closing| body.rfind(closing));
    let (own, closing) = body.split_at(end.unwrap_or(body.len()));
    // libtest explains a missing or wrong panic only among its closing lines.
    let note = closing
        .split_once("\nnote: ")
        .and_then(|(_, rest)| rest.split("\n\nfailures:").next());
    format!("{own}{}", note.unwrap_or_default())
        .trim_matches('\n')
        .to_owned()
}
