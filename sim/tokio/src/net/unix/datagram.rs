use std::path::Path;

use super::SocketAddr;
use crate::net::shared::prelude::*;

socket_type! {
    /// A Unix datagram socket.
    UnixDatagram
}
datagrams!(UnixDatagram, std::os::unix::net::UnixDatagram, SocketAddr);

impl UnixDatagram {
    /// Binds a socket to `path`.
    #[track_caller]
    pub fn bind<P: AsRef<Path>>(path: P) -> Result<UnixDatagram> {
        Source::open(|| Socket::bound(&path.as_ref().into(), Kind::Datagram)).map(UnixDatagram)
    }

    /// Makes a socket with no address.
    #[track_caller]
    pub fn unbound() -> Result<UnixDatagram> {
        UnixDatagram::bind("")
    }

    /// Makes two sockets that are connected to each other.
    #[track_caller]
    pub fn pair() -> Result<(UnixDatagram, UnixDatagram)> {
        Source::pair(Kind::Datagram, UnixDatagram)
    }

    /// Sets the peer.
    pub fn connect<P: AsRef<Path>>(&self, path: P) -> Result<()> {
        self.0.socket.start_connect(&path.as_ref().into())
    }

    /// Sends a datagram to `target`.
    pub async fn send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> Result<usize> {
        let target = target.as_ref();
        poll_fn(|cx| self.poll_send_to(cx, buf, target)).await
    }

    /// The poll behind [`send_to`](Self::send_to).
    pub fn poll_send_to<P: AsRef<Path>>(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: P,
    ) -> Poll<Result<usize>> {
        self.0.poll(cx, Direction::Write, |socket, wait| {
            socket.send(wait, buf, Some(&target.as_ref().into()))
        })
    }

    /// Like [`send_to`](Self::send_to), but fails with `WouldBlock` rather than wait.
    pub fn try_send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> Result<usize> {
        self.0.now(Direction::Write, |socket, wait| {
            socket.send(wait, buf, Some(&target.as_ref().into()))
        })
    }

    /// Ends one or both directions.
    pub fn shutdown(&self, how: Shutdown) -> Result<()> {
        self.0.socket.shutdown(how)
    }
}
