//! The methods that several of tokio's socket types have in common.
//!
//! Each macro takes a type for which `self.source()` gives its `Source`.

/// What the macros' code uses. A module that calls them imports all of it.
pub(crate) mod prelude {
    pub(crate) use std::future::poll_fn;
    pub(crate) use std::io::{Error, IoSlice, IoSliceMut, Result};
    pub(crate) use std::net::Shutdown;
    #[cfg(unix)]
    pub(crate) use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
    pub(crate) use std::pin::Pin;
    pub(crate) use std::task::{Context, Poll, ready};

    pub(crate) use bytes::BufMut;
    pub(crate) use dejasim_net::Address;
    pub(crate) use dejasim_net::socket::{Direction, Family, Kind, Setting, Socket};

    pub(crate) use super::{
        addresses, async_read, async_write, custom_io, datagrams, halves, options, raw_socket,
        readiness, socket_type, std_conversions, stream, try_read, try_write,
    };
    pub(crate) use crate::io::{AsyncRead, AsyncWrite, Interest, ReadBuf, Ready};
    pub(crate) use crate::net::source::{Source, receive_buf};

    /// An address as one family of sockets gives it.
    pub(crate) trait FromAddress: Sized {
        fn from_address(address: Address) -> Result<Self>;
    }

    impl FromAddress for std::net::SocketAddr {
        fn from_address(address: Address) -> Result<Self> {
            address.into_ip()
        }
    }

    /// An option's value, to and from the integer that the socket keeps.
    pub(crate) trait OptionValue {
        fn to_raw(self) -> i32;
        fn from_raw(raw: i32) -> Self;
    }

    impl OptionValue for bool {
        fn to_raw(self) -> i32 {
            self.into()
        }

        fn from_raw(raw: i32) -> bool {
            raw != 0
        }
    }

    impl OptionValue for u32 {
        fn to_raw(self) -> i32 {
            self.try_into().unwrap_or(i32::MAX)
        }

        fn from_raw(raw: i32) -> u32 {
            raw.unsigned_abs()
        }
    }

    impl OptionValue for Option<std::time::Duration> {
        fn to_raw(self) -> i32 {
            self.map_or(-1, |time| time.as_secs().try_into().unwrap_or(i32::MAX))
        }

        fn from_raw(raw: i32) -> Self {
            raw.try_into().ok().map(std::time::Duration::from_secs)
        }
    }
}

macro_rules! socket_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name(pub(crate) Source);

        impl $name {
            #[inline(always)]
            pub(crate) fn source(&self) -> &Source {
                &self.0
            }
        }

        #[cfg(unix)]
        impl AsFd for $name {
            fn as_fd(&self) -> BorrowedFd<'_> {
                self.source().as_fd()
            }
        }

        #[cfg(unix)]
        impl AsRawFd for $name {
            fn as_raw_fd(&self) -> RawFd {
                self.as_fd().as_raw_fd()
            }
        }
    };
}

macro_rules! std_conversions {
    ($name:ident, $std:ty) => {
        impl $name {
            /// Takes over std's socket, which must have been made inside the simulation.
            #[cfg(unix)]
            #[track_caller]
            pub fn from_std(socket: $std) -> Result<$name> {
                Source::from_std(socket).map($name)
            }

            /// Turns it into std's socket, which is not blocking and is still simulated.
            #[cfg(unix)]
            pub fn into_std(self) -> Result<$std> {
                Ok(self.0.into_std())
            }

            /// Takes the error that waits, if one does.
            pub fn take_error(&self) -> Result<Option<Error>> {
                self.0.socket.take_error()
            }
        }

        #[cfg(unix)]
        impl TryFrom<$std> for $name {
            type Error = Error;

            #[track_caller]
            fn try_from(socket: $std) -> Result<$name> {
                $name::from_std(socket)
            }
        }
    };
}

macro_rules! raw_socket {
    ($name:ident) => {
        #[cfg(unix)]
        #[allow(unsafe_code, reason = "the trait's signature")]
        impl FromRawFd for $name {
            unsafe fn from_raw_fd(fd: RawFd) -> $name {
                // SAFETY: the caller gives the descriptor up.
                $name(Source::adopt(unsafe { OwnedFd::from_raw_fd(fd) }))
            }
        }

        #[cfg(unix)]
        impl IntoRawFd for $name {
            fn into_raw_fd(self) -> RawFd {
                self.0.into_std::<OwnedFd>().into_raw_fd()
            }
        }
    };
}

