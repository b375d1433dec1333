//! What runs and sweeps report: events, failures, fingerprints, and their text.

pub(crate) mod backtrace;
mod coverage;
mod divergence;
mod event;
mod explain;
mod failure;
pub(crate) mod hash;
pub(crate) mod logs;
mod queue;
pub(crate) mod read;
pub(crate) mod record;
pub(crate) mod site;
mod text;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use coverage::{Exhaustion, Sometimes};
pub use divergence::Divergence;
pub use event::{Event, EventKind};
pub use failure::{Failure, FailureKind, TaskLabel, WaitingTask};
pub use queue::{Queue, QueuedTask};
pub use site::short_site;
pub use text::Escaped;

use crate::replay::{ReplayFile, Replayed};
use crate::search::{Deviation, Opening};
use crate::sweep::Isolation;

/// A digest of a run's decisions, times, task events, bytes sent and outcome. It holds no address,
/// path or line number, and is written as 16 hex digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Fingerprint(pub u64);

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Fingerprint {
    type Err = String;

    fn from_str(text: &str) -> Result<Fingerprint, String> {
        let digits = u64::from_str_radix(text.trim(), 16);
        digits
            .map(Fingerprint)
            .map_err(|_| format!("{text:?} is not a fingerprint, which is 16 hex digits"))
    }
}

impl TryFrom<String> for Fingerprint {
    type Error = String;

    fn try_from(text: String) -> Result<Fingerprint, String> {
        text.parse()
    }
}

impl From<Fingerprint> for String {
    fn from(fingerprint: Fingerprint) -> String {
        fingerprint.to_string()
    }
}

/// One run of a test.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// The seed of its choices and its entropy.
    pub seed: u64,
    /// Equal for two runs that did the same.
    pub fingerprint: Fingerprint,
    /// How many polls it took.
    pub steps: u64,
    /// The virtual time at its end.
    pub time: Duration,
    /// Why it failed, if it did.
    pub failure: Option<Failure>,
    /// Its events, as far as they were recorded.
    pub trace: Vec<Event>,
    /// How it differs from the calm run, if that was recorded.
    pub deviations: Vec<Deviation>,
    /// The sum of its timeouts, if its events went there and not into `trace`.
    #[serde(skip)]
    pub(crate) tally: crate::margins::Tally,
    /// Whether a delay, a fault or the like was drawn. Only a traced run says.
    #[serde(default)]
    pub(crate) met_chance: bool,
    /// Each `sometimes!` that it came by, with 1 if that was reached.
    pub sometimes: Vec<Sometimes>,
    #[serde(skip)]
    pub(crate) openings: Vec<Opening>,
}

/// A failure, reduced to the choices that matter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shrunk {
    /// A run that fails in the same way, as repeated in a new process. Its `deviations` and its
    /// seed, which decides only the entropy, are all that a replay needs.
    pub run: Run,
    /// A line for each of those deviations, in the same order.
    pub explanation: Vec<String>,
    /// The run without any of them. `None` if that is the shrunk run itself, or if it does not end.
    pub calm: Option<Run>,
}

/// The verdict on a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// Every seed passed.
    Passed,
    /// A seed failed, and failed in the same way when it was run again.
    Failed,
    /// The test did something that the simulator does not model.
    Unsupported,
    /// Two runs of one seed differed.
    Nondeterministic,
}

impl Outcome {
    /// The verdict on a run, given its repetition in a new process.
    pub(crate) fn of(run: &Run, proof: &Run) -> Outcome {
        match proof.failure.as_ref().map(|failure| failure.kind) {
            _ if proof.fingerprint != run.fingerprint => Outcome::Nondeterministic,
            None => Outcome::Passed,
            Some(FailureKind::Unsupported) => Outcome::Unsupported,
            Some(_) => Outcome::Failed,
        }
    }
}

