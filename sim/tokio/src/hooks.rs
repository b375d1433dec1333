//! What the hooked copy of tokio calls in place of its own runtime. This crate depends on that copy,
//! so the two meet through the linker; `cargo dejasim` writes the matching declarations.
#![allow(
    unsafe_code,
    reason = "`no_mangle`, on names that carry this crate's own"
)]

use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::runtime::context;

/// Whether no other thread can be running in this process.
#[unsafe(no_mangle)]
pub(crate) static DEJASIM_TOKIO_ALONE: AtomicBool = AtomicBool::new(false);

#[unsafe(no_mangle)]
#[track_caller]
fn dejasim_tokio_require_runtime() {
    context::current();
}

#[unsafe(no_mangle)]
#[track_caller]
fn dejasim_tokio_wait(future: Pin<&mut dyn Future<Output = ()>>) {
    assert!(
        context::may_block(),
        "Cannot block the current thread from within a runtime. Await the async form of this \
         method, or call it in `spawn_blocking`."
    );
    context::wait(future);
}

#[unsafe(no_mangle)]
fn dejasim_tokio_sleep(duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send + Sync>> {
    Box::pin(crate::time::sleep(duration))
}
