//! Follows each sleep to its end, since one that its task drops or moves in time is a deadline.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::report::{Event, EventKind};

/// A sleep, from when it was set or last moved until it ran out or was beaten.
pub(super) struct Lap {
    pub site: String,
    pub limit: Duration,
    pub took: Duration,
    pub fired: bool,
}

struct Open {
    site: String,
    /// `None` once it has run out.
    start: Option<Start>,
}

struct Start {
    step: u64,
    time: Duration,
    limit: Duration,
}

/// The live sleeps of a run that is being read, by their links.
#[derive(Default)]
pub(super) struct Deadlines {
    open: BTreeMap<u64, Open>,
    /// The last step in which a timeout fired. A sleep that is dropped then was part of its work.
    cut_off: Option<u64>,
}

impl Start {
    fn of(event: &Event) -> Start {
        Start {
            step: event.step,
            time: event.time,
            limit: Duration::from_nanos(event.value),
        }
    }
}

impl Deadlines {
    pub fn begin(&mut self, sleep: &Event) {
        let (site, start) = (sleep.site.clone(), Some(Start::of(sleep)));
        self.open.insert(sleep.link, Open { site, start });
    }

    pub fn timeout_fired(&mut self, event: &Event) {
        self.cut_off = Some(event.step);
    }

    /// Whether `event` is about one of the sleeps.
    pub fn follows(&self, event: &Event) -> bool {
        self.open.contains_key(&event.link)
    }

    /// Takes in such an event, and returns the lap that it ends.
    pub fn add(&mut self, event: &Event) -> Option<Lap> {
        let Open { site, start } = self.open.remove(&event.link)?;
        let (counts, next) = match event.kind {
            // Many a timer is made with any length, and at once given its real one.
            EventKind::TimeoutSet => (
                start.as_ref().is_some_and(|it| it.step != event.step),
                Some(Some(Start::of(event))),
            ),
            EventKind::TimeoutFired => (true, Some(None)),
            EventKind::TimeoutMet => (self.cut_off != Some(event.step), None),
            _ => (false, None),
        };
        if let Some(start) = next {
            let site = site.clone();
            self.open.insert(event.link, Open { site, start });
        }
        start.filter(|_| counts).map(|start| Lap {
            site,
            limit: start.limit,
            took: event.time - start.time,
            fired: event.kind == EventKind::TimeoutFired,
        })
    }
}
