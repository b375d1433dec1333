//! The way from one node to another.

use std::collections::BTreeMap;
use std::time::Duration;

use dejasim::{Node, ext};

use super::Kernel;
use super::datagram::Packet;
use super::transit::Alarm;
use crate::Link;

#[derive(Default)]
pub(crate) struct Route {
    pub link: Option<Link>,
    pub cut: bool,
    pub held: bool,
    /// When the last byte that was sent will have left, on a link with a bandwidth.
    busy_until: Duration,
    pub(super) waiting: Vec<Waiting>,
}

pub(super) enum Waiting {
    Stream(Alarm),
    Packet(Packet),
}

/// Only routes that differ from the default have an entry, so idle nodes cost nothing.
#[derive(Default)]
pub(crate) struct Routes {
    pub default: Link,
    pub special: BTreeMap<(Node, Node), Route>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Passage {
    Open,
    Held,
    Cut,
}

impl Routes {
    pub fn route(&mut self, from: Node, to: Node) -> &mut Route {
        self.special.entry((from, to)).or_default()
    }

    #[inline]
    pub(super) fn passage(&self, from: Node, to: Node) -> Passage {
        match self.special.get(&(from, to)) {
            Some(Route { cut: true, .. }) => Passage::Cut,
            Some(Route { held: true, .. }) => Passage::Held,
            _ => Passage::Open,
        }
    }

    /// `None` for loopback, unless it was given a link.
    #[inline]
    pub(super) fn link(&self, from: Node, to: Node) -> Option<&Link> {
        match self.special.get(&(from, to)) {
            Some(Route {
                link: Some(link), ..
            }) => Some(link),
            _ if from == to => None,
            _ => Some(&self.default),
        }
    }

    /// How long `length` bytes take from now, behind what was sent before them.
    #[inline]
    pub(super) fn travel_time(&mut self, from: Node, to: Node, length: usize) -> Duration {
        let Some(link) = self.link(from, to) else {
            return Duration::ZERO;
        };
        let latency = link.latency.sample();
        let Some(bandwidth) = link.bandwidth else {
            return latency;
        };
        let (now, route) = (ext::world_time(), self.route(from, to));
        let sending = Duration::from_nanos((length as u64 * 1_000_000_000).div_ceil(bandwidth));
        route.busy_until = route.busy_until.max(now) + sending;
        latency.saturating_add(route.busy_until - now)
    }
}

impl Kernel {
    /// Changes a route, and gives whatever waited on it another try.
    pub fn change_route(&mut self, from: Node, to: Node, change: impl FnOnce(&mut Route)) {
        let route = self.routes.route(from, to);
        change(route);
        for waiting in std::mem::take(&mut route.waiting) {
            match waiting {
                Waiting::Stream(alarm) => self.ring(alarm),
                Waiting::Packet(packet) => self.land_packet(packet),
            }
        }
    }

    /// Ends every partition, hold, loss and injected fault. Latency and bandwidth stay.
    pub fn heal(&mut self) {
        self.mix.on = false;
        self.routes.default.mend();
        for (from, to) in self.routes.special.keys().copied().collect::<Vec<_>>() {
            self.change_route(from, to, |route| {
                (route.cut, route.held) = (false, false);
                route.link.iter_mut().for_each(Link::mend);
            });
        }
    }
}
