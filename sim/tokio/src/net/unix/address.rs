use std::fmt;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net;
use std::path::Path;

use crate::net::shared::prelude::*;

/// The address of a Unix socket.
#[derive(Clone)]
pub struct SocketAddr(net::SocketAddr);

impl SocketAddr {
    /// Whether the socket is not bound.
    pub fn is_unnamed(&self) -> bool {
        self.0.is_unnamed()
    }

    /// Its path, if it has one.
    pub fn as_pathname(&self) -> Option<&Path> {
        self.0.as_pathname()
    }

    /// Its abstract name, if it has one.
    #[cfg(target_os = "linux")]
    pub fn as_abstract_name(&self) -> Option<&[u8]> {
        self.0.as_abstract_name()
    }

    pub(super) fn to_address(&self) -> Address {
        #[cfg(target_os = "linux")]
        if let Some(name) = self.as_abstract_name() {
            return Address::Abstract(name.into());
        }
        self.as_pathname().map_or(Address::Unnamed, Address::from)
    }
}

impl FromAddress for SocketAddr {
    fn from_address(address: Address) -> Result<SocketAddr> {
        #[cfg(target_os = "linux")]
        if let Address::Abstract(name) = &address {
            return net::SocketAddr::from_abstract_name(name).map(SocketAddr);
        }
        net::SocketAddr::from_pathname(address.as_path().unwrap_or(Path::new(""))).map(SocketAddr)
    }
}

impl fmt::Debug for SocketAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<net::SocketAddr> for SocketAddr {
    fn from(address: net::SocketAddr) -> SocketAddr {
        SocketAddr(address)
    }
}

impl From<SocketAddr> for net::SocketAddr {
    fn from(address: SocketAddr) -> net::SocketAddr {
        address.0
    }
}
