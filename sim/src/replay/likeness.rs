//! Whether two failures are the same bug, though the code was edited between them.

use serde::{Deserialize, Serialize};

use super::choices::file_of;
use crate::report::{Failure, FailureKind, short_site};

/// A longer message is cut, so that a file stays small.
const MAX_MESSAGE_BYTES: usize = 4096;

/// A failure, as a replay file keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedFailure {
    /// Its kind.
    pub kind: FailureKind,
    /// The start of its message.
    pub message: String,
    /// `file:line:column`, where there is one.
    pub site: Option<String>,
}

impl From<&Failure> for RecordedFailure {
    fn from(failure: &Failure) -> RecordedFailure {
        let end = failure.message.floor_char_boundary(MAX_MESSAGE_BYTES);
        RecordedFailure {
            kind: failure.kind,
            message: failure.message[..end].into(),
            site: failure.site.as_deref().map(|site| short_site(site).into()),
        }
    }
}

impl RecordedFailure {
    /// Whether `failure` is of this kind, and either comes from this line or says the same from
    /// this file. Numbers in a message do not count, since other schedules give other ones.
    pub(super) fn is_like(&self, failure: &Failure) -> bool {
        let other = RecordedFailure::from(failure);
        let same_words = wording(&self.message) == wording(&other.message);
        self.kind == other.kind
            && match (&self.site, &other.site) {
                (Some(ours), Some(theirs)) => {
                    ours == theirs || (same_words && file_of(ours) == file_of(theirs))
                }
                // A crash or a hang has its line only in a run that records details.
                _ => same_words,
            }
    }
}

/// The first line of a message, with `#` for each number.
pub fn wording(message: &str) -> String {
    let line = message.lines().next().unwrap_or("");
    let mask = |c: char| if c.is_ascii_digit() { '#' } else { c };
    let mut masked: Vec<_> = line.chars().map(mask).collect();
    masked.dedup_by(|next, last| *next == '#' && *last == '#');
    masked.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn panic(site: &str, message: &str) -> Failure {
        Failure {
            site: Some(site.into()),
            ..Failure::new(FailureKind::Panic, message)
        }
    }

    #[test]
    fn a_failure_stays_the_same_when_its_line_or_its_numbers_change() {
        let recorded = RecordedFailure::from(&panic("src/a.rs:10:5", "lost 3 of 16 calls"));
        assert!(recorded.is_like(&panic("/other/src/a.rs:44:9", "lost 12 of 16 calls")));
        assert!(recorded.is_like(&panic("src/a.rs:10:5", "reworded")));
    }

    #[test]
    fn another_file_message_or_kind_is_another_failure() {
        let recorded = RecordedFailure::from(&panic("src/a.rs:10:5", "lost"));
        assert!(!recorded.is_like(&panic("src/b.rs:10:5", "lost")));
        assert!(!recorded.is_like(&panic("src/a.rs:11:5", "late")));
        assert!(!recorded.is_like(&Failure::new(FailureKind::Error, "lost")));
    }
}
