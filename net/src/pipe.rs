//! A two-way byte stream with no address.

use crate::Latency;
use crate::byte_stream::byte_stream;
use crate::kernel::{self, stream::Medium};
use crate::socket::Socket;

/// A pipe that holds `capacity` unread bytes in each direction, and has no latency.
///
/// ```
/// use futures::{AsyncReadExt, AsyncWriteExt};
///
/// dejasim::Sim::new().run_seed(1, || async {
///     let (mut client, mut server) = dejasim_net::pipe(64);
///     client.write_all(b"hello").await.unwrap();
///     client.close().await.unwrap();
///     let mut request = String::new();
///     server.read_to_string(&mut request).await.unwrap();
///     assert_eq!(request, "hello");
/// }).unwrap();
/// ```
#[track_caller]
pub fn pipe(capacity: usize) -> (Pipe, Pipe) {
    PipeOptions::new().capacity(capacity).open()
}

/// Describes a pipe. Whatever the options, its bytes are never lost or reordered.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct PipeOptions {
    name: &'static str,
    capacity: usize,
    latency: Latency,
    split: bool,
}

impl Default for PipeOptions {
    fn default() -> PipeOptions {
        PipeOptions {
            name: "a pipe",
            capacity: 64 << 10,
            latency: Latency::ZERO,
            split: false,
        }
    }
}

impl PipeOptions {
    /// A pipe of 64 KiB, with no latency.
    pub fn new() -> PipeOptions {
        PipeOptions::default()
    }

    /// Names it in the trace: "sends 5 bytes on" is followed by `name`.
    pub fn name(self, name: &'static str) -> PipeOptions {
        PipeOptions { name, ..self }
    }

    /// Makes a writer wait while this many of its bytes are unread, those under way included.
    #[track_caller]
    pub fn capacity(self, capacity: usize) -> PipeOptions {
        assert!(capacity > 0, "a pipe's capacity must be at least 1 byte");
        PipeOptions { capacity, ..self }
    }

    /// Sets how long each write takes to arrive.
    #[track_caller]
    pub fn latency(self, latency: impl Into<Latency>) -> PipeOptions {
        PipeOptions {
            latency: latency.into(),
            ..self
        }
    }

    /// Lets the seed cut reads and writes short.
    pub fn split(self, split: bool) -> PipeOptions {
        PipeOptions { split, ..self }
    }

    /// Makes the pipe's two ends.
    #[track_caller]
    pub fn open(self) -> (Pipe, Pipe) {
        let PipeOptions {
            name,
            capacity,
            latency,
            split,
        } = self;
        let medium = Medium::Pipe {
            name,
            latency,
            split,
        };
        kernel::with(|kernel| {
            kernel
                .open_pipe(medium, capacity)
                .map(|id| Pipe(Socket::adopt(kernel, id)))
        })
        .into()
    }
}

/// One end of a [`pipe`], with futures' `AsyncRead` and `AsyncWrite`.
///
/// `close` ends only this end's writing. A clone is another handle to the same end. When the last
/// is dropped, the other end reads what is left and then the end, and its writes fail with
/// `BrokenPipe`.
#[derive(Clone, Debug)]
pub struct Pipe(Socket);

impl Pipe {
    /// Breaks the pipe. Each end reads what has reached it, and then gets `ConnectionReset`.
    pub fn reset(&self) {
        self.0.reset();
    }
}

impl From<Pipe> for Socket {
    fn from(pipe: Pipe) -> Socket {
        pipe.0
    }
}

byte_stream!(Pipe);
