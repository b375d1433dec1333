//! A heap of deadlines that knows where each one is, so that any can be taken out.

use std::hint::select_unpredictable;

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

const ARITY: usize = 4;
/// The first four levels.
const TOP_OF_HEAP: usize = 85;

/// Each owner has at most one deadline. Of equal deadlines the one that came first is the earliest.
pub(super) struct Deadlines {
    heap: Vec<Entry>,
    /// By owner. It is apart from the owners, which would not stay in the cache.
    positions: Vec<u32>,
    earliest: u64,
    arrivals: u32,
}

impl Deadlines {
    pub fn new() -> Deadlines {
        Deadlines {
            heap: Vec::new(),
            positions: Vec::new(),
            earliest: NEVER,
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
        self.heap.first().map(|entry| entry.owner())
    }

    /// A bounded number of the earliest, in no order.
    pub fn some_early(&self) -> impl Iterator<Item = u64> {
        self.heap.iter().take(TOP_OF_HEAP).map(|entry| entry.at())
    }

    /// Owners count from zero, without gaps.
    #[inline(always)]
    pub fn insert(&mut self, owner: u32, at: u64) {
        self.arrivals = self.arrivals.wrapping_add(1);
        let entry = Entry((at as u128) << 64 | (self.arrivals as u128) << 32 | owner as u128);
        let end = self.heap.len();
        match self.positions.get_mut(owner as usize) {
            Some(position) => *position = end as u32,
            None => self.positions.push(end as u32),
        }
        self.heap.push(entry);
        self.earliest = self.earliest.min(at);
        if end > 0 && self.heap[(end - 1) / ARITY] > entry {
            self.rise(end, entry);
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, owner: u32) {
        let position = self.positions[owner as usize] as usize;
        let last = self.heap.pop().expect("the owner has a deadline");
        if position < self.heap.len() {
            self.refill(position, last);
        } else if position == 0 {
            self.earliest = NEVER;
        }
    }

    /// Moves a hole down to a leaf, and lets `entry` rise from there: it seldom goes far.
    fn refill(&mut self, mut hole: usize, entry: Entry) {
        loop {
            let first = hole * ARITY + 1;
            let (least, index) = match self.heap.get(first..) {
                Some(&[a, b, c, d, ..]) => {
                    let lesser = |left: (Entry, usize), right: (Entry, usize)| {
                        select_unpredictable(left.0 < right.0, left, right)
                    };
                    lesser(lesser((a, 0), (b, 1)), lesser((c, 2), (d, 3)))
                }
                Some(few) if let Some(least) = few.iter().copied().zip(0..).min() => least,
                _ => break,
            };
            self.place(hole, least);
            hole = first + index;
        }
        self.rise(hole, entry);
        self.earliest = self.heap[0].at();
    }

    fn rise(&mut self, mut hole: usize, entry: Entry) {
        while hole > 0 && self.heap[(hole - 1) / ARITY] > entry {
            self.place(hole, self.heap[(hole - 1) / ARITY]);
            hole = (hole - 1) / ARITY;
        }
        self.place(hole, entry);
    }

    #[inline(always)]
    fn place(&mut self, position: usize, entry: Entry) {
        self.heap[position] = entry;
        self.positions[entry.owner() as usize] = position as u32;
    }
}
