//! Giving each step of each task a rank, as a seed's habits say. The lowest runs first.

use super::habits::{Habits, Release};
use super::rng::scramble;
use super::{Lengths, Moment, Rng, Runnable, Ticket};
use crate::world::Site;

pub(super) const RANK_BITS: u32 = 38;
/// Ranks from here up come after every ordinary one.
const HELD: u64 = 1 << (RANK_BITS - 1);
/// An ordinary rank is a round, and below it a priority.
const ROUND: u64 = 1 << 16;
/// A hold's odds fall from this step on, and not from the first, since few tasks should be held.
const HOLD_OFFSET: u64 = 4;
/// After this many idle moments, every other one still begins an era.
const ERA_OFFSET: u64 = 64;
/// Later spawn sites share one role, so that finding a task's stays cheap.
const MAX_ROLES: usize = 48;

/// What is remembered of each task.
#[derive(Clone, Copy, Default)]
struct Known {
    rank: u64,
    priority: u16,
    role: u8,
    /// The low bits of the stretch and of the era in which it was last ranked.
    stretch: u8,
    era: u8,
    /// How many steps it has taken, by `Moment`.
    steps: [u8; 3],
}

pub(super) struct Ranking {
    habits: Habits,
    /// When present, ranks come from a weighted walk and not from the habits.
    lengths: Option<Lengths>,
    /// By slot.
    known: Vec<Known>,
    /// Spawn sites in the order in which they appear, so that no address or line number decides.
    roles: Vec<Site>,
    salt: u64,
    /// Counts the stretches between idle moments.
    stretch: u64,
    /// Counts the stretches that were taken for a new test, in which no step repeats an earlier one.
    era: u64,
    holds: u64,
    /// The latest ordinary rank to have run.
    clock: u64,
}

/// Whether sixteen random bits win at a step that repeats `repeats` others.
#[inline(always)]
fn wins(luck: u16, sixty_fourths: u16, repeats: u64, offset: u64) -> bool {
    luck as u64 * (repeats + offset) < (sixty_fourths as u64 * offset) << 10
}

/// The rank at which the round after that of `clock` begins.
#[inline(always)]
fn next_round(clock: u64, habits: &Habits) -> u64 {
    match habits.in_rounds {
        true => (clock / ROUND + 1).min(HELD / ROUND - 1) * ROUND,
        false => 0,
    }
}

impl Ranking {
    pub fn new(habits: Habits, lengths: Option<Lengths>, rng: &mut Rng) -> Ranking {
        Ranking {
            habits,
            lengths,
            known: Vec::with_capacity(32),
            roles: Vec::new(),
            salt: rng.next_u64(),
            stretch: 0,
            era: 0,
            holds: 0,
            clock: 0,
        }
    }

    #[inline(always)]
    pub fn runs(&mut self, rank: u64) {
        if rank < HELD {
            self.clock = rank;
        }
    }

    /// No task is ready, so no rank that was given is in use any more.
    #[inline(always)]
    pub fn rest(&mut self) {
        (self.stretch, self.holds, self.clock) = (self.stretch + 1, 0, 0);
        self.era += wins(
            scramble(self.salt, self.stretch) as u16,
            64,
            self.stretch,
            ERA_OFFSET,
        ) as u64;
    }

    #[inline(always)]
    pub fn rank(&mut self, task: Runnable, rng: &mut Rng) -> u64 {
        if let Some(lengths) = &self.lengths {
            return (self.clock + lengths.draw_wait(task.at.task, task.at.step, rng)).min(HELD - 1);
        }
        match self.known.get_mut(task.ticket.0 as usize) {
            Some(known) if known.role != 0 => {}
            _ => return self.introduce(task.ticket.0 as usize, task.site, rng),
        }
        self.rank_known(task.ticket.0, task.moment, rng)
    }

    /// Called for a new task, which may be ranked much later or never.
    #[inline(always)]
    pub fn forget(&mut self, task: Ticket) {
        if let Some(known) = self.known.get_mut(task.0 as usize) {
            known.role = 0;
        }
    }

    fn introduce(&mut self, slot: usize, site: Site, rng: &mut Rng) -> u64 {
        let role = self.role_of(site);
        if slot >= self.known.len() {
            self.known.resize(slot + 1, Known::default());
        }
        let priority = match self.habits.by_role {
            true => scramble(self.salt, role.into()) as u16,
            false => rng.next_u16(),
        };
        let rank = next_round(self.clock, &self.habits) | priority as u64;
        self.known[slot] = Known {
            rank,
            priority,
            role,
            stretch: self.stretch as u8,
            era: self.era as u8,
            steps: [0; 3],
        };
        rank
    }

    /// Counts from 1.
    fn role_of(&mut self, site: Site) -> u8 {
        let same = |&known: &Site| {
            std::ptr::eq(known, site) || known.line() == site.line() && known == site
        };
        let index = self.roles.iter().position(same).unwrap_or(self.roles.len());
        if index == self.roles.len() && index < MAX_ROLES {
            self.roles.push(site);
        }
        index as u8 + 1
    }

    #[inline(always)]
    fn rank_known(&mut self, slot: u32, moment: Moment, rng: &mut Rng) -> u64 {
        let habits = &self.habits;
        let known = &mut self.known[slot as usize];
        if known.stretch != self.stretch as u8 {
            if !habits.by_role {
                known.priority = rng.next_u16();
            }
            known.stretch = self.stretch as u8;
            known.rank = next_round(self.clock, habits) | known.priority as u64;
            if known.era != self.era as u8 {
                (known.era, known.steps) = (self.era as u8, [0; 3]);
            }
        }
        let repeats = known.steps[moment as usize] as u64;
        known.steps[moment as usize] = (repeats as u8).saturating_add(1);
        let (holds, moves) = if moment == Moment::Silent {
            (habits.holds.silent, habits.moves.silent)
        } else {
            // What follows a rare step may be a race, however long a silent loop came before.
            if repeats < HOLD_OFFSET {
                known.steps[Moment::Silent as usize] /= 4;
            }
            (habits.holds.acted, habits.moves.acted)
        };
        let kin = (self.stretch << 8 | known.role as u64) << 10 | repeats << 2 | moment as u64;
        let luck = match habits.together {
            true => scramble(self.salt, kin),
            false => rng.next_u32().into(),
        };
        if wins(luck as u16, holds, repeats, HOLD_OFFSET) {
            self.holds += 1;
            known.rank = match habits.release {
                Release::Oldest => HELD + self.holds,
                Release::Newest => 2 * HELD - self.holds,
                Release::ByPriority => HELD + known.priority as u64,
            };
        } else if wins((luck >> 16) as u16, moves, repeats, 1) {
            if habits.redraws {
                known.priority = match habits.by_role {
                    true => (luck >> 32) as u16,
                    false => rng.next_u16(),
                };
            }
            known.rank = next_round(self.clock, habits) | known.priority as u64;
        }
        known.rank
    }
}
