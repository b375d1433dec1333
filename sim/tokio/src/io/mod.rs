//! tokio's own I/O traits and helpers, with those that reach outside a task simulated.

mod duplex;
mod readiness;
#[cfg(unix)]
mod stdio;
#[cfg(unix)]
pub mod unix;

pub use duplex::{DuplexStream, duplex};
pub use readiness::{Interest, Ready};
#[cfg(unix)]
pub use stdio::{Stderr, Stdin, Stdout, stderr, stdin, stdout};
pub use tokio_real::io::*;
