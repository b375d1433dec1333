//! Isolation on x86-64 Linux with glibc.
//!
//! The test's process starts its own binary again as a worker (`process`, `startup`). The worker
//! forks a runner, which runs seeds and puts its memory back after each (`worker`, `image`). Inside
//! a run, libc's functions (`stand_ins`) and raw system calls (`trap`) lead to one model of the
//! operating system (`system`). The heap, stacks and thread-locals are at fixed addresses.
#![allow(unsafe_code)]

mod backtrace_lock;
mod crash;
mod debugger;
mod files;
mod heap;
mod image;
mod kernel;
mod mailbox;
mod process;
mod stacks;
mod stand_ins;
mod startup;
mod system;
mod thread_locals;
mod trap;
mod worker;

pub(crate) use backtrace_lock::backtrace_would_block;
pub(crate) use heap::on_the_side_heap;
pub(crate) use process::{Launch, launch, start_worker};
pub(crate) use stacks::{Stack, return_stack, take_stack};
pub(crate) use startup::sweeps_main;
pub(crate) use thread_locals::{Pool, has_own_thread_locals, with_shared_thread_locals};
pub(crate) use worker::serve_or_recall;

/// Whether blocking calls are intercepted. If not, a pre-empted task's lock would block for real.
pub(crate) const SEALED: bool = true;

pub(crate) fn is_alone() -> bool {
    startup::captures_output()
}

/// Asks for `size` bytes to be brought into the cache.
#[inline(always)]
pub(crate) fn prefetch(start: *const u8, size: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    let mut offset = 0;
    while offset < size {
        // SAFETY: a prefetch reads nothing, and may be given any address.
        unsafe { _mm_prefetch(start.wrapping_add(offset).cast(), _MM_HINT_T0) };
        offset += 64;
    }
}
