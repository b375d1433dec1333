//! How a seed draws what is not the next task: the branches of selects, and delays.

use super::Rng;
use super::rng::scramble;

/// One seed's habits.
#[derive(Clone, Copy)]
pub(crate) struct Temper {
    /// Selects and yields stay calm, though faults and latency that were asked for are still drawn.
    pub is_calm: bool,
    /// Decides a branch that nearly every select looks at first.
    favourite: Option<u64>,
    pub delays: Delays,
}

/// What becomes of a delay that may be anywhere in a range.
#[derive(Clone, Copy)]
pub(crate) enum Delays {
    /// It is drawn as its layer says.
    Plain,
    /// One in `one_in` is as long as it can be, and the others as short.
    Extreme { one_in: u64 },
    /// Of those that can reach a deadline, one in `one_in` ends near it. The others are plain, or
    /// as short as they can be if `quiet`.
    Aimed { one_in: u64, quiet: bool },
}

/// A layer may round a deadline up by a tick, so the one that the user reads is up to this far
/// from its timer: two milliseconds, as a power of two of nanoseconds.
const NEAR_BITS: u64 = 21;

impl Temper {
    pub const CALM: Temper = Temper {
        is_calm: true,
        ..Temper::EVEN
    };
    pub const EVEN: Temper = Temper {
        is_calm: false,
        favourite: None,
        delays: Delays::Plain,
    };

    pub fn random(rng: &mut Rng) -> Temper {
        let delays = match rng.below(8) {
            0 => Delays::Plain,
            1 | 2 => Delays::Extreme {
                one_in: 1 << rng.below(6),
            },
            kind => Delays::Aimed {
                one_in: [2, 2, 3, 4, 8, 24][rng.below(6) as usize],
                quiet: kind != 3,
            },
        };
        Temper {
            is_calm: false,
            favourite: (rng.below(4) == 0).then(|| rng.next_u64()),
            delays,
        }
    }

    /// How many places after the calm branch the one is that a select looks at first.
    #[inline(always)]
    pub fn shift(&self, calm: u64, branches: u64, rng: &mut Rng) -> u64 {
        match self.favourite {
            _ if self.is_calm => 0,
            Some(salt) if rng.bits(5) != 0 => {
                let favourite =
                    ((scramble(salt, branches) as u128 * branches as u128) >> 64) as u64;
                favourite
                    .checked_sub(calm)
                    .unwrap_or(favourite + branches - calm)
            }
            _ => rng.below(branches),
        }
    }
}

/// A time on, just before or just after `deadline`. Each order of magnitude is as likely a distance.
pub(crate) fn near(deadline: u64, rng: &mut Rng) -> u64 {
    let distance = match rng.below(8) {
        0 | 1 => 0,
        2 | 3 => 1,
        kind => {
            let bits = rng.below(if kind == 4 { NEAR_BITS + 12 } else { NEAR_BITS });
            (1 << bits) + rng.below(1 << bits)
        }
    };
    match rng.below(2) {
        0 => deadline.saturating_sub(distance),
        _ => deadline.saturating_add(distance),
    }
}
