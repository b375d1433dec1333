//! The budget of 128 operations a poll, after which even a ready one yields.

use std::cell::Cell;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use dejasim::ext;
use pin_project_lite::pin_project;

use crate::runtime::context::OnExit;

pub(crate) const FULL: u32 = 128;
pub(crate) const UNLIMITED: u32 = u32::MAX;

#[inline]
pub(crate) fn replace_budget(new: u32) -> u32 {
    ext::with_budget(|budget| mem::replace(budget, new)).unwrap_or(UNLIMITED)
}

pub(crate) fn with_budget<R>(budget: u32, work: impl FnOnce() -> R) -> R {
    let before = replace_budget(budget);
    let _restore = OnExit(|| _ = replace_budget(before));
    work()
}

/// Whether the running poll may do another operation.
#[inline]
pub fn has_budget_remaining() -> bool {
    ext::with_budget(|budget| *budget > 0).unwrap_or(true)
}

/// Takes one operation from the budget, or yields. The task may be pre-empted here.
#[inline]
pub fn poll_proceed(cx: &mut Context<'_>) -> Poll<RestoreOnPending> {
    ext::preemption_point();
    ready!(ext::poll_budget(cx));
    Poll::Ready(RestoreOnPending {
        owed: Cell::new(true),
        _not_send: PhantomData,
    })
}

/// Polls something that only waits, and changes nothing that another task could see. If it is
/// pending the others run anyway, so the task is open to pre-emption only when it never waited.
#[inline(always)]
pub(crate) fn poll_wait<T>(
    cx: &mut Context<'_>,
    waited: &mut bool,
    poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    ready!(ext::poll_budget(cx));
    let result = poll(cx);
    if result.is_pending() {
        refund();
    } else if !*waited {
        ext::preemption_point();
    }
    *waited = result.is_pending();
    result
}

#[inline]
fn refund() {
    ext::with_budget(|budget| *budget = budget.saturating_add(1));
}

/// Gives an operation back to the budget when dropped, unless it made progress.
#[derive(Debug)]
#[must_use]
pub struct RestoreOnPending {
    owed: Cell<bool>,
    _not_send: PhantomData<*mut ()>,
}

impl RestoreOnPending {
    /// Keeps the operation spent.
    #[inline]
    pub fn made_progress(&self) {
        self.owed.set(false);
    }
}

impl Drop for RestoreOnPending {
    #[inline]
    fn drop(&mut self) {
        if self.owed.get() {
            refund();
        }
    }
}

/// Spends one operation, and so yields once in a while.
pub async fn consume_budget() {
    poll_fn(|cx| poll_proceed(cx).map(|spent| spent.made_progress())).await;
}

/// Makes a future spend one operation when it ends.
pub fn cooperative<F: Future>(future: F) -> Coop<F> {
    Coop { future }
}

/// Frees a future from the budget.
pub fn unconstrained<F>(future: F) -> Unconstrained<F> {
    Unconstrained { future }
}

pin_project! {
    /// The future of [`cooperative`].
    #[derive(Debug)]
    #[must_use = "a future does nothing unless it is awaited"]
    pub struct Coop<F: Future> {
        #[pin]
        future: F,
    }
}

impl<F: Future> Future for Coop<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let spent = ready!(poll_proceed(cx));
        let output = ready!(self.project().future.poll(cx));
        spent.made_progress();
        Poll::Ready(output)
    }
}

pin_project! {
    /// The future of [`unconstrained`].
    #[derive(Debug)]
    #[must_use = "a future does nothing unless it is awaited"]
    pub struct Unconstrained<F> {
        #[pin]
        future: F,
    }
}

impl<F: Future> Future for Unconstrained<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        with_budget(UNLIMITED, || self.project().future.poll(cx))
    }
}
