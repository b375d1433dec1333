//! Fetching tasks into the cache a few steps before they are needed. Among thousands, each that
//! wakes or runs has long left it.

use std::ptr;

use super::World;
use super::tasks::Task;
use super::timers::Target;
use crate::isolation::prefetch;

/// Up to this many tasks stay in the cache anyway.
pub(super) const CACHED_TASKS: usize = 512;

/// How many steps ahead memory is asked for. A future's address is in its task, which comes first.
const TASKS_AHEAD: usize = 8;
const FUTURES_AHEAD: usize = 3;

/// A future starts anywhere in a cache line, and a large one is mostly cold.
const MAX_FUTURE_BYTES: usize = 256;

impl World {
    /// Counts from the task in the slot `near`, since to look `slot` up would be to wait for it.
    #[inline(always)]
    fn fetch_task(&self, slot: u32, near: u32) {
        if let Some(task) = self.tasks.get(near as usize) {
            let address = ptr::from_ref(task).wrapping_offset(slot as isize - near as isize);
            prefetch(address.cast(), Task::HOT_BYTES);
        }
    }

    /// Called when a timer has woken a task.
    #[inline(always)]
    pub(super) fn fetch_sleeper(&self, woken: u32) {
        if let Some(&Target::Wake(task)) = self.timers.peek(TASKS_AHEAD) {
            self.fetch_task(task.slot(), woken);
        }
    }

    /// Called when a task has been picked.
    pub(super) fn fetch_upcoming(&self, picked: u32) {
        if let Some(ticket) = self.strategy.upcoming(TASKS_AHEAD) {
            self.fetch_task(ticket.0, picked);
        }
        if let Some(ticket) = self.strategy.upcoming(FUTURES_AHEAD)
            && let Some(body) = self.tasks[ticket.0 as usize].body.as_deref()
        {
            prefetch(
                ptr::from_ref(body).cast(),
                size_of_val(body).min(MAX_FUTURE_BYTES) + 63,
            );
        }
    }
}
