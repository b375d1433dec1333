//! How close each timeout comes to firing, and under what load it does.
//!
//! ```
//! use dejasim::time::{Duration, sleep, timeout};
//!
//! let margins = dejasim::Sim::new().seeds(20).margins(|| async {
//!     timeout(Duration::from_millis(50), sleep(Duration::from_millis(40))).await
//! }).unwrap();
//! let tightest = &margins.timeouts[0];
//! assert_eq!((tightest.worst, tightest.fired), (Duration::from_millis(40), 0));
//! println!("{margins}");
//! ```

mod deadlines;
mod histogram;
mod measure;
mod tally;
mod text;

use std::cmp::Reverse;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::load::Slowdown;
use crate::search::StrategyName;
use histogram::Histogram;
pub(crate) use measure::{examine_and_measure, is_asked_for, measure};
pub(crate) use tally::{Tally, Tallying};

/// Set this variable to 1, and every sweep measures its [`Margins`] too.
pub const VARIABLE: &str = "DEJASIM_MARGINS";

/// The timeouts of a test, measured over all its seeds. Its `Display` is a table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Margins {
    /// One for each source line, tightest first.
    pub timeouts: Vec<Margin>,
    /// How many seeds ran under the stated load.
    pub seeds_run: u64,
    /// How many of them failed.
    pub seeds_failed: u64,
    /// The strategy that they ran under, which aims at nothing. Merging keeps the first.
    pub strategy: StrategyName,
}

/// What sets a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitKind {
    /// A `timeout`, `timeout_at` or `wait_until`, or a sleep that serves as a deadline.
    Timeout,
    /// A loop that sleeps until something holds, and fails its task after a fixed number of tries.
    Polling,
}

/// The timeouts that one source line set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Margin {
    /// `file:line:column`.
    pub site: String,
    /// What sets the limit.
    pub kind: LimitKind,
    /// The case that came closest to its limit, and one that fired if any did.
    pub tightest: Case,
    /// Whether the line set other limits than that of the tightest case.
    pub limit_varies: bool,
    /// The longest that the work took. Work that was cut off counts as far as it got.
    pub worst: Duration,
    /// How often it was set.
    pub set: u64,
    /// How often it fired.
    pub fired: u64,
    /// The smallest `load` tried at which it fired.
    pub fires_at_load: Option<Duration>,
    /// The smallest `slowdown` tried at which it fired, if the test declares work.
    pub fires_at_slowdown: Option<Slowdown>,
    /// Whether the times were measured under a load, a tail or a slowdown.
    pub under_load: bool,
    times: Histogram,
}

/// One timeout in one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Case {
    /// The test's name.
    pub test: String,
    /// The run's seed.
    pub seed: u64,
    /// The strategy under which that seed is this run.
    pub strategy: StrategyName,
    /// The limit.
    pub limit: Duration,
    /// The share of the limit that the work took: 1 or more if it fired.
    pub used: f64,
    /// Whether it fired. Work that is done wins even if its waiter is held back past the deadline.
    pub fired: bool,
}

impl Margin {
    /// The median time that the work took, rounded up to three digits.
    pub fn median(&self) -> Duration {
        self.times.percentile(50).min(self.worst)
    }

    /// The 99th percentile, rounded up to three digits.
    pub fn p99(&self) -> Duration {
        self.times.percentile(99).min(self.worst)
    }

    /// A limit with room to spare: twice the worst time, rounded up to two digits.
    ///
    /// There is none without a stated load, since computation takes no virtual time, and none for
    /// a timeout that fired, since how long its work would have taken is not known.
    pub fn suggested_limit(&self) -> Option<Duration> {
        let known = self.under_load && self.fired == 0 && !self.worst.is_zero();
        known.then(|| histogram::round_up(self.worst.saturating_mul(2), 2))
    }

    fn merge(&mut self, other: Margin) {
        fn least<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
            one.into_iter().chain(other).min()
        }
        self.limit_varies |= other.limit_varies || other.tightest.limit != self.tightest.limit;
        if (other.tightest.fired, other.tightest.used) > (self.tightest.fired, self.tightest.used) {
            self.tightest = other.tightest;
        }
        self.worst = self.worst.max(other.worst);
        self.set += other.set;
        self.fired += other.fired;
        self.fires_at_load = least(self.fires_at_load, other.fires_at_load);
        self.fires_at_slowdown = least(self.fires_at_slowdown, other.fires_at_slowdown);
        self.under_load |= other.under_load;
        self.times.merge(other.times);
    }
}

impl Margins {
    /// Adds another test's margins, so that a line which both reach has one entry.
    pub fn merge(&mut self, other: Margins) {
        self.seeds_run += other.seeds_run;
        self.seeds_failed += other.seeds_failed;
        for margin in other.timeouts {
            match self
                .timeouts
                .iter_mut()
                .find(|known| known.site == margin.site && known.kind == margin.kind)
            {
                Some(known) => known.merge(margin),
                None => self.timeouts.push(margin),
            }
        }
        self.sort();
    }

    fn sort(&mut self) {
        // The bits of numbers that are not negative sort as the numbers do.
        self.timeouts.sort_by_key(|margin| {
            let Case { used, limit, .. } = margin.tightest;
            let load = margin.fires_at_load.unwrap_or(Duration::MAX);
            (margin.fired == 0, Reverse(used.to_bits()), load, limit)
        });
    }
}
