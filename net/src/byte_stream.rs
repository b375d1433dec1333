//! futures' I/O traits for a wrapper of a stream socket, and for a reference to one.

macro_rules! byte_stream {
    ($name:ty) => {
        $crate::byte_stream::byte_stream!(@for $name);
        $crate::byte_stream::byte_stream!(@for &$name);
    };
    (@for $name:ty) => {
        const _: () = {
            use std::io::{IoSlice, Result};
            use std::pin::Pin;
            use std::task::{Context, Poll, ready};

            impl futures_io::AsyncRead for $name {
                #[inline]
                fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<Result<usize>> {
                    ready!(dejasim::ext::poll_budget(cx));
                    self.0.read_into(Some(cx), false, buffer)
                }
            }

            impl futures_io::AsyncWrite for $name {
                #[inline]
                fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<Result<usize>> {
                    self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
                }

                #[inline]
                fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context<'_>, parts: &[IoSlice<'_>]) -> Poll<Result<usize>> {
                    ready!(dejasim::ext::poll_budget(cx));
                    self.0.write(Some(cx), parts)
                }

                fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<()>> {
                    Poll::Ready(Ok(()))
                }

                fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<()>> {
                    Poll::Ready(self.0.shutdown(std::net::Shutdown::Write))
                }
            }
        };
    };
}
pub(crate) use byte_stream;
