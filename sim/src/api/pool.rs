//! Threads that have to be set up, each of which is only a set of thread-locals.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::isolation::Pool;
use crate::world::executor::fail_on_panic;
use crate::world::tasks::{Body, BoxedBody};

/// Sets of thread-locals for the tasks and jobs that are [given](crate::task::Builder::pool) to it.
/// It makes another whenever all are in use.
pub struct ThreadPool {
    threads: Pool,
    start: Box<dyn Fn() + Send + Sync>,
}

impl ThreadPool {
    /// `start` is called with each new set before its first use. Its panic fails the run.
    pub fn new(start: impl Fn() + Send + Sync + 'static) -> Arc<ThreadPool> {
        Arc::new(ThreadPool {
            threads: Pool::new(),
            start: Box::new(start),
        })
    }

    /// Runs `work` with one of its sets. The caller must be a task.
    pub fn run<R>(&self, work: impl FnOnce() -> R) -> R {
        self.threads.run(|is_new| {
            if is_new {
                fail_on_panic(&self.start);
            }
            work()
        })
    }

    /// Runs `stop` with each set that is not in use, and gives those up. Its panic fails the run.
    pub fn retire(&self, stop: &dyn Fn()) {
        self.threads.retire(&|| fail_on_panic(stop));
    }
}

pub(super) struct OnPool(pub Arc<ThreadPool>, pub BoxedBody);

impl Body for OnPool {
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let OnPool(pool, body) = self.get_mut();
        pool.run(|| body.as_mut().poll(cx))
    }

    fn cancel(self: Pin<&mut Self>) {
        let OnPool(pool, body) = self.get_mut();
        pool.run(|| body.as_mut().cancel());
    }
}
