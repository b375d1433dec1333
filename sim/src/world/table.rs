//! The slots in which tasks are kept, and which of them is running.
//!
//! Nearly every call into the simulator wants the running task, so its address is kept at hand. A
//! `Slab` cannot lend one that lasts.
#![allow(unsafe_code)]

use std::ops::{Index, IndexMut};
use std::{mem, ptr};

use super::tasks::Task;

/// The slot of no task.
pub(crate) const NONE: u32 = u32::MAX;

enum Slot<T> {
    Taken(T),
    /// With the slot that is handed out after this one.
    Vacant(u32),
}

pub(crate) struct Table<T = Task> {
    slots: Vec<Slot<T>>,
    /// The slot that was freed last, or else the end.
    vacant: u32,
    len: usize,
    current: u32,
    /// The slot `current` if that is taken, and otherwise null.
    running: *mut Slot<T>,
}

impl<T> Table<T> {
    pub fn new() -> Self {
        Table {
            slots: Vec::with_capacity(32),
            vacant: 0,
            len: 0,
            current: NONE,
            running: ptr::null_mut(),
        }
    }

    /// The slot of the task whose code is running, or `NONE`.
    #[inline(always)]
    pub fn current(&self) -> u32 {
        self.current
    }

    /// Returns the slot that was current.
    #[inline(always)]
    pub fn set_current(&mut self, slot: u32) -> u32 {
        self.running = match slot != NONE && self.get(slot).is_some() {
            true => self.slots.as_mut_ptr().wrapping_add(slot as usize),
            false => ptr::null_mut(),
        };
        mem::replace(&mut self.current, slot)
    }

    #[inline(always)]
    pub fn running(&self) -> Option<&T> {
        // SAFETY: whatever moves or frees a slot calls `set_current`, so the pointer is null or to a
        // taken slot of `self`. It is the vector's own, which references to elements leave valid.
        unsafe {
            match self.running.as_ref()? {
                Slot::Taken(task) => Some(task),
                Slot::Vacant(_) => std::hint::unreachable_unchecked(),
            }
        }
    }

    #[inline(always)]
    pub fn running_mut(&mut self) -> Option<&mut T> {
        // SAFETY: the same.
        unsafe {
            match self.running.as_mut()? {
                Slot::Taken(task) => Some(task),
                Slot::Vacant(_) => std::hint::unreachable_unchecked(),
            }
        }
    }

    /// The running task, where there has to be one.
    #[inline(always)]
    pub fn own(&mut self) -> &mut T {
        self.running_mut().expect("a task is running")
    }

    #[inline(always)]
    pub fn get(&self, slot: u32) -> Option<&T> {
        match self.slots.get(slot as usize) {
            Some(Slot::Taken(task)) => Some(task),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, slot: u32) -> Option<&mut T> {
        match self.slots.get_mut(slot as usize) {
            Some(Slot::Taken(task)) => Some(task),
            _ => None,
        }
    }

    /// Where a slot is, without a look at it.
    #[inline(always)]
    pub fn address(&self, slot: u32) -> *const u8 {
        self.slots.as_ptr().wrapping_add(slot as usize).cast()
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn capacity(&self) -> usize {
        self.slots.capacity()
    }

    /// The slot that `insert` takes next.
    pub fn vacant(&self) -> u32 {
        self.vacant
    }

    #[inline(always)]
    pub fn insert(&mut self, task: T) -> u32 {
        let slot = self.vacant;
        if slot as usize == self.slots.len() {
            self.slots.push(Slot::Vacant(slot + 1));
        }
        let place = &mut self.slots[slot as usize];
        let Slot::Vacant(next) = *place else {
            unreachable!("only vacant slots are listed")
        };
        mem::forget(mem::replace(place, Slot::Taken(task)));
        (self.vacant, self.len) = (next, self.len + 1);
        self.set_current(self.current);
        slot
    }

    #[inline(always)]
    pub fn remove(&mut self, slot: u32) -> T {
        let vacant = Slot::Vacant(self.vacant);
        let Slot::Taken(task) = mem::replace(&mut self.slots[slot as usize], vacant) else {
            unreachable!("a slot is freed once")
        };
        (self.vacant, self.len) = (slot, self.len - 1);
        self.set_current(self.current);
        task
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..self.slots.len() as u32).filter_map(|slot| Some((slot, self.get(slot)?)))
    }

    /// Empties the table without dropping any task.
    pub fn forget_all(&mut self) {
        let slots = mem::take(&mut self.slots);
        (self.vacant, self.len) = (0, 0);
        self.set_current(self.current);
        slots.into_iter().for_each(mem::forget);
    }
}

impl<T> Index<u32> for Table<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, slot: u32) -> &T {
        self.get(slot).expect("the slot has a task")
    }
}

impl<T> IndexMut<u32> for Table<T> {
    #[inline(always)]
    fn index_mut(&mut self, slot: u32) -> &mut T {
        self.get_mut(slot).expect("the slot has a task")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::search::Rng;

    #[test]
    fn the_running_task_is_found_while_the_table_grows_and_slots_are_reused() {
        let (mut rng, mut table, mut model) = (Rng::new(0), Table::new(), BTreeMap::new());
        for name in 0..2000 {
            let slot = rng.below(model.len() as u64 + 3) as u32;
            match rng.below(5) {
                0 => _ = table.set_current(slot),
                1 if let Some(name) = model.remove(&slot) => assert_eq!(table.remove(slot), name),
                2 if let Some(name) = model.remove(&table.current()) => {
                    assert_eq!(table.remove(table.current()), name)
                }
                _ => assert_eq!(model.insert(table.insert(name), name), None),
            }
            assert_eq!(table.running(), model.get(&table.current()));
            assert_eq!(model.get_mut(&table.current()), table.running_mut());
            assert_eq!(table.len(), model.len());
        }
        assert!(
            table
                .iter()
                .eq(model.iter().map(|(&slot, name)| (slot, name)))
        );
        table.forget_all();
        assert_eq!((table.running(), table.len()), (None, 0));
    }
}
