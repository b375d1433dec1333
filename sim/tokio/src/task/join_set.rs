//! Tasks that are joined in the order in which they end.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker, ready};
use std::{fmt, panic};

use dejasim::ext;
use slab::Slab;

use super::join::Watched;
use super::{AbortHandle, Id, JoinError, JoinHandle, LocalSet, coop};
use crate::runtime::Handle;

/// A set of tasks, which are aborted when it is dropped.
pub struct JoinSet<T> {
    tasks: Slab<JoinHandle<T>>,
    ends: Ends,
    /// Keys that were taken from `ends` in one go, oldest first.
    ended: VecDeque<usize>,
    waited: bool,
}

/// Where tasks leave their key when they end.
#[derive(Clone, Default)]
struct Ends(Arc<Mutex<(VecDeque<usize>, Option<Waker>)>>);

impl Ends {
    fn lock(&self) -> MutexGuard<'_, (VecDeque<usize>, Option<Waker>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set_joiner(&self, joiner: &Waker) {
        let joiner = joiner.clone();
        let replaced = self.lock().1.replace(joiner);
        // A waker's destructor may do anything, so the lock is let go first.
        drop(replaced);
    }
}

struct Member {
    key: usize,
    ends: Ends,
}

impl Drop for Member {
    fn drop(&mut self) {
        let mut ends = self.ends.lock();
        ends.0.push_back(self.key);
        let joiner = ends.1.take();
        drop(ends);
        if let Some(joiner) = joiner {
            joiner.wake();
        }
    }
}

impl<T> JoinSet<T> {
    /// An empty set.
    pub fn new() -> Self {
        Self {
            tasks: Slab::new(),
            ends: Ends::default(),
            ended: VecDeque::new(),
            waited: false,
        }
    }

    /// How many tasks have not been joined.
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    /// Whether every task has been joined.
    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }
}

