//! Unix sockets. They reach only their own node.

use std::future::poll_fn;
use std::io;
use std::path::Path;

use crate::byte_stream::byte_stream;
use crate::socket::{Kind, Socket};
use crate::{Address, udp};

/// A Unix server's socket.
///
/// On the node "main" under Linux, binding makes a real file at the path, which stays until it is
/// unlinked or the run ends. Elsewhere a path is only a name, and is free once its socket closes.
#[derive(Debug)]
pub struct UnixListener(Socket);

impl UnixListener {
    /// Listens at `path`. One that begins with a zero byte is an abstract name.
    pub fn bind(path: impl AsRef<Path>) -> io::Result<UnixListener> {
        Socket::listening(&path.as_ref().into()).map(UnixListener)
    }

    /// Waits for a connection.
    pub async fn accept(&self) -> io::Result<(UnixStream, Address)> {
        let (socket, peer) = poll_fn(|cx| self.0.accept(Some(cx))).await?;
        Ok((UnixStream(socket), peer))
    }
}

/// One end of a Unix stream, with futures' `AsyncRead` and `AsyncWrite`.
#[derive(Clone, Debug)]
pub struct UnixStream(Socket);

impl UnixStream {
    /// Connects to the listener at `path`.
    pub async fn connect(path: impl AsRef<Path>) -> io::Result<UnixStream> {
        Socket::connected(&path.as_ref().into())
            .await
            .map(UnixStream)
    }

    /// Makes two ends that are connected to each other.
    #[track_caller]
    pub fn pair() -> (UnixStream, UnixStream) {
        let (near, far) = Socket::pair(Kind::Stream);
        (UnixStream(near), UnixStream(far))
    }
}

byte_stream!(UnixStream);

/// A Unix datagram socket. Nothing is lost: a sender waits for room.
#[derive(Clone, Debug)]
pub struct UnixDatagram(Socket);

impl UnixDatagram {
    /// Binds a socket to `path`, as [`UnixListener::bind`] does.
    pub fn bind(path: impl AsRef<Path>) -> io::Result<UnixDatagram> {
        Socket::bound(&path.as_ref().into(), Kind::Datagram).map(UnixDatagram)
    }

    /// Sends one datagram.
    pub async fn send_to(&self, bytes: &[u8], path: impl AsRef<Path>) -> io::Result<usize> {
        udp::send(&self.0, bytes, &path.as_ref().into()).await
    }

    /// Waits for a datagram, and returns its length and sender. What does not fit is lost.
    pub async fn recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, Address)> {
        udp::receive(&self.0, buffer).await
    }
}
