//! tokio's paused clock jumps to the next timer when every task waits, which the virtual clock
//! always does. So pausing only allows [`advance`], and keeps long work from taking time.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::runtime::{Handle, RuntimeFlavor};

pub(crate) const PAUSE_NEEDS_ONE_THREAD: &str = "`time::pause()` requires the `current_thread` Tokio runtime, which `#[tokio::test]` uses by default.";

#[track_caller]
fn runtime() -> Handle {
    match Handle::try_current() {
        Ok(runtime) => runtime,
        Err(_) => panic!("time cannot be frozen from outside the Tokio runtime"),
    }
}

pub(super) fn is_paused() -> bool {
    runtime().0.paused.load(Relaxed)
}

/// Pauses the clock of a current-thread runtime. Panics if it is paused.
#[track_caller]
pub fn pause() {
    let runtime = runtime();
    assert!(
        runtime.runtime_flavor() == RuntimeFlavor::CurrentThread,
        "{PAUSE_NEEDS_ONE_THREAD}"
    );
    assert!(
        !runtime.0.paused.swap(true, Relaxed),
        "time is already frozen"
    );
    dejasim::ext::set_work_is_free(true);
}

/// Undoes [`pause`]. Panics if the clock is not paused.
#[track_caller]
pub fn resume() {
    assert!(
        runtime().0.paused.swap(false, Relaxed),
        "time is not frozen"
    );
    dejasim::ext::set_work_is_free(false);
}

/// Moves a paused clock forward at once, and yields.
pub async fn advance(duration: Duration) {
    assert!(is_paused(), "time is not frozen");
    dejasim::ext::advance_clock(duration);
    crate::task::yield_now().await;
}