macro_rules! addresses {
    ($name:ty, $address:ty: $($method:ident => $which:ident),*) => {
        impl $name {$(
            #[doc = concat!("The socket's `", stringify!($which), "`.")]
            pub fn $method(&self) -> Result<$address> {
                FromAddress::from_address(self.source().socket.$which()?)
            }
        )*}
    };
    ($name:ty, $address:ty) => {
        addresses!($name, $address: local_addr => local_address, peer_addr => peer_address);
    };
}

macro_rules! options {
    ($name:ident: $($get:ident, $set:ident: $value:ty = $setting:ident;)*) => {
        impl $name {$(
            #[doc = concat!("Reads [`Setting::", stringify!($setting), "`].")]
            pub fn $get(&self) -> Result<$value> {
                self.0.socket.get(Setting::$setting).map(OptionValue::from_raw)
            }

            #[doc = concat!("Sets [`Setting::", stringify!($setting), "`].")]
            pub fn $set(&self, value: $value) -> Result<()> {
                self.0.socket.set(Setting::$setting, value.to_raw())
            }
        )*}
    };
}

macro_rules! readiness {
    ($name:ty: $($interest:ident => $wait:ident $(, $poll:ident)?;)*) => {
        impl $name {
            /// Waits for any of the events in `interest`.
            pub async fn ready(&self, interest: Interest) -> Result<Ready> {
                self.source().ready(interest).await
            }

            $(
                #[doc = concat!("Waits until it is ", stringify!($wait), ".")]
                pub async fn $wait(&self) -> Result<()> {
                    self.ready(Interest::$interest).await.map(drop)
                }

                $(
                    #[doc = concat!("Ready once it is ", stringify!($wait), ".")]
                    pub fn $poll(&self, cx: &mut Context<'_>) -> Poll<Result<()>> {
                        self.source().poll_ready(cx, Interest::$interest).map_ok(drop)
                    }
                )?
            )*
        }
    };
}

macro_rules! custom_io {
    ($name:ident) => {
        impl $name {
            /// Calls `f` if the socket is ready.
            pub fn try_io<R>(
                &self,
                interest: Interest,
                f: impl FnOnce() -> Result<R>,
            ) -> Result<R> {
                self.0.try_io(interest, f)
            }

            /// Calls `f` whenever the socket is ready, until that does not fail with `WouldBlock`.
            pub async fn async_io<R>(
                &self,
                interest: Interest,
                f: impl FnMut() -> Result<R>,
            ) -> Result<R> {
                self.0.async_io(interest, f).await
            }
        }
    };
}

macro_rules! async_read {
    ($name:ty) => {
        impl AsyncRead for $name {
            #[inline]
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<Result<()>> {
                self.source().poll_read(cx, false, buf).map_ok(drop)
            }
        }
    };
}

macro_rules! try_read {
    ($name:ty) => {
        async_read!($name);

        impl $name {
            /// Reads what has come, or fails with `WouldBlock`.
            pub fn try_read(&self, buf: &mut [u8]) -> Result<usize> {
                self.source().now(Direction::Read, |socket, wait| {
                    socket.read_into(wait, false, buf)
                })
            }

            /// Like [`try_read`](Self::try_read), into several buffers.
            pub fn try_read_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> Result<usize> {
                self.source().try_read_vectored(bufs)
            }

            /// Like [`try_read`](Self::try_read), and advances the buffer.
            pub fn try_read_buf<B: BufMut>(&self, buf: &mut B) -> Result<usize> {
                self.source().try_read_buf(buf)
            }
        }
    };
}

