//! Waiting for readiness, reading and writing.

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

pub(crate) use {async_read, async_write, custom_io, readiness, try_read, try_write};
