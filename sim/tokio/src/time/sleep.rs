//! Waiting for a moment to come.

use std::cell::Cell;
use std::panic::Location;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use dejasim::ext::{self, Site, SleepSpan, Timer};
use dejasim::task::Id;
use dejasim::time::Instant as SimInstant;

use super::Instant;
use crate::runtime::context;
use crate::task::coop;

/// tokio's limit, which only a paused clock reaches. Otherwise a sleep without end stays one, so
/// that a hang behind it is reported.
const LONGEST_PAUSED_SLEEP: Duration = Duration::from_secs(30 * 365 * 86_400);
const TICK_NANOS: u64 = 1_000_000;
/// A whole number of ticks that is past any time that can come.
const FAR_TICK: u64 = (i64::MAX as u64).next_multiple_of(TICK_NANOS);

/// The moments at which a runtime's timers can fire: each millisecond from its start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticks {
    phase: u64,
}

impl Ticks {
    /// Panics as tokio does when there is no runtime, or one without timers.
    #[inline(always)]
    #[track_caller]
    pub fn current() -> Ticks {
        let clock = context::with_runtime(|runtime| (runtime.0.config.time, runtime.0.ticks));
        let (enabled, ticks) = context::or_missing(clock);
        assert!(
            enabled,
            "A Tokio 1.x context was found, but timers are disabled. Call `enable_time` on the runtime builder to enable timers."
        );
        ticks
    }

    pub fn from_now() -> Ticks {
        Ticks {
            phase: SimInstant::now().as_nanos() % TICK_NANOS,
        }
    }

    /// The first tick at or after `deadline`.
    #[inline]
    pub fn round_up(self, deadline: SimInstant) -> SimInstant {
        let deadline = deadline.as_nanos();
        let short = (FAR_TICK + self.phase).saturating_sub(deadline) % TICK_NANOS;
        SimInstant::from_nanos(deadline.saturating_add(short))
    }
}

/// Waits for `duration`.
#[inline(always)]
#[track_caller]
pub fn sleep(duration: Duration) -> Sleep {
    let (ticks, site) = (Ticks::current(), Location::caller());
    let duration = if duration > LONGEST_PAUSED_SLEEP && super::pause::is_paused() {
        LONGEST_PAUSED_SLEEP
    } else {
        duration
    };
    let (span, deadline) = SleepSpan::begin(duration, site);
    // A running clock is never right on a tick, so on tokio a sleep of no length waits for the next.
    let past_the_tick = duration.is_zero() && !super::pause::is_paused();
    Sleep {
        deadline: Instant::from_simulated(deadline),
        due: ticks.round_up(deadline + Duration::from_nanos(past_the_tick as u64)),
        ticks,
        timer: Timer::new(),
        span,
        site,
        started: false,
        waited: false,
    }
}

/// Waits until `deadline`.
#[track_caller]
pub fn sleep_until(deadline: Instant) -> Sleep {
    let mut sleep = unpaced_sleep_until(deadline);
    sleep.pace();
    sleep
}

#[track_caller]
pub(super) fn unpaced_sleep_until(deadline: Instant) -> Sleep {
    let mut sleep = sleep(deadline - Instant::now());
    sleep.move_to(deadline);
    sleep
}

/// The future of [`sleep`] and [`sleep_until`]. Dropping it cancels its timer.
#[derive(Debug)]
#[must_use = "a sleep does nothing unless it is awaited"]
pub struct Sleep {
    deadline: Instant,
    /// The tick on which it ends.
    due: SimInstant,
    ticks: Ticks,
    timer: Timer,
    pub(super) span: SleepSpan,
    site: Site,
    /// It has been polled or reset, which is when tokio's timer begins to run.
    started: bool,
    waited: bool,
}

impl Sleep {
    /// When it ends, before rounding.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Whether its timer has fired.
    pub fn is_elapsed(&self) -> bool {
        self.started && Instant::now() >= Instant::from_simulated(self.due)
    }

    /// Moves its end, also after it has ended.
    #[inline]
    pub fn reset(self: Pin<&mut Self>, deadline: Instant) {
        let this = self.get_mut();
        this.started = true;
        this.move_to(deadline);
        this.pace();
        this.span.reset(deadline.to_simulated());
    }

    #[inline]
    pub(super) fn move_to(&mut self, deadline: Instant) {
        (self.deadline, self.due) = (deadline, self.ticks.round_up(deadline.to_simulated()));
        self.timer.reset(self.due);
    }

    /// On tokio a sleep until now waits for the next tick, so a loop of them is no spin. Here a
    /// deadline that has just passed reads as now too, so only one that repeats is made to wait.
    #[inline]
    fn pace(&mut self) {
        if self.due.as_nanos() as u128 == ext::node_time().as_nanos() && self.repeats() {
            self.due = self.ticks.round_up(self.due + Duration::from_nanos(1));
            self.timer.reset(self.due);
        }
    }

    #[cold]
    fn repeats(&self) -> bool {
        type Latest = Cell<Option<(SimInstant, Site, Option<Id>)>>;
        let this = Some((self.due, self.site, dejasim::task::try_id()));
        ext::world_local::<Latest>().is_some_and(|latest| latest.replace(this) == this)
            && context::with_runtime(|runtime| runtime.0.paused.load(Relaxed)) == Some(false)
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        this.started = true;
        coop::poll_wait(
            cx,
            &mut this.waited,
            #[inline(always)]
            |cx| {
                let poll = this.timer.poll_sleep(cx, this.due, this.site);
                poll.map(|()| this.span.fired())
            },
        )
    }
}
