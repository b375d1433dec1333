//! The part that most strategies share: a queue of ready tasks by rank, and fairness in the end.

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
    /// Whether it has passed an await that was ready in this poll.
    pub has_awaited: bool,
}

/// How many values [`Occasion::kind`] has.
pub(super) const KINDS: usize = 9;

impl Occasion {
    /// Tells apart steps that look different from outside. A loop's rounds all look alike.
    #[inline]
    pub fn kind(self) -> usize {
        let details = self.has_signalled as usize * 2 + self.has_awaited as usize;
        match self.moment {
            Moment::Woken => 8,
            Moment::Yielded => details,
            Moment::Running => 4 + details,
        }
    }
}

/// Gives each step of each task a rank. The lowest runs first, and of equal ones the oldest.
pub(super) trait Ranking {
    fn rank(&mut self, task: &Runnable, occasion: Occasion, rng: &mut Rng) -> u64;

    /// No task is ready, so no rank that was given is in use any more.
    fn rest(&mut self) {}
}

/// Ready tasks, sorted so that the next to run is last. At the sizes that are ranked, that costs
/// less than a heap's unpredictable comparisons.
struct Queue {
    /// Each key is a rank, and then a place in `tasks`, which makes the oldest win a tie.
    order: Vec<u128>,
    /// The keys from here on have been pushed since the last sort.
    sorted: usize,
    /// With whether each is in mid-poll. It is emptied whenever `order` is empty.
    tasks: Vec<(Runnable, bool)>,
}

/// More new keys than this are sorted in together, and fewer one by one.
const MAX_INSERTED: usize = 16;

impl Queue {
    #[inline(always)]
    fn push(&mut self, rank: u64, task: Runnable, in_mid_poll: bool) {
        if self.order.is_empty() {
            self.tasks.clear();
            self.sorted = 1;
        }
        self.order
            .push((rank as u128) << 64 | self.tasks.len() as u128);
        self.tasks.push((task, in_mid_poll));
    }

    #[inline(always)]
    fn first_rank(&mut self) -> Option<u64> {
        if self.sorted < self.order.len() {
            self.sort();
        }
        self.order.last().map(|key| (key >> 64) as u64)
    }

    fn sort(&mut self) {
        if self.order.len() - self.sorted > MAX_INSERTED {
            self.order.sort_unstable_by(|left, right| right.cmp(left));
        } else {
            for index in self.sorted..self.order.len() {
                let key = self.order[index];
                if index > 0 && self.order[index - 1] < key {
                    let place = self.order[..index].partition_point(|&other| other > key);
                    self.order.copy_within(place..index, place + 1);
                    self.order[place] = key;
                }
            }
        }
        self.sorted = self.order.len();
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<(u64, Runnable, bool)> {
        let rank = self.first_rank()?;
        let (task, in_mid_poll) = self.tasks[self.order.pop()? as u64 as usize];
        self.sorted -= 1;
        Some((rank, task, in_mid_poll))
    }
}

/// With more tasks ready than this, ranks say little and the queue's cost shows.
const MAX_RANKED: usize = 2048;
const MIN_PATIENCE: u32 = 16;

/// Runs tasks by rank. A ranking can starve a task that another spins on, so after `patience`
/// picks without an idle moment, picks are uniform until the next one.
pub(super) struct Ranked<R> {
    ranking: R,
    queue: Queue,
    clock: u64,
    running: u64,
    has_signalled: bool,
    has_awaited: bool,
    /// The rank with which the running task has just lost its thread.
    preempted: Option<u64>,
    /// It halves each time that it runs out, which bounds the steps lost to spinning in a run.
    patience: u32,
    busy_picks: u32,
    /// Has the ready tasks, and the queue none, while `is_fair`.
    fair: Uniform,
    is_fair: bool,
}

impl<R: Ranking> Ranked<R> {
    pub fn new(ranking: R, rng: &mut Rng) -> Ranked<R> {
        Ranked {
            ranking,
            queue: Queue {
                order: Vec::with_capacity(32),
                sorted: 0,
                tasks: Vec::with_capacity(32),
            },
            clock: 0,
            running: 0,
            has_signalled: false,
            has_awaited: false,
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
            has_awaited: self.has_awaited,
        };
        self.ranking.rank(task, occasion, rng)
    }

    #[cold]
    fn become_fair(&mut self, rng: &mut Rng) {
        self.is_fair = true;
        self.patience = (self.patience / 2).max(MIN_PATIENCE);
        while let Some((_, task, _)) = self.queue.pop() {
            self.fair.wake(task, rng);
        }
    }
}

impl<R: Ranking> Strategy for Ranked<R> {
    fn wake(&mut self, task: Runnable, rng: &mut Rng) {
        if self.is_fair {
            return self.fair.wake(task, rng);
        }
        let in_mid_poll = self.preempted.is_some();
        let rank = match self.preempted.take() {
            Some(rank) => rank,
            None if task.at.task == self.running => self.rank(&task, Moment::Yielded, rng),
            None => self.rank(&task, Moment::Woken, rng),
        };
        self.queue.push(rank, task, in_mid_poll);
        if self.queue.order.len() > MAX_RANKED {
            self.become_fair(rng);
        }
    }

    fn pick(&mut self, last: Step, rng: &mut Rng) -> Option<Runnable> {
        if !self.is_fair {
            self.busy_picks += 1;
            if self.busy_picks > self.patience {
                self.become_fair(rng);
            } else if let Some((rank, task, in_mid_poll)) = self.queue.pop() {
                (self.clock, self.running) = (rank, task.at.task);
                (self.has_signalled, self.has_awaited) = (false, in_mid_poll);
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
        let Some(first) = self.queue.first_rank() else {
            self.has_awaited = true;
            return false;
        };
        let rank = self.rank(&task, Moment::Running, rng);
        self.has_awaited = true;
        if rank > first {
            self.preempted = Some(rank);
        } else {
            self.clock = rank;
        }
        rank > first
    }
}
