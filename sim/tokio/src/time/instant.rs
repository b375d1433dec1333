//! Readings of the clock.

use std::fmt;
use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::sync::LazyLock;
use std::time::{Duration, Instant as StdInstant};

use dejasim::ext;
use dejasim::time::Instant as SimInstant;

/// As far either way as std's instants reach.
const REACH: i128 = (i64::MAX as i128 - u32::MAX as i128) * 1_000_000_000;

/// A reading of the virtual clock, or of the real one outside a simulation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant {
    /// Since [`origin`]. Plain numbers keep std's clock and its arithmetic out of every timer.
    nanos: i128,
}

/// What std's clock read when the run began.
fn origin() -> StdInstant {
    struct Origin(StdInstant);
    impl Default for Origin {
        fn default() -> Self {
            Self(StdInstant::now() - ext::node_time())
        }
    }
    static OUTSIDE: LazyLock<StdInstant> = LazyLock::new(StdInstant::now);
    ext::world_local::<Origin>().map_or_else(|| *OUTSIDE, |origin| origin.0)
}

impl Instant {
    /// Reads the clock.
    #[inline]
    pub fn now() -> Instant {
        if ext::in_simulation() {
            Instant::from_simulated(SimInstant::now())
        } else {
            Instant::from_std(StdInstant::now())
        }
    }

    /// The same moment as std's `instant`.
    pub fn from_std(instant: StdInstant) -> Instant {
        let origin = origin();
        Instant {
            nanos: nanos(instant - origin) - nanos(origin - instant),
        }
    }

    /// The same moment, as std has it.
    pub fn into_std(self) -> StdInstant {
        let zero = Instant { nanos: 0 };
        origin() + (self - zero) - (zero - self)
    }

    /// The time from `earlier` to this instant, or zero if that is later.
    #[inline]
    pub fn duration_since(&self, earlier: Instant) -> Duration {
        self.checked_duration_since(earlier).unwrap_or_default()
    }

    /// The same as [`duration_since`](Self::duration_since).
    pub fn saturating_duration_since(&self, earlier: Instant) -> Duration {
        self.duration_since(earlier)
    }

    /// The time from `earlier` to this instant, unless that is later.
    #[inline]
    pub fn checked_duration_since(&self, earlier: Instant) -> Option<Duration> {
        let nanos = u128::try_from(self.nanos - earlier.nanos).ok()?;
        Some(
            u64::try_from(nanos)
                .map_or_else(|_| Duration::from_nanos_u128(nanos), Duration::from_nanos),
        )
    }

    /// The time since this instant.
    pub fn elapsed(&self) -> Duration {
        Instant::now() - *self
    }

    /// A later instant, unless it is out of reach.
    #[inline]
    pub fn checked_add(&self, duration: Duration) -> Option<Instant> {
        let nanos = self.nanos + nanos(duration);
        (nanos <= REACH).then_some(Instant { nanos })
    }

    /// An earlier instant, unless it is out of reach.
    pub fn checked_sub(&self, duration: Duration) -> Option<Instant> {
        let nanos = self.nanos - nanos(duration);
        (nanos >= -REACH).then_some(Instant { nanos })
    }

    /// The simulator's "never" becomes an instant some centuries away, which means the same to it.
    #[inline]
    pub(super) fn from_simulated(instant: SimInstant) -> Instant {
        Instant {
            nanos: instant.as_nanos().into(),
        }
    }

    #[inline]
    pub(super) fn to_simulated(self) -> SimInstant {
        SimInstant::from_nanos(self.nanos.clamp(0, u64::MAX.into()) as u64)
    }

    /// For a timer's next deadline, which must not panic however long the wait.
    #[inline]
    pub(super) fn saturating_add(self, duration: Duration) -> Instant {
        Instant {
            nanos: (self.nanos + nanos(duration)).min(u64::MAX.into()),
        }
    }
}

#[inline]
fn nanos(duration: Duration) -> i128 {
    duration.as_nanos() as i128
}

impl From<StdInstant> for Instant {
    fn from(instant: StdInstant) -> Instant {
        Instant::from_std(instant)
    }
}

impl From<Instant> for StdInstant {
    fn from(instant: Instant) -> StdInstant {
        instant.into_std()
    }
}

impl Add<Duration> for Instant {
    type Output = Instant;

    #[inline]
    #[track_caller]
    fn add(self, duration: Duration) -> Instant {
        self.checked_add(duration)
            .expect("overflow when adding duration to instant")
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl Sub<Duration> for Instant {
    type Output = Instant;

    #[track_caller]
    fn sub(self, duration: Duration) -> Instant {
        self.checked_sub(duration)
            .expect("overflow when subtracting duration from instant")
    }
}

impl SubAssign<Duration> for Instant {
    fn sub_assign(&mut self, duration: Duration) {
        *self = *self - duration;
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
        self.into_std().fmt(f)
    }
}
