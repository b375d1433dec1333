//! The part that most strategies share: a queue of ready tasks by rank, and fairness in the end.

use super::plain::Uniform;
use super::ranking::{RANK_BITS, Ranking};
use super::{Moment, Rng, Runnable, Ticket};
use crate::world::tasks::Task;

const SLOT_BITS: u32 = u64::BITS - RANK_BITS;
const _: () = assert!(crate::world::waker::MAX_TASKS <= 1 << SLOT_BITS);

/// Ready tasks, sorted so that the next to run is last. At the sizes that are ranked, that costs
/// less than a heap's unpredictable comparisons.
struct Queue {
    /// Each is a rank and then a slot, with every bit flipped.
    keys: Vec<u64>,
    /// The keys from here on have been pushed since the last sort.
    sorted: usize,
}

/// Up to this length it is kept sorted at every push.
const SHORT_QUEUE: usize = 32;
/// More new keys than this are sorted in together, and fewer one by one.
const MAX_INSERTED: usize = 4;

impl Queue {
    #[inline(always)]
    fn push(&mut self, rank: u64, ticket: Ticket) {
        let mut key = !(rank << SLOT_BITS | ticket.0 as u64);
        if self.sorted == self.keys.len() {
            if self.keys.last() < Some(&key) {
                self.sorted += 1;
            } else if self.sorted < SHORT_QUEUE {
                // A pass over all is quicker than a branch that depends on the keys.
                for other in &mut self.keys {
                    (*other, key) = (key.min(*other), key.max(*other));
                }
                self.sorted += 1;
            }
        }
        self.keys.push(key);
    }

    #[inline(always)]
    fn first_rank(&mut self) -> Option<u64> {
        if self.sorted < self.keys.len() {
            self.sort();
        }
        self.keys.last().map(|key| !key >> SLOT_BITS)
    }

    #[inline(never)]
    fn sort(&mut self) {
        let new = self.keys.len() - self.sorted;
        if new > MAX_INSERTED.max(self.sorted / 8) {
            self.keys.sort_unstable();
        } else {
            for index in self.sorted..self.keys.len() {
                let key = self.keys[index];
                let place = self.keys[..index].partition_point(|&other| other < key);
                self.keys.copy_within(place..index, place + 1);
                self.keys[place] = key;
            }
        }
        self.sorted = self.keys.len();
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<(u64, Ticket)> {
        let rank = self.first_rank()?;
        self.sorted -= 1;
        Some((rank, ticket_of(self.keys.pop()?)))
    }
}

#[inline(always)]
fn ticket_of(key: u64) -> Ticket {
    Ticket(!key as u32 % (1 << SLOT_BITS))
}

/// With more tasks ready than this, ranks say little and the queue's cost shows.
const MAX_RANKED: usize = 2048;
const MIN_PATIENCE: u32 = 16;

/// Runs tasks by rank. A ranking can starve a task that another spins on, so after `patience`
/// picks without an idle moment, picks are uniform until the next one.
pub(crate) struct Ranked {
    /// Has the ready tasks, and the queue none, while `is_fair`.
    fair: Uniform,
    is_fair: bool,
    queue: Queue,
    /// The only ready task, which needs no rank until it has a rival. The queue is then empty.
    alone: Option<Runnable>,
    /// The rank with which the running task has just lost its thread.
    preempted: Option<u64>,
    /// It halves each time that picks turn uniform, which bounds the steps lost to spinning in a run.
    /// With none, picks are always uniform.
    patience: u32,
    busy_picks: u32,
    ranking: Ranking,
}

impl Ranked {
    pub(super) fn new(ranking: Ranking, patience: u32) -> Ranked {
        Ranked {
            fair: Uniform::default(),
            is_fair: patience == 0,
            queue: Queue {
                keys: Vec::with_capacity(32),
                sorted: 0,
            },
            alone: None,
            preempted: None,
            patience,
            busy_picks: 0,
            ranking,
        }
    }

    /// The task that would be picked after `ahead` others, if none woke meanwhile.
    #[inline(always)]
    pub fn upcoming(&self, ahead: usize) -> Option<Ticket> {
        if self.is_fair {
            return self.fair.upcoming(ahead);
        }
        let keys = &self.queue.keys;
        Some(ticket_of(keys[keys.len().checked_sub(ahead + 1)?]))
    }

    #[inline(always)]
    fn admit_rival(&mut self, rng: &mut Rng) {
        if self.alone.is_some() {
            self.rank_the_only_one(rng);
        }
    }

    #[inline(never)]
    fn rank_the_only_one(&mut self, rng: &mut Rng) {
        if let Some(task) = self.alone.take() {
            self.queue.push(self.ranking.rank(task, rng), task.ticket);
        }
    }

    #[cold]
    fn become_fair(&mut self, rng: &mut Rng) {
        self.admit_rival(rng);
        self.is_fair = true;
        self.patience = (self.patience / 2).max(MIN_PATIENCE);
        self.queue.sorted = 0;
        for key in self.queue.keys.drain(..) {
            self.fair.push(ticket_of(key), rng);
        }
    }

    #[inline(always)]
    pub fn wake(&mut self, task: &Task, moment: Moment, rng: &mut Rng) {
        if task.point == 0 {
            self.ranking.forget(task.ticket());
        }
        if self.is_fair {
            return self.fair.push(task.ticket(), rng);
        }
        let rank = match self.preempted.take() {
            Some(rank) => rank,
            None if self.queue.keys.is_empty() && self.alone.is_none() => {
                return self.alone = Some(task.runnable(moment));
            }
            None => {
                self.admit_rival(rng);
                self.ranking.rank(task.runnable(moment), rng)
            }
        };
        self.queue.push(rank, task.ticket());
        if self.queue.keys.len() > MAX_RANKED {
            self.become_fair(rng);
        }
    }

    #[inline(always)]
    pub fn pick(&mut self, rng: &mut Rng) -> Option<Ticket> {
        if !self.is_fair {
            self.busy_picks += 1;
            if self.busy_picks > self.patience {
                self.become_fair(rng);
            } else if let Some(Runnable { ticket, .. }) = self.alone {
                self.alone = None;
                return Some(ticket);
            } else if let Some((rank, ticket)) = self.queue.pop() {
                self.ranking.runs(rank);
                return Some(ticket);
            }
        }
        let picked = self.fair.pop();
        if picked.is_none() {
            (self.is_fair, self.busy_picks) = (self.patience == 0, 0);
            self.ranking.rest();
        }
        picked
    }

    #[inline(always)]
    pub fn contests(&mut self, mut moment: Moment, rng: &mut Rng) -> Option<Moment> {
        if moment == Moment::Retrying {
            // To pre-empt a poll that has done nothing yet is the same as to have picked another task.
            if rng.bits(3) != 0 {
                return None;
            }
            moment = Moment::Silent;
        }
        (!self.is_fair || self.fair.contests(rng)).then_some(moment)
    }

    #[inline(always)]
    pub fn preempt(&mut self, task: &Task, moment: Moment, rng: &mut Rng) -> bool {
        if self.is_fair {
            return self.fair.preempts(rng);
        }
        self.admit_rival(rng);
        let Some(first) = self.queue.first_rank() else {
            return false;
        };
        let rank = self.ranking.rank(task.runnable(moment), rng);
        if rank > first {
            self.preempted = Some(rank);
        } else {
            self.ranking.runs(rank);
        }
        rank > first
    }
}
