//! The standard streams of the simulated process that uses them.

use std::io::Result;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use dejasim_net::process;

use super::{AsyncRead, AsyncWrite, ReadBuf};
use crate::net::source::spending;

macro_rules! standard_streams {
    ($($(#[$doc:meta])* $name:ident, $function:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name(std::io::$name);

        $(#[$doc])*
        pub fn $function() -> $name {
            $name(std::io::$function())
        }

        impl AsRawFd for $name {
            fn as_raw_fd(&self) -> RawFd {
                self.0.as_raw_fd()
            }
        }

        impl AsFd for $name {
            fn as_fd(&self) -> BorrowedFd<'_> {
                self.0.as_fd()
            }
        }
    )*};
}

standard_streams! {
    /// The process's input. The test's own is empty.
    Stdin, stdin;
    /// The process's output. The test's own goes into the trace.
    Stdout, stdout;
    /// The process's error output. The test's own goes into the trace.
    Stderr, stderr;
}

impl AsyncRead for Stdin {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>> {
        let length = ready!(spending(cx, |cx| process::stdin()
            .poll_read(cx, buf.initialize_unfilled())))?;
        buf.advance(length);
        Poll::Ready(Ok(()))
    }
}

macro_rules! outputs {
    ($($name:ident, $function:ident;)*) => {$(
        impl AsyncWrite for $name {
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<Result<usize>> {
                spending(cx, |cx| process::$function().poll_write(cx, buf))
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                self.poll_flush(cx)
            }
        }
    )*};
}

outputs! {
    Stdout, stdout;
    Stderr, stderr;
}
