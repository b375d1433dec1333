//! One line of a trace.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Fingerprint;
use super::site::short_site;
use super::text::Escaped;

/// A line of a trace shows this much of a message or a panic, though its event may hold more.
const MAX_SHOWN_BYTES: usize = 140;

macro_rules! event_kinds {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What an [`Event`] is about, and so what its `link`, `value` and `text` hold.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum EventKind {
            $($(#[$doc])* $name,)*
        }

        impl EventKind {
            pub(crate) const ALL: &[EventKind] = &[$(EventKind::$name,)*];
        }
    };
}

event_kinds! {
    /// A task was spawned: `link` is its number, `value` its node and `text` its name.
    Spawn,
    /// The task gets a turn.
    Run,
    /// The task starts to wait for `text`.
    Wait,
    /// The task's future returned.
    Finish,
    /// The task was dropped unfinished.
    Cancel,
    /// The task panicked with the message `text`.
    Panic,
    /// The task lost its thread at an await that was ready.
    Preempt,
    /// The task is held back by load for `value` nanoseconds.
    Stall,
    /// The task declares `value` nanoseconds of work.
    Work,
    /// The task sets a sleep of `value` nanoseconds.
    Sleep,
    /// The timeout `link` begins, with a limit of `value` nanoseconds.
    TimeoutSet,
    /// The work under the timeout `link` finished after `value` nanoseconds.
    TimeoutMet,
    /// The timeout `link` fired after `value` nanoseconds.
    TimeoutFired,
    /// The timeout `link` was dropped undecided after `value` nanoseconds.
    TimeoutDropped,
    /// The message `link` was sent.
    Send,
    /// The message `link` was received.
    Receive,
    /// A fault was injected.
    Fault,
    /// The node `link`, named `text`, was made.
    Node,
    /// Anything else that a layer or the test says.
    Note,
    /// A `tracing` event.
    Log,
    /// Text written to stdout (`value` 1) or stderr (`value` 2).
    Output,
    /// The task reached the real system, to open a file for instance.
    System,
    /// A replayed or shrunk run deviates here. For a hold `link` is 0, `site` is the task's spawn and
    /// `value` the steps that it waited. For a draw `value` is the nanoseconds of delay, if any.
    Choice,
    /// The task wakes the task whose number is `link`.
    Wake,
}

/// Something that happened in a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// How many polls had begun.
    pub step: u64,
    /// The world's clock.
    pub time: Duration,
    /// The number of the task that was running, or 0 for none.
    pub task: u64,
    /// That task's name. It may be empty.
    pub task_name: String,
    /// The task's identity and own step, as a [`Deviation`](crate::search::Deviation) names them.
    pub at: crate::search::Step,
    /// The index of that task's node.
    pub node: u64,
    /// `file:line:column`. It may be empty.
    pub site: String,
    /// Joins events that belong together.
    pub link: u64,
    /// A number whose meaning depends on the kind.
    pub value: u64,
    /// Words whose meaning depends on the kind.
    pub text: String,
    /// The run's fingerprint so far.
    pub fingerprint: Fingerprint,
}

impl Event {
    /// What happened, in words that follow the task's name.
    pub fn describe(&self) -> String {
        let (text, span) = (self.text.trim_end(), Duration::from_nanos(self.value));
        match self.kind {
            EventKind::Spawn if text.is_empty() => format!("spawns task {}", self.link),
            EventKind::Spawn => format!("spawns task {} ({text})", self.link),
            EventKind::Send => opening(text),
            EventKind::Run => "runs".into(),
            EventKind::Wait => format!("waits for {text}"),
            EventKind::Wake => format!("wakes task {}", self.link),
            EventKind::Finish => "ends".into(),
            EventKind::Cancel => "is cancelled".into(),
            EventKind::Panic => format!("panics: {}", opening(text)),
            EventKind::Preempt => "is pre-empted".into(),
            EventKind::Sleep if self.value == u64::MAX => "sets a sleep without end".into(),
            EventKind::Sleep => format!("sets a sleep of {span:?}"),
            EventKind::TimeoutSet if self.value == u64::MAX => "sets a timeout without end".into(),
            EventKind::TimeoutSet => format!("sets a timeout of {span:?}"),
            EventKind::TimeoutMet => format!("beats its timeout, after {span:?}"),
            EventKind::TimeoutFired => format!("times out after {span:?}"),
            EventKind::TimeoutDropped => format!("drops its timeout after {span:?}"),
            EventKind::Node => format!("makes the node {text}"),
            EventKind::Output => format!("prints: {text}"),
            _ => text.into(),
        }
    }

    /// Whether this prints more of the line that `last` began. stderr is written piece by piece.
    pub(super) fn continues(&self, last: &Event) -> bool {
        let stream = |event: &Event| (event.kind, event.step, event.task, event.value);
        self.kind == EventKind::Output && stream(self) == stream(last) && !last.text.ends_with('\n')
    }

    /// The task, as a trace names it.
    pub(super) fn actor(&self) -> String {
        match (self.task, self.task_name.as_str()) {
            (0, _) => "world".into(),
            (number, "") => format!("task {number}"),
            (number, name) => format!("task {number} ({name})"),
        }
    }
}

fn opening(text: &str) -> String {
    let line = text.lines().next().unwrap_or("");
    let shown = &line[..line.floor_char_boundary(MAX_SHOWN_BYTES)];
    let more = if shown.len() < text.len() { "..." } else { "" };
    format!("{shown}{more}")
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:>12}  {} {}",
            format!("{:?}", self.time),
            Escaped(&self.actor()),
            Escaped(&self.describe())
        )?;
        match self.site.as_str() {
            "" => Ok(()),
            site => write!(f, "  [{}]", short_site(site)),
        }
    }
}
