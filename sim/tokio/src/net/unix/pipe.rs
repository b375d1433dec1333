//! Anonymous pipes. A named one is a real file that another process may use, and is `unsupported`.

use std::fs::File;
use std::path::Path;

use dejasim_net::PipeOptions;

use crate::net::shared::prelude::*;
use crate::runtime::context;

/// Makes a pipe.
#[track_caller]
pub fn pipe() -> Result<(Sender, Receiver)> {
    context::require_io();
    let (near, far) = PipeOptions::new().open();
    Ok((
        Sender(Source::new(near.into())?),
        Receiver(Source::new(far.into())?),
    ))
}

socket_type! {
    /// The writing end of a pipe.
    Sender
}
readiness!(Sender: WRITABLE => writable, poll_write_ready;);
try_write!(Sender, shuts: false);

socket_type! {
    /// The reading end of a pipe.
    Receiver
}
readiness!(Receiver: READABLE => readable, poll_read_ready;);
try_read!(Receiver);

macro_rules! ends {
    ($($name:ident, $interest:ident, $open:ident;)*) => {$(
        impl $name {
            ends!(@from $name: from_file: File, from_file_unchecked: File, from_owned_fd: OwnedFd, from_owned_fd_unchecked: OwnedFd);

            /// Calls `f` if the pipe is ready.
            pub fn try_io<R>(&self, f: impl FnOnce() -> Result<R>) -> Result<R> {
                self.0.try_io(Interest::$interest, f)
            }

            /// Turns it into a descriptor whose calls wait.
            pub fn into_blocking_fd(self) -> Result<OwnedFd> {
                self.0.socket.set(Setting::NonBlocking, 0)?;
                self.into_nonblocking_fd()
            }

            /// Turns it into a descriptor whose calls do not wait.
            pub fn into_nonblocking_fd(self) -> Result<OwnedFd> {
                Ok(self.0.into_std())
            }
        }

        impl OpenOptions {
            /// Ends the run as `unsupported`.
            #[track_caller]
            pub fn $open<P: AsRef<Path>>(&self, path: P) -> Result<$name> {
                dejasim::ext::unsupported(format!(
                    "the named pipe {} was opened, and no seed decides when a real file is ready; use `pipe()` or a Unix socket",
                    path.as_ref().display()
                ))
            }
        }
    )*};
    (@from $name:ident: $($method:ident: $from:ty),*) => {$(
        /// Takes over the end of a simulated pipe.
        #[track_caller]
        pub fn $method(end: $from) -> Result<$name> {
            Source::from_std(end).map($name)
        }
    )*};
}

ends! {
    Sender, WRITABLE, open_sender;
    Receiver, READABLE, open_receiver;
}

/// How to open a named pipe.
#[derive(Clone, Debug, Default)]
pub struct OpenOptions(());

impl OpenOptions {
    /// The default options.
    pub fn new() -> OpenOptions {
        OpenOptions(())
    }

    /// Asks for both directions.
    pub fn read_write(&mut self, _: bool) -> &mut Self {
        self
    }

    /// Skips the check that the file is a pipe.
    pub fn unchecked(&mut self, _: bool) -> &mut Self {
        self
    }
}
