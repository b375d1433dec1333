//! `on_thread_start` and `on_thread_stop` for workers, each of which is only a set of thread-locals.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use dejasim::ext;

use super::Handle;
use super::handle::Shared;

thread_local! {
    /// The runtimes for which this worker has been started.
    static STARTED: RefCell<Vec<Weak<Shared>>> = const { RefCell::new(Vec::new()) };
}

#[inline]
pub(super) fn have_callbacks(runtime: &Handle) -> bool {
    runtime.0.config.on_thread_start.is_some() || runtime.0.config.on_thread_stop.is_some()
}

/// What a task calls before each poll.
pub(super) fn starter(runtime: &Handle) -> Box<dyn Fn()> {
    let runtime = runtime.clone();
    Box::new(move || start(&runtime))
}

pub(super) fn start_idle(runtime: &Handle) {
    if have_callbacks(runtime) {
        ext::on_idle_workers(&|| start(runtime));
    }
}

pub(super) fn stop_idle(runtime: &Handle) {
    if have_callbacks(runtime) {
        ext::on_idle_workers(&|| {
            if let Some(place) = place_of(runtime) {
                STARTED.with_borrow_mut(|started| started.swap_remove(place));
                runtime
                    .0
                    .config
                    .on_thread_stop
                    .as_ref()
                    .inspect(|stop| stop());
            }
        });
    }
}

fn start(runtime: &Handle) {
    if place_of(runtime).is_none() {
        STARTED.with_borrow_mut(|started| started.push(Arc::downgrade(&runtime.0)));
        runtime
            .0
            .config
            .on_thread_start
            .as_ref()
            .inspect(|start| start());
    }
}

fn place_of(runtime: &Handle) -> Option<usize> {
    let own = Arc::as_ptr(&runtime.0);
    STARTED.with_borrow(|started| started.iter().position(|other| other.as_ptr() == own))
}
