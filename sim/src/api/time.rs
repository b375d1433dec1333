//! Virtual time, in nanoseconds. It moves when every task is waiting, straight to the next timer.
//!
//! ```
//! use dejasim::time::{Duration, Instant, timeout};
//!
//! dejasim::Sim::new().run_seed(1, || async {
//!     let start = Instant::now();
//!     let answer = timeout(Duration::from_secs(3600), std::future::pending::<()>()).await;
//!     assert!(answer.is_err());
//!     assert_eq!(start.elapsed(), Duration::from_secs(3600));
//! }).unwrap();
//! ```

use std::fmt;
use std::future::poll_fn;
use std::ops::{Add, AddAssign, Sub};
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
pub use std::time::Duration;

use pin_project_lite::pin_project;

use super::ext;
use super::timer::{SleepSpan, TimeoutSpan, Timer};
pub use super::wait::{Deadline, wait_until};
use crate::world::clock::nanos;
use crate::world::{Site, current};

/// A reading of the current node's monotonic clock. Adding to one saturates at a time that never
/// comes, so `Duration::MAX` means "no limit".
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(pub(crate) u64);

impl Instant {
    /// The moment at which every run begins.
    pub const START: Instant = Instant(0);

    /// Reads the clock.
    #[inline]
    #[track_caller]
    pub fn now() -> Instant {
        Instant(current::with("Instant::now", |world| world.read_clock()))
    }

    /// The instant that many nanoseconds after [`Instant::START`].
    #[inline]
    pub fn from_nanos(nanos: u64) -> Instant {
        Instant(nanos)
    }

    /// The nanoseconds since [`Instant::START`].
    #[inline]
    pub fn as_nanos(self) -> u64 {
        self.0
    }

    /// The time since this instant.
    #[track_caller]
    pub fn elapsed(self) -> Duration {
        Instant::now() - self
    }

    /// The time from `earlier` to this instant, or zero if that is later.
    #[inline]
    pub fn duration_since(self, earlier: Instant) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Instant {
    type Output = Instant;

    #[inline]
    fn add(self, duration: Duration) -> Instant {
        Instant(self.0.saturating_add(nanos(duration)))
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

/// Saturates at [`Instant::START`].
impl Sub<Duration> for Instant {
    type Output = Instant;

    fn sub(self, duration: Duration) -> Instant {
        Instant(self.0.saturating_sub(nanos(duration)))
    }
}

impl Sub for Instant {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Instant) -> Duration {
        self.duration_since(earlier)
    }
}

impl fmt::Debug for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Instant({:?})", *self - Instant::START)
    }
}

/// Waits for `duration`.
#[inline(always)]
#[track_caller]
pub fn sleep(duration: Duration) -> Sleep {
    let site = Location::caller();
    let (span, deadline) = SleepSpan::begin(duration, site);
    Sleep {
        deadline,
        span,
        timer: Timer::new(),
        site,
    }
}

/// Waits until `deadline`.
#[track_caller]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep {
        deadline,
        ..sleep(deadline - Instant::now())
    }
}

/// The future of [`sleep`] and [`sleep_until`]. Dropping it cancels its timer.
#[derive(Debug)]
#[must_use = "a sleep does nothing unless it is awaited"]
pub struct Sleep {
    deadline: Instant,
    timer: Timer,
    span: SleepSpan,
    site: Site,
}

impl Sleep {
    /// When it ends.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Moves its end, also after it has ended.
    #[inline]
    pub fn reset(&mut self, deadline: Instant) {
        self.deadline = deadline;
        self.timer.reset(deadline);
        self.span.reset(deadline);
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        ready!(this.timer.poll_sleep(cx, this.deadline, this.site));
        this.span.fired();
        ext::poll_budget(cx)
    }
}

/// Gives `future` at most `limit` to finish. If it is ready when the limit is seen, it wins.
#[inline]
#[track_caller]
pub fn timeout<F: IntoFuture>(limit: Duration, future: F) -> Timeout<F::IntoFuture> {
    let (span, deadline) = TimeoutSpan::begin(limit, Location::caller());
    Timeout {
        future: future.into_future(),
        deadline,
        timer: Timer::new(),
        span,
    }
}

/// Gives `future` until `deadline` to finish.
#[track_caller]
pub fn timeout_at<F: IntoFuture>(deadline: Instant, future: F) -> Timeout<F::IntoFuture> {
    timeout(deadline - Instant::now(), future)
}

pin_project! {
    /// The future of [`timeout`] and [`timeout_at`].
    #[derive(Debug)]
    #[must_use = "a timeout does nothing unless it is awaited"]
    pub struct Timeout<F> {
        #[pin]
        future: F,
        deadline: Instant,
        timer: Timer,
        span: TimeoutSpan,
    }
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, Elapsed>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Poll::Ready(output) = this.future.poll(cx) {
            this.timer.cancel();
            this.span.met();
            return Poll::Ready(Ok(output));
        }
        ready!(this.timer.poll_until(cx, *this.deadline));
        this.span.fired();
        Poll::Ready(Err(Elapsed))
    }
}

/// The error of a [`timeout`] whose limit passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Elapsed;

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the deadline has passed")
    }
}

impl std::error::Error for Elapsed {}

/// Ticks now, and then once every `period`.
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    interval_at(Instant::now(), period)
}

/// Ticks at `start`, and then once every `period`.
#[track_caller]
pub fn interval_at(start: Instant, period: Duration) -> Interval {
    assert!(
        !period.is_zero(),
        "an interval's period must be longer than zero"
    );
    let mut next = sleep_until(start);
    next.span.ignore();
    Interval { next, period }
}

/// Ticks on a fixed grid. Ticks that were missed come at once.
#[derive(Debug)]
pub struct Interval {
    next: Sleep,
    period: Duration,
}

impl Interval {
    /// Waits for the next tick, and returns when it was due. Cancelling this loses no tick.
    pub fn tick(&mut self) -> impl Future<Output = Instant> + Unpin + '_ {
        poll_fn(|cx| {
            ready!(Pin::new(&mut self.next).poll(cx));
            let due = self.next.deadline();
            self.next.reset(due + self.period);
            Poll::Ready(due)
        })
    }

    /// Puts the next tick one period from now.
    pub fn reset(&mut self) {
        self.next.reset(Instant::now() + self.period);
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.period
    }
}
