//! The search over worlds: how a seed becomes a schedule, and how a schedule is stored.

#[cfg(test)]
mod replay_tests;
mod rng;
mod script;
mod shrink;
mod strategies;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use rng::Rng;
pub use script::{Change, Deviation};
pub(crate) use script::{Opening, OpeningKind, Script, ScriptedOrder};
pub(crate) use shrink::shrink;
pub(crate) use strategies::Fifo;

use crate::world::Site;

/// A point in one task's life, named in a way that does not depend on what other tasks did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Step {
    /// The task's identity, which comes from its parent's and its birth order among its siblings.
    pub task: u64,
    /// How many turns and pre-emption points the task had passed.
    pub step: u64,
}

/// A task that could run next.
#[derive(Clone, Copy, Debug)]
pub struct Runnable {
    pub(crate) slot: u32,
    /// Which task it is, and how far it has come.
    pub at: Step,
    /// Where it was spawned.
    pub site: Site,
}

/// Decides which task runs next. All its randomness must come from the `Rng` that it is given.
pub trait Strategy {
    /// A task has become ready. The strategy keeps it until it returns it from `pick`.
    fn wake(&mut self, task: Runnable, rng: &mut Rng);

    /// Returns a ready task, or `None` only if there is none. `last` is how far the previous one got.
    fn pick(&mut self, last: Step, rng: &mut Rng) -> Option<Runnable>;

    /// Whether the running task loses its thread at this await. If so, it is passed to `wake`.
    fn preempt(&mut self, task: Runnable, rng: &mut Rng) -> bool;
}

/// The built-in strategies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum StrategyName {
    /// The calm order: tasks run in the order in which they woke, and none is pre-empted.
    Fifo,
    /// Every ready task is as likely as any other to run next.
    #[default]
    Uniform,
}

impl StrategyName {
    const ALL: &[(&str, StrategyName)] = &[
        ("fifo", StrategyName::Fifo),
        ("uniform", StrategyName::Uniform),
    ];

    pub(crate) fn build(self, _rng: &mut Rng) -> Box<dyn Strategy> {
        match self {
            StrategyName::Fifo => Box::new(Fifo::default()),
            StrategyName::Uniform => Box::new(strategies::Uniform::default()),
        }
    }
}

impl FromStr for StrategyName {
    type Err = String;

    fn from_str(text: &str) -> Result<StrategyName, String> {
        crate::sweep::options::one_of(StrategyName::ALL, text)
    }
}

impl fmt::Display for StrategyName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(crate::sweep::options::name_of(StrategyName::ALL, self))
    }
}
