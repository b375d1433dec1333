//! UDP.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use dejasim_net::socket::first_that_works;

use super::ToSocketAddrs;
use super::shared::prelude::*;

socket_type! {
    /// A UDP socket.
    UdpSocket
}
datagrams!(UdpSocket, std::net::UdpSocket, SocketAddr);
ip_options!(UdpSocket);
options! {
    UdpSocket:
    broadcast, set_broadcast: bool = Broadcast;
    multicast_loop_v4, set_multicast_loop_v4: bool = MulticastLoopV4;
    multicast_loop_v6, set_multicast_loop_v6: bool = MulticastLoopV6;
    multicast_ttl_v4, set_multicast_ttl_v4: u32 = MulticastTtl;
    ttl, set_ttl: u32 = Ttl;
}

impl UdpSocket {
    /// Binds a socket on the current node. Port 0 picks a free port.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> Result<UdpSocket> {
        Source::open(|| {
            first_that_works(addr.to_addresses()?, |address| {
                Socket::bound(address, Kind::Datagram)
            })
        })
        .map(UdpSocket)
    }

    /// Sets the peer, and from then on hears only that.
    pub async fn connect<A: ToSocketAddrs>(&self, addr: A) -> Result<()> {
        first_that_works(addr.to_addresses()?, |address| {
            self.0.socket.start_connect(address)
        })
    }

    /// Sends a datagram to the first address of `addr`.
    pub async fn send_to<A: ToSocketAddrs>(&self, buf: &[u8], addr: A) -> Result<usize> {
        let target = addr.to_addresses()?.next();
        let target = target.ok_or_else(|| {
            Error::new(
                std::io::ErrorKind::InvalidInput,
                "no addresses to send data to",
            )
        })?;
        poll_fn(|cx| self.poll_send_to(cx, buf, target)).await
    }

    /// The poll behind [`send_to`](Self::send_to).
    pub fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: SocketAddr,
    ) -> Poll<Result<usize>> {
        self.0.poll(cx, Direction::Write, |socket, wait| {
            socket.send(wait, buf, Some(&target.into()))
        })
    }

    /// Like [`send_to`](Self::send_to), but fails with `WouldBlock` rather than wait.
    pub fn try_send_to(&self, buf: &[u8], target: SocketAddr) -> Result<usize> {
        self.0.now(Direction::Write, |socket, wait| {
            socket.send(wait, buf, Some(&target.into()))
        })
    }

    /// Receives a datagram, and leaves it to be received again.
    pub async fn peek(&self, buf: &mut [u8]) -> Result<usize> {
        Ok(self.peek_from(buf).await?.0)
    }

    /// The poll behind [`peek`](Self::peek).
    pub fn poll_peek(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<Result<()>> {
        self.poll_peek_from(cx, buf).map_ok(drop)
    }

    /// Like [`peek`](Self::peek), but fails with `WouldBlock` rather than wait.
    pub fn try_peek(&self, buf: &mut [u8]) -> Result<usize> {
        Ok(self.try_peek_from(buf)?.0)
    }

    /// Like [`peek`](Self::peek), and says who sent it.
    pub async fn peek_from(&self, buf: &mut [u8]) -> Result<(usize, SocketAddr)> {
        let mut buf = ReadBuf::new(buf);
        let from = poll_fn(|cx| self.poll_peek_from(cx, &mut buf)).await?;
        Ok((buf.filled().len(), from))
    }

    /// The poll behind [`peek_from`](Self::peek_from).
    pub fn poll_peek_from(
        &self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<SocketAddr>> {
        self.0
            .poll_receive(cx, true, buf)
            .map(|from| from?.into_ip())
    }

    /// Like [`peek_from`](Self::peek_from), but fails with `WouldBlock` rather than wait.
    pub fn try_peek_from(&self, buf: &mut [u8]) -> Result<(usize, SocketAddr)> {
        Self::with_sender(self.0.now(Direction::Read, |socket, wait| {
            socket.receive_into(wait, true, buf)
        })?)
    }

    /// Says who sent the next datagram.
    pub async fn peek_sender(&self) -> Result<SocketAddr> {
        poll_fn(|cx| self.poll_peek_sender(cx)).await
    }

    /// The poll behind [`peek_sender`](Self::peek_sender).
    pub fn poll_peek_sender(&self, cx: &mut Context<'_>) -> Poll<Result<SocketAddr>> {
        self.poll_peek_from(cx, &mut ReadBuf::new(&mut []))
    }

    /// Like [`peek_sender`](Self::peek_sender), but fails with `WouldBlock` rather than wait.
    pub fn try_peek_sender(&self) -> Result<SocketAddr> {
        Ok(self.try_peek_from(&mut [])?.1)
    }

    /// Joins a multicast group.
    pub fn join_multicast_v4(&self, multiaddr: Ipv4Addr, _interface: Ipv4Addr) -> Result<()> {
        self.0.socket.set_membership(multiaddr.into(), true)
    }

    /// Joins a multicast group.
    pub fn join_multicast_v6(&self, multiaddr: &Ipv6Addr, _interface: u32) -> Result<()> {
        self.0.socket.set_membership((*multiaddr).into(), true)
    }

    /// Leaves a multicast group.
    pub fn leave_multicast_v4(&self, multiaddr: Ipv4Addr, _interface: Ipv4Addr) -> Result<()> {
        self.0.socket.set_membership(multiaddr.into(), false)
    }

    /// Leaves a multicast group.
    pub fn leave_multicast_v6(&self, multiaddr: &Ipv6Addr, _interface: u32) -> Result<()> {
        self.0.socket.set_membership((*multiaddr).into(), false)
    }
}
