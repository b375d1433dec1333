//! How long things take on a busy machine: a measured tail, and a factor.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::World;
use super::clock::nanos;
use crate::search::Rng;

/// A measured spread of times: the median, the 99th percentile and the maximum. As text it is
/// `20ms,70ms,190ms`. A `Duration` converts to a tail with no spread.
///
/// Draws are log-normal through the first two points. Beyond them they rise to the maximum, which
/// one draw in 10,000 reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Tail {
    p50: u64,
    p99: u64,
    max: u64,
}

/// The normal distribution: draws in a million that lie beyond a point, and that point in
/// thousandths of a standard deviation.
const NORMAL: [(u64, u64); 11] = [
    (500_000, 0),
    (300_000, 524),
    (200_000, 842),
    (100_000, 1282),
    (70_000, 1476),
    (50_000, 1645),
    (35_000, 1812),
    (20_000, 2054),
    (10_000, P99_POINT),
    (1_000, 3090),
    (100, MAX_POINT),
];
const P99_POINT: u64 = 2326;
const MAX_POINT: u64 = 3719;

impl Tail {
    /// # Panics
    /// Unless `0 < p50 <= p99 <= max`.
    #[track_caller]
    pub fn new(p50: Duration, p99: Duration, max: Duration) -> Tail {
        match Tail::checked(p50, p99, max) {
            Ok(tail) => tail,
            Err(why) => panic!("{why}"),
        }
    }

    /// The longest time that it gives.
    pub fn max(self) -> Duration {
        Duration::from_nanos(self.max)
    }

    fn checked(p50: Duration, p99: Duration, max: Duration) -> Result<Tail, String> {
        if (p50.is_zero() && !max.is_zero()) || p50 > p99 || p99 > max {
            return Err(format!(
                "a tail needs 0 < p50 <= p99 <= maximum, and has {p50:?}, {p99:?} and {max:?}"
            ));
        }
        Ok(Tail {
            p50: nanos(p50),
            p99: nanos(p99),
            max: nanos(max),
        })
    }

    /// The time that lies as far below the median, by ratio, as `above` lies above it.
    fn mirror(self, above: u64) -> u64 {
        (self.p50 as u128)
            .pow(2)
            .checked_div(above as u128)
            .unwrap_or(0) as u64
    }

    fn sample(self, rng: &mut Rng) -> u64 {
        let beyond = rng.below(NORMAL[0].0);
        let point = NORMAL
            .windows(2)
            .find(|pair| beyond >= pair[1].0)
            .map_or(MAX_POINT, |pair| {
                let ((more, near), (fewer, far)) = (pair[0], pair[1]);
                near + (far - near) * (more - beyond) / (more - fewer)
            });
        let above = match point.checked_sub(P99_POINT) {
            None => between(self.p50, self.p99, point, P99_POINT),
            Some(past) => between(self.p99, self.max, past, MAX_POINT - P99_POINT),
        };
        if rng.below(2) == 0 {
            above
        } else {
            self.mirror(above)
        }
    }
}

/// The number that is `part` of `whole` of the way from `low` to `high`, by ratio. It takes no
/// floating point, whose powers differ between platforms.
fn between(mut low: u64, mut high: u64, mut part: u64, whole: u64) -> u64 {
    for _ in 0..16 {
        let middle = (low as u128 * high as u128).isqrt() as u64;
        part *= 2;
        if part >= whole {
            (low, part) = (middle, part - whole);
        } else {
            high = middle;
        }
    }
    high
}

impl World {
    pub(super) fn draw_tail(&mut self, tail: Tail) -> u64 {
        let min = tail.mirror(tail.max);
        // A measured distribution keeps its shape, but for the draws that are aimed.
        self.draw_delay_with(min, tail.max, |world| {
            (world.aim(min, tail.max)).unwrap_or_else(|| tail.sample(&mut world.chooser.rng) - min)
        })
    }
}

impl From<Duration> for Tail {
    fn from(time: Duration) -> Tail {
        let time = nanos(time);
        Tail {
            p50: time,
            p99: time,
            max: time,
        }
    }
}

impl FromStr for Tail {
    type Err = String;

    fn from_str(text: &str) -> Result<Tail, String> {
        let times = text
            .split(',')
            .map(|time| crate::sweep::values::duration(time.trim()));
        match times.collect::<Result<Vec<_>, _>>()?[..] {
            [p50, p99, max] => Tail::checked(p50, p99, max),
            _ => Err("expected p50,p99,maximum, such as 1ms,20ms,100ms".into()),
        }
    }
}

impl fmt::Display for Tail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [p50, p99, max] = [self.p50, self.p99, self.max]
            .map(|time| humantime::format_duration(Duration::from_nanos(time)));
        write!(f, "{p50},{p99},{max}")
    }
}

impl TryFrom<String> for Tail {
    type Error = String;

    fn try_from(text: String) -> Result<Tail, String> {
        text.parse()
    }
}

impl From<Tail> for String {
    fn from(tail: Tail) -> String {
        tail.to_string()
    }
}

/// How many times longer declared work takes, to a thousandth. As text it is `2.5` or `2.5x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Slowdown {
    pub(crate) thousandths: u32,
}

impl Slowdown {
    /// Work takes as long as it declares.
    pub const NONE: Slowdown = Slowdown { thousandths: 1000 };

    /// The factor.
    pub fn factor(self) -> f64 {
        self.thousandths as f64 / 1000.0
    }

    pub(super) fn apply(self, time: u64) -> u64 {
        u64::try_from(time as u128 * self.thousandths as u128 / 1000).unwrap_or(u64::MAX)
    }
}

impl FromStr for Slowdown {
    type Err = String;

    fn from_str(text: &str) -> Result<Slowdown, String> {
        let factor = text.trim_end_matches(['x', 'X']).trim().parse::<f64>().ok();
        let factor = factor.filter(|factor| (0.001..=1e6).contains(factor));
        let factor = factor.ok_or("expected a factor from 0.001 to 1000000, such as 2.5")?;
        Ok(Slowdown {
            thousandths: (factor * 1000.0).round() as u32,
        })
    }
}

impl fmt::Display for Slowdown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x", self.factor())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_from_a_tail_have_its_median_its_p99_and_its_maximum() {
        for text in ["20ms,70ms,190ms", "50us,30ms,2s", "6s,6s,15s"] {
            let (tail, mut rng) = (text.parse::<Tail>().unwrap(), Rng::new(1));
            let draws: Vec<_> = (0..40_000).map(|_| tail.sample(&mut rng)).collect();
            let above = |time: u64| draws.iter().filter(|&&draw| draw > time).count();
            if tail.p50 < tail.p99 {
                assert!((19_600..20_400).contains(&above(tail.p50)), "{text}");
            }
            assert!((340..460).contains(&above(tail.p99)), "{text}");
            assert_eq!(draws.iter().max(), Some(&tail.max), "{text}");
        }
    }

    #[test]
    fn a_tail_survives_the_trip_through_text() {
        let tail: Tail = "1500us, 70MS ,1min 30s".parse().unwrap();
        assert_eq!(tail.to_string().parse(), Ok(tail));
    }
}
