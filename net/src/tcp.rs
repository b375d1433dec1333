//! TCP.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;

use crate::ToAddresses;
use crate::byte_stream::byte_stream;
use crate::socket::{Socket, first_that_works};

/// A TCP server's socket.
///
/// ```
/// use dejasim_net::{TcpListener, TcpStream};
/// use futures::{AsyncReadExt, AsyncWriteExt};
///
/// dejasim::Sim::new().run_seed(1, || async {
///     let server = dejasim::Node::new("server");
///     let listener = server.spawn(async { TcpListener::bind("0.0.0.0:80").unwrap() }).await.unwrap();
///     server.spawn(async move {
///         let (mut stream, _) = listener.accept().await.unwrap();
///         stream.write_all(b"hello").await.unwrap();
///     });
///     let mut greeting = String::new();
///     let mut stream = TcpStream::connect("server:80").await.unwrap();
///     stream.read_to_string(&mut greeting).await.unwrap();
///     assert_eq!(greeting, "hello");
/// }).unwrap();
/// ```
#[derive(Debug)]
pub struct TcpListener(Socket);

impl TcpListener {
    /// Listens on the current node. Port 0 picks a free port.
    pub fn bind(address: impl ToAddresses) -> io::Result<TcpListener> {
        first_that_works(address.to_addresses()?, Socket::listening).map(TcpListener)
    }

    /// Waits for a connection, and returns it with the address that it came from.
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        let (socket, peer) = poll_fn(|cx| self.0.accept(Some(cx))).await?;
        Ok((TcpStream(socket), peer.into_ip()?))
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_address()?.into_ip()
    }
}

/// One end of a TCP connection, with futures' `AsyncRead` and `AsyncWrite`.
///
/// `close` ends only this end's writing. A clone is another handle to the same end.
#[derive(Clone, Debug)]
pub struct TcpStream(Socket);

impl TcpStream {
    /// Connects from the current node.
    pub async fn connect(address: impl ToAddresses) -> io::Result<TcpStream> {
        Socket::connected_to_any(address.to_addresses()?)
            .await
            .map(TcpStream)
    }

    /// This end's address.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_address()?.into_ip()
    }

    /// The other end's address.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.0.peer_address()?.into_ip()
    }

    /// Breaks the connection. Each end reads what has reached it, and then gets `ConnectionReset`.
    pub fn reset(&self) {
        self.0.reset();
    }
}

byte_stream!(TcpStream);
