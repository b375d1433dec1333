//! Starts child processes that cannot outlive this one.
//!
//! Every child, and so whatever it starts in turn, joins the process group of a watchdog. That
//! waits on a pipe which only this process holds, and kills its whole group when the pipe closes.
//! The kernel closes it however this process ends, `kill -9` included.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result, bail};

enum Watchdog {
    NotStarted,
    Watching(Child),
    Fired,
}

static WATCHDOG: Mutex<Watchdog> = Mutex::new(Watchdog::NotStarted);

/// Starts `command` with no standard input, since only the foreground may read the terminal.
pub fn spawn(command: &mut Command) -> Result<Child> {
    let mut watchdog = WATCHDOG.lock().expect("nothing panics with this lock");
    if let Watchdog::NotStarted = *watchdog {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"]);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let started = shell.process_group(0).spawn();
        *watchdog = Watchdog::Watching(started.context("could not start /bin/sh")?);
    }
    let Watchdog::Watching(leader) = &*watchdog else {
        bail!("interrupted");
    };
    command
        .process_group(leader.id().try_into()?)
        .stdin(Stdio::null());
    let started = command.spawn();
    started.with_context(|| format!("could not start {}", command.get_program().display()))
}

/// Kills every child now, and lets no other start.
pub fn kill_all() {
    let mut watchdog = WATCHDOG.lock().expect("nothing panics with this lock");
    if let Watchdog::Watching(mut leader) = std::mem::replace(&mut *watchdog, Watchdog::Fired) {
        // Waiting closes the pipe first.
        drop(leader.wait());
    }
}
