//! Pending timers, in a heap that knows where each one is, so that a cancelled timer really leaves.

use std::task::Waker;

use slab::Slab;

use super::clock::NEVER;
use super::waker::TaskRef;

/// What a timer does when it fires.
pub(crate) enum Target {
    Wake(TaskRef),
    /// Ends a hold that the engine put on the task.
    Release(TaskRef),
    /// A waker that is not a task's own, such as one of `FuturesUnordered`.
    Foreign(Waker),
    Call(Box<dyn FnOnce()>),
}

/// Names a timer. Once that has fired or been cancelled, the key matches nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TimerKey {
    index: u32,
    serial: u64,
}

struct Timer {
    serial: u64,
    position: u32,
    target: Target,
}

#[derive(Clone, Copy)]
struct Entry {
    at: u64,
    /// Equal deadlines fire in the order in which they were set. All fire before any task runs, so
    /// the strategy decides who wins a tie.
    order: u32,
    index: u32,
}

impl Entry {
    #[inline(always)]
    fn rank(self) -> u128 {
        (self.at as u128) << 32 | self.order as u128
    }
}

const ARITY: usize = 4;
/// The first four levels.
const TOP_OF_HEAP: usize = 85;

pub(crate) struct Timers {
    timers: Slab<Timer>,
    heap: Vec<Entry>,
    earliest: u64,
    /// The deadline of the latest timer to be cancelled, which its task may still compare with.
    last_cancelled: u64,
    serial: u64,
}

impl Timers {
    pub fn new(run_id: u32) -> Timers {
        Timers {
            timers: Slab::new(),
            heap: Vec::new(),
            earliest: NEVER,
            last_cancelled: NEVER,
            serial: (run_id as u64) << 40,
        }
    }

    #[inline(always)]
    pub fn earliest(&self) -> u64 {
        self.earliest
    }

    #[inline]
    pub fn insert(&mut self, at: u64, target: Target) -> TimerKey {
        self.serial += 1;
        let position = self.heap.len();
        let index = self.timers.insert(Timer {
            serial: self.serial,
            position: position as u32,
            target,
        }) as u32;
        let entry = Entry {
            at,
            order: self.serial as u32,
            index,
        };
        self.heap.push(entry);
        self.settle(position, entry);
        TimerKey {
            index,
            serial: self.serial,
        }
    }

    /// Moves a pending timer to `at`, and returns its target.
    #[inline]
    pub fn update(&mut self, key: TimerKey, at: u64) -> Option<&mut Target> {
        let position = self.position(key)?;
        if self.heap[position].at != at {
            self.serial += 1;
            self.settle(
                position,
                Entry {
                    at,
                    order: self.serial as u32,
                    index: key.index,
                },
            );
        }
        Some(&mut self.timers[key.index as usize].target)
    }

    #[inline]
    pub fn cancel(&mut self, key: TimerKey) -> Option<Target> {
        let position = self.position(key)?;
        self.last_cancelled = self.heap[position].at;
        Some(self.remove(position))
    }

    /// Takes the earliest timer. There must be one.
    #[inline]
    pub fn pop(&mut self) -> Target {
        self.remove(0)
    }

    /// Visits deadlines up to `limit`, among a bounded number of the earliest.
    pub fn some_deadlines_until(&self, limit: u64, visit: impl FnMut(u64)) {
        let pending = self.heap.iter().take(TOP_OF_HEAP).map(|entry| entry.at);
        let deadlines = pending.chain([self.last_cancelled]);
        deadlines
            .filter(|&at| at <= limit && at != NEVER)
            .for_each(visit);
    }

    pub fn drain(&mut self) -> Vec<Target> {
        self.heap.clear();
        self.earliest = NEVER;
        self.timers.drain().map(|timer| timer.target).collect()
    }

    #[inline(always)]
    fn position(&self, key: TimerKey) -> Option<usize> {
        match self.timers.get(key.index as usize) {
            Some(timer) if timer.serial == key.serial => Some(timer.position as usize),
            _ => None,
        }
    }

    #[inline(always)]
    fn remove(&mut self, position: usize) -> Target {
        let removed = self.heap[position];
        let last = self.heap.pop().unwrap_or(removed);
        if position < self.heap.len() {
            self.settle(position, last);
        } else if position == 0 {
            self.earliest = NEVER;
        }
        self.timers.remove(removed.index as usize).target
    }

    /// Puts `entry` where it belongs, starting from the hole at `position`.
    fn settle(&mut self, mut position: usize, entry: Entry) {
        let (heap, rank) = (self.heap.as_mut_slice(), entry.rank());
        loop {
            let next = if position > 0 && heap[(position - 1) / ARITY].rank() > rank {
                (position - 1) / ARITY
            } else {
                let (mut least, mut least_rank) = (position, rank);
                let mut child = position * ARITY + 1;
                while child < heap.len() && child <= position * ARITY + ARITY {
                    let child_rank = heap[child].rank();
                    if child_rank < least_rank {
                        (least, least_rank) = (child, child_rank);
                    }
                    child += 1;
                }
                least
            };
            if next == position {
                break;
            }
            heap[position] = heap[next];
            self.timers[heap[position].index as usize].position = position as u32;
            position = next;
        }
        heap[position] = entry;
        self.timers[entry.index as usize].position = position as u32;
        self.earliest = heap[0].at;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Rng;

    #[test]
    fn timers_fire_in_order_after_any_mix_of_moves_and_cancellations() {
        for seed in 0..50 {
            let (mut rng, mut timers, mut model) = (Rng::new(seed), Timers::new(0), Vec::new());
            for _ in 0..300 {
                let (at, index) = (rng.below(40), rng.below(model.len().max(1) as u64) as usize);
                match rng.below(4) {
                    0 if !model.is_empty() => {
                        let (key, _) = model.swap_remove(index);
                        assert!(timers.cancel(key).is_some());
                        assert!(timers.cancel(key).is_none());
                    }
                    1 if !model.is_empty() => {
                        model[index].1 = at;
                        assert!(timers.update(model[index].0, at).is_some());
                    }
                    _ => model.push((timers.insert(at, Target::Call(Box::new(|| ()))), at)),
                }
            }
            model.sort_by_key(|&(_, at)| at);
            for (_, at) in model {
                assert_eq!(timers.earliest(), at);
                timers.pop();
            }
            assert_eq!(timers.earliest(), NEVER);
        }
    }
}
