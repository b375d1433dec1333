//! Giving a socket an address, and finding the socket that has one.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::Range;

use dejasim::Node;

use super::errno::{Errno, Result};
use super::hosts::{self, Claim};
use super::{Entry, Family, Id, Kernel, Kind, Setting, socket_files};
use crate::Address;

const EPHEMERAL_PORTS: Range<u16> = 32768..61000;
/// What fits in a `sockaddr_un`.
const LONGEST_PATH: usize = 107;

impl Entry {
    /// The address of a socket that is not bound.
    pub fn no_address(&self) -> Address {
        match self.family {
            Family::V4 => Address::Ip((Ipv4Addr::UNSPECIFIED, 0).into()),
            Family::V6 => Address::Ip((Ipv6Addr::UNSPECIFIED, 0).into()),
            Family::Unix => Address::Unnamed,
        }
    }

    /// `address` as this socket reports it: an IPv6 socket sees IPv4 addresses mapped.
    pub(super) fn view(&self, address: SocketAddr) -> Address {
        match (self.family, address.ip()) {
            (Family::V6, IpAddr::V4(ip)) => {
                Address::Ip((ip.to_ipv6_mapped(), address.port()).into())
            }
            _ => Address::Ip(address),
        }
    }

    /// Where a connection or a datagram for `address` really goes.
    pub(super) fn destination(&self, address: &Address) -> Result<SocketAddr> {
        let address = address
            .as_ip()
            .filter(|to| to.is_ipv4() || self.family == Family::V6);
        let address = address.ok_or(Errno::WrongFamily)?;
        let ip = address.ip().to_canonical();
        let ip = if ip.is_unspecified() {
            hosts::loopback(ip.is_ipv4())
        } else {
            ip
        };
        Ok(SocketAddr::new(ip, address.port()))
    }

    /// Only "main" is the machine that the test's files are on.
    fn has_real_files(&self) -> bool {
        cfg!(target_os = "linux") && self.owner.node.index() == 0
    }

    fn ip(&self) -> Option<IpAddr> {
        Some(self.local.as_ref()?.as_ip()?.ip().to_canonical())
    }

    /// Whether this socket, were it bound to `own`, would take traffic for `ip`.
    fn covers(&self, own: IpAddr, ip: IpAddr) -> bool {
        own == ip
            || (own.is_unspecified()
                && (own.is_ipv4() == ip.is_ipv4() || (own.is_ipv6() && !self.has(Setting::OnlyV6))))
    }
}

impl Kernel {
    pub fn bind(&mut self, id: Id, address: &Address) -> Result<()> {
        self.claim(id, address)?;
        let entry = &self.sockets[id];
        if let Some(Claim::Port(_, port)) = entry.claim {
            self.hosts.host(entry.owner.node).ports_known.insert(port);
        }
        Ok(())
    }

    /// Whether `to` could be meant for a server outside the simulation, as nothing in it ever had
    /// that address.
    pub fn is_stranger(&mut self, id: Id, to: &Address) -> bool {
        let entry = &self.sockets[id];
        match entry.destination(to) {
            Ok(to) if to.ip().is_multicast() || to.ip() == Ipv4Addr::BROADCAST => false,
            Ok(to) => self
                .hosts
                .node_at(entry.owner.node, to.ip())
                .is_none_or(|node| {
                    let host = self.hosts.host(node);
                    node.index() == 0
                        && !host.ports_known.contains(&to.port())
                        && !host
                            .claims
                            .contains_key(&Claim::Port(entry.kind, to.port()))
                }),
            Err(_) => {
                matches!(self.claim_to(id, to), Ok(Claim::File(device, inode)) if !self.socket_files.made(device, inode))
            }
        }
    }

    fn claim_to(&self, id: Id, address: &Address) -> Result<Claim> {
        match address {
            Address::Ip(_) | Address::Unnamed => Err(Errno::Invalid),
            Address::Path(path) if self.sockets[id].has_real_files() => socket_files::find(path),
            _ => Ok(Claim::Name(address.clone())),
        }
    }

    fn claim(&mut self, id: Id, address: &Address) -> Result<()> {
        let entry = &self.sockets[id];
        if entry.local.is_some() {
            return Err(Errno::Invalid);
        }
        let (claim, local) = match (entry.family, address) {
            (Family::V4, &Address::Ip(local @ SocketAddr::V4(_)))
            | (Family::V6, &Address::Ip(local @ SocketAddr::V6(_))) => {
                let local = SocketAddr::new(local.ip(), self.free_port(id, local)?);
                (
                    Claim::Port(self.sockets[id].kind, local.port()),
                    Address::Ip(local),
                )
            }
            (Family::Unix, Address::Unnamed) => return Ok(()),
            (Family::Unix, Address::Path(path)) if path.as_os_str().len() > LONGEST_PATH => {
                return Err(Errno::Invalid);
            }
            (Family::Unix, Address::Path(path)) if entry.has_real_files() => {
                let claim = self.socket_files.make(path, entry.get(Setting::FileMode))?;
                // The inode may be that of a file which was unlinked while its socket was open.
                self.hosts.host(entry.owner.node).claims.remove(&claim);
                (claim, address.clone())
            }
            (Family::Unix, Address::Path(_) | Address::Abstract(_)) => {
                let claim = Claim::Name(address.clone());
                if self.hosts.claimants(entry.owner.node, &claim).is_some() {
                    return Err(Errno::AddressInUse);
                }
                (claim, address.clone())
            }
            _ => return Err(Errno::WrongFamily),
        };
        let entry = &mut self.sockets[id];
        self.hosts
            .host(entry.owner.node)
            .claims
            .entry(claim.clone())
            .or_default()
            .push(id);
        (entry.claim, entry.local) = (Some(claim), Some(local));
        Ok(())
    }

