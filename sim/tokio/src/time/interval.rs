//! Ticks at a steady period.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::sleep::unpaced_sleep_until;
use super::{Instant, Sleep};

/// A tick that is taken later than this counts as missed, as on tokio.
const LATENESS_ALLOWED: Duration = Duration::from_millis(5);

/// Ticks now, and then once every `period`.
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    interval_at(Instant::now(), period)
}

/// Ticks at `start`, and then once every `period`.
#[track_caller]
pub fn interval_at(start: Instant, period: Duration) -> Interval {
    assert!(!period.is_zero(), "`period` must be non-zero.");
    let mut next = unpaced_sleep_until(start);
    next.span.ignore();
    Interval {
        next,
        period,
        when_missed: MissedTickBehavior::default(),
    }
}

/// When an [`Interval`] ticks next, after a tick was taken late.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissedTickBehavior {
    /// At once, until it has caught up.
    #[default]
    Burst,
    /// One period after the late tick.
    Delay,
    /// At the next moment of its first schedule.
    Skip,
}

/// The source of ticks that [`interval`] and [`interval_at`] return.
#[derive(Debug)]
pub struct Interval {
    next: Sleep,
    period: Duration,
    when_missed: MissedTickBehavior,
}

impl Interval {
    /// Waits for the next tick, and returns when it was due. Cancelling this loses no tick.
    pub async fn tick(&mut self) -> Instant {
        poll_fn(|cx| self.poll_tick(cx)).await
    }

    /// Polls for the next tick, and returns when it was due.
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(Pin::new(&mut self.next).poll(cx));
        let (due, now) = (self.deadline(), Instant::now());
        let late = now - due;
        let counted_from = match self.when_missed {
            MissedTickBehavior::Delay if late > LATENESS_ALLOWED => now,
            MissedTickBehavior::Skip if late > LATENESS_ALLOWED => {
                now - Duration::from_nanos_u128(late.as_nanos() % self.period.as_nanos())
            }
            _ => due,
        };
        self.reset_at(counted_from.saturating_add(self.period));
        Poll::Ready(due)
    }

    /// Puts the next tick one period from now.
    pub fn reset(&mut self) {
        self.reset_after(self.period);
    }

    /// Makes the next tick due now.
    pub fn reset_immediately(&mut self) {
        self.reset_after(Duration::ZERO);
    }

    /// Puts the next tick `wait` from now.
    pub fn reset_after(&mut self, wait: Duration) {
        self.reset_at(Instant::now().saturating_add(wait));
    }

    /// Puts the next tick at `deadline`.
    pub fn reset_at(&mut self, deadline: Instant) {
        self.next.move_to(deadline);
    }

    /// What happens after a late tick.
    pub fn missed_tick_behavior(&self) -> MissedTickBehavior {
        self.when_missed
    }

    /// Sets what happens after a late tick.
    pub fn set_missed_tick_behavior(&mut self, behavior: MissedTickBehavior) {
        self.when_missed = behavior;
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.period
    }

    /// When the next tick is due.
    pub fn deadline(&self) -> Instant {
        self.next.deadline()
    }
}
