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

/// Timers with one deadline form a ring, in the order in which they were set, and only its first is
/// in the heap. Deadlines that are rounded to milliseconds coincide all the time.
#[repr(align(64))]
struct Timer {
    serial: u64,
    at: u64,
    /// In the heap, or `FOLLOWER`.
    position: u32,
    next: u32,
    previous: u32,
    target: Target,
}

const FOLLOWER: u32 = u32::MAX;
const RECENT_BITS: u32 = 7;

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
    /// By a hash of the deadline, the first timer of the newest ring.
    recent: [u32; 1 << RECENT_BITS],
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
            recent: [u32::MAX; 1 << RECENT_BITS],
            earliest: NEVER,
            last_cancelled: NEVER,
            serial: (run_id as u64) << 40,
        }
    }

    #[inline(always)]
    pub fn earliest(&self) -> u64 {
        self.earliest
    }

    #[inline(always)]
    pub fn insert(&mut self, at: u64, target: Target) -> TimerKey {
        self.serial += 1;
        let (serial, index) = (self.serial, self.timers.vacant_key() as u32);
        self.timers.insert(Timer {
            serial,
            at,
            position: FOLLOWER,
            next: index,
            previous: index,
            target,
        });
        self.link(index, at);
        TimerKey { index, serial }
    }

    /// Moves a pending timer to `at`, and returns its target.
    #[inline]
    pub fn update(&mut self, key: TimerKey, at: u64) -> Option<&mut Target> {
        if self.deadline(key)? != at {
            self.serial += 1;
            self.unlink(key.index);
            self.link(key.index, at);
        }
        Some(&mut self.timers[key.index as usize].target)
    }

    #[inline]
    pub fn cancel(&mut self, key: TimerKey) -> Option<Target> {
        self.last_cancelled = self.deadline(key)?;
        Some(self.remove(key.index))
    }

    /// Takes the earliest timer, if it is due and wakes a task.
    #[inline(always)]
    pub fn pop_sleeper(&mut self, now: u64) -> Option<TaskRef> {
        let index = self.heap.first().filter(|entry| entry.at <= now)?.index;
        let Target::Wake(task) = self.timers[index as usize].target else {
            return None;
        };
        self.remove(index);
        Some(task)
    }

    /// Takes the earliest timer. There must be one.
    #[inline]
    pub fn pop(&mut self) -> Target {
        self.remove(self.heap[0].index)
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
    fn deadline(&self, key: TimerKey) -> Option<u64> {
        match self.timers.get(key.index as usize) {
            Some(timer) if timer.serial == key.serial => Some(timer.at),
            _ => None,
        }
    }

    #[inline(always)]
    fn remove(&mut self, index: u32) -> Target {
        self.unlink(index);
        self.timers.remove(index as usize).target
    }

    #[inline(always)]
    fn recent(&mut self, at: u64) -> &mut u32 {
        &mut self.recent[(at.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS)) as usize]
    }

    /// Puts a timer that is in no ring last among those that fire at `at`.
    fn link(&mut self, index: u32, at: u64) {
        let first = *self.recent(at);
        let (next, previous) = match self.timers.get_mut(first as usize) {
            Some(ring) if ring.at == at && ring.position != FOLLOWER => {
                (first, std::mem::replace(&mut ring.previous, index))
            }
            _ => (index, index),
        };
        let timer = &mut self.timers[index as usize];
        (timer.at, timer.next, timer.previous) = (at, next, previous);
        if next != index {
            self.timers[previous as usize].next = index;
            return;
        }
        *self.recent(at) = index;
        let entry = Entry {
            at,
            order: self.serial as u32,
            index,
        };
        self.heap.push(entry);
        self.settle(self.heap.len() - 1, entry);
    }

    #[inline]
    fn unlink(&mut self, index: u32) {
        let timer = &mut self.timers[index as usize];
        let (at, next, previous) = (timer.at, timer.next, timer.previous);
        let position = std::mem::replace(&mut timer.position, FOLLOWER);
        let recent = self.recent(at);
        if *recent == index {
            *recent = if next == index { u32::MAX } else { next };
        }
        if next == index {
            let last = self
                .heap
                .pop()
                .expect("a timer that is alone is in the heap");
            if (position as usize) < self.heap.len() {
                self.settle(position as usize, last);
            } else if position == 0 {
                self.earliest = NEVER;
            }
            return;
        }
        self.timers[previous as usize].next = next;
        let follower = &mut self.timers[next as usize];
        follower.previous = previous;
        if position != FOLLOWER {
            follower.position = position;
            self.heap[position as usize].index = next;
        }
    }

    /// Puts `entry` where it belongs, starting from the hole at `position`.
    #[inline(always)]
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
            for name in 0..900 {
                let (at, index) = (
                    rng.below(20 + seed * 8),
                    rng.below(model.len().max(1) as u64) as usize,
                );
                match rng.below(4) {
                    0 if !model.is_empty() => {
                        let (key, _, _) = model.remove(index);
                        assert!(timers.cancel(key).is_some());
                        assert!(timers.cancel(key).is_none());
                    }
                    1 if !model.is_empty() => {
                        let (key, before, name) = model[index];
                        assert!(timers.update(key, at).is_some());
                        if before != at {
                            model.remove(index);
                            model.push((key, at, name));
                        }
                    }
                    _ => model.push((
                        timers.insert(at, Target::Wake(TaskRef::new(0, name, 0))),
                        at,
                        name,
                    )),
                }
            }
            model.sort_by_key(|&(_, at, _)| at);
            for (_, at, name) in model {
                assert_eq!(timers.earliest(), at);
                assert!(matches!(timers.pop(), Target::Wake(task) if task.slot() == name));
            }
            assert_eq!(timers.earliest(), NEVER);
        }
    }
}
