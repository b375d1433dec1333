//! Stacks for fibers. In a worker they are at fixed addresses, since some hashers mix those in.

use std::sync::{Mutex, MutexGuard, PoisonError};

use corosensei::stack::StackPointer;

use super::kernel::{self, PAGE};
use super::mailbox;
use crate::isolation::STACK_SIZE;

const BASE: usize = 0x3000_0000_0000;
const GUARD: usize = 16 * PAGE;
const SPAN: usize = GUARD + STACK_SIZE + PAGE;
/// Each stack begins this much further into its top page than the one before. Otherwise the frames
/// of all suspended tasks would compete for the same few lines of the processor's cache.
const STAGGER: usize = 7 * 64;

/// A stack and the guard below it. It is never unmapped.
pub(crate) struct Stack {
    limit: StackPointer,
    base: StackPointer,
}

impl Stack {
    fn at(address: usize) -> Stack {
        let limit = StackPointer::new(address).expect("nothing is mapped at zero");
        let base = limit.saturating_add(SPAN - address / SPAN * STAGGER % PAGE);
        Stack { limit, base }
    }
}

// SAFETY: the range is mapped for good, aligned to a cache line, and begins with a guard.
unsafe impl corosensei::stack::Stack for Stack {
    #[inline]
    fn base(&self) -> StackPointer {
        self.base
    }

    #[inline]
    fn limit(&self) -> StackPointer {
        self.limit
    }
}

struct Pool {
    spare: Vec<Stack>,
    made: usize,
}

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> = Mutex::new(Pool {
        spare: Vec::new(),
        made: 0,
    });
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

fn map(address: usize) -> Stack {
    let start = kernel::map(address, SPAN, false);
    // SAFETY: the guard is ours, and touching it ought to crash.
    let guarded =
        start.filter(|&start| unsafe { kernel::protect(start..start + GUARD, libc::PROT_NONE) });
    Stack::at(guarded.expect("no stack is left: too many tasks are blocked or suspended at once"))
}

pub(crate) fn take_stack() -> Stack {
    let mut pool = pool();
    if let Some(stack) = pool.spare.pop() {
        return stack;
    }
    let Some(mailbox) = mailbox::get() else {
        return map(0);
    };
    // The count in the pool is rewound after each seed, but the mappings stay.
    let address = BASE + pool.made * SPAN;
    pool.made += 1;
    if pool.made <= mailbox.stacks_mapped.get() {
        return Stack::at(address);
    }
    mailbox.stacks_mapped.set(pool.made);
    map(address)
}

pub(crate) fn return_stack(stack: Stack) {
    pool().spare.push(stack);
}

/// Drops the stacks of earlier in-process runs, which are wherever the kernel put them.
pub fn forget_spare() {
    pool().spare = Vec::new();
}

pub fn is_guard(address: usize) -> bool {
    let mapped = mailbox::get().map_or(0, |mailbox| mailbox.stacks_mapped.get());
    (BASE..BASE + mapped * SPAN).contains(&address) && (address - BASE) % SPAN < GUARD
}
