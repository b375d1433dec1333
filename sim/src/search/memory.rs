//! What a strategy remembers of each task.

use super::Runnable;
use super::ranked::{KINDS, Occasion};
use crate::world::Site;

#[derive(Clone, Copy, Default)]
pub(super) struct Known {
    identity: u64,
    /// The strategy's own note, such as the task's rank. Zero at first.
    pub note: u64,
    steps: [u16; KINDS],
}

impl Known {
    /// Counts a step, and returns how many of its kind the task had taken before.
    #[inline]
    pub fn count(&mut self, occasion: Occasion) -> u64 {
        let steps = &mut self.steps[occasion.kind()];
        std::mem::replace(steps, steps.saturating_add(1)).into()
    }
}

/// By slot.
pub(super) struct Memory(Vec<Known>);

impl Memory {
    pub fn new() -> Memory {
        Memory(Vec::with_capacity(32))
    }

    #[inline]
    pub fn of(&mut self, task: &Runnable) -> &mut Known {
        let (slot, identity) = (task.slot as usize, task.at.task);
        if slot >= self.0.len() {
            self.0.resize(slot + 1, Known::default());
        }
        let known = &mut self.0[slot];
        if known.identity != identity {
            *known = Known {
                identity,
                ..Known::default()
            };
        }
        known
    }
}

/// Later spawn sites share one role, so that finding a task's stays cheap.
const MAX_ROLES: usize = 48;

/// Tasks that were spawned by the same line play the same role.
#[derive(Default)]
pub(super) struct Roles(Vec<Site>);

impl Roles {
    /// Roles count in the order in which they appear, so neither addresses nor line numbers decide.
    pub fn of(&mut self, site: Site) -> u64 {
        let same = |&known: &Site| {
            std::ptr::eq(known, site) || known.line() == site.line() && known == site
        };
        let index = self.0.iter().position(same).unwrap_or(self.0.len());
        if index == self.0.len() && index < MAX_ROLES {
            self.0.push(site);
        }
        index as u64
    }
}
