//! UDP.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::task::ready;

use dejasim::ext;

use crate::names::no_address;
use crate::socket::{Kind, Socket, first_that_works};
use crate::{Address, ToAddresses};

/// A UDP socket. Sending never waits: what a receiver has no room for is lost.
///
/// ```
/// dejasim::Sim::new().run_seed(1, || async {
///     let socket = dejasim_net::UdpSocket::bind("localhost:0").unwrap();
///     socket.send_to(b"ping", socket.local_addr().unwrap()).await.unwrap();
///     assert_eq!(socket.recv_from(&mut [0; 16]).await.unwrap().0, 4);
/// }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct UdpSocket(Socket);

impl UdpSocket {
    /// Binds a socket on the current node. Port 0 picks a free port.
    pub fn bind(address: impl ToAddresses) -> io::Result<UdpSocket> {
        first_that_works(address.to_addresses()?, |address| {
            Socket::bound(address, Kind::Datagram)
        })
        .map(UdpSocket)
    }

    /// The address that it is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_address()?.into_ip()
    }

    /// Sends one datagram.
    pub async fn send_to(&self, bytes: &[u8], to: impl ToAddresses) -> io::Result<usize> {
        let to = to.to_addresses()?.next().ok_or_else(no_address)?;
        send(&self.0, bytes, &to.into()).await
    }

    /// Waits for a datagram, and returns its length and sender. What does not fit is lost.
    pub async fn recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        let (length, from) = receive(&self.0, buffer).await?;
        Ok((length, from.into_ip()?))
    }
}

pub(crate) fn send(
    socket: &Socket,
    bytes: &[u8],
    to: &Address,
) -> impl Future<Output = io::Result<usize>> {
    poll_fn(|cx| {
        ready!(ext::poll_budget(cx));
        socket.send(Some(cx), bytes, Some(to))
    })
}

pub(crate) fn receive(
    socket: &Socket,
    buffer: &mut [u8],
) -> impl Future<Output = io::Result<(usize, Address)>> {
    poll_fn(|cx| {
        ready!(ext::poll_budget(cx));
        socket.receive_into(Some(cx), false, buffer)
    })
}
