//! The turns that a run took, in few bytes, and the place where another run leaves them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::report::{Event, EventKind};

/// A longer run keeps a mark for every so many turns.
const MAX_MARKS: usize = 1000;

/// Marks up to the moment of the failure. What follows a panic is its effect, and a mended run
/// cannot be expected to repeat that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Course(Vec<Mark>);

/// Written `turn:task:digest`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Mark {
    turn: usize,
    task: u64,
    /// The end of the fingerprint as the turn began.
    digest: u16,
}

/// Where a run left a recording.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Departure {
    /// How many turns the two are known to share.
    pub shared_turns: usize,
    /// The first event that is known to differ. `None` if the run ended early.
    pub event: Option<Event>,
    /// The number of the task whose turn it was in the recording.
    pub recorded_task: u64,
}

fn turns(trace: &[Event]) -> impl Iterator<Item = &Event> {
    trace.iter().filter(|event| event.kind == EventKind::Run)
}

impl Mark {
    fn new(turn: usize, event: &Event) -> Mark {
        Mark {
            turn,
            task: event.task,
            digest: event.fingerprint.0 as u16,
        }
    }

    fn parse(text: &str) -> Option<Mark> {
        let (turn, rest) = text.split_once(':')?;
        let (task, digest) = rest.split_once(':')?;
        Some(Mark {
            turn: turn.parse().ok()?,
            task: task.parse().ok()?,
            digest: u16::from_str_radix(digest, 16).ok()?,
        })
    }
}

impl Course {
    pub fn of(trace: &[Event]) -> Course {
        let panic = trace
            .iter()
            .position(|event| event.kind == EventKind::Panic);
        let turns: Vec<_> = turns(&trace[..panic.unwrap_or(trace.len())]).collect();
        let stride = turns.len().div_ceil(MAX_MARKS);
        let marked = (0..turns.len()).filter(|turn| (turns.len() - 1 - turn) % stride == 0);
        Course(marked.map(|turn| Mark::new(turn, turns[turn])).collect())
    }

    /// `None` if the trace follows this course to its end.
    pub fn departure(&self, trace: &[Event]) -> Option<Departure> {
        let turns: Vec<_> = turns(trace).collect();
        let mut shared_turns = 0;
        for &mark in &self.0 {
            let event = turns.get(mark.turn).copied();
            if event.map(|event| Mark::new(mark.turn, event)) != Some(mark) {
                return Some(Departure {
                    shared_turns,
                    event: event.cloned(),
                    recorded_task: mark.task,
                });
            }
            shared_turns = mark.turn + 1;
        }
        None
    }
}

impl From<Course> for String {
    fn from(course: Course) -> String {
        let spell = |mark: &Mark| format!("{}:{}:{:04x}", mark.turn, mark.task, mark.digest);
        course.0.iter().map(spell).collect::<Vec<_>>().join(" ")
    }
}

impl TryFrom<String> for Course {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Course, Self::Error> {
        let marks: Option<_> = text.split_whitespace().map(Mark::parse).collect();
        marks
            .map(Course)
            .ok_or("`course` must be a list of turn:task:digest")
    }
}

impl fmt::Display for Departure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shared, recorded) = (self.shared_turns, self.recorded_task);
        write!(f, "the run left the recording after turn {shared}, ")?;
        match &self.event {
            None => write!(f, "where it ends and task {recorded} was to run"),
            Some(event) if event.task == recorded => write!(
                f,
                "where the time, a choice or the bytes sent differ before this event:\n{event}"
            ),
            Some(event) => write!(
                f,
                "where task {recorded} was to run in place of this event:\n{event}"
            ),
        }
    }
}
