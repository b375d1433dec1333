//! The faults that the option `faults` injects, and how often a seed has each strike.

use std::time::Duration;

use dejasim::ext::{self, Rng};

use crate::trace::report;

#[derive(Clone, Copy)]
pub(crate) enum Fault {
    SplitRead,
    SplitWrite,
    SmallBuffer,
    Delay,
    StalledReader,
    Reset,
    Refusal,
    Loss,
    Repeat,
}

/// For each fault, the odds against it in a seed where it is rare and in one where it is common.
const ODDS: [[u64; 2]; 9] = [
    [16, 2],
    [16, 2],
    [4, 1],
    [16, 2],
    [128, 16],
    [512, 32],
    [32, 4],
    [32, 4],
    [32, 4],
];

const LONGEST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_STALL: Duration = Duration::from_secs(2);
/// Linux allows no smaller buffer, so correct code may count on this much.
const SMALLEST_BUFFER: u64 = 4096;

/// The odds only steer sampling. Each strike is a choice of its own, so a replay needs no mix, and
/// shrinking can take away one strike without moving the others.
pub(crate) struct Mix {
    pub on: bool,
    /// Zero for a fault that is off in this seed.
    odds: Option<[u64; ODDS.len()]>,
}

impl Mix {
    pub fn new(on: bool) -> Mix {
        Mix { on, odds: None }
    }

    fn roll(&mut self, fault: Fault, rng: &mut Rng) -> bool {
        let pick = |[rare, common]: [u64; 2]| [0, 0, rare, common][rng.below(4) as usize];
        let odds = match self.odds {
            Some(odds) => odds,
            None => *self.odds.insert(ODDS.map(pick)),
        }[fault as usize];
        odds != 0 && rng.below(odds) == 0
    }

    #[inline]
    pub fn strikes(&mut self, fault: Fault) -> bool {
        self.on && ext::draw(1, |rng| self.roll(fault, rng) as u64) == 1
    }

    /// How many of `length` bytes a read or a write moves. `asked` splits even with faults off.
    pub fn cut(&mut self, fault: Fault, length: usize, asked: bool) -> usize {
        let most = length.saturating_sub(1) as u64;
        let part = ext::draw(most, |rng| {
            let strikes = if asked {
                rng.below(2) == 0
            } else {
                self.roll(fault, rng)
            };
            match strikes {
                false => 0,
                true if rng.below(2) == 0 => 1 + rng.below(most),
                true => mostly_small(rng, most),
            }
        });
        if part == 0 {
            return length;
        }
        let verb = if matches!(fault, Fault::SplitRead) {
            "read"
        } else {
            "write"
        };
        report(format_args!(
            "has its {verb} cut to {part} of {length} bytes"
        ));
        part as usize
    }

    /// The size of a new stream's buffer.
    pub fn buffer(&mut self, usual: usize) -> usize {
        let step = match self.on {
            true => ext::draw(4, |rng| {
                if self.roll(Fault::SmallBuffer, rng) {
                    1 + rng.below(4)
                } else {
                    0
                }
            }),
            false => 0,
        };
        if step == 0 {
            return usual;
        }
        let size = usual.min((SMALLEST_BUFFER << (4 - step)) as usize);
        report(format_args!("gets a buffer of only {size} bytes"));
        size
    }

    /// What is added to one message's latency.
    #[inline]
    pub fn delay(&mut self) -> Duration {
        self.pause(Fault::Delay, LONGEST_DELAY, "has its message delayed by")
    }

    #[inline]
    pub fn stall(&mut self) -> Duration {
        self.pause(
            Fault::StalledReader,
            LONGEST_STALL,
            "has its read stalled for",
        )
    }

    #[inline]
    fn pause(&mut self, fault: Fault, longest: Duration, words: &str) -> Duration {
        if !self.on {
            return Duration::ZERO;
        }
        let pause = ext::draw_delay(Duration::ZERO, longest, |rng| match self.roll(fault, rng) {
            true => 1000 * mostly_small(rng, longest.as_micros() as u64),
            false => 0,
        });
        if !pause.is_zero() {
            report(format_args!("{words} {pause:?}"));
        }
        pause
    }
}

/// A number from 1 to `most`, with each order of magnitude about as likely as any other.
fn mostly_small(rng: &mut Rng, most: u64) -> u64 {
    let halvings = rng.below(most.ilog2() as u64 + 1);
    1 + rng.below(most >> halvings)
}

#[track_caller]
pub(crate) fn checked_probability(what: &str, probability: f64) -> f64 {
    assert!(
        (0.0..=1.0).contains(&probability),
        "{what} is a probability from 0 to 1, not {probability}"
    );
    probability
}
