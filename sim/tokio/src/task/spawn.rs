//! Starting tasks on the current runtime, and what a task can do about itself.

use std::future::poll_fn;
use std::mem;
use std::task::Poll;

use dejasim::ext::{self, Group};

use super::{Id, JoinHandle, coop};
use crate::runtime::context::{self, OnExit, Scope, Thread};

/// Starts a task on the current runtime.
#[inline]
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    JoinHandle::new(task_on_current_runtime().preemptible(true).spawn(future))
}

#[inline]
#[track_caller]
pub(super) fn task_on_current_runtime() -> dejasim::task::Builder {
    let scope = context::or_missing(Scope::current().and_then(Scope::for_child));
    context::or_missing(scope.runtime.as_ref()).task(scope.clone())
}

/// Runs a closure as if on a thread of its own. It may sleep in virtual time, and block on a lock
/// or a channel until a task frees it.
#[track_caller]
pub fn spawn_blocking<F, R>(job: F) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    context::current().spawn_blocking(job)
}

/// Runs a closure that may block, while the runtime's other tasks go on.
#[track_caller]
pub fn block_in_place<F: FnOnce() -> R, R>(work: F) -> R {
    match context::thread() {
        Thread::Free => return work(),
        Thread::Shared => {}
        Thread::Only => panic!(
            "cannot call `block_in_place` from a `current_thread` runtime or from within a `LocalSet`"
        ),
    }
    let _free = context::use_thread(Thread::Free);
    let here = Group::current();
    let groups = context::with_runtime(|runtime| runtime.0.groups).flatten();
    let _aside = groups.filter(|groups| groups.tasks == here).map(|groups| {
        groups.aside.enter();
        OnExit(move || _ = here.enter())
    });
    coop::with_budget(coop::UNLIMITED, work)
}

/// Lets the scheduler pick again.
pub async fn yield_now() {
    let mut yielded = false;
    poll_fn(move |cx| {
        if mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        ext::defer(cx.waker());
        Poll::Pending
    })
    .await;
}

/// The id of the running task. Panics outside a task, which includes the future of `block_on`.
#[track_caller]
pub fn id() -> Id {
    try_id().expect("Can't get a task id when not inside a task")
}

/// The id of the running task, if one is running.
pub fn try_id() -> Option<Id> {
    let host = Scope::current()?.host;
    dejasim::task::try_id().filter(|&id| Some(id) != host)
}
