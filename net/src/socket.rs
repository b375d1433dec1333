//! The socket from which every transport here is made, for layers that offer another API over it.

use std::io::{self, IoSlice};
use std::net::{IpAddr, Shutdown};
use std::task::{Context, Poll, ready};
use std::{fmt, future};

use dejasim::{Node, ext};

use crate::Address;
#[cfg(unix)]
pub use crate::descriptors::Descriptor;
use crate::kernel::errno::{self, Errno};
use crate::kernel::{self, Id, Kernel};
pub use crate::kernel::{Family, Kind, Readiness, Setting};
use crate::names::{Addresses, no_address};
use crate::waiters::Waiters;

/// A handle to a simulated socket, with BSD's operations. The socket closes with its last clone.
///
/// An operation that may have to wait takes a context. With one, it returns `Pending` and the task
/// is woken later. With `None`, it fails with `WouldBlock`.
pub struct Socket {
    run_id: u32,
    pub(crate) id: Id,
}

/// The context of an operation that may wait.
pub type Wait<'a, 'b> = Option<&'a mut Context<'b>>;

/// One of the two things that a task can wait to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Read, receive or accept.
    Read,
    /// Write, send or finish connecting.
    Write,
}

/// The result of an operation that was given no context.
pub fn at_once<T>(poll: Poll<io::Result<T>>) -> io::Result<T> {
    match poll {
        Poll::Ready(result) => result,
        Poll::Pending => Err(Errno::WouldBlock.into()),
    }
}

/// Tries each address in turn, and gives the first success or else the last error.
pub fn first_that_works<T>(
    addresses: Addresses,
    mut attempt: impl FnMut(&Address) -> io::Result<T>,
) -> io::Result<T> {
    let mut error = None;
    for address in addresses {
        match attempt(&address.into()) {
            Ok(value) => return Ok(value),
            Err(failure) => error = Some(failure),
        }
    }
    Err(error.unwrap_or_else(no_address))
}

impl Family {
    /// The family that `address` belongs to.
    pub fn of(address: &Address) -> Family {
        match address {
            Address::Ip(address) if address.is_ipv4() => Family::V4,
            Address::Ip(_) => Family::V6,
            _ => Family::Unix,
        }
    }
}

#[inline]
fn waiters(kernel: &mut Kernel, id: Id, direction: Direction) -> &mut Waiters {
    match direction {
        Direction::Read => &mut kernel.sockets[id].readers,
        Direction::Write => &mut kernel.sockets[id].writers,
    }
}

impl Socket {
    pub(crate) fn adopt(kernel: &Kernel, id: Id) -> Socket {
        Socket {
            run_id: kernel.run_id,
            id,
        }
    }

    /// Makes a socket on the current node.
    #[track_caller]
    pub fn new(family: Family, kind: Kind) -> Socket {
        kernel::with(|kernel| {
            let id = kernel.open(family, kind, Node::current());
            Socket::adopt(kernel, id)
        })
    }

    /// Makes two Unix sockets that are connected to each other.
    #[track_caller]
    pub fn pair(kind: Kind) -> (Socket, Socket) {
        kernel::with(|kernel| kernel.open_pair(kind).map(|id| Socket::adopt(kernel, id))).into()
    }

    /// Makes a socket that is bound to `address`.
    #[track_caller]
    pub fn bound(address: &Address, kind: Kind) -> io::Result<Socket> {
        let socket = Socket::new(Family::of(address), kind);
        socket.bind(address)?;
        Ok(socket)
    }

    /// Makes a socket that listens on `address`, with the backlog and the reuse that tokio asks for.
    #[track_caller]
    pub fn listening(address: &Address) -> io::Result<Socket> {
        let socket = Socket::new(Family::of(address), Kind::Stream);
        socket.set(Setting::ReuseAddress, 1)?;
        socket.bind(address)?;
        socket.listen(if address.as_ip().is_some() {
            1024
        } else {
            u32::MAX
        })?;
        Ok(socket)
    }

    /// Makes a stream that is connected to `address`.
    pub async fn connected(address: &Address) -> io::Result<Socket> {
        let socket = Socket::new(Family::of(address), Kind::Stream);
        socket.connect(address).await?;
        Ok(socket)
    }

    /// Makes a stream that is connected to the first of `addresses` that answers.
    pub async fn connected_to_any(addresses: Addresses) -> io::Result<Socket> {
        let mut error = None;
        for address in addresses {
            match Socket::connected(&address.into()).await {
                Ok(socket) => return Ok(socket),
                Err(failure) => error = Some(failure),
            }
        }
        Err(error.unwrap_or_else(no_address))
    }

