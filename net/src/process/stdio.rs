//! A process's standard streams.

use std::fs::File;
use std::future::poll_fn;
use std::io::{self, IoSlice, Read, Write};
use std::os::fd::{BorrowedFd, RawFd};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use dejasim::ext::{self, EventKind, Group};

use super::command::Redirect;
use super::table;
use crate::socket::{Descriptor, Socket};
use crate::{Pipe, PipeOptions};

/// Where a standard stream leads.
#[derive(Clone, Default)]
pub(super) enum End {
    #[default]
    Null,
    /// The test's own stdout (1) or stderr (2), which is shown in the trace.
    Console(usize),
    Pipe(Socket),
    File(Rc<File>),
}

pub(super) type Ends = [End; 3];

/// The streams of a new child, and its parent's side of those that are piped.
pub(super) fn connect(redirects: [Redirect; 3]) -> io::Result<(Ends, [Option<Pipe>; 3])> {
    let (mut ends, mut pipes) = (Ends::default(), [None, None, None]);
    for (number, name) in ["a child's stdin", "a child's stdout", "a child's stderr"]
        .into_iter()
        .enumerate()
    {
        ends[number] = match redirects[number] {
            Redirect::Null => End::Null,
            Redirect::Inherit => Stream::current(number).end(),
            Redirect::To(fd @ 0..=2) => Stream::current(fd as usize).end(),
            Redirect::To(fd) => duplicate(fd)?,
            Redirect::Piped => {
                let (near, far) = PipeOptions::new().name(name).open();
                pipes[number] = Some(near);
                End::Pipe(far.into())
            }
        };
    }
    Ok((ends, pipes))
}

#[allow(unsafe_code)]
fn duplicate(fd: RawFd) -> io::Result<End> {
    if let Some(socket) = Descriptor::socket_of(fd) {
        return Ok(End::Pipe(socket));
    }
    // SAFETY: the command that is being spawned owns this descriptor.
    let file = unsafe { BorrowedFd::borrow_raw(fd) }.try_clone_to_owned()?;
    Ok(End::File(Rc::new(file.into())))
}

/// One of a process's standard streams, with futures' `AsyncRead` and `AsyncWrite`. It stays open
/// until the process ends. The test's own input is empty, and its output goes into the trace.
#[derive(Clone, Copy, Debug)]
pub struct Stream {
    process: Group,
    number: usize,
}

/// The current process's input.
#[track_caller]
pub fn stdin() -> Stream {
    Stream::current(0)
}

/// The current process's output.
#[track_caller]
pub fn stdout() -> Stream {
    Stream::current(1)
}

/// The current process's error output.
#[track_caller]
pub fn stderr() -> Stream {
    Stream::current(2)
}

impl Stream {
    #[track_caller]
    pub(crate) fn current(number: usize) -> Stream {
        Stream {
            process: Group::outermost(),
            number: number as u32 as usize,
        }
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn is_redirected(&self) -> bool {
        self.number == 0 || self.process != self.process.node().group()
    }

    fn end(&self) -> End {
        let of_child = table::with(|table| {
            let entry = table.children.get(table.ids.get(&self.process)?);
            Some(entry.map_or(End::Null, |entry| entry.ends[self.number].clone()))
        });
        of_child.flatten().unwrap_or(if self.number == 0 {
            End::Null
        } else {
            End::Console(self.number)
        })
    }

    /// Reads what has come. Zero is the end of the input.
    pub fn poll_read(&self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        match self.end() {
            End::Null | End::Console(_) => Poll::Ready(Ok(0)),
            End::Pipe(socket) => socket.read_into(Some(cx), false, buffer),
            End::File(file) => Poll::Ready((&*file).read(buffer)),
        }
    }

    /// Writes as much as fits.
    pub fn poll_write(&self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        match self.end() {
            End::Null => {}
            End::Console(number) => {
                for chunk in bytes.utf8_chunks() {
                    ext::trace(
                        EventKind::Output,
                        None,
                        0,
                        number as u64,
                        format_args!("{}", chunk.valid()),
                    );
                }
            }
            End::Pipe(socket) => return socket.write(Some(cx), &[IoSlice::new(bytes)]),
            End::File(file) => return Poll::Ready((&*file).write(bytes)),
        }
        Poll::Ready(Ok(bytes.len()))
    }

    pub(super) async fn write_whole(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[poll_fn(|cx| self.poll_write(cx, bytes)).await?..];
        }
        Ok(())
    }
}

impl futures_io::AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        ready!(ext::poll_budget(cx));
        Stream::poll_read(&self, cx, buffer)
    }
}

impl futures_io::AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(ext::poll_budget(cx));
        Stream::poll_write(&self, cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
