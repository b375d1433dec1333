//! Listening for signals, and raising them.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};

use dejasim::ext::{self, Group};
use libc::{SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGSTOP};

use super::table::{self, LAST_SIGNAL};

/// Sends a signal to the current process, as Ctrl-C does with `libc::SIGINT`.
///
/// Without a handler, most signals end a child, crash a node, or fail the test if they reach "main".
#[track_caller]
pub fn raise(signal: i32) {
    table::send(Group::outermost(), signal);
}

/// Hears one signal in the current process. As with tokio, the signal's default action is off from
/// then on, even once this is dropped.
#[derive(Debug)]
pub struct Signals {
    key: (Group, i32),
    heard: u64,
}

impl Signals {
    /// Starts to listen.
    #[track_caller]
    pub fn new(signal: i32) -> io::Result<Signals> {
        if !(1..=LAST_SIGNAL).contains(&signal)
            || [SIGKILL, SIGSTOP, SIGILL, SIGFPE, SIGSEGV].contains(&signal)
        {
            return Err(io::Error::other(format!(
                "Refusing to register signal {signal}"
            )));
        }
        let key = (Group::outermost(), signal);
        let heard =
            table::with(|table| table.handlers.entry(key).or_default().deliveries).unwrap_or(0);
        Ok(Signals { key, heard })
    }

    /// Ready if the signal has come since it last was. Several count as one.
    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let came = table::with(|table| {
            let handler = table.handlers.entry(self.key).or_default();
            let came = std::mem::replace(&mut self.heard, handler.deliveries) != handler.deliveries;
            if !came {
                ext::waiting_for("a signal", None);
                handler.waiters.add(cx.waker());
            }
            came
        });
        if came == Some(true) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }

    /// Waits for the signal.
    pub async fn next(&mut self) {
        poll_fn(|cx| self.poll_next(cx)).await;
    }
}
