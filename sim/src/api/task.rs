//! Spawning, joining and yielding.
//!
//! ```
//! dejasim::Sim::new().run_seed(1, || async {
//!     let worker = dejasim::task::Builder::new().name("worker").spawn(async { 6 * 7 });
//!     assert_eq!(worker.await.unwrap(), 42);
//! }).unwrap();
//! ```

use std::any::Any;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::group::Group;
pub use super::join::{AbortHandle, Id, JoinError, JoinHandle};
use super::pool::ThreadPool;
use crate::isolation;
use crate::world::tasks::Spawn;
use crate::world::{Site, current};

/// Starts a task on the current node. The future need not be `Send`.
#[track_caller]
pub fn spawn<F: Future + 'static>(future: F) -> JoinHandle<F::Output> {
    Builder::new().spawn(future)
}

/// Runs a closure as if on a thread of its own. It may sleep in virtual time, and block on a lock
/// or a channel until a task frees it.
#[track_caller]
pub fn spawn_blocking<T: 'static>(job: impl FnOnce() -> T + 'static) -> JoinHandle<T> {
    Builder::new().spawn_blocking(job)
}

/// The id of the task that is running, if one is.
pub fn try_id() -> Option<Id> {
    current::try_with(|world| world.tasks.running().map(|task| Id(task.number))).flatten()
}

/// Lets the scheduler pick again. It may pick this task.
pub fn yield_now() -> impl Future<Output = ()> + Unpin {
    struct YieldNow(bool);
    impl Future for YieldNow {
        type Output = ();

        #[inline]
        fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
            if self.0 {
                return Poll::Ready(());
            }
            self.0 = true;
            cx.waker().wake_by_ref();
            Poll::Pending
        }
    }
    YieldNow(false)
}

/// Starts a task with a name, or in a chosen place.
#[must_use]
pub struct Builder {
    how: Spawn,
    pool: Option<Arc<ThreadPool>>,
}

impl Builder {
    /// The caller's line becomes the task's spawn site.
    #[track_caller]
    #[inline]
    #[expect(
        clippy::new_without_default,
        reason = "`Default` could not track its caller"
    )]
    pub fn new() -> Builder {
        Builder {
            how: Spawn {
                name: None,
                site: Location::caller(),
                group: None,
                preemptible: false,
                is_job: false,
                on_worker: false,
                layer_state: None,
            },
            pool: None,
        }
    }

    /// Names the task in traces and reports.
    pub fn name(mut self, name: impl Into<Box<str>>) -> Builder {
        self.how.name = Some(name.into());
        self
    }

    /// Gives another place as the spawn site.
    #[inline]
    pub fn site(mut self, site: Site) -> Builder {
        self.how.site = site;
        self
    }

    /// Puts the task in `group`, and so on that group's node.
    #[inline]
    pub fn group(mut self, group: Group) -> Builder {
        self.how.group = Some(group.index);
        self
    }

    /// Lets other tasks run at this one's [pre-emption points](crate::ext::preemption_point).
    /// Leave it off for a task that shares `!Send` state.
    #[inline]
    pub fn preemptible(mut self, preemptible: bool) -> Builder {
        self.how.preemptible = preemptible;
        self
    }

    /// Polls the task as a pool of threads would: with other thread-locals than the test's, and
    /// than those of any poll that is suspended.
    #[inline]
    pub fn on_worker(mut self, on_worker: bool) -> Builder {
        self.how.on_worker = on_worker;
        self
    }

    /// Has it polled and dropped, or its job run, with the thread-locals of `pool`.
    #[inline]
    pub fn pool(mut self, pool: Arc<ThreadPool>) -> Builder {
        self.pool = Some(pool);
        self
    }

    /// Sets the task's [state](crate::ext::task_state), which it otherwise inherits.
    #[inline]
    pub fn state(mut self, state: Rc<dyn Any>) -> Builder {
        self.how.layer_state = Some(state);
        self
    }

    /// Starts the task.
    #[track_caller]
    #[inline]
    pub fn spawn<F: Future + 'static>(self, future: F) -> JoinHandle<F::Output> {
        super::join::spawn(self.how, self.pool, future)
    }

    /// Starts a blocking job: see [`spawn_blocking`].
    #[track_caller]
    pub fn spawn_blocking<T: 'static>(
        mut self,
        job: impl FnOnce() -> T + 'static,
    ) -> JoinHandle<T> {
        self.how.is_job = true;
        let pool = self.pool.take();
        self.spawn(async move {
            // Nothing would refill the budget of an executor that the job runs.
            super::ext::with_budget(|budget| *budget = u32::MAX);
            match pool {
                Some(pool) => pool.run(job),
                None => isolation::JOBS.run(|_| job()),
            }
        })
    }
}
