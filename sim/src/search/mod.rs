//! The search over worlds: how a seed becomes a schedule, and how a schedule is stored and shrunk.
//!
//! | Module | Job |
//! |---|---|
//! | `plain`, `ranked` | picking the next task |
//! | `ranking`, `habits`, `walk` | the ranks by which most strategies pick |
//! | `temper` | how a seed draws branches and delays |
//! | `script` | a run as deviations from the calm one |
//! | `shrink`, `exhaust` | searches over scripts |

mod exhaust;
mod habits;
mod plain;
mod ranked;
mod ranking;
#[cfg(test)]
mod replay_tests;
mod rng;
mod script;
mod shrink;
mod temper;
mod walk;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub(crate) use exhaust::exhaust;
pub(crate) use plain::Fifo;
pub use rng::Rng;
pub use script::{Change, Deviation};
pub(crate) use script::{Opening, OpeningKind, Script, ScriptedOrder};
pub(crate) use shrink::shrink;
pub(crate) use temper::{Delays, Temper, near};
pub(crate) use walk::{Length, Lengths};

use self::ranked::Ranked;
use self::ranking::Ranking;
use crate::world::Site;
use crate::world::tasks::Task;

/// How many tasks tokio polls before it looks at those that yielded, and at `block_on`'s future.
pub(crate) const EVENT_INTERVAL: u64 = 61;

/// A point in one task's life, named in a way that does not depend on what other tasks did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Step {
    /// The task's identity, which comes from its parent's and its birth order among its siblings.
    pub task: u64,
    /// How many turns and pre-emption points the task had passed.
    pub step: u64,
}

/// Stands for a ready task, from when a strategy is given it until that picks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(pub(crate) u32);

/// How a task came to its next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// It was spawned, or woken by something else.
    Woken,
    /// It could go on, and its last step used a lock, a channel or another task.
    Acted,
    /// It could go on, and its last step used nothing shared, as far as the simulator saw. It does
    /// not see an atomic, a `RefCell` or a std lock.
    Silent,
    /// It was woken, and has come to its first await: most likely the one at which it waited.
    Retrying,
}

/// A task that could run next.
#[derive(Clone, Copy, Debug)]
pub struct Runnable {
    /// Which task it is, and how far it has come.
    pub at: Step,
    /// Where it was spawned.
    pub site: Site,
    /// How it came here.
    pub moment: Moment,
    /// It is the `block_on` that drives a single-threaded runtime.
    pub is_driver: bool,
    /// What [`Strategy::pick`] returns to run it.
    pub ticket: Ticket,
}

/// Decides which task runs next. All its randomness must come from the `Rng` that it is given.
pub trait Strategy {
    /// A task has become ready. The strategy keeps its ticket until it returns that from `pick`.
    fn wake(&mut self, task: Runnable, rng: &mut Rng);

    /// Returns a ready task, or `None` only if there is none. `last` is how far the previous one got.
    fn pick(&mut self, last: Step, rng: &mut Rng) -> Option<Ticket>;

    /// Whether the running task loses its thread at this await. If so, it is passed to `wake`.
    fn preempt(&mut self, task: Runnable, rng: &mut Rng) -> bool;

    /// Whether a task that has yielded to all others should be ready again before the next pick.
    /// Only a stored run is asked: under a seed's strategy such a task is ready again at once.
    #[doc(hidden)]
    fn ends_yields(&mut self, _last: Step) -> bool {
        false
    }
}

/// A run's strategy. The usual one is called directly, and reads only what it needs of a task, since
/// that happens several times a step.
#[expect(clippy::large_enum_variant, reason = "a run has one")]
pub(crate) enum Picker {
    Ranked(Ranked),
    Other(Box<dyn Strategy>),
}

impl Picker {
    #[inline(always)]
    pub fn wake(&mut self, task: &Task, moment: Moment, rng: &mut Rng) {
        match self {
            Picker::Ranked(ranked) => ranked.wake(task, moment, rng),
            Picker::Other(other) => other.wake(task.runnable(moment), rng),
        }
    }

    #[inline(always)]
    pub fn pick(&mut self, last: Step, rng: &mut Rng) -> Option<Ticket> {
        match self {
            Picker::Ranked(ranked) => ranked.pick(rng),
            Picker::Other(other) => other.pick(last, rng),
        }
    }

    /// The quick half of the decision to pre-empt. Returns what to ask `preempt`, if anything.
    #[inline(always)]
    pub fn contests(&mut self, moment: Moment, rng: &mut Rng) -> Option<Moment> {
        match self {
            Picker::Ranked(ranked) => ranked.contests(moment, rng),
            Picker::Other(_) => Some(moment),
        }
    }

    #[inline(always)]
    pub fn preempt(&mut self, task: &Task, moment: Moment, rng: &mut Rng) -> bool {
        match self {
            Picker::Ranked(ranked) => ranked.preempt(task, moment, rng),
            Picker::Other(other) => other.preempt(task.runnable(moment), rng),
        }
    }

    pub fn ends_yields(&mut self, last: Step) -> bool {
        match self {
            Picker::Ranked(_) => false,
            Picker::Other(other) => other.ends_yields(last),
        }
    }

    /// A guess at the task that will be picked after `ahead` others.
    #[inline(always)]
    pub fn upcoming(&self, ahead: usize) -> Option<Ticket> {
        match self {
            Picker::Ranked(ranked) => ranked.upcoming(ahead),
            Picker::Other(_) => None,
        }
    }
}

/// The built-in strategies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum StrategyName {
    /// Each seed takes `rounds`, `pos` or `hold`, or now and then one of the two plain orders.
    #[default]
    Mix,
    /// As on tokio's single thread: tasks run in the order in which they woke, and none is pre-empted.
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
    /// Tasks take turns at the steps that use something shared, so that they meet there.
    Rounds,
}

/// The strategy that `mix` gives a seed, and a count of that strategy's turns. They take turns, so
/// that even a few seeds cover them all.
fn mixed(seed: u64) -> (StrategyName, u64) {
    use StrategyName::{Fifo, Hold, Pos, Rounds, Uniform};
    match (seed % 64, seed % 4) {
        // These orders seldom find a rare bug, but they are the likeliest on a real machine.
        (40, _) => (Fifo, 0),
        (63, _) => (Uniform, 0),
        (_, 1) => (Pos, seed / 4),
        (_, 3) => (Hold, seed / 4),
        _ => (Rounds, seed / 2),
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
        ("rounds", StrategyName::Rounds),
    ];

    pub(crate) fn build(self, seed: u64, lengths: &Lengths, rng: &mut Rng) -> Picker {
        let (name, turn) = match self {
            StrategyName::Mix => mixed(seed),
            name => (name, seed),
        };
        let variants = match name {
            StrategyName::Fifo => return Picker::Other(Box::new(Fifo::default())),
            StrategyName::Pct => habits::PCT,
            StrategyName::Pos => habits::POS,
            StrategyName::Hold => habits::HOLD,
            StrategyName::Rounds => habits::ROUNDS,
            StrategyName::Mix | StrategyName::Uniform | StrategyName::Urw => &[habits::FIXED],
        };
        let habits = variants[(turn % variants.len() as u64) as usize];
        let lengths = (name == StrategyName::Urw).then(|| lengths.clone());
        let patience = match name {
            StrategyName::Uniform => 0,
            _ => 1024 << rng.below(5),
        };
        Picker::Ranked(Ranked::new(Ranking::new(habits, lengths, rng), patience))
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
