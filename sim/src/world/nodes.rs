//! Simulated machines, and the clock that each one reads.

use std::rc::Rc;

use super::World;
use super::clock::NEVER;
use super::table::NONE;
use crate::report::EventKind;

const MILLION: u128 = 1_000_000;

pub(crate) struct NodeState {
    pub name: Rc<str>,
    /// Holds all of the node's tasks. A restart replaces it.
    pub group: u32,
    /// The one thread on which `dejasim::spawn` puts tasks.
    pub default_group: u32,
    pub up: bool,
    pub restarts: u32,
    pub clock: NodeClock,
    /// Run at every start.
    pub boot: Vec<Rc<dyn Fn()>>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct NodeClock {
    /// A moment by the world's clock and by this one, from which the drift counts.
    anchor: (u64, u64),
    drift_ppm: i32,
    tick: u64,
    pub wall_offset: i64,
}

impl NodeClock {
    fn is_exact(&self) -> bool {
        self.drift_ppm == 0 && self.tick == 0 && self.anchor.0 == self.anchor.1
    }

    fn rate(&self) -> u128 {
        (MILLION as i64 + self.drift_ppm as i64) as u128
    }

    fn smooth(&self, now: u64) -> u64 {
        self.anchor.1 + ((now - self.anchor.0) as u128 * self.rate() / MILLION) as u64
    }

    fn set_drift(&mut self, now: u64, drift_ppm: i32) {
        self.anchor = (now, self.smooth(now));
        self.drift_ppm = drift_ppm;
    }

    fn read(&self, now: u64) -> u64 {
        if self.is_exact() {
            return now;
        }
        let smooth = self.smooth(now);
        smooth - smooth.checked_rem(self.tick).unwrap_or(0)
    }

    /// The world's time at which this clock first reads `reading` or more.
    fn when(&self, reading: u64) -> u64 {
        if self.is_exact() {
            return reading;
        }
        let ahead = reading
            .next_multiple_of(self.tick.max(1))
            .saturating_sub(self.anchor.1);
        u64::try_from(self.anchor.0 as u128 + (ahead as u128 * MILLION).div_ceil(self.rate()))
            .unwrap_or(NEVER)
    }
}

impl World {
    pub fn add_node(&mut self, name: Rc<str>) -> u32 {
        let index = self.nodes.len() as u32;
        if index != 0 {
            self.trace(
                EventKind::Node,
                None,
                index as u64,
                0,
                format_args!("{name}"),
            );
        }
        let (group, default_group) = self.add_node_groups(index);
        self.nodes.push(NodeState {
            name,
            group,
            default_group,
            up: true,
            restarts: 0,
            clock: NodeClock::default(),
            boot: Vec::new(),
        });
        index
    }

    pub fn add_node_groups(&mut self, node: u32) -> (u32, u32) {
        let group = self.groups.add(NONE, node, 0);
        (group, self.groups.add(group, node, 1))
    }

    #[inline(always)]
    pub fn node_index(&self) -> u32 {
        if self.nodes.len() == 1 {
            return 0;
        }
        self.tasks.running().map_or(0, |task| task.node)
    }

    #[inline(always)]
    pub fn node(&self) -> &NodeState {
        &self.nodes[self.node_index() as usize]
    }

    /// The current node's monotonic clock.
    #[inline(always)]
    pub fn local_now(&self) -> u64 {
        match self.has_inexact_clocks {
            true => self.node().clock.read(self.now),
            false => self.now,
        }
    }

    /// The world's time at which the current node's clock first reads `reading` or more.
    #[inline(always)]
    pub fn world_time_of(&self, reading: u64) -> u64 {
        if reading > i64::MAX as u64 {
            NEVER
        } else if self.has_inexact_clocks {
            self.node().clock.when(reading)
        } else {
            reading
        }
    }

    pub fn set_clock_drift(&mut self, node: u32, ppm: i32) {
        self.has_inexact_clocks = true;
        self.nodes[node as usize].clock.set_drift(self.now, ppm);
    }

    pub fn set_clock_tick(&mut self, node: u32, tick: u64) {
        self.has_inexact_clocks = true;
        self.nodes[node as usize].clock.tick = tick.min(i64::MAX as u64);
    }
}