    #[inline(always)]
    pub(crate) fn with<T>(
        &self,
        f: impl FnOnce(&mut Kernel, Id) -> errno::Result<T>,
    ) -> io::Result<T> {
        let (run_id, id) = (self.run_id, self.id);
        match kernel::try_with(|kernel| {
            if kernel.run_id == run_id && kernel.sockets.contains(id) {
                Some(f(kernel, id))
            } else {
                None
            }
        }) {
            Some(Some(Ok(value))) => Ok(value),
            Some(Some(Err(errno))) => Err(errno.into()),
            _ => Err(io::Error::other(
                "this simulated socket was used outside the run that made it",
            )),
        }
    }

    #[inline(always)]
    fn attempt<T>(
        &self,
        wait: Wait<'_, '_>,
        (direction, what): (Direction, &'static str),
        f: impl FnOnce(&mut Kernel, Id) -> errno::Result<T>,
    ) -> Poll<io::Result<T>> {
        let result = self.with(|kernel, id| match (f(kernel, id), wait) {
            (Ok(value), _) => Ok(Some(value)),
            (Err(Errno::WouldBlock), Some(cx)) => {
                ext::waiting_for(what, None);
                waiters(kernel, id, direction).add(cx.waker());
                Ok(None)
            }
            (Err(errno), _) => Err(errno),
        });
        match result {
            Ok(Some(value)) => Poll::Ready(Ok(value)),
            Ok(None) => Poll::Pending,
            Err(error) => Poll::Ready(Err(error)),
        }
    }

    /// Its family and kind.
    pub fn family_and_kind(&self) -> io::Result<(Family, Kind)> {
        self.with(|kernel, id| Ok((kernel.sockets[id].family, kernel.sockets[id].kind)))
    }

    /// Gives it an address. Port 0 picks a free port.
    pub fn bind(&self, address: &Address) -> io::Result<()> {
        self.with(|kernel, id| kernel.bind(id, address))
    }

    /// Starts to take connections. Those beyond the backlog go unanswered, and try again.
    pub fn listen(&self, backlog: u32) -> io::Result<()> {
        self.with(|kernel, id| kernel.listen(id, backlog as usize))
    }

    /// Takes the next connection.
    pub fn accept(&self, wait: Wait<'_, '_>) -> Poll<io::Result<(Socket, Address)>> {
        self.attempt(
            wait,
            (Direction::Read, "a connection to accept"),
            |kernel, id| {
                kernel
                    .accept(id)
                    .map(|(id, peer)| (Socket::adopt(kernel, id), peer))
            },
        )
    }

    /// Starts to connect. For a datagram socket, that is all there is to it.
    pub fn start_connect(&self, address: &Address) -> io::Result<()> {
        self.with(|kernel, id| kernel.connect(id, address))
    }

    /// Learns how connecting went.
    pub fn finish_connect(&self, wait: Wait<'_, '_>) -> Poll<io::Result<()>> {
        self.attempt(
            wait,
            (Direction::Write, "an answer to its connect"),
            Kernel::connected,
        )
    }

    /// Connects.
    pub async fn connect(&self, address: &Address) -> io::Result<()> {
        self.start_connect(address)?;
        // A real connect always waits for the poller, and a loop of retries must let others run.
        dejasim::yield_now().await;
        future::poll_fn(|cx| self.finish_connect(Some(cx))).await
    }

    /// Gives `sink` up to `room` bytes of a stream, in one or two parts. Zero is the stream's end.
    #[inline]
    pub fn read(
        &self,
        wait: Wait<'_, '_>,
        peek: bool,
        room: usize,
        sink: &mut dyn FnMut(&[u8]),
    ) -> Poll<io::Result<usize>> {
        self.attempt(wait, (Direction::Read, "bytes to read"), |kernel, id| {
            kernel.read(id, peek, room, sink)
        })
    }

    /// Like [`read`](Socket::read), into a slice.
    #[inline]
    pub fn read_into(
        &self,
        wait: Wait<'_, '_>,
        peek: bool,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut filled = 0;
        self.read(wait, peek, buffer.len(), &mut |part| {
            buffer[filled..filled + part.len()].copy_from_slice(part);
            filled += part.len();
        })
    }

    /// Writes to a stream as much as fits.
    #[inline]
    pub fn write(&self, wait: Wait<'_, '_>, parts: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        self.attempt(
            wait,
            (
                Direction::Write,
                "room to write: the other end is not reading",
            ),
            |kernel, id| kernel.write(id, parts),
        )
    }

    /// Sends a datagram to `to`, or else to the socket's peer.
    pub fn send(
        &self,
        wait: Wait<'_, '_>,
        bytes: &[u8],
        to: Option<&Address>,
    ) -> Poll<io::Result<usize>> {
        self.attempt(
            wait,
            (Direction::Write, "room for a datagram"),
            |kernel, id| kernel.send(id, bytes, to),
        )
    }

    /// Gives `sink` the next datagram, and returns its sender.
    pub fn receive(
        &self,
        wait: Wait<'_, '_>,
        peek: bool,
        sink: &mut dyn FnMut(&[u8]),
    ) -> Poll<io::Result<Address>> {
        self.attempt(wait, (Direction::Read, "a datagram"), |kernel, id| {
            kernel.receive(id, peek, sink)
        })
    }

    /// Like [`receive`](Socket::receive), into a slice. What does not fit is lost.
    pub fn receive_into(
        &self,
        wait: Wait<'_, '_>,
        peek: bool,
        buffer: &mut [u8],
    ) -> Poll<io::Result<(usize, Address)>> {
        let mut length = 0;
        let from = ready!(self.receive(wait, peek, &mut |datagram| {
            length = datagram.len().min(buffer.len());
            buffer[..length].copy_from_slice(&datagram[..length]);
        }))?;
        Poll::Ready(Ok((length, from)))
    }

    /// Ends one or both directions.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.with(|kernel, id| kernel.shutdown(id, how))
    }

