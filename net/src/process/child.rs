//! Starting a child, and what its parent can do with it.

use std::future::poll_fn;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::task::{Context, Poll, Waker, ready};
use std::{io, thread};

use dejasim::ext::{self, Group};
use dejasim::task::Builder;

use super::command::Hidden;
use super::table::{self, Entry, Selector};
use super::{Process, program, stdio};
use crate::Pipe;
use crate::trace::note;

/// A child process. Dropping this leaves it running.
#[derive(Debug)]
pub struct Child {
    /// Its input, if the command asked for `Stdio::piped()`. Drop it to end the input.
    pub stdin: Option<Pipe>,
    /// Its output, likewise.
    pub stdout: Option<Pipe>,
    /// Its error output, likewise.
    pub stderr: Option<Pipe>,
    id: u32,
    parent: Group,
    status: Option<ExitStatus>,
}

/// Starts the registered program that `command` names, on the current node. If there is none, the
/// run ends as `unsupported`.
#[track_caller]
pub fn spawn(command: &Command) -> io::Result<Child> {
    let (program, hidden) = (program::find(command.get_program()), Hidden::of(command));
    let (ends, [stdin, stdout, stderr]) = stdio::connect(hidden.stdio)?;
    let (parent, group) = (Group::outermost(), Group::new_process());
    let (id, inherited_group) = table::with(|table| {
        (
            table.next_id(),
            table.child_at(parent).map(|parent| parent.process_group),
        )
    })
    .unwrap_or_default();
    let process = Process {
        id,
        args: command
            .get_args()
            .map(|arg| arg.to_string_lossy().into_owned())
            .collect(),
        changed_variables: command
            .get_envs()
            .map(|(name, value)| (name.into(), value.map(Into::into)))
            .collect(),
        inherits_variables: !hidden.clears_variables,
        current_dir: command.get_current_dir().map(Into::into),
    };
    let (name, startup, exit) = (
        program.name.clone(),
        program.startup.sample(),
        ExitOnDrop(id),
    );
    note(format_args!("starts the process {name}"));
    let main = Builder::new()
        .name(name.as_str())
        .site(program.site)
        .group(group)
        .spawn(async move {
            let _exit = exit;
            // The parent's runtime is not this process's.
            drop(ext::replace_task_state(None));
            if !startup.is_zero() {
                dejasim::time::sleep(startup).await;
            }
            let (code, error) = (program.main)(process).await;
            if let Some(error) = error {
                _ = stdio::stderr().write_whole(error.as_bytes()).await;
            }
            table::end(id, (code as i32) << 8);
        });
    let process_group = match hidden.process_group {
        Some(0) => id,
        other => other.or(inherited_group).unwrap_or(0),
    };
    table::with(|table| {
        table.ids.insert(group, id);
        table.children.insert(
            id,
            Entry {
                name,
                group,
                parent,
                process_group,
                ends,
                main: Some(main),
                status: None,
            },
        );
    });
    Ok(Child {
        stdin,
        stdout,
        stderr,
        id,
        parent,
        status: None,
    })
}

/// Ends a process whose `main` panicked, or went down with its node.
struct ExitOnDrop(u32);

impl Drop for ExitOnDrop {
    fn drop(&mut self) {
        let (id, status) = (
            self.0,
            if thread::panicking() {
                101 << 8
            } else {
                libc::SIGKILL
            },
        );
        if table::with(|table| {
            table
                .children
                .get(&id)
                .is_some_and(|entry| entry.status.is_none())
        }) == Some(true)
        {
            // Other destructors must not run in the middle of this unwinding.
            ext::call_at(ext::world_time(), move || table::end(id, status));
        }
    }
}

impl Child {
    /// Its process id, until its status has been taken.
    pub fn id(&self) -> Option<u32> {
        self.status.is_none().then_some(self.id)
    }

    /// Sends it a signal, such as `libc::SIGTERM`. Without a handler, most signals end it.
    #[track_caller]
    pub fn signal(&self, signal: i32) {
        table::signal_all(Selector::Process(self.id), signal);
    }

    /// Ends it at once, as `SIGKILL` does.
    pub fn kill(&self) {
        self.signal(libc::SIGKILL);
    }

    /// Its status, once it has ended. This fails if `waitpid` has taken the status already.
    pub fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<ExitStatus>> {
        if self.status.is_none() {
            ext::waiting_for("a child process to end", None);
            let reaped = ready!(table::reap(
                Selector::Process(self.id),
                self.parent,
                cx.waker()
            ));
            self.status = reaped.map(|(_, status)| ExitStatus::from_raw(status));
        }
        Poll::Ready(
            self.status
                .ok_or_else(|| io::Error::from_raw_os_error(libc::ECHILD)),
        )
    }

    /// Its status, if it has ended.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        match self.poll_wait(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(status) => status.map(Some),
            Poll::Pending => Ok(None),
        }
    }

    /// Ends its input, and waits for it to end.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.stdin = None;
        poll_fn(|cx| self.poll_wait(cx)).await
    }
}
