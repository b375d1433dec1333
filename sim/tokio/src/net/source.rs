//! A simulated socket as tokio's types use it: with the budget, readiness, and a descriptor.

use std::fmt;
use std::future::poll_fn;
use std::io::{Error, ErrorKind, IoSlice, IoSliceMut, Result};
#[cfg(unix)]
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
#[cfg(unix)]
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use bytes::BufMut;
use dejasim::ext::{self, Group};
use dejasim_net::Address;
#[cfg(unix)]
use dejasim_net::socket::Descriptor;
use dejasim_net::socket::{Direction, Family, Kind, Setting, Socket, Wait, at_once};

use crate::io::{Interest, ReadBuf, Ready};
use crate::runtime::context;
use crate::task::coop;

pub(crate) struct Source {
    pub socket: Socket,
    /// The tasks of the runtime whose driver it would be registered with.
    runtime: Option<Group>,
    /// As in tokio, a direction that was seen ready counts as ready until an operation finds that it
    /// is not. So `readable` can be followed by `WouldBlock`, as it can on a real socket.
    assumed: [AtomicBool; 2],
    /// Counts calls of `ready`, round and round.
    looks: AtomicU8,
    /// Made when it is first asked for.
    #[cfg(unix)]
    descriptor: OnceLock<Descriptor>,
}

/// Polls one operation at the price of one unit of the budget.
#[inline]
pub(crate) fn spending<T>(
    cx: &mut Context<'_>,
    poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    let spent = ready!(coop::poll_proceed(cx));
    let output = ready!(poll(cx));
    spent.made_progress();
    Poll::Ready(output)
}

impl Source {
    pub fn unregistered(socket: Socket) -> Source {
        Source {
            socket,
            runtime: None,
            assumed: Default::default(),
            looks: AtomicU8::new(0),
            #[cfg(unix)]
            descriptor: OnceLock::new(),
        }
    }

    /// A socket that needs no runtime yet.
    pub fn blank(family: Family, kind: Kind) -> Result<Source> {
        context::require_simulation();
        let socket = Socket::new(family, kind);
        socket.set(Setting::NonBlocking, 1)?;
        Ok(Source::unregistered(socket))
    }

    #[track_caller]
    pub fn new(socket: Socket) -> Result<Source> {
        Source::unregistered(socket).register()
    }

    /// tokio lets the first read of an accepted stream try its luck.
    pub fn accepted(socket: Socket) -> Result<Source> {
        Source::new(socket).inspect(|source| source.assume(Direction::Read, true))
    }

    /// Checks for the runtime before `open` needs a simulation, so that tokio's panic comes first.
    #[track_caller]
    pub fn open(open: impl FnOnce() -> Result<Socket>) -> Result<Source> {
        context::require_io();
        Source::new(open()?)
    }

    #[cfg(unix)]
    #[track_caller]
    pub fn pair<T>(kind: Kind, wrap: fn(Source) -> T) -> Result<(T, T)> {
        context::require_io();
        let (near, far) = Socket::pair(kind);
        Ok((wrap(Source::new(near)?), wrap(Source::new(far)?)))
    }

    #[track_caller]
    pub fn register(mut self) -> Result<Source> {
        context::require_io();
        let groups = context::with_runtime(|runtime| runtime.0.groups).flatten();
        self.runtime = groups.map(|groups| groups.tasks);
        self.check_runtime()?;
        self.socket.set(Setting::NonBlocking, 1)?;
        Ok(self)
    }

