//! `!Send` tasks. They share state that no lock guards, with each other and with the task that
//! drives their set, so none of these is ever pre-empted.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::{fmt, mem};

use dejasim::ext::{self, Group};

use super::JoinHandle;
use super::join::Watched;
use crate::runtime::context::{self, Scope, Thread};
use crate::runtime::{self, Handle, Runtime};

/// Tasks that need not be `Send`. They run while the set, or a future of its
/// [`run_until`](Self::run_until), is being awaited.
pub struct LocalSet {
    tasks: Rc<LocalTasks>,
    id: runtime::Id,
    /// Present while the set itself is awaited.
    awaited: Option<Driver>,
}

pub(crate) struct LocalTasks {
    group: Group,
    /// The runtime of whoever drives the set.
    pub runtime: RefCell<Option<Handle>>,
    /// Its tasks are being dropped by a thread that may block, and so may their destructors.
    pub drops_freely: Cell<bool>,
    drivers: Cell<usize>,
    alive: Cell<usize>,
    /// Woken when the last task ends.
    joiner: Cell<Option<Waker>>,
}

struct Member(Rc<LocalTasks>);

impl Drop for Member {
    fn drop(&mut self) {
        self.0.alive.update(|alive| alive - 1);
        if self.0.alive.get() == 0
            && let Some(joiner) = self.0.joiner.take()
        {
            joiner.wake();
        }
    }
}

/// Lets a set's tasks run for as long as it lives.
struct Driver(Rc<LocalTasks>);

impl Driver {
    fn new(tasks: &Rc<LocalTasks>) -> Driver {
        // The `block_on` around the driver turns it on again.
        ext::set_preemptible(false);
        tasks.runtime.replace(Handle::try_current().ok());
        tasks.drivers.update(|drivers| drivers + 1);
        tasks.group.resume();
        Driver(tasks.clone())
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.0.drivers.update(|drivers| drivers - 1);
        if self.0.drivers.get() == 0 {
            self.0.group.pause();
            self.0.runtime.take();
        }
    }
}

/// Where a local task can go.
pub(super) enum Place {
    Set(Rc<LocalTasks>),
    Runtime,
}

impl Place {
    #[track_caller]
    pub fn current() -> Place {
        match Scope::current().and_then(|scope| scope.local_set.clone()) {
            Some(set) => Place::Set(set),
            None if context::with_runtime(|runtime| runtime.0.config.local) == Some(true) => {
                Place::Runtime
            }
            None => panic!(
                "`spawn_local` called from outside of a `task::LocalSet` or `runtime::LocalRuntime`"
            ),
        }
    }

    #[track_caller]
    pub fn spawn<F: Future + 'static>(self, future: F) -> JoinHandle<F::Output> {
        JoinHandle::new(match self {
            Place::Runtime => super::spawn::task_on_current_runtime().spawn(future),
            Place::Set(set) => {
                set.alive.update(|alive| alive + 1);
                let builder = dejasim::task::Builder::new().group(set.group);
                builder.state(Scope::of_local_task(&set)).spawn(Watched {
                    future,
                    watch: Member(set),
                })
            }
        })
    }
}

/// Starts a task that need not be `Send`, on the current local set or local runtime.
#[track_caller]
pub fn spawn_local<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + 'static,
    F::Output: 'static,
{
    Place::current().spawn(future)
}

impl LocalSet {
    /// An empty set.
    #[track_caller]
    pub fn new() -> LocalSet {
        context::require_simulation();
        let group = Group::current().child(0);
        group.pause();
        let tasks = Rc::new(LocalTasks {
            group,
            runtime: RefCell::new(None),
            drops_freely: Cell::new(false),
            drivers: Cell::new(0),
            alive: Cell::new(0),
            joiner: Cell::new(None),
        });
        LocalSet {
            tasks,
            id: runtime::Id::next(),
            awaited: None,
        }
    }

    /// Has [`spawn_local`] use this set until the guard is dropped.
    pub fn enter(&self) -> LocalEnterGuard {
        LocalEnterGuard(context::update(|scope| {
            scope.local_set.replace(self.tasks.clone())
        }))
    }

    /// Starts a task in this set.
    #[track_caller]
    pub fn spawn_local<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        Place::Set(self.tasks.clone()).spawn(future)
    }

    /// Runs a future to its end on `runtime`, and this set's tasks meanwhile.
    #[track_caller]
    pub fn block_on<F: Future>(&self, runtime: &Runtime, future: F) -> F::Output {
        runtime.block_on(self.run_until(future))
    }

    /// Runs this set's tasks until `future` has ended.
    pub async fn run_until<F: Future>(&self, future: F) -> F::Output {
        let _driver = Driver::new(&self.tasks);
        let mut future = pin!(future);
        poll_fn(|cx| {
            let _inside = (self.enter(), context::use_thread(Thread::Only));
            future.as_mut().poll(cx)
        })
        .await
    }

    /// Tells this set from the others of the run.
    pub fn id(&self) -> runtime::Id {
        self.id
    }
}

/// Ready once every task of the set has ended.
impl Future for LocalSet {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { tasks, awaited, .. } = self.get_mut();
        if tasks.alive.get() == 0 {
            *awaited = None;
            return Poll::Ready(());
        }
        *awaited = Some(Driver::new(tasks));
        tasks.joiner.set(Some(cx.waker().clone()));
        ext::waiting_for("the tasks of a LocalSet", None);
        Poll::Pending
    }
}

impl Drop for LocalSet {
    fn drop(&mut self) {
        self.awaited = None;
        // The tasks' destructors may use the runtime.
        self.tasks.runtime.replace(Handle::try_current().ok());
        self.tasks.drops_freely.set(context::may_block());
        self.tasks.group.kill();
    }
}

impl Default for LocalSet {
    fn default() -> LocalSet {
        LocalSet::new()
    }
}

impl fmt::Debug for LocalSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalSet").finish()
    }
}

/// Keeps a local set current until it is dropped.
#[must_use]
pub struct LocalEnterGuard(Option<Rc<LocalTasks>>);

impl Drop for LocalEnterGuard {
    fn drop(&mut self) {
        context::update(|scope| mem::swap(&mut scope.local_set, &mut self.0));
    }
}

impl fmt::Debug for LocalEnterGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalEnterGuard").finish()
    }
}
