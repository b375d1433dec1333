//! Judges a conversation by the rules of the protocol.
//!
//! `index` pairs up the frames, `evidence` says what is certain about their order, and each of the
//! other modules checks one chapter of the specification.

mod cancellation;
mod evidence;
mod http;
mod index;
mod lifecycle;
mod messages;
mod progress;
mod rule;
mod stateless;
mod streams;
#[cfg(test)]
mod tests;

pub use rule::{Level, Rule};

use crate::{Conversation, Frame, Side, diagram::Diagram, framing::FRAME_BYTES_MAX};
use std::{fmt, time::Duration};

/// Which rules are checked, and the bounds that the specification leaves open.
#[derive(Clone, Debug)]
pub struct Monitor {
    waived: Vec<Rule>,
    only: Option<Side>,
    strict: bool,
    server_versions: Vec<String>,
    request_limit: Option<Duration>,
    gap_min: Option<Duration>,
    pub(crate) patience: Duration,
    pub(crate) slack: Duration,
    pub(crate) frame_limit: usize,
}

impl Default for Monitor {
    fn default() -> Monitor {
        Monitor {
            waived: Vec::new(),
            only: None,
            strict: false,
            server_versions: Vec::new(),
            request_limit: None,
            gap_min: None,
            patience: Duration::from_secs(60),
            slack: Duration::ZERO,
            frame_limit: FRAME_BYTES_MAX,
        }
    }
}

impl Monitor {
    /// Checks every rule on both sides.
    pub fn new() -> Monitor {
        Monitor::default()
    }

    /// Leaves a rule unchecked.
    pub fn waive(mut self, rule: Rule) -> Monitor {
        self.waived.push(rule);
        self
    }

    /// Judges one side only, as when the other is a script that breaks rules on purpose.
    pub fn only(mut self, side: Side) -> Monitor {
        self.only = Some(side);
        self
    }

    /// Fails on a broken SHOULD as on a broken MUST.
    pub fn strict(mut self) -> Monitor {
        self.strict = true;
        self
    }

    /// How long "promptly" may take. The default is a minute.
    pub fn patience(mut self, patience: Duration) -> Monitor {
        self.patience = patience;
        self
    }

    /// How long a frame may spend between an end and the wire, for links with latency of their own.
    pub fn slack(mut self, slack: Duration) -> Monitor {
        self.slack = slack;
        self
    }

    /// The versions that the server supports, for [`Rule::VersionEchoed`] and its like.
    pub fn server_versions(mut self, versions: &[&str]) -> Monitor {
        self.server_versions = versions.iter().map(|&version| version.into()).collect();
        self
    }

    /// The longest that a request may wait, for [`Rule::CancelOnTimeout`].
    pub fn request_limit(mut self, limit: Duration) -> Monitor {
        self.request_limit = Some(limit);
        self
    }

    /// The least time between two pings or reports, for [`Rule::PingRate`] and
    /// [`Rule::ProgressRate`].
    pub fn least_gap(mut self, gap: Duration) -> Monitor {
        self.gap_min = Some(gap);
        self
    }

    /// The size in bytes past which a frame breaks [`Rule::FrameSize`]. The default is 16 MiB.
    pub fn frame_limit(mut self, bytes: usize) -> Monitor {
        self.frame_limit = bytes;
        self
    }

    /// Judges a conversation.
    pub fn check(&self, conversation: Conversation) -> Verdict {
        let index = index::Index::new(&conversation);
        let judge = evidence::Judge::new(self, &index);
        messages::check(&judge);
        lifecycle::check(&judge);
        cancellation::check(&judge);
        progress::check(&judge);
        http::check(&judge);
        streams::check(&judge);
        stateless::check(&judge);
        let mut violations = judge.into_violations();
        violations.retain(|violation| {
            !self.waived.contains(&violation.rule) && self.only != Some(violation.by.other())
        });
        violations.sort_by_key(|violation| violation.frames.last().map(|frame| frame.number));
        let (failures, warnings) = (violations.into_iter())
            .partition(|violation| self.strict || violation.rule.level() == Level::Must);
        Verdict {
            failures,
            warnings,
            conversation,
        }
    }
}

/// A broken rule.
#[derive(Clone, Debug)]
pub struct Violation {
    /// The rule.
    pub rule: Rule,
    /// Who broke it.
    pub by: Side,
    /// The address of the rule in the specification.
    pub place: String,
    /// The frames that show it, oldest first.
    pub frames: Vec<Frame>,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (by, rule, level) = (self.by, self.rule, self.rule.level());
        writeln!(f, "the {by} broke {rule:?} ({level}): {}", rule.demand())?;
        for frame in &self.frames {
            writeln!(f, "  {frame}")?;
        }
        writeln!(f, "  see {}", self.place)
    }
}

/// What the monitor found. It prints the violations and then the conversation as a diagram.
#[derive(Clone, Debug)]
#[must_use = "call `assert_clean` to fail the test on a violation"]
pub struct Verdict {
    /// Broken MUSTs, and under [`Monitor::strict`] broken SHOULDs.
    pub failures: Vec<Violation>,
    /// Broken SHOULDs.
    pub warnings: Vec<Violation>,
    /// What was judged.
    pub conversation: Conversation,
}

impl Verdict {
    /// Panics with the whole verdict if there is a failure.
    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(
            self.failures.is_empty(),
            "{self}\nTo allow this on purpose, use `Monitor::waive`."
        );
    }

    /// Whether this rule was broken, as a failure or as a warning.
    pub fn broke(&self, rule: Rule) -> bool {
        let mut violations = self.failures.iter().chain(&self.warnings);
        violations.any(|violation| violation.rule == rule)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut rules, mut marked) = (Vec::new(), Vec::new());
        for (violations, prefix) in [(&self.failures, ""), (&self.warnings, "warning: ")] {
            for violation in violations {
                // A flood of one mistake would bury the others.
                if !rules.contains(&violation.rule) {
                    rules.push(violation.rule);
                    marked.extend(violation.frames.iter().map(|frame| frame.number));
                    writeln!(f, "{prefix}{violation}")?;
                }
            }
        }
        let diagram = Diagram {
            conversation: &self.conversation,
            marked: &marked,
        };
        diagram.fmt(f)
    }
}
