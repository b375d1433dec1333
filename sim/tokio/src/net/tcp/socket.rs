use std::net::SocketAddr;
use std::time::Duration;

use crate::net::shared::prelude::*;
use crate::net::{TcpListener, TcpStream};
use crate::runtime::context;

socket_type! {
    /// A TCP socket that is neither connected nor listening yet.
    TcpSocket
}
raw_socket!(TcpSocket);
addresses!(TcpSocket, SocketAddr: local_addr => local_address);
ip_options!(TcpSocket);
options! {
    TcpSocket:
    keepalive, set_keepalive: bool = KeepAlive;
    reuseaddr, set_reuseaddr: bool = ReuseAddress;
    reuseport, set_reuseport: bool = ReusePort;
    send_buffer_size, set_send_buffer_size: u32 = SendBuffer;
    recv_buffer_size, set_recv_buffer_size: u32 = ReceiveBuffer;
    linger, set_linger: Option<Duration> = Linger;
    nodelay, set_nodelay: bool = NoDelay;
}

impl TcpSocket {
    /// A socket for IPv4.
    pub fn new_v4() -> Result<TcpSocket> {
        Source::blank(Family::V4, Kind::Stream).map(TcpSocket)
    }

    /// A socket for IPv6.
    pub fn new_v6() -> Result<TcpSocket> {
        Source::blank(Family::V6, Kind::Stream).map(TcpSocket)
    }

    /// Takes over a socket that was made inside the simulation, and is not connected.
    #[cfg(unix)]
    #[track_caller]
    pub fn from_std_stream(std_stream: std::net::TcpStream) -> TcpSocket {
        TcpSocket(Source::adopt(std_stream))
    }

    /// Makes closing reset the connection.
    pub fn set_zero_linger(&self) -> Result<()> {
        self.set_linger(Some(Duration::ZERO))
    }

    /// Takes the error that waits, if one does.
    pub fn take_error(&self) -> Result<Option<Error>> {
        self.0.socket.take_error()
    }

    /// Gives it an address.
    pub fn bind(&self, addr: SocketAddr) -> Result<()> {
        self.0.socket.bind(&addr.into())
    }

    /// Connects it.
    pub async fn connect(self, addr: SocketAddr) -> Result<TcpStream> {
        context::require_io();
        self.0.socket.connect(&addr.into()).await?;
        self.0.register().map(TcpStream)
    }

    /// Makes it listen.
    #[track_caller]
    pub fn listen(self, backlog: u32) -> Result<TcpListener> {
        self.0.socket.listen(backlog)?;
        self.0.register().map(TcpListener)
    }
}
