//! A limit on how long a future may take.

use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use dejasim::ext::{self, TimeoutSpan, Timer};
use pin_project_lite::pin_project;

use super::Instant;
use super::error::Elapsed;
use super::sleep::Ticks;
use crate::task::coop;

/// Gives `future` at most `limit` to finish. If it is ready when the limit is seen, it wins.
#[inline]
#[track_caller]
pub fn timeout<F: IntoFuture>(limit: Duration, future: F) -> Timeout<F::IntoFuture> {
    let ticks = Ticks::current();
    let (span, deadline) = TimeoutSpan::begin(limit, Location::caller());
    Timeout {
        future: future.into_future(),
        due: ticks.round_up(deadline),
        timer: Timer::new(),
        span,
    }
}

/// Gives `future` until `deadline` to finish.
#[track_caller]
pub fn timeout_at<F: IntoFuture>(deadline: Instant, future: F) -> Timeout<F::IntoFuture> {
    let mut timeout = timeout(deadline - Instant::now(), future);
    timeout.due = Ticks::current().round_up(deadline.to_simulated());
    timeout
}

pin_project! {
    /// The future of [`timeout`] and [`timeout_at`].
    #[derive(Debug)]
    #[must_use = "a timeout does nothing unless it is awaited"]
    pub struct Timeout<T> {
        #[pin]
        future: T,
        due: dejasim::time::Instant,
        timer: Timer,
        span: TimeoutSpan,
    }
}

impl<T> Timeout<T> {
    /// The future within.
    pub fn get_ref(&self) -> &T {
        &self.future
    }

    /// The future within.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.future
    }

    /// The future within, without its limit.
    pub fn into_inner(self) -> T {
        self.future
    }
}

impl<T: Future> Future for Timeout<T> {
    type Output = Result<T::Output, Elapsed>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let had_budget = coop::has_budget_remaining();
        if let Poll::Ready(output) = this.future.poll(cx) {
            this.timer.cancel();
            this.span.met();
            return Poll::Ready(Ok(output));
        }
        // A future that had no budget had no chance. One that used it up must not outrun its limit.
        if !had_budget {
            ready!(ext::poll_budget(cx));
        }
        ready!(this.timer.poll_until(cx, *this.due));
        ext::with_budget(|budget| *budget = budget.saturating_sub(1));
        this.span.fired();
        Poll::Ready(Err(Elapsed(())))
    }
}
