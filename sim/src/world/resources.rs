//! Slow things for which tasks queue, and the longest waits for them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use super::{Site, World};
use crate::report::{EventKind, Queue, QueuedTask};

/// How many waits a report lists for each resource.
const LONGEST_WAITS: usize = 16;

#[derive(Default)]
pub(crate) struct Resources(Vec<Resource>);

struct Resource {
    name: String,
    capacity: usize,
    /// When each of its servers is next free. One that was never used has no entry.
    free_at: BinaryHeap<Reverse<u64>>,
    requests: u64,
    /// Longest first. Each `waited` is the whole wait, which may not have passed yet.
    waits: Vec<QueuedTask>,
}

impl Resources {
    pub fn add(&mut self, name: &str, capacity: usize) -> usize {
        self.0.push(Resource {
            name: name.into(),
            capacity,
            free_at: BinaryHeap::new(),
            requests: 0,
            waits: Vec::new(),
        });
        self.0.len() - 1
    }

    /// The queues as they stand at `now`, leaving out those in which nobody waited.
    pub fn describe(&self, now: u64) -> Vec<Queue> {
        let so_far = |wait: &QueuedTask| {
            let passed = Duration::from_nanos(now) - wait.since;
            QueuedTask {
                waited: wait.waited.min(passed),
                still_queued: passed < wait.waited,
                ..wait.clone()
            }
        };
        let contended = self.0.iter().filter(|resource| !resource.waits.is_empty());
        contended
            .map(|resource| Queue {
                resource: resource.name.clone(),
                capacity: resource.capacity,
                requests: resource.requests,
                longest_waits: resource.waits.iter().map(so_far).collect(),
            })
            .collect()
    }
}

impl World {
    /// Gives the current task the next turn on a resource, and returns when that turn ends.
    pub fn queue_for(&mut self, index: usize, length: u64, site: Site) -> u64 {
        let resource = &mut self.resources.0[index];
        let full = resource.free_at.len() == resource.capacity;
        let earliest = full.then(|| resource.free_at.pop()).flatten();
        let start = earliest.map_or(self.now, |Reverse(free)| free.max(self.now));
        let end = start.saturating_add(length);
        resource.free_at.push(Reverse(end));
        resource.requests += 1;
        if start > self.now {
            self.note_wait(index, start - self.now, site);
        }
        end
    }

    fn note_wait(&mut self, index: usize, wait: u64, site: Site) {
        let waited = Duration::from_nanos(wait);
        let name = std::mem::take(&mut self.resources.0[index].name);
        self.trace(
            EventKind::Stall,
            Some(site),
            0,
            wait,
            format_args!("queues for {name} for {waited:?}"),
        );
        self.resources.0[index].name = name;

        let rank = self.resources.0[index]
            .waits
            .partition_point(|longer| longer.waited >= waited);
        if rank < LONGEST_WAITS
            && let Some(slot) = self.task()
        {
            let entry = QueuedTask {
                task: self.label(slot),
                site: site.to_string(),
                since: Duration::from_nanos(self.now),
                waited,
                still_queued: false,
            };
            let waits = &mut self.resources.0[index].waits;
            waits.insert(rank, entry);
            waits.truncate(LONGEST_WAITS);
        }
    }
}
