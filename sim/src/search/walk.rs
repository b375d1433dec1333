//! A random walk in which a task's chance to run next is in proportion to the steps that it has
//! left, which makes all interleavings about equally likely.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Rng;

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
    /// For how long a step waits. Of exponential waits, the first to end is a weighted pick.
    pub(super) fn draw_wait(&self, task: u64, step: u64, rng: &mut Rng) -> u64 {
        (rng.exponential() << 4) / self.remaining(task, step)
    }

    fn remaining(&self, task: u64, reached: u64) -> u64 {
        self.0.get(&task).map_or(1, |length| {
            let born = length.unborn.partition_point(|&(step, _)| step <= reached);
            let unborn = length.unborn.get(born).map_or(0, |&(_, steps)| steps);
            length.own.saturating_sub(reached).max(1) + unborn
        })
    }
}
