//! Access to the world of the simulation that is running on this thread.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use super::World;

thread_local! {
    // Plain pointers have no destructor, so they can be read from allocators and signal handlers.
    static CURRENT: Cell<*mut World> = const { Cell::new(ptr::null_mut()) };
    /// The same, but null while the world is in use. That costs less than a `RefCell`'s flag.
    static FREE: Cell<*mut World> = const { Cell::new(ptr::null_mut()) };
}

/// Makes `world` the current one while `run` runs.
pub(crate) fn enter<R>(world: &mut World, run: impl FnOnce() -> R) -> R {
    install(world, run)
}

fn install<R>(world: *mut World, run: impl FnOnce() -> R) -> R {
    struct Restore(*mut World, *mut World);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
            FREE.set(self.1);
        }
    }
    let _restore = Restore(CURRENT.replace(world), FREE.replace(world));
    run()
}

/// The current world, on its way to other thread-locals of the same thread.
#[cfg(sealed)]
pub(crate) struct Handover(*mut World);

#[cfg(sealed)]
impl Handover {
    pub fn new() -> Handover {
        assert!(!FREE.get().is_null(), "a job runs in a simulation");
        Handover(FREE.get())
    }

    /// # Safety
    /// The world must still be entered, and no switch of thread-locals may happen while it is in use.
    pub unsafe fn enter(self, run: impl FnOnce()) {
        install(self.0, run);
    }
}

#[inline]
pub(crate) fn exists() -> bool {
    !CURRENT.get().is_null()
}

/// Calls `f` with the world, unless there is none or it is in use. Safe in destructors.
#[inline(always)]
pub(crate) fn try_with<R>(f: impl FnOnce(&mut World) -> R) -> Option<R> {
    struct InUse(*mut World);
    impl Drop for InUse {
        #[inline(always)]
        fn drop(&mut self) {
            FREE.with(|free| free.set(self.0));
        }
    }
    let in_use = InUse(FREE.with(|free| free.replace(ptr::null_mut())));
    // SAFETY: the pointer is null or was set by `enter`, which borrows the world until it resets
    // the pointer. It has been taken out, so no other reference is made meanwhile.
    let world = unsafe { in_use.0.as_mut() }?;
    Some(f(world))
}

/// The running poll's budget. Every channel operation reads and writes it, so the world is not
/// taken out for that.
#[inline(always)]
pub(crate) fn budget() -> Option<u32> {
    // SAFETY: as in `try_with`. No other code runs before the reference ends.
    Some(unsafe { FREE.with(Cell::get).as_ref() }?.budget)
}

#[inline(always)]
pub(crate) fn set_budget(budget: u32) {
    // SAFETY: the same.
    if let Some(world) = unsafe { FREE.with(Cell::get).as_mut() } {
        world.budget = budget;
    }
}

/// Calls `f` with the world. `what` names the caller for the panic when there is none.
#[inline(always)]
#[track_caller]
pub(crate) fn with<R>(what: &str, f: impl FnOnce(&mut World) -> R) -> R {
    match try_with(f) {
        Some(result) => result,
        None => unavailable(what),
    }
}

/// Calls `f` with the world, from the engine's own code, where there always is one.
#[inline(always)]
pub(super) fn engine<R>(f: impl FnOnce(&mut World) -> R) -> R {
    with("the executor", f)
}

#[cold]
#[track_caller]
fn unavailable(what: &str) -> ! {
    if exists() {
        panic!(
            "{what} was called from a callback that runs inside the simulator, where it cannot be used"
        );
    }
    panic!(
        "{what} was called outside a simulation; call it from a #[dejasim::test], or from the \
         future given to dejasim::Sim"
    )
}

/// Calls `f` with the world even if it is in use.
///
/// # Safety
/// The code that was interrupted must never run again.
#[cfg(sealed)]
pub(crate) unsafe fn seize<R>(f: impl FnOnce(&mut World) -> R) -> Option<R> {
    // SAFETY: any other borrow belongs to code that the caller promises is dead.
    unsafe { CURRENT.get().as_mut() }.map(f)
}
