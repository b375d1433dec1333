//! What a runtime can say about itself.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use dejasim::ext::Group;

use super::Handle;

/// Counts of a runtime's workers and tasks. Workers take no time, never park and share no queue,
/// so the figures about those are zero.
#[derive(Clone, Debug)]
pub struct RuntimeMetrics(pub(super) Handle);

impl RuntimeMetrics {
    /// How many workers the runtime was built with.
    pub fn num_workers(&self) -> usize {
        self.0.0.config.workers
    }

    /// How many of its tasks have not ended.
    pub fn num_alive_tasks(&self) -> usize {
        let runtime = &self.0.0;
        match runtime.groups {
            Some(groups) => groups
                .tasks
                .task_count()
                .saturating_sub(runtime.drivers.load(Relaxed)),
            // The test's own task is none of tokio's.
            None => Group::outermost().task_count().saturating_sub(1),
        }
    }

    /// Zero.
    pub fn global_queue_depth(&self) -> usize {
        0
    }

    /// Zero.
    pub fn worker_total_busy_duration(&self, worker: usize) -> Duration {
        self.zero(worker)
    }

    /// Zero.
    pub fn worker_park_count(&self, worker: usize) -> u64 {
        self.zero(worker)
    }

    /// Zero.
    pub fn worker_park_unpark_count(&self, worker: usize) -> u64 {
        self.zero(worker)
    }

    fn zero<T: Default>(&self, worker: usize) -> T {
        let workers = self.num_workers();
        assert!(
            worker < workers,
            "there is no worker {worker} in a runtime of {workers}"
        );
        T::default()
    }
}
