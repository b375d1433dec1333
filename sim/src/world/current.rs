//! Access to the world of the simulation that is running on this thread.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ptr;

use super::World;

thread_local! {
    // A plain pointer has no destructor, so it can be read from allocators and signal handlers.
    static CURRENT: Cell<*const RefCell<World>> = const { Cell::new(ptr::null()) };
}

/// Makes `world` the current one while `run` runs.
pub(crate) fn enter<R>(world: &RefCell<World>, run: impl FnOnce() -> R) -> R {
    struct Restore(*const RefCell<World>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let _restore = Restore(CURRENT.replace(world));
    run()
}

/// Calls `f` with the current world's cell, if there is one.
#[inline(always)]
pub(crate) fn with_cell<R>(f: impl FnOnce(Option<&RefCell<World>>) -> R) -> R {
    // SAFETY: the pointer is null or was set by `enter`, which borrows the cell until it resets the
    // pointer. A fiber that is suspended inside `f` is only resumed within that same call of `enter`.
    f(unsafe { CURRENT.with(Cell::get).as_ref() })
}

pub(crate) fn exists() -> bool {
    with_cell(|cell| cell.is_some())
}

/// Calls `f` with the world, unless there is none or it is in use. Safe in destructors.
#[inline(always)]
pub(crate) fn try_with<R>(f: impl FnOnce(&mut World) -> R) -> Option<R> {
    with_cell(|cell| match cell {
        Some(cell) => match cell.try_borrow_mut() {
            Ok(mut world) => Some(f(&mut world)),
            Err(_) => None,
        },
        None => None,
    })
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
    with_cell(|cell| cell.map(|cell| f(unsafe { &mut *cell.as_ptr() })))
}