impl<T: 'static> JoinSet<T> {
    /// Starts a task on the current runtime.
    #[track_caller]
    pub fn spawn<F>(&mut self, task: F) -> AbortHandle
    where
        F: Future<Output = T> + Send + 'static,
        T: Send,
    {
        // Finding the runtime may panic, which must not leave a key behind.
        let builder = super::spawn::task_on_current_runtime().preemptible(true);
        self.insert(JoinHandle::new(builder.spawn(self.watch(task))))
    }

    /// Starts a task on `runtime`.
    #[track_caller]
    pub fn spawn_on<F>(&mut self, task: F, runtime: &Handle) -> AbortHandle
    where
        F: Future<Output = T> + Send + 'static,
        T: Send,
    {
        self.insert(runtime.spawn(self.watch(task)))
    }

    /// Starts a task on the current local set or local runtime.
    #[track_caller]
    pub fn spawn_local<F: Future<Output = T> + 'static>(&mut self, task: F) -> AbortHandle {
        let place = super::local_set::Place::current();
        self.insert(place.spawn(self.watch(task)))
    }

    /// Starts a task on `set`.
    #[track_caller]
    pub fn spawn_local_on<F: Future<Output = T> + 'static>(
        &mut self,
        task: F,
        set: &LocalSet,
    ) -> AbortHandle {
        self.insert(set.spawn_local(self.watch(task)))
    }

    /// Starts a blocking job on the current runtime.
    #[track_caller]
    pub fn spawn_blocking<F>(&mut self, job: F) -> AbortHandle
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send,
    {
        self.spawn_blocking_on(job, &Handle::current())
    }

    /// Starts a blocking job on `runtime`.
    #[track_caller]
    pub fn spawn_blocking_on<F>(&mut self, job: F, runtime: &Handle) -> AbortHandle
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send,
    {
        let member = self.next_member();
        self.insert(runtime.spawn_blocking(move || {
            let _member = member;
            job()
        }))
    }

    /// Waits for a task to end. `None` if the set is empty.
    pub async fn join_next(&mut self) -> Option<Result<T, JoinError>> {
        poll_fn(|cx| self.poll_join_next(cx)).await
    }

    /// Like [`join_next`](Self::join_next), with the task's id.
    pub async fn join_next_with_id(&mut self) -> Option<Result<(Id, T), JoinError>> {
        poll_fn(|cx| self.poll_join_next_with_id(cx)).await
    }

    /// Joins a task that has ended, if there is one.
    pub fn try_join_next(&mut self) -> Option<Result<T, JoinError>> {
        without_id(self.try_join_next_with_id())
    }

    /// Like [`try_join_next`](Self::try_join_next), with the task's id.
    pub fn try_join_next_with_id(&mut self) -> Option<Result<(Id, T), JoinError>> {
        match self.poll_ended(None) {
            Poll::Ready(result) => Some(result),
            Poll::Pending => None,
        }
    }

    /// Polls for a task to end. `None` if the set is empty.
    pub fn poll_join_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, JoinError>>> {
        self.poll_join_next_with_id(cx).map(without_id)
    }

    /// Like [`poll_join_next`](Self::poll_join_next), with the task's id.
    pub fn poll_join_next_with_id(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<(Id, T), JoinError>>> {
        if self.is_empty() {
            // A task that is added later wakes the last poller, though that was told of the end.
            self.ends.set_joiner(cx.waker());
            return Poll::Ready(None);
        }
        let mut waited = self.waited;
        let result = coop::poll_wait(cx, &mut waited, |cx| self.poll_ended(Some(cx.waker())));
        self.waited = waited;
        result.map(Some)
    }

    /// Aborts every task, and waits until they have ended.
    pub async fn shutdown(&mut self) {
        self.abort_all();
        while self.join_next().await.is_some() {}
    }

    /// The results of all tasks, in the order in which they end. Panics if one fails.
    pub async fn join_all(mut self) -> Vec<T> {
        let mut outputs = Vec::with_capacity(self.len());
        while let Some(result) = self.join_next().await {
            match result.map_err(JoinError::try_into_panic) {
                Ok(output) => outputs.push(output),
                Err(Ok(payload)) => panic::resume_unwind(payload),
                Err(Err(cancelled)) => panic!("{cancelled}"),
            }
        }
        outputs
    }

    /// Aborts every task. They stay in the set until they are joined.
    pub fn abort_all(&mut self) {
        self.tasks.iter().for_each(|(_, task)| task.abort());
    }

    /// Empties the set, and lets the tasks run on.
    pub fn detach_all(&mut self) {
        self.tasks.clear();
        self.ended.clear();
        let joiner = self.ends.lock().1.take();
        self.ends = Ends::default();
        self.ends.lock().1 = joiner;
    }

    fn next_member(&self) -> Member {
        Member {
            key: self.tasks.vacant_key(),
            ends: self.ends.clone(),
        }
    }

    fn watch<F>(&self, future: F) -> Watched<F, Member> {
        Watched {
            future,
            watch: self.next_member(),
        }
    }

    fn insert(&mut self, task: JoinHandle<T>) -> AbortHandle {
        let abort = task.abort_handle();
        self.tasks.insert(task);
        abort
    }

    fn poll_ended(&mut self, joiner: Option<&Waker>) -> Poll<Result<(Id, T), JoinError>> {
        if self.ended.is_empty() {
            std::mem::swap(&mut self.ends.lock().0, &mut self.ended);
            if let Some(joiner) = joiner.filter(|_| self.ended.is_empty()) {
                self.ends.set_joiner(joiner);
                ext::waiting_for("a task of a JoinSet", None);
            }
        }
        let Some(&key) = self.ended.front() else {
            return Poll::Pending;
        };
        // A job leaves its key before its thread-locals are dropped, which may take a while.
        let mut cx = Context::from_waker(joiner.unwrap_or(Waker::noop()));
        let result = ready!(self.tasks[key].poll_without_budget(&mut cx));
        self.ended.pop_front();
        let id = self.tasks.remove(key).id();
        Poll::Ready(result.map(|output| (id, output)))
    }
}

fn without_id<T>(joined: Option<Result<(Id, T), JoinError>>) -> Option<Result<T, JoinError>> {
    joined.map(|result| result.map(|(_, output)| output))
}

impl<T> Drop for JoinSet<T> {
    fn drop(&mut self) {
        self.tasks.drain().for_each(|task| task.abort());
    }
}

impl<T> Default for JoinSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for JoinSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinSet").field("len", &self.len()).finish()
    }
}

impl<T: Send + 'static, F: Future<Output = T> + Send + 'static> Extend<F> for JoinSet<T> {
    #[track_caller]
    fn extend<I: IntoIterator<Item = F>>(&mut self, tasks: I) {
        for task in tasks {
            self.spawn(task);
        }
    }
}

impl<T: Send + 'static, F: Future<Output = T> + Send + 'static> FromIterator<F> for JoinSet<T> {
    fn from_iter<I: IntoIterator<Item = F>>(tasks: I) -> Self {
        let mut set = Self::new();
        set.extend(tasks);
        set
    }
}
