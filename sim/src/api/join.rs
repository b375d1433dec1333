//! A task's result, and the handles that wait for it.

use std::any::Any;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};

use pin_project_lite::pin_project;
use spin::mutex::SpinMutex;

use super::ext;
use super::pool::{OnPool, ThreadPool};
use crate::world::panics::{self, Teardown, message_of};
use crate::world::tasks::{Body, BoxedBody, Spawn};
use crate::world::waker::TaskRef;
use crate::world::{Site, World, current};

/// A task's number within its run. The test itself is 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(crate) u64);

impl Id {
    /// The number.
    pub fn get(self) -> u64 {
        self.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

type Payload = Box<dyn Any + Send>;

/// Why a task gave no result: it was cancelled, or it panicked.
pub struct JoinError {
    id: Id,
    /// The lock only makes the error `Sync`.
    panic: Option<Box<Mutex<Payload>>>,
}

impl JoinError {
    /// The task's id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Whether the task was aborted, or its node crashed.
    pub fn is_cancelled(&self) -> bool {
        self.panic.is_none()
    }

    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        self.panic.is_some()
    }

    /// The panic's payload, or the error back if the task was cancelled.
    pub fn try_into_panic(self) -> Result<Box<dyn Any + Send>, JoinError> {
        match self.panic {
            Some(payload) => Ok(payload.into_inner().unwrap_or_else(PoisonError::into_inner)),
            None => Err(self),
        }
    }

    /// The panic's message, if the task panicked with text.
    pub fn panic_message(&self) -> Option<String> {
        let payload = self
            .panic
            .as_ref()?
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        (payload.is::<String>() || payload.is::<&str>()).then(|| message_of(&**payload).to_owned())
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.panic_message() {
            Some(message) => write!(f, "task {} panicked with message {message:?}", self.id),
            None if self.is_panic() => write!(f, "task {} panicked", self.id),
            None => write!(f, "task {} was cancelled", self.id),
        }
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JoinError({self})")
    }
}

impl std::error::Error for JoinError {}

/// Behind a spin lock, which costs half of what std's does: it is never held across users' code.
enum Stage<T> {
    /// With the waker of whoever awaits the handle.
    Running(Option<Waker>),
    /// The outer `None` of an error means that the task was cancelled.
    Finished(Result<T, Option<Payload>>),
    /// The result was taken, or the handle dropped.
    Closed,
}

pin_project! {
    struct TaskBody<F: Future> {
        #[pin]
        future: Option<F>,
        stage: Arc<SpinMutex<Stage<F::Output>>>,
    }
}

impl<F: Future> TaskBody<F> {
    /// Drops the future and then hands over the result, so that a joiner sees its resources freed.
    #[inline]
    fn finish(self: Pin<&mut Self>, mut result: Result<F::Output, Option<Payload>>) {
        let mut this = self.project();
        if let Err(Some(payload)) = &result
            && current::try_with(World::is_outliving_its_peers) != Some(true)
        {
            note_panic(payload);
        }
        if let Err(payload) = panics::catch(|| this.future.set(None))
            && !matches!(result, Err(Some(_)))
        {
            note_panic(&payload);
            drop_quietly(std::mem::replace(&mut result, Err(Some(payload))));
        }
        let mut stage = this.stage.lock();
        if let Stage::Running(joiner) = &mut *stage {
            let joiner = joiner.take();
            *stage = Stage::Finished(result);
            drop(stage);
            if let Some(joiner) = joiner {
                drop_quietly(WakeOnDrop(Some(joiner)));
            }
        } else {
            drop(stage);
            if matches!(result, Err(Some(_))) {
                abandon_current_panic();
            }
            drop_quietly(result);
        }
    }
}

struct WakeOnDrop(Option<Waker>);

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        if let Some(waker) = self.0.take() {
            waker.wake();
        }
    }
}

#[cold]
fn note_panic(payload: &Payload) {
    current::try_with(|world| world.task_panicked(&**payload));
}

#[cold]
fn abandon_current_panic() {
    current::try_with(|world| {
        world
            .tasks
            .running()
            .map(|task| task.number)
            .map(|task| world.abandon_panic(task))
    });
}

