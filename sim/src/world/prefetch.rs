//! Fetching tasks into the cache a few steps before they are needed. Among thousands, each that
//! wakes or runs has long left it.

use std::ptr;

use super::World;
use super::tasks::Task;
use super::timers::Target;
use crate::isolation::prefetch;

/// Up to this many tasks stay in the cache anyway.
pub(super) const CACHED_TASKS: usize = 512;

/// How many steps ahead memory is asked for. A timer names its task, and a task has its future's address.
const TIMERS_AHEAD: usize = 12;
const TASKS_AHEAD: usize = 8;
const FUTURES_AHEAD: usize = 3;

/// A future starts anywhere in a cache line, and a large one is mostly cold.
const MAX_FUTURE_BYTES: usize = 256;
/// How much is fetched at each address that a layer says a task will use.
const MAX_USED_BYTES: usize = 512;

impl World {
    #[inline(always)]
    fn fetch_task(&self, slot: u32) {
        prefetch(self.tasks.address(slot), size_of::<Task>());
    }

    #[inline(always)]
    fn fetch_future(&self, slot: u32) {
        if let Some(task) = self.tasks.get(slot)
            && let Some(body) = task.body.as_deref()
        {
            prefetch(
                ptr::from_ref(body).cast(),
                size_of_val(body).min(MAX_FUTURE_BYTES) + 63,
            );
            for &start in task.uses.iter().filter(|start| !start.is_null()) {
                prefetch(start, MAX_USED_BYTES);
            }
            if task.node != 0 {
                let node = &self.nodes[task.node as usize];
                prefetch(ptr::from_ref(node).cast(), size_of_val(node) + 63);
            }
        }
    }

    /// Called when a timer has woken a task.
    #[inline(always)]
    pub(super) fn fetch_sleeper(&self) {
        if let Some(&Target::Wake(task)) = self.timers.peek(TASKS_AHEAD) {
            return self.fetch_task(task.slot());
        }
        let Some(timer) = self.timers.in_line(TIMERS_AHEAD) else {
            return;
        };
        prefetch(ptr::from_ref(timer).cast(), 64);
        if let Some(&Some(Target::Wake(task))) = self.timers.in_line(TASKS_AHEAD) {
            self.fetch_task(task.slot());
        }
        if let Some(&Some(Target::Wake(task))) = self.timers.in_line(FUTURES_AHEAD) {
            self.fetch_future(task.slot());
        }
    }

    /// Called when a task has been picked.
    pub(super) fn fetch_upcoming(&self) {
        if let Some(ticket) = self.strategy.upcoming(TASKS_AHEAD) {
            self.fetch_task(ticket.0);
        }
        if let Some(ticket) = self.strategy.upcoming(FUTURES_AHEAD) {
            self.fetch_future(ticket.0);
        }
    }

    /// Called when a task is likely to be woken soon. Its future is fetched at the next such call.
    #[inline(always)]
    pub fn expect_wake(&mut self, slot: u32) {
        if self.tasks.len() > CACHED_TASKS {
            self.fetch_task(slot);
            let earlier = std::mem::replace(&mut self.expected, slot);
            self.fetch_future(earlier);
        }
    }

    /// Notes what the running task is likely to use in its next step.
    #[inline(always)]
    pub fn expect_use(&mut self, starts: [*const u8; 2]) {
        if self.tasks.len() > CACHED_TASKS
            && let Some(task) = self.tasks.running_mut()
        {
            task.uses = starts;
        }
    }
}
