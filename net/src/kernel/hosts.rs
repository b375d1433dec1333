//! What the network knows of each node: its addresses, its names and the sockets bound on it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use dejasim::Node;

use super::{Id, Kind};
use crate::Address;

const FIRST_V4: u32 = Ipv4Addr::new(10, 0, 0, 1).to_bits();
const FIRST_V6: u128 = Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, 1).to_bits();

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Claim {
    Port(Kind, u16),
    Name(Address),
    /// A socket file's device and inode.
    File(u64, u64),
}

#[derive(Default)]
pub(crate) struct Host {
    pub claims: BTreeMap<Claim, Vec<Id>>,
    pub ports_handed_out: u32,
    /// Those that a socket was ever given by `bind`.
    pub ports_known: BTreeSet<u16>,
}

#[derive(Default)]
pub(crate) struct Hosts {
    hosts: Vec<Host>,
    pub added_addresses: BTreeMap<IpAddr, Node>,
    pub added_names: BTreeMap<String, Vec<IpAddr>>,
    node_names: BTreeMap<String, Node>,
    nodes_named: usize,
}

pub(crate) fn address_of(node: Node, v4: bool) -> IpAddr {
    match v4 {
        true => Ipv4Addr::from_bits(FIRST_V4 + node.index() as u32).into(),
        false => Ipv6Addr::from_bits(FIRST_V6 + node.index() as u128).into(),
    }
}

pub(crate) fn loopback(v4: bool) -> IpAddr {
    if v4 {
        Ipv4Addr::LOCALHOST.into()
    } else {
        Ipv6Addr::LOCALHOST.into()
    }
}

pub(crate) fn canonical(name: &str) -> String {
    name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase()
}

impl Hosts {
    pub fn host(&mut self, node: Node) -> &mut Host {
        if self.hosts.len() <= node.index() {
            self.hosts.resize_with(node.index() + 1, Host::default);
        }
        &mut self.hosts[node.index()]
    }

    pub fn claimants(&self, node: Node, claim: &Claim) -> Option<&[Id]> {
        self.hosts
            .get(node.index())?
            .claims
            .get(claim)
            .map(Vec::as_slice)
    }

    /// The nodes on which something may be bound.
    pub fn nodes(&self) -> impl Iterator<Item = Node> + use<> {
        (0..self.hosts.len()).filter_map(Node::from_index)
    }

    /// The node that `ip` means, when `from` uses it.
    pub fn node_at(&self, from: Node, ip: IpAddr) -> Option<Node> {
        if ip.is_loopback() {
            return Some(from);
        }
        let index = match ip {
            IpAddr::V4(ip) => ip.to_bits().wrapping_sub(FIRST_V4) as u128,
            IpAddr::V6(ip) => ip.to_bits().wrapping_sub(FIRST_V6),
        };
        self.added_addresses
            .get(&ip)
            .copied()
            .or_else(|| Node::from_index(index.try_into().ok()?))
    }

    /// Empty if the name is unknown.
    pub fn resolve(&mut self, name: &str) -> Vec<IpAddr> {
        let name = canonical(name);
        if let Some(addresses) = self.added_names.get(&name) {
            return addresses.clone();
        }
        // "dejasim" is the host name that a simulation sees.
        if name == "localhost" || name == "dejasim" || name.ends_with(".localhost") {
            return vec![loopback(true), loopback(false)];
        }
        while let Some(node) = Node::from_index(self.nodes_named) {
            self.node_names.insert(canonical(&node.name()), node);
            self.nodes_named += 1;
        }
        let node = self.node_names.get(&name);
        node.map_or(Vec::new(), |&node| {
            vec![address_of(node, true), address_of(node, false)]
        })
    }
}
