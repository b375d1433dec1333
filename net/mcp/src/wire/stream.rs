//! An end of a watched pipe.

use super::{Wire, state::Lane};
use futures::{AsyncRead, AsyncWrite};
use std::task::{Context, Poll, ready};
use std::{fmt, io, pin::Pin};

/// One end of [`Wire::pipe`]. It has the I/O traits of both futures and tokio.
pub struct Stream {
    pipe: dejasim_net::Pipe,
    wire: Wire,
    /// The lane that it reads.
    lane: Lane,
    bytes_read: u64,
}

impl Stream {
    pub(super) fn new(pipe: dejasim_net::Pipe, wire: &Wire, lane: Lane) -> Stream {
        wire.state().mark_read(lane, 0);
        Stream {
            pipe,
            wire: wire.clone(),
            lane,
            bytes_read: 0,
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Stream({} end of link {})",
            self.lane.from.other(),
            self.lane.link
        )
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        // A buffered reader takes bytes early. Asking for more shows that it is through with them.
        self.wire.state().mark_read(self.lane, self.bytes_read);
        let count = ready!(Pin::new(&mut self.pipe).poll_read(cx, buffer))?;
        self.bytes_read += count as u64;
        Poll::Ready(Ok(count))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.pipe).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.pipe).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.pipe).poll_close(cx)
    }
}

#[cfg(feature = "tokio")]
impl tokio::io::AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut tokio::io::ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let count = ready!(AsyncRead::poll_read(self, cx, buffer.initialize_unfilled()))?;
        buffer.advance(count);
        Poll::Ready(Ok(()))
    }
}

#[cfg(feature = "tokio")]
impl tokio::io::AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        AsyncWrite::poll_write(self, cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        AsyncWrite::poll_flush(self, cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        AsyncWrite::poll_close(self, cx)
    }
}
