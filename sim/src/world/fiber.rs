//! Stacks on which the executor runs, so that a poll can stop half way and go on later.
//!
//! The run loop itself is on a fiber. When a poll has to stop, that whole fiber is left with the
//! task and another takes over the loop, so a poll that never stops pays nothing.
#![allow(unsafe_code)]

use std::mem::{self, ManuallyDrop};
use std::ptr;

use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::current::engine;
use super::tasks::{State, Suspension};
use super::{SuspensionWrapper, World, executor};
use crate::isolation::{self, Stack};
use crate::report::logs;

/// Why a fiber hands control back.
pub(super) enum Switch {
    /// The current task stopped in mid-poll, and keeps this fiber.
    Suspend,
    /// The loop picked a suspended task, whose fiber is to take over.
    Resume,
    Finish,
}

/// A fiber is resumed with `false` only when it is idle and the run is over.
type FiberYielder = Yielder<bool, Switch>;

/// Never dropped in mid-run: that would unwind through frames that may belong to C.
pub(crate) struct Fiber(ManuallyDrop<Coroutine<bool, Switch, (), Stack>>);

pub(crate) struct Fibers {
    /// Belongs to the fiber that is running, and is null when none is.
    yielder: *const FiberYielder,
}

impl Default for Fibers {
    fn default() -> Fibers {
        Fibers {
            yielder: ptr::null(),
        }
    }
}

fn new_fiber() -> Box<Fiber> {
    let coroutine = Coroutine::with_stack(
        isolation::take_stack(),
        |yielder: &FiberYielder, mut go_on| {
            while go_on {
                engine(|world| world.fibers.yielder = yielder);
                go_on = yielder.suspend(executor::run_loop());
            }
        },
    );
    Box::new(Fiber(ManuallyDrop::new(coroutine)))
}

/// Runs the current world to its end.
pub(super) fn drive() {
    let mut idle = Vec::new();
    let mut running = new_fiber();
    loop {
        match running.0.resume(true) {
            CoroutineResult::Yield(Switch::Suspend) => {
                engine(|world| {
                    world.fibers.yielder = ptr::null();
                    world.tasks[world.current as usize].fiber = Some(running);
                });
                running = idle.pop().unwrap_or_else(new_fiber);
            }
            CoroutineResult::Yield(Switch::Resume) => {
                let resumed = engine(|world| world.tasks[world.current as usize].fiber.take());
                idle.push(mem::replace(
                    &mut running,
                    resumed.expect("a task without a body is suspended"),
                ));
            }
            CoroutineResult::Yield(Switch::Finish) | CoroutineResult::Return(()) => break,
        }
    }
    engine(|world| world.fibers.yielder = ptr::null());
    for mut fiber in idle.into_iter().chain([running]) {
        fiber.0.resume(false);
        isolation::return_stack(ManuallyDrop::into_inner(fiber.0).into_stack());
    }
}

impl World {
    /// Whether the code that is running belongs to a task.
    pub fn can_suspend(&self) -> bool {
        !self.fibers.yielder.is_null() && self.tasks.contains(self.current as usize)
    }
}

/// Stops the current task until it is picked again. The caller has arranged for that, and has
/// moved it out of the state `Running`.
///
/// It is inlined because the processor mispredicts each return from a frame that was left waiting.
#[inline(always)]
pub(crate) fn suspend(why: Suspension) {
    let (yielder, wrapper, budget) = engine(|world| {
        assert!(!world.fibers.yielder.is_null(), "only a task can wait");
        let task = &mut world.tasks[world.current as usize];
        debug_assert!(task.state != State::Running);
        task.suspension = Some(why);
        world.groups.interrupted += (why == Suspension::Interrupted) as u32;
        (world.fibers.yielder, world.suspension_wrapper, world.budget)
    });
    // SAFETY: the pointer was stored by the fiber that is running, when it started or last
    // resumed, and its yielder lives at the base of that fiber's stack.
    let yielder = unsafe { &*yielder };
    let has_spans = why == Suspension::Interrupted && logs::has_spans();
    if has_spans || wrapper.is_some() || isolation::has_own_thread_locals() {
        switch_with_state(yielder, wrapper, has_spans);
    } else {
        yielder.suspend(Switch::Suspend);
    }
    engine(|world| {
        world.fibers.yielder = yielder;
        world.tasks[world.current as usize].suspension = None;
        if why == Suspension::Interrupted {
            world.groups.interrupted -= 1;
        }
        // Only `block_on` begins a new poll when it goes on.
        if why != Suspension::Parked {
            world.budget = budget;
        }
    });
}

/// Sets aside what the poll has put into thread-locals, for as long as it is suspended.
#[inline(never)]
fn switch_with_state(yielder: &FiberYielder, wrapper: Option<SuspensionWrapper>, has_spans: bool) {
    let mut switch =
        || isolation::with_shared_thread_locals(&mut || _ = yielder.suspend(Switch::Suspend));
    let spans = has_spans.then(logs::leave_spans).unwrap_or_default();
    match wrapper {
        Some(wrapper) => wrapper(&mut switch),
        None => switch(),
    }
    if !spans.is_empty() {
        logs::reenter_spans(spans);
    }
}
