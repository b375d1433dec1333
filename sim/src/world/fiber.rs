//! Stacks on which the executor runs, so that a poll can stop half way and go on later.
//!
//! The run loop itself is on a fiber. When a poll has to stop, that whole fiber is left with the
//! task and another takes over the loop, so a poll that never stops pays nothing.
//!
//! The task that stops resumes that other fiber itself, and stays its parent for as long as it can.
//! Calls and returns then pair up, and the processor predicts the way back into the poll. In a
//! crowd of interrupted polls they would not, so there it leaves that to its own parent.
#![allow(unsafe_code)]

use std::any::Any;
use std::mem::{self, ManuallyDrop};
use std::{panic, ptr};

use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::current::engine;
use super::table::NONE;
use super::tasks::{State, Suspension};
use super::{SuspensionWrapper, World, executor};
use crate::isolation::{self, Stack};
use crate::report::logs;
use crate::search::Moment;

/// With more polls interrupted than this, the next to go on is seldom the last to have stopped.
const MAX_NESTED: u32 = 2;

/// Why a fiber hands control back.
#[derive(Clone, Copy)]
enum Switch {
    /// The current task stopped in mid-poll, and keeps this fiber.
    Suspend,
    /// The loop picked a suspended task, whose fiber is to take over.
    Resume,
    /// The same, from the waiting task in this slot, which keeps this fiber.
    HandUp(u32),
    /// The run is over, says a task that will now wait for good.
    Abandon,
}

/// A fiber is resumed with `false` only when it is idle and the run is over. The one whose loop finds
/// the run over returns.
type FiberYielder = Yielder<bool, Switch>;

/// Never dropped in mid-run: that would unwind through frames that may belong to C.
pub(crate) struct Fiber(ManuallyDrop<Coroutine<bool, Switch, (), Stack>>);

pub(crate) struct Fibers {
    /// Belongs to the fiber that is running, and is null when none is.
    yielder: *const FiberYielder,
    #[expect(clippy::vec_box, reason = "they move in and out at every switch")]
    idle: Vec<Box<Fiber>>,
    /// A panic of the engine or of a strategy, which must not unwind into a waiting task.
    panic: Option<Box<dyn Any + Send>>,
}

impl Default for Fibers {
    fn default() -> Fibers {
        Fibers {
            yielder: ptr::null(),
            idle: Vec::new(),
            panic: None,
        }
    }
}

#[cold]
fn new_fiber() -> Box<Fiber> {
    let coroutine = Coroutine::with_stack(isolation::take_stack(), |yielder: &FiberYielder, _| {
        engine(|world| world.fibers.yielder = yielder);
        if let Err(payload) = panic::catch_unwind(executor::run_loop) {
            engine(|world| world.fibers.panic = Some(payload));
        }
    });
    Box::new(Fiber(ManuallyDrop::new(coroutine)))
}

/// Runs the current world to its end.
pub(super) fn run_to_end() {
    drive(NONE);
    let Fibers { idle, panic, .. } = engine(|world| mem::take(&mut world.fibers));
    for mut fiber in idle {
        if !fiber.0.done() {
            fiber.0.resume(false);
        }
        isolation::return_stack(ManuallyDrop::into_inner(fiber.0).into_stack());
    }
    if let Some(payload) = panic {
        panic::resume_unwind(payload);
    }
}

/// Leaves the loop to the fiber of the suspended task that it has picked. Returns once this fiber
/// is needed for the loop again, or with `false` at the end of the run.
#[inline(always)]
pub(super) fn stand_by() -> bool {
    let yielder = engine(|world| world.fibers.yielder);
    // SAFETY: as in `suspend`.
    let is_needed = unsafe { &*yielder }.suspend(Switch::Resume);
    if is_needed {
        engine(|world| world.fibers.yielder = yielder);
    }
    is_needed
}

/// Runs other fibers until the task in the slot `own` is picked. Returns early with what to tell the
/// parent, if the run is over or the pick is a task further up.
#[inline(always)]
fn drive(own: u32) -> Option<Switch> {
    let take_idle = || engine(|world| world.fibers.idle.pop()).unwrap_or_else(new_fiber);
    let mut running = take_idle();
    loop {
        let picked = match running.0.resume(true) {
            CoroutineResult::Yield(Switch::Resume) => engine(|world| {
                world.fibers.idle.push(running);
                world.tasks.current()
            }),
            CoroutineResult::Yield(Switch::Suspend) => {
                engine(|world| world.keep_fiber(world.tasks.current(), running));
                running = take_idle();
                continue;
            }
            CoroutineResult::Yield(Switch::HandUp(slot)) => engine(|world| {
                world.keep_fiber(slot, running);
                world.tasks.current()
            }),
            CoroutineResult::Yield(Switch::Abandon) => return Some(Switch::Abandon),
            CoroutineResult::Return(()) => {
                engine(|world| world.fibers.idle.push(running));
                return Some(Switch::Abandon);
            }
        };
        if picked == own {
            return None;
        }
        running = match engine(|world| world.tasks[picked].fiber.take()) {
            Some(fiber) => fiber,
            None => return Some(Switch::HandUp(own)),
        };
    }
}

impl World {
    #[inline(always)]
    fn keep_fiber(&mut self, slot: u32, fiber: Box<Fiber>) {
        self.tasks[slot].fiber = Some(fiber);
    }

    /// Whether the code that is running belongs to a task.
    pub fn can_suspend(&self) -> bool {
        !self.fibers.yielder.is_null() && self.tasks.running().is_some()
    }
}

/// Stops the current task until it is picked again. The caller has arranged for that, and has
/// moved it out of the state `Running`.
#[inline(always)]
pub(crate) fn suspend(why: Suspension) {
    let (own, yielder, wrapper, budget, is_crowded) = engine(|world| {
        assert!(!world.fibers.yielder.is_null(), "only a task can wait");
        let task = world.tasks.own();
        debug_assert!(task.state != State::Running);
        task.suspension = Some(why);
        if why != Suspension::Parked {
            task.moment = Moment::Acted;
        }
        world.groups.interrupted += (why == Suspension::Interrupted) as u32;
        (
            world.tasks.current(),
            world.fibers.yielder,
            world.suspension_wrapper,
            world.budget,
            why == Suspension::Interrupted && world.groups.interrupted > MAX_NESTED,
        )
    });
    // SAFETY: the pointer was stored by the fiber that is running, when it started or last
    // resumed, and its yielder lives at the base of that fiber's stack.
    let yielder = unsafe { &*yielder };
    let has_spans = why == Suspension::Interrupted && logs::has_spans();
    if has_spans || wrapper.is_some() || isolation::has_own_thread_locals() {
        switch_with_state(yielder, wrapper, has_spans);
    } else if is_crowded {
        yielder.suspend(Switch::Suspend);
    } else if let Some(switch) = drive(own) {
        yielder.suspend(switch);
    }
    engine(|world| {
        world.fibers.yielder = yielder;
        let task = world.tasks.own();
        task.suspension = None;
        if why == Suspension::Interrupted {
            world.groups.interrupted -= 1;
        } else {
            task.wait = None;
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
