//! A stored run: the calm schedule, plus a list of deviations from it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Rng, Runnable, Step, Strategy};

/// One way in which a run differs from the calm one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deviation {
    /// The task, and the step of its own at which this applies.
    pub at: Step,
    /// What happens there.
    pub change: Change,
}

/// What a [`Deviation`] does. One that no longer fits the code has no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    /// The task goes ahead of all that woke before it.
    Rush,
    /// A draw gives something other than the calm zero.
    Draw {
        /// Which of the step's draws.
        index: u32,
        /// What it gives.
        value: u64,
    },
}

pub(crate) struct ScriptedDraws(BTreeMap<(Step, u32), u64>);

impl ScriptedDraws {
    pub fn new(script: &[Deviation]) -> ScriptedDraws {
        let draws = script
            .iter()
            .filter_map(|deviation| match deviation.change {
                Change::Draw { index, value } => Some(((deviation.at, index), value)),
                _ => None,
            });
        ScriptedDraws(draws.collect())
    }

    pub fn get(&self, at: Step, index: u32) -> u64 {
        self.0.get(&(at, index)).copied().unwrap_or(0)
    }
}

/// How many picks past its recorded length a hold may last, besides a multiple of that length.
const SPARE_PATIENCE: u64 = 10_000;

/// Runs tasks in the order in which they woke, but for the script's holds and rushes.
#[derive(Default)]
pub(crate) struct ScriptedOrder {
    changes: BTreeMap<Step, Change>,
    /// How far each task that some hold waits for has come.
    reached: BTreeMap<u64, u64>,
    /// Both are keyed by the order of waking. A held task keeps its place.
    ready: BTreeMap<i64, Runnable>,
    held: BTreeMap<i64, Runnable>,
    by_release: BTreeSet<(Step, i64)>,
    by_patience: BTreeSet<(u64, i64)>,
    wakes: i64,
    picks: u64,
}

impl ScriptedOrder {
    pub fn new(script: &[Deviation]) -> ScriptedOrder {
        let mut order = ScriptedOrder::default();
        for deviation in script {
            if let Change::Hold {
                until: Some(until), ..
            } = deviation.change
            {
                order.reached.insert(until.task, 0);
            }
            if !matches!(deviation.change, Change::Draw { .. }) {
                order.changes.insert(deviation.at, deviation.change);
            }
        }
        order
    }

    fn release(&mut self, place: i64) {
        if let Some(task) = self.held.remove(&place) {
            self.ready.insert(place, task);
        }
    }
}

impl Strategy for ScriptedOrder {
    fn wake(&mut self, task: Runnable, _: &mut Rng) {
        self.wakes += 1;
        match self.changes.get(&task.at) {
            Some(&Change::Hold { until, waited })
                if until.is_none_or(|until| self.reached[&until.task] < until.step) =>
            {
                self.held.insert(self.wakes, task);
                self.by_release
                    .extend(until.map(|until| (until, self.wakes)));
                let patience = waited.saturating_mul(8).saturating_add(SPARE_PATIENCE);
                self.by_patience
                    .insert((self.picks.saturating_add(patience), self.wakes));
            }
            Some(Change::Rush) => _ = self.ready.insert(-self.wakes, task),
            _ => _ = self.ready.insert(self.wakes, task),
        }
    }

    fn pick(&mut self, last: Step, _: &mut Rng) -> Option<Runnable> {
        self.picks += 1;
        if let Some(reached) = self.reached.get_mut(&last.task) {
            *reached = last.step;
            let done = (Step { step: 0, ..last }, i64::MIN)..=(last, i64::MAX);
            while let Some(&entry) = self.by_release.range(done.clone()).next() {
                self.by_release.remove(&entry);
                self.release(entry.1);
            }
        }
        while let Some(&(_, place)) = self
            .by_patience
            .first()
            .filter(|&&(limit, _)| limit < self.picks)
        {
            self.by_patience.pop_first();
            self.release(place);
        }
        self.ready
            .pop_first()
            .or_else(|| self.held.pop_first())
            .map(|(_, task)| task)
    }

    fn preempt(&mut self, task: Runnable, _: &mut Rng) -> bool {
        matches!(self.changes.get(&task.at), Some(Change::Hold { .. }))
    }
}
