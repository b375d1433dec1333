//! Tasks, local sets and task-locals.

pub mod coop;
mod join;
mod join_set;
pub(crate) mod local_set;
mod spawn;
mod task_local;

#[doc(hidden)]
pub use coop::{Unconstrained, consume_budget, unconstrained};
pub use dejasim::task::{AbortHandle, Id};
pub use join::{JoinError, JoinHandle};
pub use join_set::JoinSet;
pub use local_set::{LocalEnterGuard, LocalSet, spawn_local};
pub use spawn::{block_in_place, id, spawn, spawn_blocking, try_id, yield_now};
pub use task_local::LocalKey;

/// Futures that are seldom named.
pub mod futures {
    pub use super::task_local::TaskLocalFuture;
}