    /// Breaks a stream: both ends get `ConnectionReset`.
    pub fn reset(&self) {
        _ = self.with(|kernel, id| {
            kernel.abort(id);
            Ok(())
        });
    }

    /// What it could do now.
    pub fn readiness(&self) -> io::Result<Readiness> {
        self.with(|kernel, id| Ok(kernel.readiness(id)))
    }

    /// Has the task woken at the next event in `direction`. Errors are events in both.
    pub fn wake_on(&self, cx: &mut Context<'_>, direction: Direction) {
        _ = self.attempt(Some(cx), (direction, "a socket to be ready"), |_, _| {
            Err::<(), _>(Errno::WouldBlock)
        });
    }

    /// Makes it count as not ready in `direction` until the next event.
    pub fn clear_readiness(&self, direction: Direction) {
        _ = self.with(|kernel, id| {
            waiters(kernel, id, direction).muted = true;
            Ok(())
        });
    }

    /// A count that changes whenever something happens in `direction`.
    pub fn events(&self, direction: Direction) -> u32 {
        let count = self.with(|kernel, id| Ok(waiters(kernel, id, direction).events));
        count.unwrap_or(0)
    }

    /// Its own address.
    pub fn local_address(&self) -> io::Result<Address> {
        self.with(|kernel, id| {
            Ok(kernel.sockets[id]
                .local
                .clone()
                .unwrap_or_else(|| kernel.sockets[id].no_address()))
        })
    }

    /// The address that it is connected to.
    pub fn peer_address(&self) -> io::Result<Address> {
        self.with(|kernel, id| kernel.peer_address(id))
    }

    /// Takes the error that waits, if one does.
    pub fn take_error(&self) -> io::Result<Option<io::Error>> {
        self.with(|kernel, id| Ok(kernel.sockets[id].error.take().map(io::Error::from)))
    }

    /// Reads an option.
    pub fn get(&self, setting: Setting) -> io::Result<i32> {
        self.with(|kernel, id| Ok(kernel.sockets[id].get(setting)))
    }

    /// Sets an option.
    pub fn set(&self, setting: Setting, value: i32) -> io::Result<()> {
        self.with(|kernel, id| kernel.sockets[id].set(setting, value))
    }

    /// Joins or leaves a multicast group.
    pub fn set_membership(&self, group: IpAddr, member: bool) -> io::Result<()> {
        self.with(|kernel, id| kernel.set_membership(id, group, member))
    }
}

impl Clone for Socket {
    fn clone(&self) -> Socket {
        _ = self.with(|kernel, id| {
            kernel.sockets[id].handles += 1;
            Ok(())
        });
        Socket {
            run_id: self.run_id,
            id: self.id,
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        _ = self.with(|kernel, id| {
            kernel.release(id);
            Ok(())
        });
    }
}

impl fmt::Debug for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut socket = f.debug_struct("Socket");
        for (name, address) in [
            ("addr", self.local_address()),
            ("peer", self.peer_address()),
        ] {
            if let Ok(address) = address {
                socket.field(name, &format_args!("{address}"));
            }
        }
        socket.finish()
    }
}
