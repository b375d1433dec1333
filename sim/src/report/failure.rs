//! Why a run failed.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The kinds of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureKind {
    /// The test panicked, or a task did and nobody took the panic from its handle.
    Panic,
    /// The test returned an error.
    Error,
    /// A `should_panic` test did not panic as expected.
    NoPanic,
    /// Every task waits and no timer is set.
    Deadlock,
    /// The run took more steps than allowed.
    StepLimit,
    /// The run took more virtual time than allowed.
    TimeLimit,
    /// One poll used more CPU time than allowed.
    Spin,
    /// The run used more memory than allowed.
    Memory,
    /// The process aborted, overflowed its stack or got a fatal signal.
    Crash,
    /// The test ended the process.
    Exit,
    /// The test did something that the simulator does not model.
    Unsupported,
    /// An `always!` or an invariant was false.
    Invariant,
    /// No seed of the sweep reached a `sometimes!`.
    Unreached,
}

impl FailureKind {
    /// Whether a run takes seconds to fail in this way, so that it is not worth repeating often.
    pub(crate) fn is_slow(self) -> bool {
        matches!(
            self,
            FailureKind::StepLimit | FailureKind::Spin | FailureKind::Memory
        )
    }
}

impl fmt::Display for FailureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = serde_json::to_value(self).map_err(|_| fmt::Error)?;
        f.write_str(&name.as_str().ok_or(fmt::Error)?.replace('_', " "))
    }
}

/// What failed, and where.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// Its kind.
    pub kind: FailureKind,
    /// A panic's own message, or ours.
    pub message: String,
    /// `file:line:column`, where there is one.
    pub site: Option<String>,
    /// The task that was running.
    pub task: Option<TaskLabel>,
    /// It is a panic that nobody took from its task's handle.
    #[serde(default)]
    pub is_detached: bool,
    /// For a hang, the oldest living tasks.
    pub waiting: Vec<WaitingTask>,
    /// How many more were alive.
    pub unlisted: usize,
    /// The shared resources for which tasks had to queue.
    #[serde(default)]
    pub queues: Vec<super::Queue>,
    /// The user's frames, for a failure that is not a panic.
    pub backtrace: Option<String>,
}

impl Failure {
    /// Whether two runs of the same code failed in the same way: of one kind and at one place, or
    /// for an error, with the same words whatever the numbers.
    pub fn same_cause(&self, other: &Failure) -> bool {
        fn words(failure: &Failure) -> impl Iterator<Item = char> {
            let first_line = failure.message.lines().next().unwrap_or("");
            first_line.chars().filter(|c| c.is_alphabetic())
        }
        self.kind == other.kind
            && match (&self.site, &other.site) {
                (Some(site), Some(other_site)) => site == other_site,
                _ if matches!(self.kind, FailureKind::Error | FailureKind::Panic) => {
                    words(self).eq(words(other))
                }
                _ => true,
            }
    }

    pub(crate) fn new(kind: FailureKind, message: impl Into<String>) -> Failure {
        Failure {
            kind,
            message: message.into(),
            site: None,
            task: None,
            is_detached: false,
            waiting: Vec::new(),
            unlisted: 0,
            queues: Vec::new(),
            backtrace: None,
        }
    }
}

/// How a report names a task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskLabel {
    /// Its place in the order of spawning. The test itself is 1.
    pub number: u64,
    /// The name that it was given.
    pub name: Option<String>,
    /// Its node, unless that is the test's own.
    pub node: Option<String>,
    /// `file:line:column` of its spawn.
    pub spawned_at: String,
}

impl fmt::Display for TaskLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {}", self.number)?;
        if let Some(name) = &self.name {
            write!(f, " {name:?}")?;
        }
        if let Some(node) = &self.node {
            write!(f, " on {node:?}")?;
        }
        write!(
            f,
            " (spawned at {})",
            super::site::short_site(&self.spawned_at)
        )
    }
}

/// A task that was alive when the run hung.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WaitingTask {
    /// Which task.
    pub task: TaskLabel,
    /// What it waits for, in words.
    pub waits_for: String,
    /// The awaits at which it waits, where they are known.
    pub places: Vec<String>,
}
