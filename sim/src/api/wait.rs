//! Waiting for a condition, in place of a fixed sleep.

use std::future::poll_fn;
use std::panic::Location;
use std::time::Duration;

use super::time::{Elapsed, Instant};
use super::timer::{TimeoutSpan, Timer};

const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
/// Pauses grow with the wait, so that a long one takes few steps and overshoots by about 3%.
const WAITED_PER_PAUSE: u32 = 32;

/// When [`wait_until`] gives up. Pass it a `Duration` or an [`Instant`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deadline {
    /// This long after the call.
    After(Duration),
    /// At this time.
    At(Instant),
}

impl From<Duration> for Deadline {
    fn from(limit: Duration) -> Deadline {
        Deadline::After(limit)
    }
}

impl From<Instant> for Deadline {
    fn from(time: Instant) -> Deadline {
        Deadline::At(time)
    }
}

/// Waits until `condition` holds, or fails at `deadline`. It counts as a timeout in
/// [`margins`](crate::margins), which says how long the wait takes under load.
///
/// The condition is checked at once, then at pauses of 1 ms or a 32nd of the time waited,
/// whichever is longer, and a last time at the deadline. So it should stay true once it is.
///
/// ```
/// use dejasim::time::{Duration, sleep, wait_until};
///
/// dejasim::Sim::new().run_seed(1, || async {
///     let job = dejasim::spawn(sleep(Duration::from_secs(6)));
///     wait_until(|| job.is_finished(), Duration::from_secs(60)).await
/// }).unwrap();
/// ```
#[track_caller]
pub fn wait_until(
    mut condition: impl FnMut() -> bool,
    deadline: impl Into<Deadline>,
) -> impl Future<Output = Result<(), Elapsed>> {
    let (began, site) = (Instant::now(), Location::caller());
    let limit = match deadline.into() {
        Deadline::After(limit) => limit,
        Deadline::At(time) => time - began,
    };
    let (mut span, deadline) = TimeoutSpan::begin(limit, site);
    async move {
        let mut timer = Timer::new();
        while !condition() {
            let now = Instant::now();
            if now >= deadline {
                span.fired();
                return Err(Elapsed);
            }
            let next = deadline.min(now + SHORTEST_PAUSE.max((now - began) / WAITED_PER_PAUSE));
            poll_fn(|cx| {
                let poll = timer.poll_until(cx, next);
                if poll.is_pending() {
                    super::ext::waiting_for("a condition", Some(site));
                }
                poll
            })
            .await;
        }
        span.met();
        Ok(())
    }
}