    fn check_runtime(&self) -> Result<()> {
        // A real driver outlives the polls that were under way when its runtime was dropped.
        if self.runtime.is_some_and(Group::is_dead) && !Group::current().is_dead() {
            Err(Error::other(context::SHUT_DOWN))
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    pub fn assume(&self, direction: Direction, ready: bool) {
        self.assumed[direction as usize].store(ready, Relaxed);
    }

    pub fn clear_readiness(&self, direction: Direction) {
        self.assume(direction, false);
        self.socket.clear_readiness(direction);
    }

    #[cfg(unix)]
    pub fn events(&self) -> [u32; 2] {
        [Direction::Read, Direction::Write].map(|direction| self.socket.events(direction))
    }

    fn readiness(&self, interest: Interest) -> Result<Ready> {
        let mut state = self.socket.readiness()?;
        for (direction, ready) in [
            (Direction::Read, &mut state.readable),
            (Direction::Write, &mut state.writable),
        ] {
            *ready |= self.assumed[direction as usize].load(Relaxed);
            self.assume(direction, *ready);
        }
        Ok(interest.select(state))
    }

    /// Does an operation that may wait. Only a wait needs the runtime to be alive.
    #[inline]
    pub fn poll<T>(
        &self,
        cx: &mut Context<'_>,
        direction: Direction,
        operation: impl FnOnce(&Socket, Wait<'_, '_>) -> Poll<Result<T>>,
    ) -> Poll<Result<T>> {
        spending(cx, |cx| {
            let poll = operation(&self.socket, Some(cx));
            if poll.is_pending() {
                self.assume(direction, false);
                self.check_runtime()?;
            }
            poll
        })
    }

    pub fn now<T>(
        &self,
        direction: Direction,
        operation: impl FnOnce(&Socket, Wait<'_, '_>) -> Poll<Result<T>>,
    ) -> Result<T> {
        let result = at_once(operation(&self.socket, None));
        self.assume(direction, !would_block(&result));
        result
    }

    #[inline]
    pub fn poll_read(
        &self,
        cx: &mut Context<'_>,
        peek: bool,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<usize>> {
        let room = buf.remaining();
        let length = ready!(self.poll(cx, Direction::Read, |socket, wait| socket.read(
            wait,
            peek,
            room,
            &mut |part| buf.put_slice(part)
        )))?;
        // A short read shows that nothing is left.
        self.assume(Direction::Read, length == room);
        Poll::Ready(Ok(length))
    }

    #[inline]
    pub fn poll_write(&self, cx: &mut Context<'_>, parts: &[IoSlice<'_>]) -> Poll<Result<usize>> {
        self.poll(cx, Direction::Write, |socket, wait| {
            socket.write(wait, parts)
        })
    }

    pub fn try_read_buf(&self, buf: &mut impl BufMut) -> Result<usize> {
        self.now(Direction::Read, |socket, wait| {
            socket.read(wait, false, buf.chunk_mut().len(), &mut |part| {
                buf.put_slice(part)
            })
        })
    }

    pub fn try_read_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> Result<usize> {
        let (room, mut bytes) = (bufs.iter().map(|buf| buf.len()).sum(), Vec::new());
        self.now(Direction::Read, |socket, wait| {
            socket.read(wait, false, room, &mut |part| bytes.extend(part))
        })?;
        std::io::Read::read_vectored(&mut bytes.as_slice(), bufs)
    }

    pub fn poll_receive(
        &self,
        cx: &mut Context<'_>,
        peek: bool,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<Address>> {
        self.poll(cx, Direction::Read, |socket, wait| {
            socket.receive(wait, peek, &mut |datagram| {
                buf.put_slice(&datagram[..datagram.len().min(buf.remaining())])
            })
        })
    }

    pub fn poll_ready(&self, cx: &mut Context<'_>, interest: Interest) -> Poll<Result<Ready>> {
        spending(cx, |cx| self.look(cx, interest))
    }

    /// As in tokio, this spends no budget. A loop around it that real tokio would leave to other
    /// threads has to yield here, though, so one look in many does.
    pub async fn ready(&self, interest: Interest) -> Result<Ready> {
        if self.looks.fetch_add(1, Relaxed) == u8::MAX {
            coop::consume_budget().await;
        }
        ext::preemption_point();
        poll_fn(|cx| self.look(cx, interest)).await
    }

    fn look(&self, cx: &mut Context<'_>, interest: Interest) -> Poll<Result<Ready>> {
        let ready = self.readiness(interest)?;
        if !ready.is_empty() {
            return Poll::Ready(Ok(ready));
        }
        self.check_runtime()?;
        directions(interest).for_each(|direction| self.socket.wake_on(cx, direction));
        Poll::Pending
    }

    pub fn try_io<R>(&self, interest: Interest, f: impl FnOnce() -> Result<R>) -> Result<R> {
        if self.readiness(interest)?.is_empty() {
            return Err(ErrorKind::WouldBlock.into());
        }
        let result = f();
        for direction in directions(interest).filter(|_| would_block(&result)) {
            self.clear_readiness(direction);
        }
        result
    }

    pub async fn async_io<R>(
        &self,
        interest: Interest,
        mut f: impl FnMut() -> Result<R>,
    ) -> Result<R> {
        loop {
            poll_fn(|cx| self.poll_ready(cx, interest)).await?;
            let result = self.try_io(interest, &mut f);
            if !would_block(&result) {
                return result;
            }
        }
    }
}

pub(crate) fn would_block<T>(result: &Result<T>) -> bool {
    matches!(result, Err(error) if error.kind() == ErrorKind::WouldBlock)
}

/// Receives a datagram into the room that `buf` has.
pub(crate) fn receive_buf(
    socket: &Socket,
    wait: Wait<'_, '_>,
    buf: &mut impl BufMut,
) -> Poll<Result<(usize, Address)>> {
    let mut length = buf.chunk_mut().len();
    let from = ready!(socket.receive(wait, false, &mut |datagram| {
        length = length.min(datagram.len());
        buf.put_slice(&datagram[..length]);
    }))?;
    Poll::Ready(Ok((length, from)))
}

/// An error wakes readers, so an interest in neither direction waits with them.
fn directions(interest: Interest) -> impl Iterator<Item = Direction> {
    let read = interest.is_readable() || !interest.is_writable();
    [
        read.then_some(Direction::Read),
        interest.is_writable().then_some(Direction::Write),
    ]
    .into_iter()
    .flatten()
}

#[cfg(unix)]
const REAL_DESCRIPTOR: &str = "a real socket or file was handed to tokio's reactor, and no seed decides when it is ready; only stream and datagram sockets that the test itself makes are simulated, and a file needs tokio::fs";

#[cfg(unix)]
impl Source {
    #[track_caller]
    pub fn adopt(fd: impl Into<OwnedFd>) -> Source {
        context::require_simulation();
        let Some((descriptor, socket)) = Descriptor::adopt(fd.into()) else {
            ext::unsupported(REAL_DESCRIPTOR)
        };
        Source {
            descriptor: descriptor.into(),
            ..Source::unregistered(socket)
        }
    }

    #[track_caller]
    pub fn from_std(fd: impl Into<OwnedFd>) -> Result<Source> {
        context::require_io();
        Source::adopt(fd).register()
    }

    #[track_caller]
    pub fn watching(fd: RawFd) -> Result<Source> {
        context::require_io();
        let Some(socket) = Descriptor::socket_of(fd) else {
            ext::unsupported(REAL_DESCRIPTOR)
        };
        Source::new(socket)
    }

    pub fn into_std<T: From<OwnedFd>>(self) -> T {
        let descriptor = self
            .descriptor
            .into_inner()
            .unwrap_or_else(|| Descriptor::new(self.socket));
        OwnedFd::from(descriptor).into()
    }
}

#[cfg(unix)]
impl AsFd for Source {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor
            .get_or_init(|| Descriptor::new(self.socket.clone()))
            .as_fd()
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.socket.fmt(f)
    }
}
