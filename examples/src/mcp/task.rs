//! Tasks that end with their owner, so that a session leaves none behind however it ends.

use dejasim::task::{Builder, JoinHandle};

/// A task that is aborted when this is dropped.
pub(super) struct Task<T>(JoinHandle<T>);

impl<T: 'static> Task<T> {
    #[track_caller]
    pub fn spawn(name: &str, future: impl Future<Output = T> + 'static) -> Task<T> {
        Task(Builder::new().name(name).spawn(future))
    }

    /// Waits for its result. This may be cancelled and called again, but not after it has returned.
    pub async fn join(&mut self) -> T {
        (&mut self.0)
            .await
            .expect("only dropping a task aborts it, and ours do not panic")
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
