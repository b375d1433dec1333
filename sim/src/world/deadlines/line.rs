//! Entries that came in rising order. It notes where each is, in `positions`, by owner.

use std::collections::VecDeque;

use super::Entry;

/// Set in the positions that are the line's. The other bits count the entries that came before.
const MARK: u32 = 1 << 31;
/// The owner of an entry that has been taken out.
const GAP: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Line {
    /// Neither end is a gap.
    entries: VecDeque<Entry>,
    /// The position of the front, but for the mark.
    start: u32,
    gaps: usize,
}

impl Line {
    #[inline(always)]
    pub fn has(position: u32) -> bool {
        position & MARK != 0
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Entry> {
        (self.entries.get(index).copied()).filter(|entry| entry.owner() != GAP)
    }

    /// Those in the first `places` that are not after `limit`.
    pub fn early(&self, places: usize, limit: u64) -> impl Iterator<Item = Entry> + Clone {
        let end = match self.entries.get(places) {
            Some(entry) if entry.at() <= limit => places,
            _ => self.entries.partition_point(|entry| entry.at() <= limit),
        };
        (self.entries.range(..end).copied()).filter(|entry| entry.owner() != GAP)
    }

    /// Returns the entry that has no place here. That can be the last, so that one far deadline does
    /// not close the line.
    pub fn offer(&mut self, entry: Entry, positions: &mut [u32]) -> Option<Entry> {
        let mut from_back = self.entries.iter().rev();
        let left_out = match (from_back.next(), from_back.next()) {
            (_, Some(&next_to_last)) if next_to_last > entry => return Some(entry),
            (Some(&last), _) if last > entry => self.entries.pop_back(),
            _ => None,
        };
        positions[entry.owner() as usize] = self.position(self.entries.len());
        self.entries.push_back(entry);
        left_out
    }

    pub fn remove(&mut self, position: u32, positions: &mut [u32]) {
        self.entries[(position.wrapping_sub(self.start) & !MARK) as usize].0 |= GAP as u128;
        self.gaps += 1;
        let is_gap = |entry: &mut Entry| entry.owner() == GAP;
        while self.entries.pop_front_if(is_gap).is_some() {
            (self.start, self.gaps) = (self.start.wrapping_add(1), self.gaps - 1);
        }
        while self.entries.pop_back_if(is_gap).is_some() {
            self.gaps -= 1;
        }
        if self.gaps > self.entries.len() / 2 {
            self.close_gaps(positions);
        }
    }

    #[cold]
    fn close_gaps(&mut self, positions: &mut [u32]) {
        self.entries.retain(|entry| entry.owner() != GAP);
        self.gaps = 0;
        for (index, entry) in self.entries.iter().enumerate() {
            positions[entry.owner() as usize] = self.position(index);
        }
    }

    #[inline(always)]
    fn position(&self, index: usize) -> u32 {
        self.start.wrapping_add(index as u32) | MARK
    }
}
