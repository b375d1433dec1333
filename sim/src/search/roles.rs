//! Tasks that were spawned by the same line play the same role, and strategies treat them alike.

use super::Runnable;
use crate::report::record::mix;
use crate::world::Site;

/// Later spawn sites share one role, so that finding a task's stays cheap.
const MAX_ROLES: usize = 48;

/// Gives each role a random number. Roles count in the order in which they appear, so neither
/// addresses nor line numbers decide anything.
pub(super) struct Roles {
    salt: u64,
    sites: Vec<Site>,
    /// The identity and the role's number of the task that each slot had last.
    known: Vec<(u64, u64)>,
}

impl Roles {
    pub fn new(salt: u64) -> Roles {
        Roles {
            salt,
            sites: Vec::with_capacity(8),
            known: Vec::with_capacity(32),
        }
    }

    #[inline]
    pub fn of(&mut self, task: &Runnable) -> u64 {
        match self.known.get(task.slot as usize) {
            Some(&(identity, role)) if identity == task.at.task => role,
            _ => self.learn(task),
        }
    }

    fn learn(&mut self, task: &Runnable) -> u64 {
        let same = |&site: &Site| {
            std::ptr::eq(site, task.site) || site.line() == task.site.line() && site == task.site
        };
        let index = self.sites.iter().position(same).unwrap_or(self.sites.len());
        if index == self.sites.len() && index < MAX_ROLES {
            self.sites.push(task.site);
        }
        let (slot, role) = (task.slot as usize, scramble(self.salt, index as u64));
        if slot >= self.known.len() {
            self.known.resize(slot + 1, (0, 0));
        }
        self.known[slot] = (task.at.task, role);
        role
    }
}

/// A random number that is the same whenever `salt` and `value` are.
#[inline(always)]
pub(super) fn scramble(salt: u64, value: u64) -> u64 {
    mix(mix(salt, value), 0)
}
