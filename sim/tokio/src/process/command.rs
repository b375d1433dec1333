use std::ffi::OsStr;
use std::io::Result;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, ExitStatus, Output, Stdio};

use super::Child;
use crate::runtime::context;

/// Describes a child process.
#[derive(Debug)]
pub struct Command {
    std: process::Command,
    kill_on_drop: bool,
}

macro_rules! setters {
    ($($method:ident[$($generics:tt)*]($($argument:ident: $type:ty),*);)*) => {$(
        #[doc = concat!("As std's `", stringify!($method), "`.")]
        pub fn $method<$($generics)*>(&mut self, $($argument: $type),*) -> &mut Command {
            self.std.$method($($argument),*);
            self
        }
    )*};
}

impl Command {
    /// A command that runs `program`.
    pub fn new<S: AsRef<OsStr>>(program: S) -> Command {
        process::Command::new(program).into()
    }

    setters! {
        arg[S: AsRef<OsStr>](arg: S);
        args[I: IntoIterator<Item = S>, S: AsRef<OsStr>](args: I);
        arg0[S: AsRef<OsStr>](arg: S);
        env[K: AsRef<OsStr>, V: AsRef<OsStr>](key: K, val: V);
        envs[I: IntoIterator<Item = (K, V)>, K: AsRef<OsStr>, V: AsRef<OsStr>](vars: I);
        env_remove[K: AsRef<OsStr>](key: K);
        env_clear[]();
        current_dir[P: AsRef<Path>](dir: P);
        stdin[T: Into<Stdio>](cfg: T);
        stdout[T: Into<Stdio>](cfg: T);
        stderr[T: Into<Stdio>](cfg: T);
        uid[](id: u32);
        gid[](id: u32);
        process_group[](pgroup: i32);
    }

    /// Keeps `f`, which is not run: a simulated child is not forked.
    ///
    /// # Safety
    /// As for std's `pre_exec`, since [`into_std`](Self::into_std) gives a command that would run it.
    #[allow(unsafe_code, reason = "tokio's signature")]
    pub unsafe fn pre_exec<F: FnMut() -> Result<()> + Send + Sync + 'static>(
        &mut self,
        f: F,
    ) -> &mut Command {
        // SAFETY: as the caller promised.
        unsafe { self.std.pre_exec(f) };
        self
    }

    /// Has the child killed when its handle is dropped.
    pub fn kill_on_drop(&mut self, kill_on_drop: bool) -> &mut Command {
        self.kill_on_drop = kill_on_drop;
        self
    }

    /// Whether the child is killed when its handle is dropped.
    pub fn get_kill_on_drop(&self) -> bool {
        self.kill_on_drop
    }

    /// std's command inside it.
    pub fn as_std(&self) -> &process::Command {
        &self.std
    }

    /// std's command inside it.
    pub fn as_std_mut(&mut self) -> &mut process::Command {
        &mut self.std
    }

    /// std's command inside it.
    pub fn into_std(self) -> process::Command {
        self.std
    }

    /// Starts the registered program. If there is none, the run ends as `unsupported`.
    #[track_caller]
    pub fn spawn(&mut self) -> Result<Child> {
        context::require_io();
        Ok(Child::new(
            dejasim_net::process::spawn(&self.std)?,
            self.kill_on_drop,
        ))
    }

    /// Ends the run as `unsupported`, since the closure would start a real process.
    #[track_caller]
    pub fn spawn_with(
        &mut self,
        _: impl FnOnce(&mut process::Command) -> Result<process::Child>,
    ) -> Result<Child> {
        dejasim::ext::unsupported(
            "`spawn_with` starts a real child process, and no seed decides what that does; use `spawn` with a registered program",
        )
    }

    /// Starts the program, and waits for its status.
    #[track_caller]
    pub fn status(&mut self) -> impl Future<Output = Result<ExitStatus>> + use<> {
        let child = self.spawn();
        async {
            let mut child = child?;
            (child.stdout, child.stderr) = (None, None);
            child.wait().await
        }
    }

    /// Starts the program, and gathers its output.
    #[track_caller]
    pub fn output(&mut self) -> impl Future<Output = Result<Output>> + use<> {
        let child = self.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        async { child?.wait_with_output().await }
    }
}

impl From<process::Command> for Command {
    fn from(std: process::Command) -> Command {
        Command {
            std,
            kill_on_drop: false,
        }
    }
}
