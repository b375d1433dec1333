//! std has one lock for all backtraces, and opens files under it to resolve one. If the run is
//! doing that, a backtrace of the engine's would wait for its own thread.

use std::backtrace::Backtrace;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

const IDLE: usize = 0;
const PROBING: usize = 1;
/// One of the above, or the address of the lock that the probe has borrowed.
static PROBE: AtomicUsize = AtomicUsize::new(IDLE);

/// What the word of std's mutex holds.
const UNLOCKED: u32 = 0;
const CONTENDED: u32 = 2;

/// std cannot be asked, so this takes a backtrace without resolving it. That is safe even while
/// another is being resolved.
pub(crate) fn backtrace_would_block() -> bool {
    // Another thread would let go of the lock, perhaps while it is borrowed.
    if !super::is_alone() {
        return false;
    }
    PROBE.store(PROBING, Relaxed);
    drop(Backtrace::force_capture());
    let lock = PROBE.swap(IDLE, Relaxed);
    if lock != PROBING {
        // SAFETY: it is the futex word of a static.
        unsafe { AtomicU32::from_ptr(lock as *mut u32) }.store(CONTENDED, Relaxed);
    }
    lock != PROBING
}

/// Called for a futex wait. If it is the probe's, the lock is lent to it.
///
/// # Safety
/// `address` must be that of the futex word.
pub unsafe fn lend_to_probe(address: usize, expected: u32) -> bool {
    let lends = expected == CONTENDED
        && (PROBE.compare_exchange(PROBING, address, Relaxed, Relaxed)).is_ok();
    if lends {
        // SAFETY: the caller's promise.
        unsafe { AtomicU32::from_ptr(address as *mut u32) }.store(UNLOCKED, Relaxed);
    }
    lends
}
