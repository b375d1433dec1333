//! The links between nodes, and their faults.

use std::panic::Location;

use dejasim::Node;
use dejasim::ext;

use crate::Latency;
use crate::kernel::{self, routes::Route};
use crate::mix::checked_probability;
use crate::trace::report_at;

/// The quality of the way from one node to another. The default is perfect: no delay, no loss.
///
/// ```
/// use std::time::Duration;
/// use dejasim_net::{Link, set_default_link};
///
/// dejasim::Sim::new().run_seed(1, || async {
///     let latency = Duration::from_millis(5)..=Duration::from_millis(40);
///     set_default_link(Link::new().latency(latency).bandwidth(1_000_000).loss(0.01));
/// }).unwrap();
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Link {
    pub(crate) latency: Latency,
    pub(crate) bandwidth: Option<u64>,
    pub(crate) loss: f64,
    pub(crate) duplication: f64,
}

impl Link {
    /// A perfect link.
    pub fn new() -> Link {
        Link::default()
    }

    /// Sets the one-way delay. Datagrams overtake each other when it varies; TCP's bytes do not.
    #[track_caller]
    pub fn latency(self, latency: impl Into<Latency>) -> Link {
        Link {
            latency: latency.into(),
            ..self
        }
    }

    /// Sets the bytes per second that all traffic in one direction shares.
    #[track_caller]
    pub fn bandwidth(self, bytes_per_second: u64) -> Link {
        assert!(
            bytes_per_second > 0,
            "a link's bandwidth must be above 0; use `partition` or `hold` to stop it"
        );
        Link {
            bandwidth: Some(bytes_per_second),
            ..self
        }
    }

    /// Sets the probability that a datagram is lost, or that TCP has to send a write again.
    #[track_caller]
    pub fn loss(self, probability: f64) -> Link {
        Link {
            loss: checked_probability("loss", probability),
            ..self
        }
    }

    /// Sets the probability that a datagram arrives twice.
    #[track_caller]
    pub fn duplication(self, probability: f64) -> Link {
        Link {
            duplication: checked_probability("duplication", probability),
            ..self
        }
    }

    pub(crate) fn mend(&mut self) {
        (self.loss, self.duplication) = (0.0, 0.0);
    }
}

/// Sets the link between any two different nodes that [`set_link`] has not named.
#[track_caller]
pub fn set_default_link(link: Link) {
    kernel::with(|kernel| kernel.routes.default = link);
}

/// Sets the link between two nodes, both ways. Name one node twice to set its loopback.
#[track_caller]
pub fn set_link(a: Node, b: Node, link: Link) {
    set_link_one_way(a, b, link);
    set_link_one_way(b, a, link);
}

/// Sets the link from one node to another.
#[track_caller]
pub fn set_link_one_way(from: Node, to: Node, link: Link) {
    kernel::with(|kernel| kernel.routes.route(from, to).link = Some(link));
}

#[track_caller]
fn change(verb: &str, a: Node, b: Node, both_ways: bool, change: fn(&mut Route)) {
    let (from, to, site) = (a.name(), b.name(), Location::caller());
    let [first, second] = if both_ways {
        ["between", "and"]
    } else {
        ["from", "to"]
    };
    ext::fingerprint(verb.as_bytes());
    report_at(
        site,
        format_args!("{verb} the link {first} {from} {second} {to}"),
    );
    kernel::with(|kernel| {
        kernel.change_route(a, b, change);
        if both_ways {
            kernel.change_route(b, a, change);
        }
    });
}

/// Cuts the link between two nodes. Datagrams are lost, those under way too. TCP's bytes wait for
/// the repair, and a connect fails with `TimedOut` after 127 seconds.
#[track_caller]
pub fn partition(a: Node, b: Node) {
    change("cuts", a, b, true, |route| route.cut = true);
}

/// Cuts the link in one direction.
#[track_caller]
pub fn partition_one_way(from: Node, to: Node) {
    change("cuts", from, to, false, |route| route.cut = true);
}

/// Ends a partition, both ways.
#[track_caller]
pub fn repair(a: Node, b: Node) {
    change("repairs", a, b, true, |route| route.cut = false);
}

/// Ends a partition in one direction.
#[track_caller]
pub fn repair_one_way(from: Node, to: Node) {
    change("repairs", from, to, false, |route| route.cut = false);
}

/// Keeps everything between two nodes from arriving. Nothing is lost, and nothing times out.
#[track_caller]
pub fn hold(a: Node, b: Node) {
    change("holds", a, b, true, |route| route.held = true);
}

/// Holds the link in one direction.
#[track_caller]
pub fn hold_one_way(from: Node, to: Node) {
    change("holds", from, to, false, |route| route.held = true);
}

/// Ends a hold, both ways. What was held arrives at once.
#[track_caller]
pub fn release(a: Node, b: Node) {
    change("releases", a, b, true, |route| route.held = false);
}
