//! What `UdpSocket` and `UnixDatagram` share.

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

pub(crate) use datagrams;
