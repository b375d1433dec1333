//! Simulated pipes, sockets, links and child processes for [`dejasim`].
//!
//! Under `cargo dejasim test`, tokio's `net`, `process` and `signal` are made of these, so a tokio
//! test needs this crate only to set up nodes, links, faults or programs.
//!
//! ```
//! use dejasim::time::{Duration, Instant};
//! use dejasim_net::{Link, UdpSocket};
//!
//! dejasim::Sim::new().run_seed(1, || async {
//!     dejasim_net::set_default_link(Link::new().latency(Duration::from_millis(20)));
//!     let inbox = UdpSocket::bind("0.0.0.0:9000").unwrap();
//!     dejasim::Node::new("sensor").spawn(async {
//!         UdpSocket::bind("0.0.0.0:0")?.send_to(b"21 C", "main:9000").await
//!     });
//!     let start = Instant::now();
//!     inbox.recv_from(&mut [0; 64]).await.unwrap();
//!     assert_eq!(start.elapsed(), Duration::from_millis(20));
//! }).unwrap();
//! ```
//!
//! | Module | Job | Public names |
//! |---|---|---|
//! | `pipe`, `channel` | transports with no address | [`pipe`], [`channel`] |
//! | `tcp`, `udp`, `unix` | sockets | [`TcpStream`], [`UdpSocket`], [`UnixStream`] |
//! | `names`, `address` | nodes' addresses, name lookup | [`ipv4_of`], [`lookup`], [`Address`] |
//! | `links`, `latency` | the way between two nodes | [`Link`], [`partition`], [`hold`], [`Latency`] |
//! | [`faults`], `mix` | faults asked for in code, and by the option `faults` | |
//! | [`process`] | programs, stdio and signals | |
//! | [`socket`], `byte_stream`, `descriptors` | the one socket behind all of these, for other layers | |
//! | `kernel`, `waiters` | the run's sockets, hosts and routes | |
//! | `trace` | notes and faults for the trace | |
//! | `system` | Linux's calls, answered for std's and socket2's sockets | |
#![deny(unsafe_code)]
// What only `system` uses is left over where that is not built.
#![cfg_attr(
    not(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")),
    allow(dead_code)
)]

mod address;
mod byte_stream;
mod channel;
#[cfg(unix)]
mod descriptors;
pub mod faults;
mod kernel;
mod latency;
mod links;
mod mix;
mod names;
mod pipe;
#[cfg(unix)]
pub mod process;
pub mod socket;
#[cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
mod system;
mod tcp;
mod trace;
mod udp;
mod unix;
mod waiters;

pub use address::Address;
pub use channel::{ChannelOptions, Closed, Receiver, Sender, channel};
pub use latency::Latency;
pub use links::{
    Link, hold, hold_one_way, partition, partition_one_way, release, repair, repair_one_way,
    set_default_link, set_link, set_link_one_way,
};
pub use names::{Addresses, ToAddresses, add_address, ipv4_of, ipv6_of, lookup, set_name};
pub use pipe::{Pipe, PipeOptions, pipe};
pub use tcp::{TcpListener, TcpStream};
pub use udp::UdpSocket;
pub use unix::{UnixDatagram, UnixListener, UnixStream};
