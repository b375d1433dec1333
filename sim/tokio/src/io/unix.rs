//! Readiness of file descriptors. Those of simulated sockets work, and a real one is `unsupported`.

use std::error::Error;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::task::{Context, Poll};
use std::{fmt, io};

use dejasim_net::socket::Direction;

use super::{Interest, Ready};
use crate::net::source::{Source, would_block};

/// Waits for the descriptor of `T` to be ready.
pub struct AsyncFd<T: AsRawFd> {
    source: Source,
    inner: T,
}

/// Shows that an [`AsyncFd`] is ready.
#[must_use = "say whether the readiness was used up, by calling a method"]
#[derive(Debug)]
pub struct AsyncFdReadyGuard<'a, T: AsRawFd> {
    owner: &'a AsyncFd<T>,
    ready: Ready,
    /// The counts of events by direction, when it was made.
    events: [u32; 2],
}

/// Like [`AsyncFdReadyGuard`], with mutable access.
#[must_use = "say whether the readiness was used up, by calling a method"]
#[derive(Debug)]
pub struct AsyncFdReadyMutGuard<'a, T: AsRawFd> {
    owner: &'a mut AsyncFd<T>,
    ready: Ready,
    /// The counts of events by direction, when it was made.
    events: [u32; 2],
}

/// The operation would have blocked.
#[derive(Debug)]
pub struct TryIoError(());

/// A descriptor could not be registered.
pub struct AsyncFdRegisterError<T>(T, io::Error);

/// The earlier name of [`AsyncFdRegisterError`].
pub type AsyncFdTryNewError<T> = AsyncFdRegisterError<T>;

const BOTH: Interest = Interest::READABLE.add(Interest::WRITABLE);

impl<T: AsRawFd> AsyncFd<T> {
    /// Starts to watch `inner`.
    #[track_caller]
    pub fn new(inner: T) -> io::Result<Self> {
        Self::with_interest(inner, BOTH)
    }

    /// Starts to watch `inner`.
    #[track_caller]
    pub fn with_interest(inner: T, interest: Interest) -> io::Result<Self> {
        Ok(Self::try_with_interest(inner, interest)?)
    }

    /// Starts to watch `inner`.
    #[track_caller]
    pub fn try_new(inner: T) -> Result<Self, AsyncFdRegisterError<T>> {
        Self::try_with_interest(inner, BOTH)
    }

    /// Starts to watch `inner`.
    #[track_caller]
    pub fn try_with_interest(inner: T, _: Interest) -> Result<Self, AsyncFdRegisterError<T>> {
        match Source::watching(inner.as_raw_fd()) {
            Ok(source) => Ok(AsyncFd { source, inner }),
            Err(error) => Err(AsyncFdRegisterError(inner, error)),
        }
    }

    /// Starts to watch `inner`.
    ///
    /// # Safety
    /// The descriptor must stay open while this lives.
    #[allow(unsafe_code, reason = "tokio's signature")]
    #[track_caller]
    pub unsafe fn register(inner: T) -> Result<Self, AsyncFdRegisterError<T>> {
        Self::try_new(inner)
    }

    /// Starts to watch `inner`.
    ///
    /// # Safety
    /// The descriptor must stay open while this lives.
    #[allow(unsafe_code, reason = "tokio's signature")]
    #[track_caller]
    pub unsafe fn register_with_interest(
        inner: T,
        interest: Interest,
    ) -> Result<Self, AsyncFdRegisterError<T>> {
        Self::try_with_interest(inner, interest)
    }

    /// The watched value.
    pub fn get_ref(&self) -> &T {
        &self.inner
    }

