//! The errors of timers.

use std::{fmt, io};

/// The error of a [`timeout`](super::timeout()) whose limit passed.
#[derive(Debug, PartialEq, Eq)]
pub struct Elapsed(pub(super) ());

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad("deadline has elapsed")
    }
}

impl std::error::Error for Elapsed {}

impl From<Elapsed> for io::Error {
    fn from(_: Elapsed) -> io::Error {
        io::ErrorKind::TimedOut.into()
    }
}

// Nothing ties this one to a runtime, so it stays tokio's own.
pub use tokio_real::time::error::Error;