    fn free_port(&mut self, id: Id, wanted: SocketAddr) -> Result<u16> {
        let Entry { kind, owner, .. } = self.sockets[id];
        let ip = wanted.ip().to_canonical();
        let shared = ip.is_multicast() || ip == Ipv4Addr::BROADCAST;
        if !(ip.is_unspecified()
            || shared
            || self.hosts.node_at(owner.node, ip) == Some(owner.node))
        {
            return Err(Errno::AddressNotAvailable);
        }
        if wanted.port() != 0 {
            return if self.clashes(id, wanted) {
                Err(Errno::AddressInUse)
            } else {
                Ok(wanted.port())
            };
        }
        // Ports go round in turn, so one that was just closed stays unused for a long time.
        let host = self.hosts.host(owner.node);
        for _ in EPHEMERAL_PORTS {
            let port = EPHEMERAL_PORTS.start
                + (host.ports_handed_out % EPHEMERAL_PORTS.len() as u32) as u16;
            host.ports_handed_out = host.ports_handed_out.wrapping_add(1);
            if !host.claims.contains_key(&Claim::Port(kind, port)) {
                return Ok(port);
            }
        }
        Err(Errno::AddressInUse)
    }

    pub(super) fn clashes(&self, id: Id, wanted: SocketAddr) -> bool {
        let (entry, ip) = (&self.sockets[id], wanted.ip().to_canonical());
        self.bound_on(entry.owner.node, entry.kind, wanted.port())
            .any(|(other_id, other, other_ip)| {
                let both = |flag| entry.has(flag) && other.has(flag);
                other_id != id
                    && (entry.covers(ip, other_ip) || other.covers(other_ip, ip))
                    && !both(Setting::ReusePort)
                    && (!both(Setting::ReuseAddress) || self.is_listening(other_id))
            })
    }

    /// A socket that outlived its node's crash is not among them.
    fn bound_on(
        &self,
        node: Node,
        kind: Kind,
        port: u16,
    ) -> impl Iterator<Item = (Id, &Entry, IpAddr)> {
        let ids = self
            .hosts
            .claimants(node, &Claim::Port(kind, port))
            .unwrap_or_default();
        ids.iter().filter_map(|&id| {
            let entry = &self.sockets[id];
            Some((id, entry, entry.ip().filter(|_| entry.owner.is_alive())?))
        })
    }

    /// The sockets on `node` that take traffic for `to`, each with whether it names that very address.
    pub(super) fn takers(
        &self,
        node: Node,
        kind: Kind,
        to: SocketAddr,
    ) -> impl Iterator<Item = (Id, bool)> {
        self.bound_on(node, kind, to.port())
            .filter(move |(_, entry, own)| entry.covers(*own, to.ip()))
            .map(|(id, _, own)| (id, !own.is_unspecified()))
    }

    /// The Unix socket at `address` on the node of `id`, which must be of the same kind.
    pub(super) fn named(&self, id: Id, address: &Address) -> Result<Id> {
        let entry = &self.sockets[id];
        match (
            self.hosts
                .claimants(entry.owner.node, &self.claim_to(id, address)?),
            address,
        ) {
            (Some(&[other]), _) if self.sockets[other].kind != entry.kind => Err(Errno::WrongType),
            (Some(&[other]), _) if self.sockets[other].owner.is_alive() => Ok(other),
            (None, Address::Path(_)) if !entry.has_real_files() => Err(Errno::NotFound),
            _ => Err(Errno::Refused),
        }
    }

    /// Binds the socket if it is not bound, and gives the address from which it reaches `to`.
    pub(super) fn source(&mut self, id: Id, to: SocketAddr) -> Result<SocketAddr> {
        if self.sockets[id].local.is_none() {
            let any = self.sockets[id].no_address();
            self.claim(id, &any)
                .map_err(|_| Errno::AddressNotAvailable)?;
        }
        let entry = &self.sockets[id];
        let local = entry
            .local
            .as_ref()
            .and_then(Address::as_ip)
            .ok_or(Errno::Invalid)?;
        let (ip, node) = (local.ip().to_canonical(), entry.owner.node);
        let ip = match ip {
            _ if ip.is_loopback()
                && self
                    .hosts
                    .node_at(node, to.ip())
                    .is_some_and(|other| other != node) =>
            {
                return Err(Errno::Invalid);
            }
            _ if !ip.is_unspecified() && !ip.is_multicast() => ip,
            _ if to.ip().is_loopback() => hosts::loopback(to.is_ipv4()),
            _ => hosts::address_of(node, to.is_ipv4()),
        };
        Ok(SocketAddr::new(ip, local.port()))
    }

    pub(super) fn unbind(&mut self, id: Id) {
        let entry = &mut self.sockets[id];
        let Some(claim) = entry.claim.take() else {
            return;
        };
        let claims = &mut self.hosts.host(entry.owner.node).claims;
        if let Some(ids) = claims.get_mut(&claim) {
            ids.retain(|&other| other != id);
            if ids.is_empty() {
                claims.remove(&claim);
            }
        }
    }
}
