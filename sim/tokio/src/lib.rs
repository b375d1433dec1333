//! tokio's API on the dejasim simulator. `cargo dejasim` builds this crate in tokio's place.
//!
//! | Module | What it is |
//! |---|---|
//! | [`runtime`] | runtimes as groups of simulated tasks, and each task's context |
//! | [`task`] | spawning, joining, local sets, task-locals and the budget |
//! | [`time`] | timers on the virtual clock |
//! | [`net`], [`process`], [`signal`] | `dejasim-net`'s sockets, programs and signals |
//! | [`io`] | tokio's own traits and helpers, with simulated stdio, `duplex` and readiness |
//! | [`sync`], [`fs`], `select!`, `join!` | tokio's own code |
//! | `hooks` | what that code calls in place of tokio's runtime |
//!
//! Built on its own, the crate stands on the published tokio, which has no hooks. `select!`, `fs`
//! and the waits of `sync` are then not simulated, so use it through `cargo dejasim`.
#![deny(unsafe_code)]

mod hooks;
pub mod io;
pub mod net;
#[cfg(unix)]
pub mod process;
pub mod runtime;
pub mod signal;
pub mod task;
pub mod time;

pub use dejasim_macros::tokio_test as test;
pub use task::spawn;
pub use tokio_macros::main;
#[doc(hidden)]
pub use tokio_real::macros;
pub use tokio_real::{fs, join, pin, select, stream, sync, try_join};

/// What `#[tokio::test]` expands to.
#[doc(hidden)]
pub mod __private {
    pub use dejasim;
    pub use dejasim_macros::tokio_sweep as sweep;

    pub use crate::runtime::context::begin_thread;
}
