//! Drives `cargo dejasim` on small projects, for the end-to-end tests in `e2e/`.
//!
//! - [`Project`] writes a project and runs commands in it.
//! - [`Run`] is a finished command, with its JSON lines.
//!
//! All projects build in one target folder, so tokio and the simulator are compiled once.

mod project;
mod run;

pub use project::{Project, TOKIO, cli, repository};
pub use run::Run;

#[cfg(doctest)]
#[doc = include_str!("../../docs/tutorial.md")]
struct Tutorial;

#[cfg(doctest)]
#[doc = include_str!("../../docs/timeouts.md")]
struct Timeouts;

#[cfg(doctest)]
#[doc = include_str!("../../docs/network.md")]
struct Network;

#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct Library;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/search.md")]
struct Search;
