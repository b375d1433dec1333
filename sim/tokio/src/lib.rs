//! tokio's API on the dejasim simulator. `cargo dejasim` builds this crate in tokio's place.
//!
//! | Module | What it is |
//! |---|---|
//! | [`sync`], [`io`], [`fs`], `select!`, `join!` | tokio's own code |

pub mod io;

#[doc(hidden)]
pub use tokio_real::macros;
pub use tokio_real::{fs, join, pin, select, stream, sync, try_join};
