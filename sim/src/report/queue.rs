//! Who waited on which shared resource, for how long.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::TaskLabel;
use super::site::short_site;
use super::text::Escaped;

/// A [`Resource`](crate::load::Resource) for which tasks had to queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Queue {
    /// Its name.
    pub resource: String,
    /// How many requests it serves at once.
    pub capacity: usize,
    /// How many it was sent.
    pub requests: u64,
    /// The longest waits for it, longest first.
    pub longest_waits: Vec<QueuedTask>,
}

/// One wait in a [`Queue`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct QueuedTask {
    /// Who waited.
    pub task: TaskLabel,
    /// `file:line:column` of the request.
    pub site: String,
    /// When it joined the queue.
    pub since: Duration,
    /// How long it waited for its turn, or had waited when the run ended.
    pub waited: Duration,
    /// Whether the run ended before its turn came.
    pub still_queued: bool,
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Queue {
            capacity, requests, ..
        } = self;
        let resource = Escaped(&self.resource);
        writeln!(
            f,
            "longest waits for {resource} ({requests} requests, served {capacity} at a time):"
        )?;
        self.longest_waits.iter().try_for_each(|wait| {
            let QueuedTask {
                task,
                since,
                waited,
                ..
            } = wait;
            let state = if wait.still_queued {
                " and is still queued"
            } else {
                ""
            };
            writeln!(
                f,
                "  {task} waited {waited:?} from {since:?}{state}  [{}]",
                short_site(&wait.site)
            )
        })
    }
}
