//! Any number of times in bounded memory.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::world::clock::nanos;

/// A count for each time, in nanoseconds rounded up to three digits. Round times stay exact.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Histogram(BTreeMap<u64, u64>);

impl Histogram {
    pub fn add(&mut self, time: Duration) {
        *self.0.entry(nanos(round_up(time, 3))).or_default() += 1;
    }

    pub fn merge(&mut self, other: Histogram) {
        for (time, count) in other.0 {
            *self.0.entry(time).or_default() += count;
        }
    }

    /// The least time that `percent` of the times do not exceed, or zero if there are none.
    pub fn percentile(&self, percent: u64) -> Duration {
        let rank = (self.0.values().sum::<u64>() * percent).div_ceil(100);
        let mut seen = 0;
        let found = self.0.iter().find(|&(_, count)| {
            seen += count;
            seen >= rank
        });
        Duration::from_nanos(found.map_or(0, |(&time, _)| time))
    }
}

pub(super) fn round_up(time: Duration, digits: u32) -> Duration {
    let time = nanos(time);
    let unit = 10u64.pow((time.max(1).ilog10() + 1).saturating_sub(digits));
    Duration::from_nanos(time.div_ceil(unit).saturating_mul(unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_different_times_take_little_room_and_keep_their_percentiles() {
        let mut times = Histogram::default();
        (1..=1_000_000).for_each(|micros| times.add(Duration::from_micros(micros)));
        assert!(times.0.len() < 4000);
        assert_eq!(times.percentile(50), Duration::from_millis(500));
        assert_eq!(times.percentile(99), Duration::from_millis(990));
    }
}
