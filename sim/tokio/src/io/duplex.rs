//! `duplex` as a simulated pipe, so that its bytes are traced and the option `faults` reaches it.

use std::io::{IoSlice, Result};
use std::net::Shutdown;
use std::pin::Pin;
use std::task::{Context, Poll};

use dejasim_net::PipeOptions;

use super::{AsyncRead, AsyncWrite, ReadBuf};
use crate::net::source::Source;

/// One end of a [`duplex`].
#[derive(Debug)]
pub struct DuplexStream(End);

#[derive(Debug)]
enum End {
    Simulated(Source),
    /// Made outside a simulation, or with no room at all.
    Plain(tokio_real::io::DuplexStream),
}

/// Two connected streams, each of which holds up to `max_buf_size` unread bytes.
#[track_caller]
pub fn duplex(max_buf_size: usize) -> (DuplexStream, DuplexStream) {
    let ends = if dejasim::ext::in_simulation() && max_buf_size > 0 {
        let ends: [_; 2] = PipeOptions::new()
            .name("a duplex")
            .capacity(max_buf_size)
            .open()
            .into();
        ends.map(|pipe| End::Simulated(Source::unregistered(pipe.into())))
    } else {
        <[_; 2]>::from(tokio_real::io::duplex(max_buf_size)).map(End::Plain)
    };
    ends.map(DuplexStream).into()
}

impl AsyncRead for DuplexStream {
    #[inline]
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>> {
        match &mut self.get_mut().0 {
            End::Simulated(_) if buf.remaining() == 0 => Poll::Ready(Ok(())),
            End::Simulated(source) => source.poll_read(cx, false, buf).map_ok(drop),
            End::Plain(stream) => Pin::new(stream).poll_read(cx, buf),
        }
    }
}

impl AsyncWrite for DuplexStream {
    #[inline]
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    #[inline]
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<Result<usize>> {
        match &mut self.get_mut().0 {
            End::Simulated(source) => match source.poll_write(cx, bufs) {
                Poll::Pending if bufs.iter().all(|buf| buf.is_empty()) => Poll::Ready(Ok(0)),
                written => written,
            },
            End::Plain(stream) => Pin::new(stream).poll_write_vectored(cx, bufs),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        match &mut self.get_mut().0 {
            End::Simulated(source) => Poll::Ready(source.socket.shutdown(Shutdown::Write)),
            End::Plain(stream) => Pin::new(stream).poll_shutdown(cx),
        }
    }
}
