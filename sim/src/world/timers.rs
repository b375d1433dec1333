//! Pending timers. Those with one deadline lie side by side in a batch, since deadlines that are
//! rounded to milliseconds coincide all the time.

use std::task::Waker;

use super::clock::NEVER;
use super::deadlines::Deadlines;
use super::waker::TaskRef;

/// What a timer does when it fires. The boxes keep it to two words, which stay in registers.
pub(crate) enum Target {
    Wake(TaskRef),
    /// Ends a hold that the engine put on the task.
    Release(TaskRef),
    /// A waker that is not a task's own, such as one of `FuturesUnordered`.
    Foreign(Box<Waker>),
    Call(Box<Box<dyn FnOnce()>>),
}

impl Target {
    #[inline(always)]
    pub fn of(waker: &Waker) -> Target {
        match TaskRef::of(waker) {
            Some(task) => Target::Wake(task),
            None => Target::Foreign(Box::new(waker.clone())),
        }
    }

    pub fn call(call: impl FnOnce() + 'static) -> Target {
        Target::Call(Box::new(Box::new(call)))
    }
}

/// Names a timer. Once that has fired or been cancelled, the key matches nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TimerKey {
    batch: u32,
    place: u32,
    serial: u64,
}

/// Timers with one deadline, in the order in which they were set. All fire before any task runs, so
/// the strategy decides who wins a tie.
#[repr(align(64))]
struct Batch {
    /// Zero while it is not in use.
    serial: u64,
    at: u64,
    pending: u32,
    /// No timer before this place is pending.
    next: u32,
    /// At place 0. Most batches have no other.
    first: Option<Target>,
    others: Vec<Option<Target>>,
}

impl Batch {
    #[inline(always)]
    fn place(&mut self, place: u32) -> &mut Option<Target> {
        match place {
            0 => &mut self.first,
            _ => &mut self.others[place as usize - 1],
        }
    }
}

/// A cancelled timer keeps its place until its batch ends, so this bounds the waste.
const MAX_BATCH: usize = 129;
const RECENT_BITS: u32 = 7;

pub(crate) struct Timers {
    batches: Vec<Batch>,
    unused: Vec<u32>,
    deadlines: Deadlines,
    /// By a hash of the deadline, the newest batch.
    recent: [u32; 1 << RECENT_BITS],
    /// The deadline of the latest timer to be cancelled, which its task may still compare with.
    last_cancelled: u64,
    serial: u64,
}

impl Timers {
    pub fn new(run_id: u32) -> Timers {
        Timers {
            batches: Vec::new(),
            unused: Vec::new(),
            deadlines: Deadlines::new(),
            recent: [u32::MAX; 1 << RECENT_BITS],
            last_cancelled: NEVER,
            serial: (run_id as u64) << 40,
        }
    }

    #[inline(always)]
    pub fn earliest(&self) -> u64 {
        self.deadlines.earliest()
    }

    #[inline(always)]
    pub fn insert(&mut self, at: u64, target: Target) -> TimerKey {
        let index = *self.recent(at);
        if let Some(batch) = self.batches.get_mut(index as usize)
            && batch.at == at
            && batch.serial != 0
            && batch.others.len() + 1 < MAX_BATCH
        {
            batch.pending += 1;
            batch.others.push(Some(target));
            return TimerKey {
                batch: index,
                place: batch.others.len() as u32,
                serial: batch.serial,
            };
        }
        let index = self.unused.pop().unwrap_or_else(|| self.add_batch());
        self.serial += 1;
        let batch = &mut self.batches[index as usize];
        (batch.serial, batch.at, batch.pending, batch.next) = (self.serial, at, 1, 0);
        // It is empty, which the compiler cannot know.
        std::mem::forget(batch.first.replace(target));
        *self.recent(at) = index;
        self.deadlines.insert(index, at);
        TimerKey {
            batch: index,
            place: 0,
            serial: self.serial,
        }
    }

    #[cold]
    fn add_batch(&mut self) -> u32 {
        self.batches.push(Batch {
            serial: 0,
            at: NEVER,
            pending: 0,
            next: 0,
            first: None,
            others: Vec::new(),
        });
        self.batches.len() as u32 - 1
    }

