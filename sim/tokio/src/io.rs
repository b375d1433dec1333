//! tokio's own I/O traits and helpers.

pub use tokio_real::io::*;
