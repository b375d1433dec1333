//! Where a socket is.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use crate::kernel::errno::Errno;

/// The address of any kind of socket.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    /// An IP address and a port.
    Ip(SocketAddr),
    /// A Unix socket's path.
    Path(Arc<Path>),
    /// A Unix socket's name in Linux's abstract namespace.
    Abstract(Arc<[u8]>),
    /// A Unix socket that is not bound.
    Unnamed,
}

impl Address {
    /// The IP address and port. A Unix socket's address is an error.
    pub fn into_ip(self) -> io::Result<SocketAddr> {
        self.as_ip().ok_or_else(|| Errno::WrongFamily.into())
    }

    /// The IP address and port, if it is one.
    pub fn as_ip(&self) -> Option<SocketAddr> {
        match self {
            Address::Ip(address) => Some(*address),
            _ => None,
        }
    }

    /// The path, if it is one.
    pub fn as_path(&self) -> Option<&Path> {
        match self {
            Address::Path(path) => Some(path),
            _ => None,
        }
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Address {
        Address::Ip(address)
    }
}

impl From<&Path> for Address {
    /// A path that begins with a zero byte is an abstract name.
    fn from(path: &Path) -> Address {
        match path.as_os_str().as_encoded_bytes() {
            [] => Address::Unnamed,
            [0, name @ ..] => Address::Abstract(name.into()),
            _ => Address::Path(path.into()),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Address::Ip(address) => address.fmt(f),
            Address::Path(path) => path.display().fmt(f),
            Address::Abstract(name) => write!(f, "@{}", name.escape_ascii()),
            Address::Unnamed => f.write_str("an unnamed socket"),
        }
    }
}
