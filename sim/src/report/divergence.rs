//! The first difference between two runs.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::site::short_site;
use super::text::Escaped;
use super::{Event, EventKind};

/// Where two runs part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Divergence {
    /// How many events the two had in common.
    pub shared: usize,
    /// The first event that differs, in each run. `None` if that run had ended.
    pub events: [Option<Event>; 2],
    /// The last time before it that the test reached the real system.
    pub last_system_use: Option<Event>,
}

impl Divergence {
    /// Compares two traces. Logs, output and source lines do not count.
    pub fn between(first: &[Event], second: &[Event]) -> Option<Divergence> {
        let counts = |event: &&Event| {
            !matches!(
                event.kind,
                EventKind::Log | EventKind::Output | EventKind::System
            )
        };
        let key = |event: &Event| {
            (
                event.kind,
                event.time,
                event.task,
                event.link,
                event.value,
                event.fingerprint,
            )
        };
        let (mut left, mut right) = (first.iter().filter(counts), second.iter().filter(counts));
        for shared in 0.. {
            let events = [left.next(), right.next()];
            if events[0].map(key) != events[1].map(key) {
                let step = events
                    .iter()
                    .flatten()
                    .map(|event| event.step)
                    .min()
                    .unwrap_or(0);
                let before = |event: &&Event| event.kind == EventKind::System && event.step <= step;
                let last_system_use = first.iter().rfind(before).cloned();
                return Some(Divergence {
                    shared,
                    events: events.map(Option::<&Event>::cloned),
                    last_system_use,
                });
            }
            events[0]?;
        }
        None
    }

    /// What most likely made two runs of one seed differ.
    pub fn likely_cause(&self) -> String {
        match &self.last_system_use {
            Some(event) => {
                let site = if event.site.is_empty() {
                    String::new()
                } else {
                    format!(" at {}", short_site(&event.site))
                };
                format!(
                    "the real system changed between runs: {} {}{site}",
                    Escaped(&event.actor()),
                    Escaped(&event.text)
                )
            }
            None => super::text::UNSEEN_CAUSES.into(),
        }
    }
}

impl fmt::Display for Divergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "the runs agree on {} events, and then:", self.shared)?;
        for (label, event) in ["one run:  ", "the other:"].iter().zip(&self.events) {
            match event {
                Some(event) => writeln!(f, "  {label}{event}")?,
                None => writeln!(f, "  {label} ends")?,
            }
        }
        Ok(())
    }
}
