use std::process::{self, ExitStatus, Output, Stdio};

use dejasim_net::Pipe;

use crate::io::AsyncReadExt;
use crate::net::shared::prelude::*;
use crate::net::source::spending;

/// A child process.
#[derive(Debug)]
pub struct Child {
    running: Running,
    /// Its input, if that is piped.
    pub stdin: Option<ChildStdin>,
    /// Its output, if that is piped.
    pub stdout: Option<ChildStdout>,
    /// Its error output, if that is piped.
    pub stderr: Option<ChildStderr>,
}

/// Apart from [`Child`], whose fields could not be moved out if it had a destructor.
#[derive(Debug)]
struct Running {
    child: dejasim_net::process::Child,
    kill_on_drop: bool,
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.kill_on_drop {
            self.child.kill();
        }
    }
}

impl Child {
    pub(super) fn new(mut child: dejasim_net::process::Child, kill_on_drop: bool) -> Child {
        let source =
            |pipe: &mut Option<Pipe>| pipe.take().map(|pipe| Source::unregistered(pipe.into()));
        Child {
            stdin: source(&mut child.stdin).map(ChildStdin),
            stdout: source(&mut child.stdout).map(ChildStdout),
            stderr: source(&mut child.stderr).map(ChildStderr),
            running: Running {
                child,
                kill_on_drop,
            },
        }
    }

    /// Its process id, until its status has been taken.
    pub fn id(&self) -> Option<u32> {
        self.running.child.id()
    }

    /// Sends it `SIGKILL`.
    pub fn start_kill(&mut self) -> Result<()> {
        self.running.child.kill();
        Ok(())
    }

    /// Sends it `SIGKILL`, and waits for it.
    pub async fn kill(&mut self) -> Result<()> {
        self.start_kill()?;
        self.wait().await.map(drop)
    }

    /// Ends its input, and waits for it to end.
    pub async fn wait(&mut self) -> Result<ExitStatus> {
        self.stdin = None;
        poll_fn(|cx| spending(cx, |cx| self.running.child.poll_wait(cx))).await
    }

    /// Its status, if it has ended.
    pub fn try_wait(&mut self) -> Result<Option<ExitStatus>> {
        self.running.child.try_wait()
    }

    /// Waits for it to end, and gathers its output meanwhile.
    pub async fn wait_with_output(mut self) -> Result<Output> {
        async fn gather(stream: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>> {
            let mut bytes = Vec::new();
            if let Some(mut stream) = stream {
                stream.read_to_end(&mut bytes).await?;
            }
            Ok(bytes)
        }
        let (stdout, stderr) = (gather(self.stdout.take()), gather(self.stderr.take()));
        let (status, stdout, stderr) = crate::try_join!(self.wait(), stdout, stderr)?;
        Ok(Output {
            status,
            stdout,
            stderr,
        })
    }
}

macro_rules! child_streams {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        socket_type! { $(#[$doc])* $name }

        impl $name {
            /// Takes over std's handle to a simulated pipe.
            #[track_caller]
            pub fn from_std(inner: process::$name) -> Result<Self> {
                Source::from_std(inner).map(Self)
            }

            /// Turns it into a descriptor whose calls wait.
            pub fn into_owned_fd(self) -> Result<OwnedFd> {
                self.0.socket.set(Setting::NonBlocking, 0)?;
                Ok(self.0.into_std())
            }
        }

        impl TryInto<Stdio> for $name {
            type Error = Error;

            fn try_into(self) -> Result<Stdio> {
                self.into_owned_fd().map(Stdio::from)
            }
        }
    )*};
}

child_streams! {
    /// A child's input.
    ChildStdin,
    /// A child's output.
    ChildStdout,
    /// A child's error output.
    ChildStderr,
}
async_write!(ChildStdin, shuts: false);
async_read!(ChildStdout);
async_read!(ChildStderr);
