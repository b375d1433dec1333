//! A runtime's shared state, and what can be done with any reference to it.

use std::cell::Cell;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Poll, ready};

use dejasim::ext::{self, Group};
use dejasim::task::Builder as TaskBuilder;

use super::RuntimeMetrics;
use super::builder::Config;
use super::context::{self, EnterGuard, OnExit, Scope, Thread};
use super::threads::Threads;
use crate::task::JoinHandle;
use crate::time::sleep::Ticks;

/// A reference to a runtime, through which tasks are started on it.
#[derive(Clone)]
pub struct Handle(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    id: Id,
    pub config: Config,
    /// The ambient runtime has none: its tasks go wherever `dejasim::spawn` puts them.
    pub groups: Option<Groups>,
    /// Timers fire on whole milliseconds from here.
    pub ticks: Ticks,
    pub paused: AtomicBool,
    /// How many calls of `block_on` are running the tasks of a current-thread runtime.
    pub drivers: AtomicUsize,
    pub threads: Option<Threads>,
    /// Its tasks are being dropped by a thread that may block, and so may their destructors.
    pub drops_freely: AtomicBool,
}

#[derive(Clone, Copy)]
pub(crate) struct Groups {
    pub tasks: Group,
    /// Within `tasks`: those that are blocking in place, and so take up no worker.
    pub aside: Group,
    pub jobs: Group,
}

impl Groups {
    pub fn poll_empty(self) -> Poll<()> {
        ready!(self.tasks.poll_empty());
        self.jobs.poll_empty()
    }
}

impl Handle {
    pub(super) fn new(config: Config) -> Handle {
        let node = Group::outermost();
        let threads = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        let tasks = node.child(threads(config.workers));
        let jobs = node.child(threads(config.max_blocking_threads));
        Self::with_groups(
            config,
            Some(Groups {
                tasks,
                aside: tasks.child(u32::MAX),
                jobs,
            }),
        )
    }

    /// The runtime of code that runs on the simulator without having built one.
    pub(super) fn ambient() -> Handle {
        let mut config = Config::new(RuntimeFlavor::CurrentThread);
        (config.io, config.time, config.local) = (true, true, true);
        Self::with_groups(config, None)
    }

    fn with_groups(config: Config, groups: Option<Groups>) -> Handle {
        Handle(Arc::new(Shared {
            id: Id::next(),
            groups,
            ticks: Ticks::from_now(),
            paused: AtomicBool::new(config.start_paused),
            drivers: AtomicUsize::new(0),
            threads: Threads::of(&config),
            drops_freely: AtomicBool::new(false),
            config,
        }))
    }

    /// The current runtime. Panics if there is none.
    #[track_caller]
    pub fn current() -> Self {
        context::current()
    }

    /// The current runtime, if there is one.
    pub fn try_current() -> Result<Self, TryCurrentError> {
        context::with_runtime(Handle::clone).ok_or(TryCurrentError(()))
    }

