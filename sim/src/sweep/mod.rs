//! Running a test on many seeds: options, the builder, the search for a failing seed, and its proof.

mod builder;
pub(crate) mod cores;
mod count;
pub(crate) mod entry;
pub(crate) mod examine;
mod exhaustive;
pub(crate) mod job;
mod journal;
mod options;
mod pilot;
pub(crate) mod reduce;
mod replay_command;
pub(crate) mod runner;
pub(crate) mod scan;
mod shard;
pub(crate) mod values;

use std::fmt;

pub use builder::Sim;
pub(crate) use builder::libtest_name;
pub use count::FailureCount;
pub use job::TestResult;
pub use options::{DEFAULTS_VARIABLE, Isolation, Options, Settings};
pub use shard::Shard;
pub use values::parse_seed;

/// Why a sweep could not be carried out. A failing test is not an error, but a [`Report`](crate::Report).
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// An option has a bad name or value.
    Option(String),
    /// A worker process could not be started, or stopped answering.
    Worker(String),
    /// A replay file cannot be read, or is for another test.
    Replay(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Option(message) | Error::Worker(message) | Error::Replay(message) => {
                f.write_str(message)
            }
        }
    }
}

impl std::error::Error for Error {}
