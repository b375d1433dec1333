//! The simulator's join handle and error, in tokio's shape.

use std::any::Any;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io};

use pin_project_lite::pin_project;

use super::{AbortHandle, Id, coop};

/// A future of a task's result. Dropping it detaches the task.
pub struct JoinHandle<T> {
    task: dejasim::task::JoinHandle<T>,
    waited: bool,
}

impl<T> JoinHandle<T> {
    #[inline]
    pub(crate) fn new(task: dejasim::task::JoinHandle<T>) -> Self {
        Self {
            task,
            waited: false,
        }
    }

    /// Has the task dropped at its next turn. A blocking job that has begun runs on.
    pub fn abort(&self) {
        self.task.abort();
    }

    /// A handle that can only cancel the task.
    #[must_use]
    pub fn abort_handle(&self) -> AbortHandle {
        self.task.abort_handle()
    }

    /// Whether the task has returned, panicked or been dropped.
    pub fn is_finished(&self) -> bool {
        self.task.is_finished()
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.task.id()
    }

    #[inline]
    pub(super) fn poll_without_budget(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<T, JoinError>> {
        Pin::new(&mut self.task).poll(cx).map_err(JoinError)
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { task, waited } = self.get_mut();
        coop::poll_wait(cx, waited, |cx| Pin::new(task).poll(cx).map_err(JoinError))
    }
}

impl<T> UnwindSafe for JoinHandle<T> {}
impl<T> RefUnwindSafe for JoinHandle<T> {}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.task.fmt(f)
    }
}

/// Why a task gave no result: it was cancelled, or it panicked.
pub struct JoinError(dejasim::task::JoinError);

impl JoinError {
    /// Whether the task was aborted, or its runtime shut down.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        self.0.is_panic()
    }

    /// The panic's payload. Panics if the task was cancelled.
    #[track_caller]
    pub fn into_panic(self) -> Box<dyn Any + Send + 'static> {
        self.try_into_panic()
            .expect("`JoinError` reason is not a panic.")
    }

    /// The panic's payload, or the error back if the task was cancelled.
    pub fn try_into_panic(self) -> Result<Box<dyn Any + Send + 'static>, JoinError> {
        self.0.try_into_panic().map_err(JoinError)
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.0.id()
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = self.id();
        match self.0.panic_message() {
            Some(message) => write!(f, "JoinError::Panic({id:?}, {message:?}, ...)"),
            None if self.is_panic() => write!(f, "JoinError::Panic({id:?}, ...)"),
            None => write!(f, "JoinError::Cancelled({id:?})"),
        }
    }
}

impl std::error::Error for JoinError {}

impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> io::Error {
        io::Error::other(if error.is_panic() {
            "task panicked"
        } else {
            "task was cancelled"
        })
    }
}

pin_project! {
    /// A task's future, with a value whose destructor tells of its end, however that comes.
    pub(super) struct Watched<F, W> {
        #[pin]
        pub future: F,
        pub watch: W,
    }
}

impl<F: Future, W> Future for Watched<F, W> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.project().future.poll(cx)
    }
}
