use std::net::SocketAddr;
use std::time::Duration;

use crate::net::ToSocketAddrs;
use crate::net::shared::prelude::*;
use crate::runtime::context;

socket_type! {
    /// One end of a TCP connection.
    TcpStream
}
stream!(TcpStream, std::net::TcpStream, SocketAddr);
options! {
    TcpStream:
    nodelay, set_nodelay: bool = NoDelay;
    quickack, set_quickack: bool = QuickAck;
    linger, set_linger: Option<Duration> = Linger;
    ttl, set_ttl: u32 = Ttl;
}

impl TcpStream {
    /// Connects from the current node to the first address that answers.
    pub async fn connect<A: ToSocketAddrs>(addr: A) -> Result<TcpStream> {
        context::require_io();
        let addresses = addr.to_addresses()?;
        Source::new(Socket::connected_to_any(addresses).await?).map(TcpStream)
    }

    /// Makes closing reset the connection.
    pub fn set_zero_linger(&self) -> Result<()> {
        self.set_linger(Some(Duration::ZERO))
    }
}

macro_rules! peek {
    ($($name:ty, [$($mutable:tt)?];)*) => {$(
        impl $name {
            /// Reads, and leaves the bytes to be read again.
            pub async fn peek(&$($mutable)? self, buf: &mut [u8]) -> Result<usize> {
                let mut buf = ReadBuf::new(buf);
                poll_fn(|cx| self.poll_peek(cx, &mut buf)).await
            }

            /// The poll behind [`peek`](Self::peek).
            pub fn poll_peek(&$($mutable)? self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<Result<usize>> {
                self.source().poll_read(cx, true, buf)
            }
        }
    )*};
}

peek! {
    TcpStream, [];
    ReadHalf<'_>, [mut];
    OwnedReadHalf, [mut];
}
