//! The search over worlds: how a seed becomes a schedule, and how a schedule is stored and shrunk.
//!
//! | Module | Job |
//! |---|---|
//! | `plain`, `ranked`, `rankings`, `memory` | the strategies that pick the next task |
//! | `temper` | how a seed draws branches and delays |
//! | `script` | a run as deviations from the calm one |
//! | `shrink`, `exhaust` | searches over scripts |

mod exhaust;
mod memory;
mod plain;
mod ranked;
mod rankings;
#[cfg(test)]
mod replay_tests;
mod rng;
mod script;
mod shrink;
mod temper;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub(crate) use exhaust::exhaust;
pub(crate) use plain::Fifo;
pub(crate) use rankings::{Length, Lengths};
pub use rng::Rng;
pub use script::{Change, Deviation};
pub(crate) use script::{Opening, OpeningKind, Script, ScriptedOrder};
pub(crate) use shrink::shrink;
pub(crate) use temper::{Delays, Temper, near};

use self::ranked::Ranked;
use self::rankings::{Hold, Pct, Pos, Urw};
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
#[repr(C)]
pub struct Runnable {
    /// Which task it is, and how far it has come.
    pub at: Step,
    /// Where it was spawned.
    pub site: Site,
    /// Whether it has used anything that other tasks can see since its last step began. It may also
    /// have done so unnoticed, through an atomic for instance.
    pub has_acted: bool,
    pub(crate) slot: u32,
}

/// Decides which task runs next. All its randomness must come from the `Rng` that it is given.
pub trait Strategy {
    /// A task has become ready. The strategy keeps it until it returns it from `pick`.
    fn wake(&mut self, task: Runnable, rng: &mut Rng);

    /// Returns a ready task, or `None` only if there is none. `last` is how far the previous one got.
    fn pick(&mut self, last: Step, rng: &mut Rng) -> Option<Runnable>;

    /// Whether the running task loses its thread at this await. If so, it is passed to `wake`.
    fn preempt(&mut self, task: Runnable, rng: &mut Rng) -> bool;

    /// Whether a task that has yielded to all others should be ready again before the next pick.
    /// Only a stored run is asked: under a seed's strategy such a task is ready again at once.
    #[doc(hidden)]
    fn ends_yields(&self) -> bool {
        false
    }
}

/// The built-in strategies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum StrategyName {
    /// Each seed takes `pos`, `pct` or `hold`, or now and then one of the two plain orders.
    #[default]
    Mix,
    /// The calm order: tasks run in the order in which they woke, and none is pre-empted.
    Fifo,
    /// Every ready task is as likely as any other to run next. No delay is aimed at a deadline.
    Uniform,
    /// Tasks have fixed random priorities, and at a few points the running one drops to the last.
    Pct,
    /// Partial-order sampling: steps, and not tasks, have random priorities.
    Pos,
    /// A walk weighted by each task's remaining steps, as a calm pilot run counted them.
    Urw,
    /// A few tasks are held back, each until nothing else can run.
    Hold,
}

/// The strategy that `mix` gives a seed. They take turns, so that even a few seeds cover them all.
fn mixed(seed: u64) -> StrategyName {
    use StrategyName::{Fifo, Hold, Pct, Pos, Uniform};
    const TURNS: [StrategyName; 16] = [
        Pos, Pct, Hold, Pos, Pct, Hold, Pos, Pct, Pct, Hold, Pos, Pct, Hold, Pos, Pct, Hold,
    ];
    match seed % 64 {
        // These seldom find a rare bug, but a default sweep should not miss one that they always show.
        40 => Fifo,
        63 => Uniform,
        turn => TURNS[turn as usize % TURNS.len()],
    }
}

impl StrategyName {
    const ALL: &[(&str, StrategyName)] = &[
        ("mix", StrategyName::Mix),
        ("fifo", StrategyName::Fifo),
        ("uniform", StrategyName::Uniform),
        ("pct", StrategyName::Pct),
        ("pos", StrategyName::Pos),
        ("urw", StrategyName::Urw),
        ("hold", StrategyName::Hold),
    ];

    pub(crate) fn build(self, seed: u64, lengths: &Lengths, rng: &mut Rng) -> Box<dyn Strategy> {
        match self {
            StrategyName::Mix => mixed(seed).build(seed, lengths, rng),
            StrategyName::Fifo => Box::new(Fifo::default()),
            StrategyName::Uniform => Box::new(plain::Uniform::default()),
            StrategyName::Pct => Box::new(Ranked::new(Pct::new(rng), rng)),
            StrategyName::Pos => Box::new(Ranked::new(Pos::new(rng), rng)),
            StrategyName::Urw => Box::new(Ranked::new(Urw(lengths.clone()), rng)),
            StrategyName::Hold => Box::new(Ranked::new(Hold::new(rng), rng)),
        }
    }

    pub(crate) fn temper(self, rng: &mut Rng) -> Temper {
        match self {
            StrategyName::Fifo => Temper::CALM,
            StrategyName::Uniform => Temper::EVEN,
            _ => Temper::random(rng),
        }
    }
}

impl FromStr for StrategyName {
    type Err = String;

    fn from_str(text: &str) -> Result<StrategyName, String> {
        crate::sweep::values::one_of(StrategyName::ALL, text)
    }
}

impl fmt::Display for StrategyName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(crate::sweep::values::name_of(StrategyName::ALL, self))
    }
}
