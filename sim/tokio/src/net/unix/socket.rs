use std::path::Path;

use super::mode_t;
use crate::net::shared::prelude::*;
use crate::net::{UnixDatagram, UnixListener, UnixStream};

socket_type! {
    /// A Unix socket that is neither connected nor listening yet.
    UnixSocket
}
raw_socket!(UnixSocket);

impl UnixSocket {
    /// A socket for datagrams.
    pub fn new_datagram() -> Result<UnixSocket> {
        Source::blank(Family::Unix, Kind::Datagram).map(UnixSocket)
    }

    /// A socket for a stream.
    pub fn new_stream() -> Result<UnixSocket> {
        Source::blank(Family::Unix, Kind::Stream).map(UnixSocket)
    }

    /// Gives it an address.
    pub fn bind(&self, path: impl AsRef<Path>) -> Result<()> {
        self.0.socket.bind(&path.as_ref().into())
    }

    /// Sets the mode of the file that `bind` will make.
    pub fn set_permissions(&self, perm: Permissions) -> Result<()> {
        if self.0.socket.local_address()?.as_path().is_some() {
            return Err(Error::other(
                "set_permissions cannot be called on a bound socket",
            ));
        }
        self.0.socket.set(Setting::FileMode, perm.0.to_raw())
    }

    /// Makes it listen.
    #[track_caller]
    pub fn listen(self, backlog: u32) -> Result<UnixListener> {
        self.require(Kind::Stream, "listen")?;
        self.0.socket.listen(backlog)?;
        self.0.register().map(UnixListener)
    }

    /// Connects it.
    pub async fn connect(self, path: impl AsRef<Path>) -> Result<UnixStream> {
        self.require(Kind::Stream, "connect")?;
        let address = path.as_ref().into();
        self.0.socket.connect(&address).await?;
        self.0.register().map(UnixStream)
    }

    /// Makes it ready for datagrams.
    #[track_caller]
    pub fn datagram(self) -> Result<UnixDatagram> {
        self.require(Kind::Datagram, "datagram")?;
        self.0.register().map(UnixDatagram)
    }

    fn require(&self, wanted: Kind, method: &str) -> Result<()> {
        let kind = match self.0.socket.family_and_kind()?.1 {
            kind if kind == wanted => return Ok(()),
            Kind::Stream => "stream",
            Kind::Datagram => "datagram",
        };
        Err(Error::other(format!(
            "{method} cannot be called on a {kind} socket"
        )))
    }
}

/// The mode of a socket's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Permissions(mode_t);

impl Permissions {
    /// From mode bits.
    pub fn from_mode(mode: mode_t) -> Permissions {
        Permissions(mode)
    }

    /// The mode bits.
    pub fn mode(&self) -> mode_t {
        self.0
    }
}
