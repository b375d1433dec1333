//! The wire on a child's stdin and stdout, from the parent's side or from the child's.

use super::{Stream, Wire, relay};
use crate::{Side, framing::Framing};
use dejasim_net::process::{self, Child};
use futures::{AsyncRead, AsyncWrite, channel::oneshot};
use std::process::{Command, Stdio};
use std::task::{Context, Poll};
use std::{io, pin::Pin, rc::Rc};

impl Wire {
    /// Starts a registered program as the server. Returns the client's end, and the process.
    pub fn child(&self, command: &mut Command) -> io::Result<(Stream, Child)> {
        let mut child = process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let (source, sink) = (
            child.stdout.take().expect("it is piped"),
            child.stdin.take(),
        );
        let link = self.new_link();
        let (client, to_client) = self.end(link, Side::Client);
        let to_server = Halves {
            source,
            sink: sink.map(|sink| (sink, ())),
        };
        relay::start(self, Framing::Lines, link, to_client, to_server);
        Ok((client, child))
    }

    /// Registers a program for a client to spawn. `serve` is its `main`, and is given its stdin and
    /// stdout. The process ends when the stream is closed or dropped and all of it has been passed on.
    pub fn program<F: Future + 'static>(&self, name: &str, serve: impl Fn(Stream) -> F + 'static) {
        let (wire, serve) = (self.clone(), Rc::new(serve));
        process::register(name, move |_| {
            let (wire, serve) = (wire.clone(), serve.clone());
            async move {
                let (link, (open, closed)) = (wire.new_link(), oneshot::channel::<()>());
                let (server, to_server) = wire.end(link, Side::Server);
                let (source, sink) = (process::stdin(), Some((process::stdout(), open)));
                relay::start(
                    &wire,
                    Framing::Lines,
                    link,
                    Halves { source, sink },
                    to_server,
                );
                dejasim::spawn(serve(server));
                _ = closed.await;
            }
        });
    }
}

/// Two one-way streams as one. Closing drops the sink, and the guard beside it.
struct Halves<Source, Sink, Guard> {
    source: Source,
    sink: Option<(Sink, Guard)>,
}

impl<Source: AsyncRead + Unpin, Sink: Unpin, Guard: Unpin> AsyncRead
    for Halves<Source, Sink, Guard>
{
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.source).poll_read(cx, buffer)
    }
}

impl<Source: Unpin, Sink: AsyncWrite + Unpin, Guard: Unpin> AsyncWrite
    for Halves<Source, Sink, Guard>
{
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let (sink, _) = self.sink.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        let written = Pin::new(sink).poll_write(cx, bytes);
        if matches!(written, Poll::Ready(Err(_))) {
            self.sink = None;
        }
        written
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.sink = None;
        Poll::Ready(Ok(()))
    }
}
