//! A stored run: the calm schedule, plus a list of deviations from it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Rng, Runnable, Step, Strategy, Ticket};

/// One way in which a run differs from the calm one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Deviation {
    /// The task, and the step of its own at which this applies.
    pub at: Step,
    /// What happens there.
    pub change: Change,
}

/// What a [`Deviation`] does. One that no longer fits the code has no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// The task is kept from running, in mid-poll if need be. No virtual time passes meanwhile.
    Hold {
        /// Until this step of another task is done. With `None`, until nothing else can run.
        until: Option<Step>,
        /// For how many steps it waited when this was recorded. A hold ends once it has lasted
        /// far longer, so that it cannot starve a task that another spins on.
        waited: u64,
    },
    /// Once the step is done, a task goes ahead of all others whenever it is ready.
    Rush {
        /// That task's identity.
        task: u64,
        /// For how many of its turns, unless another rush begins first.
        turns: u64,
    },
    /// A draw gives something other than the calm zero.
    Draw {
        /// Which of the step's draws.
        index: u32,
        /// What it gives.
        value: u64,
    },
}

impl Deviation {
    /// Holds a task at `at` until nothing else can run.
    pub(crate) fn hold(at: Step) -> Deviation {
        let change = Change::Hold {
            until: None,
            waited: 0,
        };
        Deviation { at, change }
    }

    /// The task that it happens to.
    pub(crate) fn subject(&self) -> u64 {
        match self.change {
            Change::Rush { task, .. } => task,
            _ => self.at.task,
        }
    }

    pub(crate) fn is_draw(&self) -> bool {
        matches!(self.change, Change::Draw { .. })
    }
}

/// A place where a run could have deviated. Shrinking and exhaustive search try them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Opening {
    pub at: Step,
    /// Equal for tasks that were spawned by the same line. It has no other meaning.
    pub role: u64,
    pub kind: OpeningKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum OpeningKind {
    /// The task was picked. `place` counts wakes from 1, and `contested` says if another was ready.
    Turn {
        after: Step,
        place: u64,
        contested: bool,
    },
    /// The task came to a pre-emption point while another was ready.
    Await {
        preempted: bool,
    },
    Draw {
        index: u32,
        max: u64,
    },
}

impl Opening {
    /// Whether holding the task here lets another go first.
    pub fn can_hold(&self) -> bool {
        matches!(
            self.kind,
            OpeningKind::Turn {
                contested: true,
                ..
            } | OpeningKind::Await { preempted: false }
        )
    }
}

/// A script with more deviations than this is not explained with source lines.
const SHORT_SCRIPT: usize = 32;

/// What the world looks up in a script. The order of tasks is [`ScriptedOrder`]'s.
pub(crate) struct Script {
    draws: BTreeMap<(Step, u32), u64>,
    holds: BTreeSet<Step>,
}

impl Script {
    pub fn new(deviations: &[Deviation]) -> Script {
        let (mut draws, mut holds) = (BTreeMap::new(), BTreeSet::new());
        for &Deviation { at, change } in deviations {
            match change {
                Change::Draw { index, value } => _ = draws.insert((at, index), value),
                Change::Hold { .. } => _ = holds.insert(at),
                Change::Rush { .. } => {}
            }
        }
        Script { draws, holds }
    }

    pub fn draw(&self, at: Step, index: u32) -> u64 {
        self.draws.get(&(at, index)).copied().unwrap_or(0)
    }

    pub fn holds(&self, at: Step) -> bool {
        self.holds.contains(&at)
    }

    pub fn is_short(&self) -> bool {
        self.draws.len() + self.holds.len() <= SHORT_SCRIPT
    }
}

/// How many picks past its recorded length a hold may last, besides a multiple of that length.
const SPARE_PATIENCE: u64 = 10_000;