/// The result of a sweep. Its `Display` is the report that a user reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The test's name.
    pub test: String,
    /// The verdict.
    pub outcome: Outcome,
    /// How many seeds ran, up to and including the first that failed.
    pub seeds_run: u64,
    /// How the seeds were kept apart in the end.
    pub isolation: Isolation,
    /// One seed in detail: the one that did not pass, or else the first.
    pub run: Option<Run>,
    /// Whether the option `trace` asked for that run to be shown whole.
    pub is_traced: bool,
    /// The failure reduced, unless that is turned off, the run is very long or slow, or it depends
    /// on memory addresses.
    pub shrunk: Option<Shrunk>,
    /// How many deviations from the calm run the failure has, after any shrinking. `None` for a
    /// run that is too long to record them.
    pub decisions: Option<usize>,
    /// Each `sometimes!` that a seed came by, and how many seeds reached it.
    pub sometimes: Vec<Sometimes>,
    /// Whether this is a shard, and the shards together must reach each of those.
    pub must_reach: bool,
    /// What was covered, if the option `exhaustive` took the place of seeds.
    pub exhaustion: Option<Exhaustion>,
    /// Whether it passes under `fifo`, where a seed failed and that could be tried.
    pub passes_under_fifo: Option<bool>,
    /// Where two runs of the seed part, if the test is non-deterministic.
    pub divergence: Option<Divergence>,
    /// A shell command that runs that seed again.
    pub replay: String,
    /// Its timeouts, if [`margins::VARIABLE`](crate::margins::VARIABLE) is set.
    pub margins: Option<crate::margins::Margins>,
    /// Each seed's fingerprint in order, if the option `fingerprints` is on.
    pub fingerprints: Vec<Fingerprint>,
    /// The failure, as a replay file holds it.
    pub recording: Option<ReplayFile>,
    /// Where that file was written.
    pub replay_file: Option<PathBuf>,
    /// What became of a recorded failure, if one was run in place of the seeds or before them.
    pub replayed: Option<Replayed>,
}

impl Report {
    /// The report of a test that has run no seed yet.
    pub(crate) fn new(test: String, isolation: Isolation) -> Report {
        Report {
            test,
            outcome: Outcome::Passed,
            seeds_run: 0,
            isolation,
            run: None,
            is_traced: false,
            shrunk: None,
            decisions: None,
            sometimes: Vec::new(),
            exhaustion: None,
            margins: None,
            passes_under_fifo: None,
            divergence: None,
            replay: String::new(),
            fingerprints: Vec::new(),
            must_reach: false,
            recording: None,
            replay_file: None,
            replayed: None,
        }
    }

    /// Why the reported seed failed, if it did.
    pub fn failure(&self) -> Option<&Failure> {
        self.run.as_ref()?.failure.as_ref()
    }

    /// Whether the sweep failed as a whole, because no seed reached a `sometimes!`.
    pub(crate) fn is_unreached(&self) -> bool {
        self.failure()
            .is_some_and(|failure| failure.kind == FailureKind::Unreached)
    }

    /// Whether the failure comes from the order of tasks and branches alone, so that `fifo` hides it.
    /// One that needs a delay or a fault may pass under `fifo` only by drawing others.
    pub fn is_about_order(&self) -> bool {
        let shrunk = self.shrunk.as_ref().map(|shrunk| &shrunk.run);
        // The calm run draws nothing, and so cannot show that the test has chances.
        let shrunk = shrunk.filter(|run| !run.deviations.is_empty());
        self.passes_under_fifo == Some(true)
            && shrunk
                .or(self.run.as_ref())
                .is_some_and(|run| !run.met_chance)
    }

    /// The options that pick the seeds which give this result again.
    pub fn replay_seeds(&self) -> Vec<(&'static str, u64)> {
        match &self.run {
            Some(run) if self.is_unreached() => {
                vec![("first_seed", run.seed), ("seeds", self.seeds_run)]
            }
            Some(run) => vec![("seed", run.seed)],
            None => Vec::new(),
        }
    }

    /// The seed that did not pass.
    pub fn failing_seed(&self) -> Option<u64> {
        self.run
            .as_ref()
            .filter(|_| self.outcome != Outcome::Passed && !self.is_unreached())
            .map(|run| run.seed)
    }
}
