//! Runtimes of both flavours. Each is a group of the simulator's tasks, and has no thread.

mod builder;
pub(crate) mod context;
mod handle;
mod metrics;
mod owned;
mod threads;

pub use builder::Builder;
pub use context::EnterGuard;
pub use handle::{Handle, Id, RuntimeFlavor, TryCurrentError};
pub use metrics::RuntimeMetrics;
pub use owned::{LocalOptions, LocalRuntime, Runtime};

/// The index of the worker thread that runs this task. Every task is on the first.
pub fn worker_index() -> Option<usize> {
    context::on_worker().then_some(0)
}

/// Whether an I/O operation failed because its runtime was shut down.
pub fn is_rt_shutdown_err(error: &std::io::Error) -> bool {
    error.kind() == std::io::ErrorKind::Other && error.to_string() == context::SHUT_DOWN
}
