//! Wakers that are only a number, so that cloning, waking and dropping one touch no shared count.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::task::{RawWaker, RawWakerVTable, Waker};

use super::{current, ending};

const SLOT_BITS: u32 = 26;
const RUN_BITS: u32 = 10;
const RUNS: usize = 1 << RUN_BITS;

/// How many tasks can be alive at once.
pub(crate) const MAX_TASKS: usize = 1 << SLOT_BITS;

const _: () = assert!(usize::BITS == 64, "dejasim needs a 64-bit target");

/// A task's slot, with the low bits of its run's id and of its own number, since slots are reused.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct TaskRef(usize);

impl TaskRef {
    #[inline(always)]
    pub fn new(run_id: u32, slot: u32, number: u64) -> TaskRef {
        let run = run_id as usize % RUNS;
        TaskRef(slot as usize | run << SLOT_BITS | (number as usize) << (SLOT_BITS + RUN_BITS))
    }

    #[inline(always)]
    pub fn slot(self) -> u32 {
        (self.0 % MAX_TASKS) as u32
    }

    /// The task that `waker` wakes, if it is one of ours.
    #[inline(always)]
    pub fn of(waker: &Waker) -> Option<TaskRef> {
        if ptr::eq(waker.vtable(), &PLAIN) {
            Some(TaskRef(waker.data() as usize))
        } else {
            None
        }
    }

    /// A probing waker notes the source line from which it is cloned: the place where its task waits.
    #[inline(always)]
    pub fn waker(self, probing: bool) -> Waker {
        let vtable = if probing { &PROBING } else { &PLAIN };
        // SAFETY: the data is a number that is never dereferenced, and every function in the two
        // tables is safe to call with any number on any thread.
        unsafe { Waker::new(self.0 as *const (), vtable) }
    }
}

static PLAIN: RawWakerVTable = RawWakerVTable::new(clone, wake, wake, drop);
static PROBING: RawWakerVTable = RawWakerVTable::new(clone_and_locate, wake, wake, drop);

fn clone(data: *const ()) -> RawWaker {
    RawWaker::new(data, &PLAIN)
}

fn clone_and_locate(data: *const ()) -> RawWaker {
    ending::locate_wait();
    clone(data)
}

fn wake(data: *const ()) {
    let task = TaskRef(data as usize);
    match current::try_with(|world| world.note_wake(task)) {
        Some(true) => rouse(task.slot()),
        Some(false) => {}
        None => WOKEN_FROM_OUTSIDE[(task.0 >> SLOT_BITS) % RUNS].store(true, Relaxed),
    }
}

/// Apart from `wake`, which then saves no registers.
#[inline(never)]
fn rouse(slot: u32) {
    current::engine(
        #[inline(always)]
        |world| world.rouse(slot),
    );
}

static RUNS_BEGUN: AtomicU32 = AtomicU32::new(0);
static WOKEN_FROM_OUTSIDE: [AtomicBool; RUNS] = [const { AtomicBool::new(false) }; RUNS];

/// Returns an id for a new run. It never reaches a trace or a fingerprint.
pub(super) fn begin_run() -> u32 {
    let run_id = RUNS_BEGUN.fetch_add(1, Relaxed);
    WOKEN_FROM_OUTSIDE[run_id as usize % RUNS].store(false, Relaxed);
    run_id
}

/// Whether another thread has used one of this run's wakers.
pub(super) fn woken_from_outside(run_id: u32) -> bool {
    WOKEN_FROM_OUTSIDE[run_id as usize % RUNS].load(Relaxed)
}
