use std::path::Path;

use super::SocketAddr;
use crate::net::UnixStream;
use crate::net::shared::prelude::*;

socket_type! {
    /// A Unix server's socket.
    UnixListener
}
std_conversions!(UnixListener, std::os::unix::net::UnixListener);
addresses!(UnixListener, SocketAddr: local_addr => local_address);

impl UnixListener {
    /// Listens at `path`.
    #[track_caller]
    pub fn bind<P: AsRef<Path>>(path: P) -> Result<UnixListener> {
        Source::open(|| Socket::listening(&path.as_ref().into())).map(UnixListener)
    }

    /// Listens at `socket_addr`.
    #[track_caller]
    pub fn bind_addr(socket_addr: &SocketAddr) -> Result<UnixListener> {
        Source::open(|| Socket::listening(&socket_addr.to_address())).map(UnixListener)
    }

    /// Waits for a connection.
    pub async fn accept(&self) -> Result<(UnixStream, SocketAddr)> {
        poll_fn(|cx| self.poll_accept(cx)).await
    }

    /// The poll behind [`accept`](Self::accept).
    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<Result<(UnixStream, SocketAddr)>> {
        let (socket, peer) = ready!(self.0.poll(cx, Direction::Read, Socket::accept))?;
        Poll::Ready(Ok((
            UnixStream(Source::accepted(socket)?),
            SocketAddr::from_address(peer)?,
        )))
    }
}
