//! A heap that notes where each entry is, in `positions`, by owner.

use std::hint::select_unpredictable;

use super::Entry;

const ARITY: usize = 4;

#[derive(Default)]
pub(super) struct Heap(Vec<Entry>);

impl Heap {
    /// Level by level, from the least.
    #[inline(always)]
    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    #[inline(always)]
    pub fn insert(&mut self, entry: Entry, positions: &mut [u32]) {
        let end = self.0.len();
        positions[entry.owner() as usize] = end as u32;
        self.0.push(entry);
        if end > 0 && self.0[(end - 1) / ARITY] > entry {
            self.rise(end, entry, positions);
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, position: usize, positions: &mut [u32]) {
        if position + 1 < self.0.len() {
            self.refill(position, positions);
        } else {
            self.0.pop();
        }
    }

    /// Moves a hole down to a leaf, and lets the last entry rise from there: it seldom goes far.
    fn refill(&mut self, mut hole: usize, positions: &mut [u32]) {
        let last = self.0.pop().expect("the hole is not the last");
        loop {
            let first = hole * ARITY + 1;
            let (least, index) = match self.0.get(first..) {
                Some(&[a, b, c, d, ..]) => {
                    let lesser = |left: (Entry, usize), right: (Entry, usize)| {
                        select_unpredictable(left.0 < right.0, left, right)
                    };
                    lesser(lesser((a, 0), (b, 1)), lesser((c, 2), (d, 3)))
                }
                Some(few) if let Some(least) = few.iter().copied().zip(0..).min() => least,
                _ => break,
            };
            self.place(hole, least, positions);
            hole = first + index;
        }
        self.rise(hole, last, positions);
    }

    fn rise(&mut self, mut hole: usize, entry: Entry, positions: &mut [u32]) {
        while hole > 0 && self.0[(hole - 1) / ARITY] > entry {
            self.place(hole, self.0[(hole - 1) / ARITY], positions);
            hole = (hole - 1) / ARITY;
        }
        self.place(hole, entry, positions);
    }

    #[inline(always)]
    fn place(&mut self, position: usize, entry: Entry, positions: &mut [u32]) {
        self.0[position] = entry;
        positions[entry.owner() as usize] = position as u32;
    }
}
