//! The strategies that reach rare orders.
//!
//! Only `urw` knows how long the test is. The others act on the `n`th step of some kind with odds
//! that fall as `1/n`. That gives each order of magnitude the same share, and it lets a step that
//! is unlike those before it stand out from a long loop.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::memory::{Memory, Roles};
use super::ranked::{KINDS, Moment, Occasion, Ranking};
use super::rng::scramble;
use super::{Rng, Runnable};

/// Ranks from here up come after every ordinary one.
const LAST: u64 = 1 << 62;

/// Whether sixteen random bits win at odds of `sixteenths / 16` in `among`.
#[inline(always)]
fn wins(luck: u16, sixteenths: u64, among: u64) -> bool {
    luck as u64 * among < sixteenths << 12
}

fn one_of<T: Copy>(values: &[T], rng: &mut Rng) -> T {
    values[rng.below(values.len() as u64) as usize]
}

/// Partial-order sampling: steps get random ranks, so one waits out a chain of `n` others once in
/// `n + 1` runs, however much unrelated work goes on. In most seeds a step that repeats earlier ones
/// tends to keep its task's rank, which makes a loop count for less in that chain.
pub(super) struct Pos {
    memory: Memory,
    rate: Option<u64>,
}

impl Pos {
    pub fn new(rng: &mut Rng) -> Pos {
        Pos {
            memory: Memory::new(),
            rate: one_of(&[None, Some(8), Some(16), Some(16)], rng),
        }
    }
}

impl Ranking for Pos {
    #[inline]
    fn rank(&mut self, task: &Runnable, occasion: Occasion, rng: &mut Rng) -> u64 {
        let Some(rate) = self.rate else {
            return rng.next_u16().into();
        };
        let known = self.memory.of(task);
        let repeats = known.count(occasion);
        if known.note == 0 || wins(rng.next_u16(), rate, repeats + 1) {
            known.note = rng.next_u16() as u64 + 1;
        }
        known.note
    }
}

/// Probabilistic concurrency testing: each task has a fixed random rank, and at a few steps a task
/// drops below all others.
pub(super) struct Pct {
    memory: Memory,
    rate: u64,
    /// Whether each kind of step is counted apart. If not, a long chain more often runs unbroken.
    by_kind: bool,
    steps: [u64; KINDS],
    lowest: u64,
}

impl Pct {
    pub fn new(rng: &mut Rng) -> Pct {
        let variants = [(4, false), (12, false), (12, true), (12, true), (24, true)];
        let (rate, by_kind) = one_of(&variants, rng);
        Pct {
            memory: Memory::new(),
            rate,
            by_kind,
            steps: [0; KINDS],
            lowest: LAST,
        }
    }
}

impl Ranking for Pct {
    #[inline]
    fn rank(&mut self, task: &Runnable, occasion: Occasion, rng: &mut Rng) -> u64 {
        let rank = &mut self.memory.of(task).note;
        if *rank == 0 {
            *rank = rng.next_u16() as u64 + 1;
            return *rank;
        }
        let steps = &mut self.steps[if self.by_kind { occasion.kind() } else { 0 }];
        *steps += 1;
        if wins(rng.next_u16(), self.rate, *steps + 3) {
            self.lowest += 1;
            *rank = self.lowest;
        }
        *rank
    }

    /// What follows an idle moment is a small test of its own.
    fn rest(&mut self) {
        self.steps.iter_mut().for_each(|steps| *steps /= 2);
    }
}

/// The order of the tasks that are not being held back.
#[derive(Clone, Copy)]
enum Base {
    Oldest,
    /// What a step woke runs next, so a message travels its whole chain first.
    Newest,
    Random,
    /// Each role has a fixed rank.
    ByRole,
}

/// Holds a few steps back until nothing else can run.
pub(super) struct Hold {
    base: Base,
    memory: Memory,
    roles: Roles,
    salt: u64,
    rate: u64,
    /// Whether tasks with the same role are held at the same steps, so that a crowd gathers there.
    together: bool,
    newest_first: bool,
    ranked: u64,
}

impl Hold {
    pub fn new(rng: &mut Rng) -> Hold {
        Hold {
            base: one_of(
                &[Base::Oldest, Base::Newest, Base::Random, Base::ByRole],
                rng,
            ),
            memory: Memory::new(),
            roles: Roles::default(),
            salt: rng.next_u64(),
            rate: one_of(&[6, 12, 12, 24], rng),
            together: rng.below(4) != 0,
            newest_first: rng.below(2) == 0,
            ranked: 0,
        }
    }
}

impl Ranking for Hold {
    #[inline]
    fn rank(&mut self, task: &Runnable, occasion: Occasion, rng: &mut Rng) -> u64 {
        self.ranked += 1;
        let known = self.memory.of(task);
        if known.note == 0 {
            known.note = scramble(self.salt, self.roles.of(task.site));
        }
        let (role, repeats) = (known.note, known.count(occasion));
        let luck = match self.together {
            true => scramble(role, repeats << 4 | occasion.kind() as u64) as u16,
            false => rng.next_u16(),
        };
        if wins(luck, self.rate, repeats + 4) {
            let newest_first = self.newest_first;
            return LAST
                + if newest_first {
                    LAST - self.ranked
                } else {
                    self.ranked
                };
        }
        match (self.base, occasion.moment) {
            (Base::Oldest, Moment::Running) => 0,
            (Base::Oldest, _) => self.ranked,
            (Base::Newest, Moment::Woken) => LAST / 2 - self.ranked,
            (Base::Newest, _) if occasion.has_signalled => LAST / 2 - self.ranked + 2,
            (Base::Newest, _) => 0,
            (Base::Random, _) => rng.next_u16() as u64,
            (Base::ByRole, _) => role >> 2,
        }
    }
}

/// How many steps each task took in a pilot run, by identity.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lengths(pub BTreeMap<u64, Length>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Length {
    pub own: u64,
    /// The step at which it spawned each child, and the steps of that child, of all later ones and
    /// of their descendants.
    pub unborn: Vec<(u64, u64)>,
}

impl Lengths {
    fn remaining(&self, task: &Runnable) -> u64 {
        self.0.get(&task.at.task).map_or(1, |length| {
            let born = length
                .unborn
                .partition_point(|&(step, _)| step <= task.at.step);
            let unborn = length.unborn.get(born).map_or(0, |&(_, steps)| steps);
            length.own.saturating_sub(task.at.step).max(1) + unborn
        })
    }
}

/// A random walk in which a task's chance to run next is in proportion to the steps that it has
/// left, which makes all interleavings about equally likely.
pub(super) struct Urw(pub Lengths);

impl Ranking for Urw {
    /// Each task waits for an exponential time. The first to end is a weighted pick.
    #[inline]
    fn rank(&mut self, task: &Runnable, occasion: Occasion, rng: &mut Rng) -> u64 {
        occasion.clock + (rng.exponential() << 16) / self.0.remaining(task)
    }
}
