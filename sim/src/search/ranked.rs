//! The part that most strategies share: a heap of ready tasks by rank, and fairness in the end.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::plain::Uniform;
use super::{Rng, Runnable, Step, Strategy};

/// How a task came to need a rank.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    /// It was spawned or woken by something else.
    Woken,
    /// It gave up its turn while it could have gone on.
    Yielded,
    /// It is at an await, and goes on unless another task has a lower rank.
    Running,
}

/// What is known of the schedule when a task is ranked.
#[derive(Clone, Copy)]
pub(super) struct Occasion {
    pub moment: Moment,
    /// The rank that the latest task to be picked had.
    pub clock: u64,
    /// Whether the task has woken or spawned another since it was last ranked.
    pub has_signalled: bool,
}

/// Gives each step of each task a rank. The lowest runs first, and of equal ones the oldest.
pub(super) trait Ranking {
    fn rank(&mut self, task: &Runnable, occasion: Occasion, rng: &mut Rng) -> u64;

    /// No task is ready, so no rank that was given is in use any more.
    fn rest(&mut self) {}
}

struct Entry {
    key: u128,
    task: Runnable,
}

impl Ord for Entry {
    #[inline]
    fn cmp(&self, other: &Entry) -> Ordering {
        other.key.cmp(&self.key)
    }
}

impl PartialOrd for Entry {
    #[inline]
    fn partial_cmp(&self, other: &Entry) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Entry) -> bool {
        self.key == other.key
    }
}

impl Eq for Entry {}

/// With more tasks ready than this, ranks say little and the heap's cost shows.
const MAX_RANKED: usize = 2048;
const MIN_PATIENCE: u32 = 16;

/// Runs tasks by rank. A ranking can starve a task that another spins on, so after `patience`
/// picks without an idle moment, picks are uniform until the next one.
pub(super) struct Ranked<R> {
    ranking: R,
    heap: BinaryHeap<Entry>,
    entries: u64,
    clock: u64,
    running: u64,
    has_signalled: bool,
    /// The rank with which the running task has just lost its thread.
    preempted: Option<u64>,
    /// It halves each time that it runs out, which bounds the steps lost to spinning in a run.
    patience: u32,
    busy_picks: u32,
    /// Has the ready tasks, and the heap none, while `is_fair`.
    fair: Uniform,
    is_fair: bool,
}

impl<R: Ranking> Ranked<R> {
    pub fn new(ranking: R, rng: &mut Rng) -> Ranked<R> {
        Ranked {
            ranking,
            heap: BinaryHeap::with_capacity(32),
            entries: 0,
            clock: 0,
            running: 0,
            has_signalled: false,
            preempted: None,
            patience: 1024 << rng.below(5),
            busy_picks: 0,
            fair: Uniform::default(),
            is_fair: false,
        }
    }

    #[inline]
    fn rank(&mut self, task: &Runnable, moment: Moment, rng: &mut Rng) -> u64 {
        let woken = moment == Moment::Woken;
        let has_signalled = std::mem::replace(&mut self.has_signalled, woken) && !woken;
        let occasion = Occasion {
            moment,
            clock: self.clock,
            has_signalled,
        };
        self.ranking.rank(task, occasion, rng)
    }

    #[cold]
    fn become_fair(&mut self, rng: &mut Rng) {
        self.is_fair = true;
        self.patience = (self.patience / 2).max(MIN_PATIENCE);
        while let Some(entry) = self.heap.pop() {
            self.fair.wake(entry.task, rng);
        }
    }
}

impl<R: Ranking> Strategy for Ranked<R> {
    fn wake(&mut self, task: Runnable, rng: &mut Rng) {
        if self.is_fair {
            return self.fair.wake(task, rng);
        }
        let rank = match self.preempted.take() {
            Some(rank) => rank,
            None if task.at.task == self.running => self.rank(&task, Moment::Yielded, rng),
            None => self.rank(&task, Moment::Woken, rng),
        };
        self.entries += 1;
        let key = (rank as u128) << 64 | self.entries as u128;
        self.heap.push(Entry { key, task });
        if self.heap.len() > MAX_RANKED {
            self.become_fair(rng);
        }
    }

    fn pick(&mut self, last: Step, rng: &mut Rng) -> Option<Runnable> {
        if !self.is_fair {
            self.busy_picks += 1;
            if self.busy_picks > self.patience {
                self.become_fair(rng);
            } else if let Some(Entry { key, task }) = self.heap.pop() {
                (self.clock, self.running) = ((key >> 64) as u64, task.at.task);
                self.has_signalled = false;
                return Some(task);
            }
        }
        let picked = self.fair.pick(last, rng);
        if picked.is_none() {
            (self.is_fair, self.busy_picks, self.clock, self.running) = (false, 0, 0, 0);
            self.ranking.rest();
        }
        picked
    }

    fn preempt(&mut self, task: Runnable, rng: &mut Rng) -> bool {
        if self.is_fair {
            return self.fair.preempt(task, rng);
        }
        let Some(first) = self.heap.peek().map(|entry| (entry.key >> 64) as u64) else {
            return false;
        };
        let rank = self.rank(&task, Moment::Running, rng);
        if rank > first {
            self.preempted = Some(rank);
        } else {
            self.clock = rank;
        }
        rank > first
    }
}