    /// The watched value.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.inner
    }

    /// Stops watching.
    pub fn into_inner(self) -> T {
        self.inner
    }

    /// Calls `f` whenever the descriptor is ready, until that does not fail with `WouldBlock`.
    pub async fn async_io<R>(
        &self,
        interest: Interest,
        mut f: impl FnMut(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.source.async_io(interest, || f(&self.inner)).await
    }

    /// Like [`async_io`](Self::async_io), with mutable access.
    pub async fn async_io_mut<R>(
        &mut self,
        interest: Interest,
        mut f: impl FnMut(&mut T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.source.async_io(interest, || f(&mut self.inner)).await
    }

    /// Calls `f` if the descriptor is ready.
    pub fn try_io<R>(
        &self,
        interest: Interest,
        f: impl FnOnce(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.source.try_io(interest, || f(&self.inner))
    }

    /// Like [`try_io`](Self::try_io), with mutable access.
    pub fn try_io_mut<R>(
        &mut self,
        interest: Interest,
        f: impl FnOnce(&mut T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.source.try_io(interest, || f(&mut self.inner))
    }
}

macro_rules! guard {
    ($guard:ident, [$($mutable:tt)?], $ready:ident, $readable:ident, $writable:ident, $poll_read:ident, $poll_write:ident) => {
        impl<T: AsRawFd> AsyncFd<T> {
            /// Waits for any of the events in `interest`.
            pub async fn $ready(&$($mutable)? self, interest: Interest) -> io::Result<$guard<'_, T>> {
                Ok($guard { ready: self.source.ready(interest).await?, events: self.source.events(), owner: self })
            }

            /// Waits until a read would not block.
            pub async fn $readable(&$($mutable)? self) -> io::Result<$guard<'_, T>> {
                self.$ready(Interest::READABLE).await
            }

            /// Waits until a write would not block.
            pub async fn $writable(&$($mutable)? self) -> io::Result<$guard<'_, T>> {
                self.$ready(Interest::WRITABLE).await
            }

            /// Ready once a read would not block.
            pub fn $poll_read<'a>(&'a $($mutable)? self, cx: &mut Context<'_>) -> Poll<io::Result<$guard<'a, T>>> {
                self.source.poll_ready(cx, Interest::READABLE).map_ok(|ready| $guard { ready, events: self.source.events(), owner: self })
            }

            /// Ready once a write would not block.
            pub fn $poll_write<'a>(&'a $($mutable)? self, cx: &mut Context<'_>) -> Poll<io::Result<$guard<'a, T>>> {
                self.source.poll_ready(cx, Interest::WRITABLE).map_ok(|ready| $guard { ready, events: self.source.events(), owner: self })
            }
        }

        impl<T: AsRawFd> $guard<'_, T> {
            /// Says that the readiness is used up.
            pub fn clear_ready(&mut self) {
                self.clear_ready_matching(Ready::ALL);
            }

            /// Says that part of the readiness is used up.
            pub fn clear_ready_matching(&mut self, ready: Ready) {
                // What came since the guard was made is kept.
                let cleared = self.ready & ready;
                for (direction, was_ready) in [(Direction::Read, cleared.is_readable()), (Direction::Write, cleared.is_writable())] {
                    if was_ready && self.owner.source.socket.events(direction) == self.events[direction as usize] {
                        self.owner.source.clear_readiness(direction);
                    }
                }
                self.ready = self.ready - ready;
            }

            /// Says that the readiness is not used up.
            pub fn retain_ready(&mut self) {}

            /// The events that were found.
            pub fn ready(&self) -> Ready {
                self.ready
            }

            fn settle<R>(&mut self, result: io::Result<R>) -> Result<io::Result<R>, TryIoError> {
                if !would_block(&result) {
                    return Ok(result);
                }
                self.clear_ready();
                Err(TryIoError(()))
            }
        }
    };
}

guard!(
    AsyncFdReadyGuard,
    [],
    ready,
    readable,
    writable,
    poll_read_ready,
    poll_write_ready
);
guard!(AsyncFdReadyMutGuard, [mut], ready_mut, readable_mut, writable_mut, poll_read_ready_mut, poll_write_ready_mut);

impl<'a, T: AsRawFd> AsyncFdReadyGuard<'a, T> {
    /// Calls `f`, and clears the readiness if that would block.
    pub fn try_io<R>(
        &mut self,
        f: impl FnOnce(&'a AsyncFd<T>) -> io::Result<R>,
    ) -> Result<io::Result<R>, TryIoError> {
        self.settle(f(self.owner))
    }

    /// The [`AsyncFd`].
    pub fn get_ref(&self) -> &'a AsyncFd<T> {
        self.owner
    }

    /// The watched value.
    pub fn get_inner(&self) -> &'a T {
        &self.owner.inner
    }
}

impl<T: AsRawFd> AsyncFdReadyMutGuard<'_, T> {
    /// Calls `f`, and clears the readiness if that would block.
    pub fn try_io<R>(
        &mut self,
        f: impl FnOnce(&mut AsyncFd<T>) -> io::Result<R>,
    ) -> Result<io::Result<R>, TryIoError> {
        let result = f(self.owner);
        self.settle(result)
    }

    /// The [`AsyncFd`].
    pub fn get_ref(&self) -> &AsyncFd<T> {
        self.owner
    }

    /// The [`AsyncFd`].
    pub fn get_mut(&mut self) -> &mut AsyncFd<T> {
        self.owner
    }

    /// The watched value.
    pub fn get_inner(&self) -> &T {
        &self.owner.inner
    }

    /// The watched value.
    pub fn get_inner_mut(&mut self) -> &mut T {
        &mut self.owner.inner
    }
}

impl<T: AsRawFd> AsRawFd for AsyncFd<T> {
    fn as_raw_fd(&self) -> RawFd {
        self.inner.as_raw_fd()
    }
}

impl<T: AsRawFd> AsFd for AsyncFd<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.source.as_fd()
    }
}

impl<T: AsRawFd + fmt::Debug> fmt::Debug for AsyncFd<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncFd")
            .field("inner", &self.inner)
            .finish()
    }
}

impl<T> AsyncFdRegisterError<T> {
    /// The value, and why it could not be registered.
    pub fn into_parts(self) -> (T, io::Error) {
        (self.0, self.1)
    }
}

impl<T> fmt::Display for AsyncFdRegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.1.fmt(f)
    }
}

impl<T> fmt::Debug for AsyncFdRegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.1.fmt(f)
    }
}

impl<T> Error for AsyncFdRegisterError<T> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.1)
    }
}

impl<T> From<AsyncFdRegisterError<T>> for io::Error {
    fn from(error: AsyncFdRegisterError<T>) -> io::Error {
        error.1
    }
}