/// A panic here has no handle to go to, so it counts as that of a detached task.
#[inline(always)]
fn drop_quietly<T>(value: T) {
    if let Err(payload) = panics::catch(|| drop(value)) {
        note_panic(&payload);
        abandon_current_panic();
        std::mem::forget(payload);
    }
}

impl<F: Future> Body for TaskBody<F> {
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Some(future) = self.as_mut().project().future.as_pin_mut() else {
            return Poll::Ready(());
        };
        match panics::catch(|| future.poll(cx)) {
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(output)) => self.finish(Ok(output)),
            Err(payload) => self.finish(Err(
                Some(payload).filter(|payload| !payload.is::<Teardown>())
            )),
        }
        Poll::Ready(())
    }

    fn cancel(self: Pin<&mut Self>) {
        self.finish(Err(None));
    }
}

#[inline]
#[track_caller]
pub(crate) fn spawn<F: Future + 'static>(
    how: Spawn,
    pool: Option<Arc<ThreadPool>>,
    future: F,
) -> JoinHandle<F::Output> {
    let site = how.site;
    let stage = Arc::new(SpinMutex::new(Stage::Running(None)));
    let body = Box::pin(TaskBody {
        future: Some(future),
        stage: stage.clone(),
    });
    let body: BoxedBody = match pool {
        Some(pool) => Box::pin(OnPool(pool, body)),
        None => body,
    };
    let (task, number) = current::with("spawn", |world| world.spawn(how, body));
    JoinHandle {
        abort: AbortHandle {
            task,
            id: Id(number),
        },
        stage,
        joined: false,
        site,
    }
}

/// Cancels a task, without the right to join it.
#[derive(Clone, Debug)]
pub struct AbortHandle {
    task: TaskRef,
    id: Id,
}

impl AbortHandle {
    /// Has the task dropped at its next turn. A blocking job that has begun runs on.
    pub fn abort(&self) {
        current::try_with(|world| world.abort(self.task));
    }

    /// Drops the task now, unless it is in mid-poll. Then it is as [`abort`](AbortHandle::abort).
    pub fn kill(&self) {
        self.abort();
        if current::exists() {
            crate::world::kill::drop_now(self.task);
        }
    }

    /// Whether the task has returned, panicked or been dropped.
    pub fn is_finished(&self) -> bool {
        current::try_with(|world| world.find(self.task).is_none()).unwrap_or(true)
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.id
    }
}

/// A future of a task's result. Dropping it detaches the task.
///
/// A panic that is taken from the handle is the test's to judge. Any other fails the run.
pub struct JoinHandle<T> {
    abort: AbortHandle,
    stage: Arc<SpinMutex<Stage<T>>>,
    /// The result has been taken, so the drop has nothing to do.
    joined: bool,
    site: Site,
}

impl<T> JoinHandle<T> {
    /// Has the task dropped at its next turn. A blocking job that has begun runs on.
    pub fn abort(&self) {
        self.abort.abort();
    }

    /// A handle that can only cancel the task.
    pub fn abort_handle(&self) -> AbortHandle {
        self.abort.clone()
    }

    /// Whether the task has returned, panicked or been dropped.
    pub fn is_finished(&self) -> bool {
        !matches!(*self.stage.lock(), Stage::Running(_))
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.abort.id
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let waker = cx.waker().clone();
        let mut stage = self.stage.lock();
        if let Stage::Running(joiner) = &mut *stage {
            let replaced = joiner.replace(waker);
            drop((stage, replaced));
            ext::waiting_for("the end of a task", Some(self.site));
            return Poll::Pending;
        }
        let finished = std::mem::replace(&mut *stage, Stage::Closed);
        drop(stage);
        self.joined = true;
        let Stage::Finished(result) = finished else {
            panic!("JoinHandle polled after completion")
        };
        Poll::Ready(result.map_err(|panic| {
            current::try_with(|world| world.claim_panic(self.id().0));
            JoinError {
                id: self.id(),
                panic: panic.map(|payload| Box::new(Mutex::new(payload))),
            }
        }))
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        if self.joined {
            return;
        }
        let left = std::mem::replace(&mut *self.stage.lock(), Stage::Closed);
        if let Stage::Finished(result) = left {
            if matches!(result, Err(Some(_))) {
                current::try_with(|world| world.abandon_panic(self.id().0));
            }
            drop_quietly(result);
        }
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle")
            .field("id", &self.id())
            .finish()
    }
}
