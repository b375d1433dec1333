use std::net::SocketAddr;

use dejasim_net::socket::first_that_works;

use crate::net::shared::prelude::*;
use crate::net::{TcpStream, ToSocketAddrs};

socket_type! {
    /// A TCP server's socket.
    TcpListener
}
std_conversions!(TcpListener, std::net::TcpListener);
addresses!(TcpListener, SocketAddr: local_addr => local_address);
options!(TcpListener: ttl, set_ttl: u32 = Ttl;);

impl TcpListener {
    /// Listens on the current node. Port 0 picks a free port.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> Result<TcpListener> {
        Source::open(|| first_that_works(addr.to_addresses()?, Socket::listening)).map(TcpListener)
    }

    /// Waits for a connection.
    pub async fn accept(&self) -> Result<(TcpStream, SocketAddr)> {
        poll_fn(|cx| self.poll_accept(cx)).await
    }

    /// The poll behind [`accept`](Self::accept).
    pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<Result<(TcpStream, SocketAddr)>> {
        let (socket, peer) = ready!(self.0.poll(cx, Direction::Read, Socket::accept))?;
        Poll::Ready(Ok((TcpStream(Source::accepted(socket)?), peer.into_ip()?)))
    }
}