    /// Makes this the current runtime until the guard is dropped.
    pub fn enter(&self) -> EnterGuard<'_> {
        EnterGuard::new(self)
    }

    /// Starts a task on this runtime.
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let task = self
            .task(Scope::of_task(self))
            .preemptible(true)
            .spawn(future);
        // After a shutdown, the task is cancelled before anyone can look at it.
        if self.0.groups.is_some_and(|groups| groups.tasks.is_dead()) {
            task.abort_handle().kill();
        }
        JoinHandle::new(task)
    }

    /// Runs a closure as if on a thread of this runtime's pool.
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, job: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        let builder = match &self.0.threads {
            Some(threads) => self.job().pool(threads.jobs.clone()),
            None => self.job(),
        };
        JoinHandle::new(builder.spawn_blocking(job))
    }

    #[track_caller]
    pub(super) fn job(&self) -> TaskBuilder {
        // After a shutdown it goes among the tasks, which are dropped without a poll.
        let group = |groups: Groups| match groups.tasks.is_dead() {
            true => groups.tasks,
            false => groups.jobs,
        };
        self.place(group)
            .state(Scope::of_job(self))
            .preemptible(true)
    }

    /// Runs a future to its end. It does not run the tasks of a current-thread runtime.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let _running = self.run_async(Thread::Shared);
        context::wait(future)
    }

    /// Whether this is a current-thread or a multi-thread runtime.
    pub fn runtime_flavor(&self) -> RuntimeFlavor {
        self.0.config.flavor
    }

    /// Tells this runtime from the others of the run.
    pub fn id(&self) -> Id {
        self.0.id
    }

    /// The name that the builder was given.
    pub fn name(&self) -> Option<&str> {
        self.0.config.name.as_deref()
    }

    /// Counts of this runtime's workers and tasks.
    pub fn metrics(&self) -> RuntimeMetrics {
        RuntimeMetrics(self.clone())
    }

    #[inline]
    #[track_caller]
    pub(crate) fn task(&self, scope: Rc<Scope>) -> TaskBuilder {
        let has_workers =
            self.0.groups.is_some() && self.0.config.flavor == RuntimeFlavor::MultiThread;
        let task = self.place(|groups| groups.tasks).state(scope);
        match &self.0.threads {
            Some(threads) if has_workers => task.pool(threads.workers.clone()),
            _ => task.on_worker(has_workers),
        }
    }

    /// A task that is spawned on another simulated node stays there, so that it crashes with it.
    #[inline]
    #[track_caller]
    fn place(&self, pick: fn(Groups) -> Group) -> TaskBuilder {
        let here = Group::current();
        match self.0.groups.map(pick) {
            Some(group) if group == here || group.node() == here.node() => {
                TaskBuilder::new().group(group)
            }
            _ => TaskBuilder::new(),
        }
    }

    pub(super) fn async_thread(&self) -> Thread {
        match self.0.config.flavor {
            RuntimeFlavor::CurrentThread if self.0.groups.is_some() => Thread::Only,
            _ => Thread::Shared,
        }
    }

    /// Turns the caller into async code of this runtime, until the result is dropped.
    #[track_caller]
    pub(super) fn run_async(&self, thread: Thread) -> impl Sized {
        assert!(
            context::may_block(),
            "Cannot start a runtime from within a runtime. `block_on` would block a thread that \
             runs tasks; await the future instead."
        );
        let was_preemptible = ext::set_preemptible(!self.0.config.local);
        let preemption = OnExit(move || _ = ext::set_preemptible(was_preemptible));
        (self.enter(), context::use_thread(thread), preemption)
    }
}

impl UnwindSafe for Handle {}
impl RefUnwindSafe for Handle {}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Handle");
        fields
            .field("id", &self.id())
            .field("flavor", &self.runtime_flavor())
            .finish()
    }
}

/// How a runtime schedules its tasks. The simulator reorders them under both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RuntimeFlavor {
    /// Tasks run only during `block_on`, and stop while one of them blocks.
    CurrentThread,
    /// Tasks run at any time, on as many workers as were asked for.
    MultiThread,
}

/// Tells runtimes and local sets apart within a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(u64);

impl Id {
    pub(crate) fn next() -> Id {
        #[derive(Default)]
        struct Issued(Cell<u64>);
        let issued = ext::world_local::<Issued>().unwrap_or_default();
        issued.0.update(|count| count + 1);
        Id(issued.0.get())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The error of [`Handle::try_current`].
#[derive(Debug)]
pub struct TryCurrentError(());

impl TryCurrentError {
    /// Always true: no runtime has been entered.
    pub fn is_missing_context(&self) -> bool {
        true
    }

    /// Always false, as the current runtime is not kept in a thread-local.
    pub fn is_thread_local_destroyed(&self) -> bool {
        false
    }
}

impl fmt::Display for TryCurrentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(context::MISSING)
    }
}

impl std::error::Error for TryCurrentError {}
