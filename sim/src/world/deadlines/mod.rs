//! Deadlines in order, any of which can be taken out.
//!
//! Timers of one length are set in the order in which they fire, so among many they wait in a line.
//! That costs the same at any size, and shows who comes next. The others are in a heap. The newest is
//! in neither, since a timeout is often cancelled before another timer is set.

mod heap;
mod line;

use self::heap::Heap;
use self::line::Line;
use super::clock::NEVER;

/// A deadline, then its place in the order of arrival, then its owner's index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry(u128);

impl Entry {
    #[inline(always)]
    fn at(self) -> u64 {
        (self.0 >> 64) as u64
    }

    #[inline(always)]
    fn owner(self) -> u32 {
        self.0 as u32
    }
}

/// Up to this length a heap is as quick as the line.
const SHORT_HEAP: usize = 64;
/// The first four levels of the heap.
const EARLY: usize = 85;

/// Each owner has at most one deadline. Of equal deadlines the one that came first is the earliest.
pub(super) struct Deadlines {
    heap: Heap,
    line: Line,
    /// By owner, in the heap or the line. It is apart from the owners, which would not stay in the cache.
    positions: Vec<u32>,
    newest: Option<Entry>,
    earliest: u64,
    /// The earliest in the heap and the line.
    earliest_filed: u64,
    arrivals: u32,
}

impl Deadlines {
    pub fn new() -> Deadlines {
        Deadlines {
            heap: Heap::default(),
            line: Line::default(),
            positions: Vec::new(),
            newest: None,
            earliest: NEVER,
            earliest_filed: NEVER,
            arrivals: 0,
        }
    }

    #[inline(always)]
    pub fn earliest(&self) -> u64 {
        self.earliest
    }

    /// The owner of the earliest deadline.
    #[inline(always)]
    pub fn first(&self) -> Option<u32> {
        match self.newest {
            Some(newest) if newest.at() < self.earliest_filed => Some(newest),
            newest => self.first_filed().or(newest),
        }
        .map(Entry::owner)
    }

    #[inline(always)]
    fn first_filed(&self) -> Option<Entry> {
        match (self.heap.entries().first(), self.line.get(0)) {
            (Some(&top), Some(front)) => Some(top.min(front)),
            (Some(&top), None) => Some(top),
            (None, front) => front,
        }
    }

    /// The owner who waits in line behind `ahead` others.
    #[inline(always)]
    pub fn in_line(&self, ahead: usize) -> Option<u32> {
        self.line.get(ahead).map(Entry::owner)
    }

    /// A bounded number of the earliest, and none from the line that is after `limit`. They are not
    /// sorted, but a seed picks among them by place.
    pub fn some_early(&self, limit: u64) -> impl Iterator<Item = u64> + Clone {
        let queued = self.line.early(EARLY, limit);
        let heaped = self.heap.entries().iter().take(EARLY).copied();
        heaped.chain(queued).chain(self.newest).map(Entry::at)
    }

    /// Owners are small numbers.
    #[inline(always)]
    pub fn insert(&mut self, owner: u32, at: u64) {
        self.arrivals = self.arrivals.wrapping_add(1);
        let entry = Entry((at as u128) << 64 | (self.arrivals as u128) << 32 | owner as u128);
        self.earliest = self.earliest.min(at);
        if let Some(older) = self.newest.replace(entry) {
            self.file(older);
        }
    }

    fn file(&mut self, entry: Entry) {
        let owner = entry.owner() as usize;
        if owner >= self.positions.len() {
            self.positions.resize(owner + 1, 0);
        }
        self.earliest_filed = self.earliest_filed.min(entry.at());
        if self.heap.entries().len() < SHORT_HEAP && self.line.is_empty() {
            self.heap.insert(entry, &mut self.positions);
        } else if let Some(left_out) = self.line.offer(entry, &mut self.positions) {
            self.heap.insert(left_out, &mut self.positions);
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, owner: u32) {
        if self
            .newest
            .take_if(|newest| newest.owner() == owner)
            .is_some()
        {
            self.earliest = self.earliest_filed;
        } else {
            self.remove_filed(owner);
        }
    }

    fn remove_filed(&mut self, owner: u32) {
        match self.positions[owner as usize] {
            position if Line::has(position) => self.line.remove(position, &mut self.positions),
            position => self.heap.remove(position as usize, &mut self.positions),
        }
        self.earliest_filed = self.first_filed().map_or(NEVER, Entry::at);
        self.earliest = self
            .earliest_filed
            .min(self.newest.map_or(NEVER, Entry::at));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Rng;

    /// Most timers have one length, some are short or far, and any may be cancelled.
    #[test]
    fn the_line_and_the_heap_together_keep_the_order() {
        for seed in 0..20 {
            let (mut rng, mut deadlines) = (Rng::new(seed), Deadlines::new());
            let (mut model, mut unused) = (Vec::<(u64, u32)>::new(), Vec::new());
            let (mut now, mut was_in_line) = (0, false);
            for _ in 0..3000 {
                if model.len() < 200 || rng.below(2) == 0 {
                    let at = match rng.below(40) {
                        0 => now + 1_000_000,
                        1..10 => now + rng.below(1000),
                        _ => now + 1000,
                    };
                    let owner = unused.pop().unwrap_or(model.len() as u32);
                    deadlines.insert(owner, at);
                    model.insert(model.partition_point(|it| it.0 <= at), (at, owner));
                } else {
                    let cancels = rng.below(20) < seed;
                    let index = rng.below(if cancels { model.len() as u64 } else { 1 });
                    let (at, owner) = model.remove(index as usize);
                    now = if cancels { now } else { at };
                    deadlines.remove(owner);
                    unused.push(owner);
                }
                assert_eq!(deadlines.earliest(), model[0].0);
                assert_eq!(deadlines.first(), Some(model[0].1));
                assert!(deadlines.some_early(NEVER).any(|at| at == model[0].0));
                was_in_line |= deadlines.in_line(10).is_some();
            }
            assert!(was_in_line);
        }
    }

    #[test]
    fn cancelled_deadlines_leave_no_trail_behind_one_that_stays() {
        let mut deadlines = Deadlines::new();
        (0..100).for_each(|owner| deadlines.insert(owner, owner.into()));
        for at in 100..10_000 {
            deadlines.remove(98 + at % 2);
            deadlines.insert(98 + at % 2, at.into());
        }
        assert!((100..10_000).all(|ahead| deadlines.in_line(ahead).is_none()));
    }
}
