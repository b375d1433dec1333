//! Deterministic simulation testing for async Rust.
//!
//! A test runs on one thread, with a virtual clock and a seeded scheduler, once for each of many
//! seeds. A seed that fails replays bit for bit.
//!
//! ```
//! use dejasim::time::{Duration, Instant, timeout};
//!
//! #[dejasim::test]
//! async fn a_silent_peer_times_out() {
//!     let start = Instant::now();
//!     let answer = timeout(Duration::from_secs(30), std::future::pending::<()>()).await;
//!     assert!(answer.is_err());
//!     assert_eq!(start.elapsed(), Duration::from_secs(30));
//! }
//! ```
//!
//! | Folder | Job | Public names |
//! |---|---|---|
//! | `api` | what simulated code calls | [`task`], [`time`], [`random`], [`load`], [`select!`], [`race`], [`always!`], [`sometimes!`], [`buggify!`], [`invariant`], [`Node`], [`ext`] |
//! | `world` | one run: tasks, clock, choices, nodes | |
//! | `search` | strategies, and stored schedules | [`search`] |
//! | `sweep` | many runs: options, workers, proof | [`macro@test`], [`Sim`], [`Options`] |
//! | `margins` | how close timeouts come to firing | [`margins`] |
//! | `replay` | replay files and kept failures | [`replay`] |
//! | `isolation` | the platform boundary | [`Isolation`] |
//! | `report` | traces, failures, logs and their text | [`Report`], [`Run`], [`Failure`], [`Event`] |
#![deny(unsafe_code)]

mod api;
mod isolation;
pub mod margins;
pub mod replay;
mod report;
pub mod search;
mod sweep;
mod world;

pub use api::node::Node;
pub use api::select::race;
#[doc(hidden)]
pub use api::steer;
pub use api::steer::invariant;
pub use api::task::{spawn, spawn_blocking, yield_now};
pub use api::{ext, load, random, task, time};
pub use dejasim_macros::{select, test};
pub use report::logs::log_layer;
pub use report::{
    Divergence, Escaped, Event, EventKind, Exhaustion, Failure, FailureKind, Fingerprint, Outcome,
    Queue, QueuedTask, Report, Run, Shrunk, Sometimes, TaskLabel, WaitingTask, short_site,
};
pub use search::StrategyName;
#[doc(hidden)]
pub use sweep::DEFAULTS_VARIABLE;
pub use sweep::cores::CORES_VARIABLE;
#[doc(hidden)]
pub use sweep::entry::run_test;
pub use sweep::entry::{BINARY_VARIABLE, REPORT_VARIABLE};
pub use sweep::{
    Error, FailureCount, Isolation, Options, Settings, Shard, Sim, TestResult, parse_seed,
};
