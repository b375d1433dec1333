//! How long a message takes.

use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use dejasim::ext::{self, Rng};

/// A distribution of delays. The shortest is the calm one, which shrinking tends to.
///
/// A `Duration` converts to a fixed latency, and a range to an even one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Latency {
    min: Duration,
    /// The median and the 99th percentile, unless the distribution is even.
    percentiles: Option<(Duration, Duration)>,
    max: Duration,
}

impl Latency {
    /// No delay.
    pub const ZERO: Latency = Latency::fixed(Duration::ZERO);

    /// Always `delay`.
    pub const fn fixed(delay: Duration) -> Latency {
        Latency {
            min: delay,
            percentiles: None,
            max: delay,
        }
    }

    /// Anything from `min` to `max`, evenly.
    #[track_caller]
    pub fn uniform(min: Duration, max: Duration) -> Latency {
        assert!(
            min <= max,
            "a latency's minimum ({min:?}) must not be above its maximum ({max:?})"
        );
        Latency {
            min,
            percentiles: None,
            max,
        }
    }

    /// A measured distribution with a long tail. Delays are even between neighbouring figures.
    #[track_caller]
    pub fn tail(min: Duration, p50: Duration, p99: Duration, max: Duration) -> Latency {
        let figures = [min, p50, p99, max];
        assert!(
            figures.is_sorted(),
            "a latency's minimum, p50, p99 and maximum must rise, and {figures:?} do not"
        );
        Latency {
            min,
            percentiles: Some((p50, p99)),
            max,
        }
    }

    /// Draws one delay, as a recorded choice.
    #[inline]
    #[track_caller]
    pub fn sample(&self) -> Duration {
        if self.min == self.max {
            return self.min;
        }
        ext::draw_delay(self.min, self.max, |rng| self.nanos_above_min(rng))
    }

    pub(crate) fn shortest(&self) -> Duration {
        self.min
    }

    fn nanos_above_min(&self, rng: &mut Rng) -> u64 {
        let (low, high) = match self.percentiles {
            None => (self.min, self.max),
            Some((p50, p99)) => match rng.below(100) {
                0..50 => (self.min, p50),
                50..99 => (p50, p99),
                _ => (p99, self.max),
            },
        };
        nanos(low - self.min).saturating_add(rng.up_to(nanos(high - low)))
    }
}

fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

impl From<Duration> for Latency {
    fn from(delay: Duration) -> Latency {
        Latency::fixed(delay)
    }
}

impl From<RangeInclusive<Duration>> for Latency {
    #[track_caller]
    fn from(range: RangeInclusive<Duration>) -> Latency {
        Latency::uniform(*range.start(), *range.end())
    }
}

impl From<Range<Duration>> for Latency {
    #[track_caller]
    fn from(range: Range<Duration>) -> Latency {
        assert!(!range.is_empty(), "the latency range {range:?} is empty");
        Latency::uniform(range.start, range.end - Duration::from_nanos(1))
    }
}
