//! What the battery tries, what it expects, and what it reports.

use crate::{Rule, Verdict};
use std::fmt;

/// One conversation of the battery. The seed picks its details.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scenario {
    /// The handshake or discovery, in each era. A client also meets old and slow servers.
    Handshake,
    /// Each call on its own, however long it takes.
    SingleCalls,
    /// Several calls at once.
    ConcurrentCalls,
    /// A frame comes in two parts, and other traffic falls between them.
    SplitFrames,
    /// An answer comes at its deadline, after it, or never.
    Timeouts,
    /// A call is given up at once, or while it runs.
    Cancellation,
    /// Calls report progress. A client also meets progress without end.
    Progress,
    /// Requests that no correct client would send. Servers only.
    BadRequests,
    /// The other side stops reading. Over HTTP, other sessions must go on.
    StalledReader,
    /// An event stream is cut and resumed. HTTP only.
    Resumption,
    /// A session idles for long, or ends under a call.
    Expiry,
    /// The other side leaves with a call in flight, cleanly or in mid-frame.
    Shutdown,
}

impl Scenario {
    /// Every scenario, in the order in which they run.
    pub const ALL: &[Scenario] = {
        use Scenario::*;
        &[
            Handshake,
            SingleCalls,
            ConcurrentCalls,
            SplitFrames,
            Timeouts,
            Cancellation,
            Progress,
            BadRequests,
            StalledReader,
            Resumption,
            Expiry,
            Shutdown,
        ]
    };
}

/// What the battery expects beyond the rules of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Promise {
    /// The handshake succeeds.
    Connects,
    /// A server answers every call, and a client ends every call, by its deadline.
    CallsEnd,
    /// A call ends with its own answer, and fails only if there was none.
    RightOutcome,
    /// The session serves calls after a timeout, a cancellation or a refusal.
    SessionSurvives,
    /// A server answers a short call that it got before the end of its input.
    AnswersBeforeExit,
    /// One stuck session does not stall the others.
    SessionsIsolated,
    /// No task outlives its session.
    NoTaskLeft,
}

/// A [`Rule`] or a [`Promise`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// A rule of the protocol.
    Rule(Rule),
    /// An expectation of the battery.
    Promise(Promise),
}

impl From<Rule> for Check {
    fn from(rule: Rule) -> Check {
        Check::Rule(rule)
    }
}

impl From<Promise> for Check {
    fn from(promise: Promise) -> Check {
        Check::Promise(promise)
    }
}

/// A promise that was not kept.
#[derive(Clone, Debug)]
pub struct Broken {
    /// The promise.
    pub promise: Promise,
    /// What happened instead.
    pub detail: String,
}

pub(super) type Kept<T = ()> = Result<T, Broken>;

impl Promise {
    pub(super) fn broken(self, detail: impl Into<String>) -> Broken {
        Broken {
            promise: self,
            detail: detail.into(),
        }
    }
}

/// A conversation in which something went wrong. It prints with its sequence diagram.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What was being tried.
    pub scenario: Scenario,
    /// The promises that were broken.
    pub broken: Vec<Broken>,
    /// The rules that were broken, and the conversation.
    pub verdict: Verdict,
}

impl Finding {
    /// False if there are only warnings.
    pub fn is_failure(&self) -> bool {
        !self.broken.is_empty() || !self.verdict.failures.is_empty()
    }

    pub(super) fn unless_clean(self) -> Option<Finding> {
        (self.is_failure() || !self.verdict.warnings.is_empty()).then_some(self)
    }

    /// For a first contact: what is set up once is not left behind by a session.
    pub(super) fn without_leaks(mut self) -> Option<Finding> {
        self.broken
            .retain(|broken| broken.promise != Promise::NoTaskLeft);
        self.unless_clean()
    }

    /// Whether this rule or promise was broken.
    pub fn broke(&self, check: impl Into<Check>) -> bool {
        match check.into() {
            Check::Rule(rule) => self.verdict.broke(rule),
            Check::Promise(promise) => self.broken.iter().any(|broken| broken.promise == promise),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in the MCP scenario {:?}, ", self.scenario)?;
        for Broken { promise, detail } in &self.broken {
            writeln!(f, "the promise {promise:?} was broken: {detail}\n")?;
        }
        self.verdict.fmt(f)
    }
}
