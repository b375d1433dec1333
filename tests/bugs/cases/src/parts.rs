//! What the cases are built from.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use tokio::sync::Mutex;
use tokio::task::JoinHandle;

pub type Shared<T> = Arc<Mutex<T>>;

pub fn shared<T>(value: T) -> Shared<T> {
    Arc::new(Mutex::new(value))
}

/// Stands for work that waits `steps` times, so a simulator without pre-emption can switch tasks
/// here. It is not `yield_now`, which shuttle's PCT takes as a hint to run the task last.
pub async fn work(steps: usize) {
    let mut left = steps;
    poll_fn(|cx| {
        if left == 0 {
            return Poll::Ready(());
        }
        left -= 1;
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Starts tasks that have nothing to do with the bug.
pub fn noise(tasks: usize, steps: usize) {
    for _ in 0..tasks {
        tokio::spawn(work(steps));
    }
}

pub async fn join_all<T>(tasks: impl IntoIterator<Item = JoinHandle<T>>) -> Vec<T> {
    let mut results = Vec::new();
    for task in tasks.into_iter().collect::<Vec<_>>() {
        results.push(task.await.unwrap());
    }
    results
}

/// Spawns an async block with its own clones of the named values.
macro_rules! task {
    ($($name:ident),* => $body:expr) => {{
        $(let $name = $name.clone();)*
        tokio::spawn(async move { $body })
    }};
}
pub(crate) use task;
