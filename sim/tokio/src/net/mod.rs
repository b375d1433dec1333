//! TCP, UDP and Unix sockets on the simulated network.
//!
//! Every type wraps one `Source`. The methods that tokio repeats from type to type are written once,
//! as the macros of `shared`.

mod addresses;
pub(crate) mod shared;
pub(crate) mod source;
pub mod tcp;
mod udp;
#[cfg(unix)]
pub mod unix;

pub use addresses::{ToSocketAddrs, lookup_host};
pub use tcp::{listener::TcpListener, socket::TcpSocket, stream::TcpStream};
pub use udp::UdpSocket;
#[cfg(unix)]
pub use unix::{
    datagram::UnixDatagram, listener::UnixListener, socket::UnixSocket, stream::UnixStream,
};