/// A pipe's `shutdown` does nothing, and a socket's ends its writing.
macro_rules! async_write {
    ($name:ty, shuts: $shuts:literal) => {
        impl AsyncWrite for $name {
            #[inline]
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<Result<usize>> {
                self.source().poll_write(cx, &[IoSlice::new(buf)])
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<Result<usize>> {
                self.source().poll_write(cx, bufs)
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<()>> {
                Poll::Ready(
                    match $shuts.then(|| self.source().socket.shutdown(Shutdown::Write)) {
                        Some(Err(error)) if error.kind() != std::io::ErrorKind::NotConnected => {
                            Err(error)
                        }
                        _ => Ok(()),
                    },
                )
            }
        }
    };
}

macro_rules! try_write {
    ($name:ty, shuts: $shuts:literal) => {
        async_write!($name, shuts: $shuts);

        impl $name {
            /// Writes what fits, or fails with `WouldBlock`.
            pub fn try_write(&self, buf: &[u8]) -> Result<usize> {
                self.try_write_vectored(&[IoSlice::new(buf)])
            }

            /// Like [`try_write`](Self::try_write), from several buffers.
            pub fn try_write_vectored(&self, bufs: &[IoSlice<'_>]) -> Result<usize> {
                self.source().now(Direction::Write, |socket, wait| socket.write(wait, bufs))
            }
        }
    };
}

macro_rules! halves {
    ($stream:ident, $address:ty: $($read:ty, $write:ty;)*) => {$(
        halves!(@half $stream, $address, $read);
        readiness!($read: READABLE => readable;);
        try_read!($read);
        halves!(@half $stream, $address, $write);
        readiness!($write: WRITABLE => writable;);
        try_write!($write, shuts: true);
    )*};
    (@half $stream:ident, $address:ty, $half:ty) => {
        addresses!($half, $address);

        impl $half {
            #[inline(always)]
            fn source(&self) -> &Source {
                &self.stream.0
            }
        }

        impl AsRef<$stream> for $half {
            fn as_ref(&self) -> &$stream {
                &self.stream
            }
        }
    };
}

/// All that `TcpStream` and `UnixStream` share, their four kinds of half included.
macro_rules! stream {
    ($name:ident, $std:ty, $address:ty) => {
        std_conversions!($name, $std);
        addresses!($name, $address);
        readiness!($name: READABLE => readable, poll_read_ready; WRITABLE => writable, poll_write_ready;);
        custom_io!($name);
        try_read!($name);
        try_write!($name, shuts: true);
        halves!($name, $address: ReadHalf<'_>, WriteHalf<'_>; OwnedReadHalf, OwnedWriteHalf;);

        impl $name {
            /// Lends out its two directions.
            pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
                (ReadHalf { stream: self }, WriteHalf { stream: self })
            }

            /// Turns it into its two directions.
            pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
                let stream = std::sync::Arc::new(self);
                (OwnedReadHalf { stream: stream.clone() }, OwnedWriteHalf { stream, shuts: true })
            }
        }

        impl AsRef<Self> for $name {
            fn as_ref(&self) -> &Self {
                self
            }
        }

        /// The borrowed reading half of a stream.
        #[derive(Debug)]
        pub struct ReadHalf<'a> {
            stream: &'a $name,
        }

        /// The borrowed writing half of a stream.
        #[derive(Debug)]
        pub struct WriteHalf<'a> {
            stream: &'a $name,
        }

        /// The reading half of a stream.
        #[derive(Debug)]
        pub struct OwnedReadHalf {
            stream: std::sync::Arc<$name>,
        }

        /// The writing half of a stream. Dropping it ends the writing.
        #[derive(Debug)]
        pub struct OwnedWriteHalf {
            stream: std::sync::Arc<$name>,
            shuts: bool,
        }

        /// The halves were not of one stream.
        #[derive(Debug)]
        pub struct ReuniteError(pub OwnedReadHalf, pub OwnedWriteHalf);

        impl std::fmt::Display for ReuniteError {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("tried to reunite halves that are not from the same socket")
            }
        }

        impl std::error::Error for ReuniteError {}

        impl OwnedReadHalf {
            /// Puts the stream together again.
            pub fn reunite(self, other: OwnedWriteHalf) -> std::result::Result<$name, ReuniteError> {
                if !std::sync::Arc::ptr_eq(&self.stream, &other.stream) {
                    return Err(ReuniteError(self, other));
                }
                other.forget();
                Ok(std::sync::Arc::into_inner(self.stream).expect("a stream has two halves"))
            }
        }

        impl OwnedWriteHalf {
            /// Puts the stream together again.
            pub fn reunite(self, other: OwnedReadHalf) -> std::result::Result<$name, ReuniteError> {
                other.reunite(self)
            }

            /// Drops it without ending the writing.
            pub fn forget(mut self) {
                self.shuts = false;
            }
        }

        impl Drop for OwnedWriteHalf {
            fn drop(&mut self) {
                if self.shuts {
                    _ = self.source().socket.shutdown(Shutdown::Write);
                }
            }
        }
    };
}

