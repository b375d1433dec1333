//! What every platform can do.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

pub(crate) use corosensei::stack::DefaultStack as Stack;

use super::Entry;
use crate::sweep::job::Test;
use crate::sweep::runner::Runner;
use crate::sweep::{Error, Options};

/// Whether blocking calls are intercepted. If not, a pre-empted task's lock would block for real.
pub(crate) const SEALED: bool = false;

static STACKS: Mutex<Vec<Stack>> = Mutex::new(Vec::new());

pub(crate) fn take_stack() -> Stack {
    let spare = STACKS.lock().unwrap_or_else(PoisonError::into_inner).pop();
    spare.unwrap_or_else(|| {
        Stack::new(super::STACK_SIZE).expect("no memory is left for a task's stack")
    })
}

pub(crate) fn return_stack(stack: Stack) {
    STACKS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .push(stack);
}

/// It has only the thread's own locals, and knows whether they have been used.
pub(crate) struct Pool(AtomicBool);

impl Pool {
    pub const fn new() -> Pool {
        Pool(AtomicBool::new(false))
    }

    pub fn run<R>(&self, job: impl FnOnce(bool) -> R) -> R {
        job(!self.0.swap(true, Relaxed))
    }

    pub fn retire(&self, job: &dyn Fn()) {
        if self.0.swap(false, Relaxed) {
            job();
        }
    }
}

pub(crate) fn with_shared_thread_locals(switch: &mut dyn FnMut()) {
    switch();
}

pub(crate) fn has_own_thread_locals() -> bool {
    false
}

pub(crate) fn prefetch(_: *const u8, _: usize) {}

pub(crate) fn backtrace_would_block() -> bool {
    false
}

pub(crate) fn is_alone() -> bool {
    false
}

pub(crate) fn on_the_side_heap<R>(work: impl FnOnce() -> R) -> R {
    work()
}

pub(crate) fn sweeps_main() -> bool {
    false
}

/// There are no worker processes.
pub(crate) enum Launch {}

impl Launch {
    pub fn with_heap(&self, _: u64) -> Launch {
        match *self {}
    }

    pub fn allows_parallel_seeds(&self) -> bool {
        match *self {}
    }
}

pub(crate) fn launch(
    entry: Entry,
    _: &Options,
    _: Option<String>,
    _: Vec<String>,
) -> Result<Option<Launch>, Error> {
    match entry {
        Entry::Sweep => Ok(None),
        Entry::Main => Err(Error::Worker(
            "a test that builds its own runtime can be swept only on x86-64 Linux with glibc"
                .into(),
        )),
    }
}

pub(crate) fn start_worker(launch: &Launch) -> Result<Box<dyn Runner>, Error> {
    match *launch {}
}

pub(crate) fn serve_or_recall(_: &Test, _: usize) -> Option<String> {
    None
}
