//! Tasks that end together.

use dejasim::task::{AbortHandle, Builder, JoinHandle};
use std::sync::{Arc, Mutex};

/// A set of tasks. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Tasks(Arc<Mutex<Vec<AbortHandle>>>);

impl Tasks {
    #[track_caller]
    pub fn spawn<F: Future + 'static>(&self, name: &str, future: F) -> JoinHandle<F::Output> {
        let task = Builder::new().name(name).spawn(future);
        let mut tasks = self.0.lock().unwrap();
        // Pruning only when the list is full keeps spawning in constant time on average.
        if tasks.len() == tasks.capacity() {
            tasks.retain(|task| !task.is_finished());
            let alive = tasks.len();
            tasks.reserve(alive);
        }
        tasks.push(task.abort_handle());
        task
    }

    pub fn abort(&self) {
        let tasks = std::mem::take(&mut *self.0.lock().unwrap());
        tasks.iter().for_each(AbortHandle::abort);
    }
}