/// All that `UdpSocket` and `UnixDatagram` share.
macro_rules! datagrams {
    ($name:ident, $std:ty, $address:ty) => {
        std_conversions!($name, $std);
        addresses!($name, $address);
        readiness!($name: READABLE => readable, poll_recv_ready; WRITABLE => writable, poll_send_ready;);
        custom_io!($name);

        impl $name {
            fn with_sender((length, from): (usize, Address)) -> Result<(usize, $address)> {
                Ok((length, FromAddress::from_address(from)?))
            }

            /// Sends a datagram to the peer.
            pub async fn send(&self, buf: &[u8]) -> Result<usize> {
                poll_fn(|cx| self.poll_send(cx, buf)).await
            }

            /// The poll behind [`send`](Self::send).
            pub fn poll_send(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<Result<usize>> {
                self.0.poll(cx, Direction::Write, |socket, wait| socket.send(wait, buf, None))
            }

            /// Like [`send`](Self::send), but fails with `WouldBlock` rather than wait.
            pub fn try_send(&self, buf: &[u8]) -> Result<usize> {
                self.0.now(Direction::Write, |socket, wait| socket.send(wait, buf, None))
            }

            /// Receives a datagram. What does not fit is lost.
            pub async fn recv(&self, buf: &mut [u8]) -> Result<usize> {
                Ok(self.recv_from(buf).await?.0)
            }

            /// The poll behind [`recv`](Self::recv).
            pub fn poll_recv(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<Result<()>> {
                self.0.poll_receive(cx, false, buf).map_ok(drop)
            }

            /// Like [`recv`](Self::recv), but fails with `WouldBlock` rather than wait.
            pub fn try_recv(&self, buf: &mut [u8]) -> Result<usize> {
                Ok(self.try_recv_from(buf)?.0)
            }

            /// Like [`recv`](Self::recv), and advances the buffer.
            pub async fn recv_buf<B: BufMut>(&self, buf: &mut B) -> Result<usize> {
                Ok(self.recv_buf_from(buf).await?.0)
            }

            /// Like [`try_recv`](Self::try_recv), and advances the buffer.
            pub fn try_recv_buf<B: BufMut>(&self, buf: &mut B) -> Result<usize> {
                Ok(self.try_recv_buf_from(buf)?.0)
            }

            /// Receives a datagram, and says who sent it.
            pub async fn recv_from(&self, buf: &mut [u8]) -> Result<(usize, $address)> {
                Self::with_sender(poll_fn(|cx| self.0.poll(cx, Direction::Read, |socket, wait| socket.receive_into(wait, false, buf))).await?)
            }

            /// The poll behind [`recv_from`](Self::recv_from).
            pub fn poll_recv_from(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<Result<$address>> {
                Poll::Ready(FromAddress::from_address(ready!(self.0.poll_receive(cx, false, buf))?))
            }

            /// Like [`recv_from`](Self::recv_from), but fails with `WouldBlock` rather than wait.
            pub fn try_recv_from(&self, buf: &mut [u8]) -> Result<(usize, $address)> {
                Self::with_sender(self.0.now(Direction::Read, |socket, wait| socket.receive_into(wait, false, buf))?)
            }

            /// Like [`recv_from`](Self::recv_from), and advances the buffer.
            pub async fn recv_buf_from<B: BufMut>(&self, buf: &mut B) -> Result<(usize, $address)> {
                Self::with_sender(poll_fn(|cx| self.0.poll(cx, Direction::Read, |socket, wait| receive_buf(socket, wait, buf))).await?)
            }

            /// Like [`try_recv_from`](Self::try_recv_from), and advances the buffer.
            pub fn try_recv_buf_from<B: BufMut>(&self, buf: &mut B) -> Result<(usize, $address)> {
                Self::with_sender(self.0.now(Direction::Read, |socket, wait| receive_buf(socket, wait, buf))?)
            }
        }
    };
}

pub(crate) use {
    addresses, async_read, async_write, custom_io, datagrams, halves, options, raw_socket,
    readiness, socket_type, std_conversions, stream, try_read, try_write,
};