    /// Moves a pending timer to `at`, and returns its target.
    #[inline(always)]
    pub fn update(&mut self, key: &mut TimerKey, at: u64) -> Option<&mut Target> {
        if self.batch(*key)?.at != at {
            self.postpone(key, at)?;
        }
        self.batches[key.batch as usize].place(key.place).as_mut()
    }

    fn postpone(&mut self, key: &mut TimerKey, at: u64) -> Option<()> {
        let target = self.take(key.batch, key.place)?;
        *key = self.insert(at, target);
        Some(())
    }

    #[inline(always)]
    pub fn cancel(&mut self, key: TimerKey) -> Option<Target> {
        let at = self.batch(key)?.at;
        let target = self.take(key.batch, key.place)?;
        self.last_cancelled = at;
        Some(target)
    }

    /// Cancels the timer that ends a hold on `task`, if there is one. This looks at every timer.
    pub fn cancel_release(&mut self, task: TaskRef) -> bool {
        let is_its = |target: &_| matches!(target, &Some(Target::Release(held)) if held == task);
        let found = (self.batches.iter().zip(0..)).find_map(|(batch, index)| {
            let mut targets = std::iter::once(&batch.first).chain(&batch.others);
            Some((index, targets.position(is_its)? as u32))
        });
        found
            .and_then(|(index, place)| self.take(index, place))
            .is_some()
    }

    /// Takes the earliest timer. There must be one.
    #[inline(always)]
    pub fn pop(&mut self) -> Target {
        let index = self.deadlines.first().expect("a timer is set");
        loop {
            let batch = &mut self.batches[index as usize];
            let place = batch.next;
            batch.next += 1;
            if let Some(target) = self.take(index, place) {
                return target;
            }
        }
    }

    /// What the timer does that is `ahead` places, at least one, after the earliest in the same batch.
    #[inline(always)]
    pub fn peek(&self, ahead: usize) -> Option<&Target> {
        let batch = &self.batches[self.deadlines.first()? as usize];
        batch.others.get(batch.next as usize + ahead - 1)?.as_ref()
    }

    /// The first timer of the batch that waits in line behind `ahead` others. It is not read yet.
    #[inline(always)]
    pub fn in_line(&self, ahead: usize) -> Option<&Option<Target>> {
        Some(&self.batches[self.deadlines.in_line(ahead)? as usize].first)
    }

    /// The deadlines from `first` to `last`, among a bounded number of the earliest.
    pub fn some_deadlines(&self, first: u64, last: u64) -> impl Iterator<Item = u64> + Clone {
        let deadlines = self.deadlines.some_early(last).chain([self.last_cancelled]);
        deadlines.filter(move |&at| (first <= at) & (at <= last) & (at != NEVER))
    }

    pub fn drain(&mut self) -> Vec<Target> {
        std::iter::from_fn(|| self.deadlines.first().map(|_| self.pop())).collect()
    }

    #[inline(always)]
    fn batch(&self, key: TimerKey) -> Option<&Batch> {
        match self.batches.get(key.batch as usize) {
            Some(batch) if batch.serial == key.serial => Some(batch),
            _ => None,
        }
    }

    #[inline(always)]
    fn take(&mut self, index: u32, place: u32) -> Option<Target> {
        let batch = &mut self.batches[index as usize];
        let target = batch.place(place).take()?;
        batch.pending -= 1;
        if batch.pending == 0 {
            batch.serial = 0;
            if !batch.others.is_empty() {
                batch.others.drain(..).for_each(std::mem::forget);
            }
            self.unused.push(index);
            self.deadlines.remove(index);
        }
        Some(target)
    }

    #[inline(always)]
    fn recent(&mut self, at: u64) -> &mut u32 {
        &mut self.recent[(at.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS)) as usize]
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
                    rng.below(2 + seed * seed),
                    rng.below(model.len().max(1) as u64) as usize,
                );
                match rng.below(4) {
                    0 if !model.is_empty() => {
                        let (key, _, _) = model.remove(index);
                        assert!(timers.cancel(key).is_some());
                        assert!(timers.cancel(key).is_none());
                    }
                    1 if !model.is_empty() => {
                        let (mut key, before, name) = model[index];
                        assert!(timers.update(&mut key, at).is_some());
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