/// Runs tasks in the order in which they woke, but for the script's holds and rushes.
#[derive(Default)]
pub(crate) struct ScriptedOrder {
    /// Each hold's end and recorded length.
    holds: BTreeMap<Step, (Option<Step>, u64)>,
    /// The rushes that have not begun, each with its task and turns.
    rushes: BTreeMap<Step, (u64, u64)>,
    rushing: (u64, u64),
    /// The latest pick was of the rushing task, which has turns left.
    is_rushing: bool,
    /// The latest place in the order of waking of each task that some rush names.
    places: BTreeMap<u64, u64>,
    /// How far each task that some hold waits for has come.
    reached: BTreeMap<u64, u64>,
    /// Both are keyed by the order of waking. A held task keeps its place.
    ready: BTreeMap<u64, Ticket>,
    held: BTreeMap<u64, Ticket>,
    by_release: BTreeSet<(Step, u64)>,
    by_patience: BTreeSet<(u64, u64)>,
    wakes: u64,
    picks: u64,
}

impl ScriptedOrder {
    pub fn new(deviations: &[Deviation]) -> ScriptedOrder {
        let mut order = ScriptedOrder::default();
        for &Deviation { at, change } in deviations {
            match change {
                Change::Hold { until, waited } => {
                    order.holds.insert(at, (until, waited));
                    order.reached.extend(until.map(|until| (until.task, 0)));
                }
                Change::Rush { task, turns } => {
                    order.rushes.insert(at, (task, turns));
                    order.places.insert(task, 0);
                }
                Change::Draw { .. } => {}
            }
        }
        order
    }

    fn release(&mut self, place: u64) {
        if let Some(task) = self.held.remove(&place) {
            self.ready.insert(place, task);
        }
    }

    /// Ends the holds and begins the rushes that waited for `last`'s task to get so far.
    fn pass(&mut self, last: Step) {
        let first = Step { step: 0, ..last };
        if let Some(reached) = self.reached.get_mut(&last.task) {
            *reached = last.step;
            while let Some(&entry) = self.by_release.range((first, 0)..=(last, u64::MAX)).next() {
                self.by_release.remove(&entry);
                self.release(entry.1);
            }
        }
        while let Some((&at, &rush)) = self.rushes.range(first..=last).next() {
            self.rushes.remove(&at);
            self.rushing = rush;
        }
    }
}

impl Strategy for ScriptedOrder {
    fn wake(&mut self, task: Runnable, _: &mut Rng) {
        self.wakes += 1;
        if let Some(place) = self.places.get_mut(&task.at.task) {
            *place = self.wakes;
        }
        match self.holds.get(&task.at) {
            Some(&(until, waited))
                if until.is_none_or(|until| self.reached[&until.task] < until.step) =>
            {
                self.held.insert(self.wakes, task.ticket);
                self.by_release
                    .extend(until.map(|until| (until, self.wakes)));
                let patience = waited.saturating_mul(8).saturating_add(SPARE_PATIENCE);
                self.by_patience
                    .insert((self.picks.saturating_add(patience), self.wakes));
            }
            _ => _ = self.ready.insert(self.wakes, task.ticket),
        }
    }

    fn pick(&mut self, last: Step, _: &mut Rng) -> Option<Ticket> {
        self.picks += 1;
        self.pass(last);
        while let Some(&(limit, place)) = self.by_patience.first()
            && limit < self.picks
        {
            self.by_patience.pop_first();
            self.release(place);
        }
        if let (task, turns @ 1..) = &mut self.rushing
            && let Some(rushed) = self.ready.remove(&self.places[task])
        {
            *turns -= 1;
            self.is_rushing = *turns > 0;
            return Some(rushed);
        }
        self.is_rushing = false;
        let next = self.ready.pop_first().or_else(|| self.held.pop_first());
        next.map(|(_, task)| task)
    }

    fn preempt(&mut self, task: Runnable, _: &mut Rng) -> bool {
        self.holds.contains_key(&task.at)
    }

    fn ends_yields(&mut self, last: Step) -> bool {
        self.pass(last);
        self.ready.is_empty() || self.is_rushing
    }
}
