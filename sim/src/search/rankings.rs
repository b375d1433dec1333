//! The strategies that reach rare orders. None needs to know how long the test is.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ranked::{Moment, Occasion, Ranking};
use super::roles::{Roles, scramble};
use super::{Rng, Runnable};

/// Ranks from here up come after every ordinary one.
const LAST: u64 = 1 << 62;

/// Partial-order sampling: each step gets a fresh random rank. A step waits out a chain of `n`
/// others once in `n + 1` runs, however much unrelated work goes on.
pub(super) struct Pos;

impl Ranking for Pos {
    #[inline]
    fn rank(&mut self, _: &Runnable, _: Occasion, rng: &mut Rng) -> u64 {
        rng.next_u16() as u64
    }
}

/// Says yes at random points, ever more rarely: near the `n`th the odds are about `rate` in `n`.
/// That gives each order of magnitude the same share, whatever the length of the run.
struct Thinning {
    /// In sixteenths.
    rate: u64,
    points: u64,
}

impl Thinning {
    #[inline]
    fn fires(&mut self, rng: &mut Rng) -> bool {
        self.points += 1;
        (rng.next_u16() as u64) * (self.points + 3) < self.rate << 12
    }
}

/// Probabilistic concurrency testing: each task has a fixed random rank, and at a few points the
/// running one drops below all others.
pub(super) struct Pct {
    salt: u64,
    drops: Thinning,
    /// By slot, the identity of a task that has dropped, and its rank.
    dropped: Vec<(u64, u64)>,
    lowest: u64,
}

impl Pct {
    pub fn new(rng: &mut Rng) -> Pct {
        Pct {
            salt: rng.next_u64(),
            drops: Thinning {
                rate: [4, 12, 24, 48][rng.below(4) as usize],
                points: 0,
            },
            dropped: Vec::new(),
            lowest: LAST,
        }
    }
}

impl Ranking for Pct {
    #[inline]
    fn rank(&mut self, task: &Runnable, occasion: Occasion, rng: &mut Rng) -> u64 {
        let slot = task.slot as usize;
        if (occasion.moment != Moment::Woken || task.at.step > 0) && self.drops.fires(rng) {
            self.lowest += 1;
            if slot >= self.dropped.len() {
                self.dropped.resize(slot + 1, (0, 0));
            }
            self.dropped[slot] = (task.at.task, self.lowest);
        }
        match self.dropped.get(slot) {
            Some(&(identity, rank)) if identity == task.at.task => rank,
            _ => scramble(self.salt, task.at.task) >> 2,
        }
    }

    fn rest(&mut self) {
        self.drops.points /= 2;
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
    roles: Roles,
    /// In sixteenths: a task is held at its `n`th step about `rate` times in `n`.
    rate: u64,
    /// Whether tasks with the same role are held at the same steps.
    together: bool,
    newest_first: bool,
    ranked: u64,
}

impl Hold {
    pub fn new(rng: &mut Rng) -> Hold {
        let bases = [Base::Oldest, Base::Newest, Base::Random, Base::ByRole];
        Hold {
            base: bases[rng.below(4) as usize],
            roles: Roles::new(rng.next_u64()),
            rate: [6, 12, 24][rng.below(3) as usize],
            together: rng.below(2) == 0,
            newest_first: rng.below(2) == 0,
            ranked: 0,
        }
    }
}

impl Ranking for Hold {
    #[inline]
    fn rank(&mut self, task: &Runnable, occasion: Occasion, rng: &mut Rng) -> u64 {
        self.ranked += 1;
        let role = self.roles.of(task);
        let luck = match self.together {
            true => scramble(role, task.at.step) as u16,
            false => rng.next_u16(),
        };
        // What a task does right after waking another is what that one most often races with.
        let distance = if occasion.has_signalled {
            3
        } else {
            task.at.step.min(1 << 20) + 4
        };
        if luck as u64 * distance < self.rate << 12 {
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

enum Weights {
    Remaining(Lengths),
    /// Each role's is a random power of two below this one.
    ByRole(Roles, u64),
}

/// A random walk in which a task's chance to run next is in proportion to its weight.
pub(super) struct Walk(Weights);

impl Walk {
    /// Weighted by the steps that are left, all interleavings are about equally likely.
    pub fn by_remaining_steps(lengths: Lengths) -> Walk {
        Walk(Weights::Remaining(lengths))
    }

    /// Some roles run at up to a thousand times the pace of others.
    pub fn by_role(rng: &mut Rng) -> Walk {
        Walk(Weights::ByRole(
            Roles::new(rng.next_u64()),
            5 + rng.below(7),
        ))
    }
}

impl Ranking for Walk {
    /// Each task waits for an exponential time. The first to end is a weighted pick.
    #[inline]
    fn rank(&mut self, task: &Runnable, occasion: Occasion, rng: &mut Rng) -> u64 {
        let wait = rng.exponential() << 16;
        occasion.clock
            + match &mut self.0 {
                Weights::Remaining(lengths) => wait / lengths.remaining(task),
                Weights::ByRole(roles, spread) => wait >> ((roles.of(task) >> 32) * *spread >> 32),
            }
    }
}
