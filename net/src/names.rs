//! The addresses of nodes, and name lookup.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
use std::{io, iter, option, vec};

use dejasim::Node;

use crate::kernel::{self, hosts};
use crate::trace::note;

/// A node's IPv4 address. They count up from 10.0.0.1, which "main" has.
pub fn ipv4_of(node: Node) -> IpAddr {
    hosts::address_of(node, true)
}

/// A node's IPv6 address. They count up from `fd00::1`.
pub fn ipv6_of(node: Node) -> IpAddr {
    hosts::address_of(node, false)
}

/// Gives a node one more address, and takes it from any node that had it.
#[track_caller]
pub fn add_address(node: Node, ip: impl Into<IpAddr>) {
    let ip = ip.into().to_canonical();
    assert!(
        !(ip.is_loopback() || ip.is_unspecified() || ip.is_multicast()),
        "{ip} cannot be the address of one node"
    );
    kernel::with(|kernel| kernel.hosts.added_addresses.insert(ip, node));
}

/// Makes `name` resolve to `addresses`, or to nothing if there are none. A node's own name and
/// `localhost` resolve without this.
#[track_caller]
pub fn set_name(name: &str, addresses: impl IntoIterator<Item = IpAddr>) {
    let addresses = addresses.into_iter().collect();
    kernel::with(|kernel| {
        kernel
            .hosts
            .added_names
            .insert(hosts::canonical(name), addresses)
    });
}

/// Looks a name up, in any letter case. IPv4 addresses come first. No real name server is asked, so
/// an unknown name fails as it does on a machine that is offline.
#[track_caller]
pub fn lookup(name: &str) -> io::Result<Vec<IpAddr>> {
    if let Ok(ip) = name.parse() {
        return Ok(vec![ip]);
    }
    let addresses = kernel::with(|kernel| kernel.hosts.resolve(name));
    if addresses.is_empty() {
        note(format_args!(
            "looks up {name}, which no simulated node is called"
        ));
        return Err(io::Error::other(format!(
            "failed to lookup address information: no simulated node is called {name:?}; see dejasim_net::set_name"
        )));
    }
    Ok(addresses)
}

/// What [`ToAddresses`] gives.
pub type Addresses = iter::Chain<option::IntoIter<SocketAddr>, vec::IntoIter<SocketAddr>>;

/// Like std's `ToSocketAddrs`, with names going through [`lookup`].
pub trait ToAddresses {
    /// The addresses to try, in order.
    fn to_addresses(&self) -> io::Result<Addresses>;
}

macro_rules! single_addresses {
    ($($name:ty),*) => {$(
        impl ToAddresses for $name {
            #[inline]
            fn to_addresses(&self) -> io::Result<Addresses> {
                Ok(Some(SocketAddr::from(*self)).into_iter().chain(Vec::new()))
            }
        }
    )*};
}

single_addresses!(
    SocketAddr,
    SocketAddrV4,
    SocketAddrV6,
    (IpAddr, u16),
    (Ipv4Addr, u16),
    (Ipv6Addr, u16)
);

impl ToAddresses for &[SocketAddr] {
    fn to_addresses(&self) -> io::Result<Addresses> {
        Ok(None.into_iter().chain(self.to_vec()))
    }
}

impl ToAddresses for (&str, u16) {
    fn to_addresses(&self) -> io::Result<Addresses> {
        let addresses: Vec<_> = lookup(self.0)?
            .into_iter()
            .map(|ip| SocketAddr::new(ip, self.1))
            .collect();
        Ok(None.into_iter().chain(addresses))
    }
}

impl ToAddresses for (String, u16) {
    fn to_addresses(&self) -> io::Result<Addresses> {
        (self.0.as_str(), self.1).to_addresses()
    }
}

impl ToAddresses for (Node, u16) {
    fn to_addresses(&self) -> io::Result<Addresses> {
        (ipv4_of(self.0), self.1).to_addresses()
    }
}

impl ToAddresses for str {
    fn to_addresses(&self) -> io::Result<Addresses> {
        if let Ok(address) = self.parse::<SocketAddr>() {
            return address.to_addresses();
        }
        let invalid = |what| io::Error::new(io::ErrorKind::InvalidInput, what);
        let (name, port) = self
            .rsplit_once(':')
            .ok_or_else(|| invalid("invalid socket address"))?;
        (
            name,
            port.parse().map_err(|_| invalid("invalid port value"))?,
        )
            .to_addresses()
    }
}

impl ToAddresses for String {
    fn to_addresses(&self) -> io::Result<Addresses> {
        self.as_str().to_addresses()
    }
}

impl<T: ToAddresses + ?Sized> ToAddresses for &T {
    #[inline]
    fn to_addresses(&self) -> io::Result<Addresses> {
        (**self).to_addresses()
    }
}

pub(crate) fn no_address() -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidInput,
        "could not resolve to any address",
    )
}
