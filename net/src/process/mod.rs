//! Child processes and signals. A test registers an async function as a program, and
//! `tokio::process::Command` or [`spawn`] then runs it.
//!
//! ```
//! use std::process::{Command, Stdio};
//! use dejasim_net::process::{self, Process};
//! use futures::{AsyncReadExt, AsyncWriteExt};
//!
//! dejasim::Sim::new().run_seed(1, || async {
//!     process::register("greet", |process: Process| async move {
//!         let greeting = format!("hello, {}", process.args()[0]);
//!         process::stdout().write_all(greeting.as_bytes()).await
//!     });
//!     let mut child = process::spawn(Command::new("greet").arg("world").stdout(Stdio::piped())).unwrap();
//!     let mut output = String::new();
//!     child.stdout.take().unwrap().read_to_string(&mut output).await.unwrap();
//!     assert_eq!(output, "hello, world");
//!     assert!(child.wait().await.unwrap().success());
//! }).unwrap();
//! ```

mod child;
mod command;
mod program;
mod signals;
mod stdio;
pub(crate) mod table;

pub use child::{Child, spawn};
pub use program::{Exit, Process, Program, register};
pub use signals::{Signals, raise};
pub use stdio::{Stream, stderr, stdin, stdout};

/// The effective user and group of the real process, which every simulated one shares.
#[allow(unsafe_code)]
pub fn user_and_group() -> (u32, u32) {
    // SAFETY: these take nothing and cannot fail.
    unsafe { (libc::geteuid(), libc::getegid()) }
}
