//! What tokio keeps for each thread: the current runtime and local set, and whether blocking is
//! allowed. Here it is kept for each task, since a poll can be suspended while others run.
//!
//! Panics that tokio's users know by their opening words keep those words.

use std::cell::OnceCell;
use std::marker::PhantomData;
use std::pin::pin;
use std::rc::Rc;
use std::sync::MutexGuard;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, thread};

use dejasim::ext;

use super::{Handle, RuntimeFlavor};
use crate::task::local_set::LocalTasks;
use crate::task::{Id, coop};

pub(crate) const MISSING: &str =
    "there is no reactor running, must be called from the context of a Tokio 1.x runtime";
pub(crate) const SHUT_DOWN: &str = "A Tokio 1.x context was found, but it is being shutdown.";

/// What the thread that the running code stands on is used for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Thread {
    /// Synchronous code, which may block.
    #[default]
    Free,
    /// Async code of a multi-thread runtime, which may block in place.
    Shared,
    /// Async code that no other thread can take over.
    Only,
}

/// Tasks share a scope, so a change makes a new one: see [`update`].
#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub runtime: Option<Handle>,
    thread: Thread,
    /// It is as its task was given it, so the task is on the thread of its runtime or local set.
    initial: bool,
    pub local_set: Option<Rc<LocalTasks>>,
    /// The simulator's task that stands for a plain thread here, and so has no id in tokio's eyes.
    pub host: Option<Id>,
    /// How many `EnterGuard`s are alive.
    entered: usize,
    /// The tasks that `spawn` starts from here have this very scope.
    hereditary: bool,
    /// Otherwise they share this one.
    spawned: OnceCell<Rc<Scope>>,
}

/// The scope of tasks that were given none. The body of a `#[dejasim::test]` has a runtime from the
/// start, and that of a plain `#[test]` has to build one.
struct First(Rc<Scope>);

impl Default for First {
    fn default() -> Self {
        Self(Rc::new(if ext::sweeps_whole_process() {
            Scope::of_thread()
        } else {
            Scope {
                runtime: Some(Handle::ambient()),
                ..Scope::default()
            }
        }))
    }
}

impl Scope {
    /// `None` outside a simulation.
    #[inline]
    pub fn current() -> Option<Rc<Scope>> {
        match ext::task_state() {
            Some(state) => state.downcast().ok(),
            None => Self::first(),
        }
    }

    fn first() -> Option<Rc<Scope>> {
        Some(ext::world_local::<First>()?.0.clone())
    }

    fn of_thread() -> Scope {
        Scope {
            host: dejasim::task::try_id(),
            ..Scope::default()
        }
    }

    pub fn of_task(runtime: &Handle) -> Rc<Scope> {
        let thread = runtime.async_thread();
        Rc::new(Scope {
            runtime: Some(runtime.clone()),
            thread,
            initial: true,
            hereditary: true,
            ..Scope::default()
        })
    }

    pub fn of_job(runtime: &Handle) -> Rc<Scope> {
        Rc::new(Scope {
            runtime: Some(runtime.clone()),
            ..Scope::default()
        })
    }

    pub fn of_local_task(set: &Rc<LocalTasks>) -> Rc<Scope> {
        Rc::new(Scope {
            local_set: Some(set.clone()),
            thread: Thread::Only,
            initial: true,
            ..Scope::default()
        })
    }

    /// The scope for a task that is spawned from this one. It has a runtime.
    #[inline]
    pub fn for_child(self: Rc<Self>) -> Option<Rc<Scope>> {
        if self.hereditary {
            return Some(self);
        }
        match &self.runtime {
            Some(runtime) => Some(self.spawned.get_or_init(|| Scope::of_task(runtime)).clone()),
            None => self.with_runtime(Scope::of_task),
        }
    }

    fn thread(&self) -> Thread {
        let drops_freely = match (&self.local_set, &self.runtime) {
            (Some(set), _) => set.drops_freely.get(),
            (None, Some(runtime)) => runtime.0.drops_freely.load(Relaxed),
            (None, None) => false,
        };
        match self.initial && drops_freely {
            true => Thread::Free,
            false => self.thread,
        }
    }

    /// A local task's runtime is whichever drives its set just now.
    #[inline]
    fn with_runtime<R>(&self, read: impl FnOnce(&Handle) -> R) -> Option<R> {
        match &self.runtime {
            Some(runtime) => Some(read(runtime)),
            None => self.local_set.as_ref()?.runtime.borrow().as_ref().map(read),
        }
    }
}

/// Changes the running task's scope, and no other's.
pub(crate) fn update<R>(change: impl FnOnce(&mut Scope) -> R) -> R {
    let mut scope = Scope::current()
        .map(Rc::unwrap_or_clone)
        .unwrap_or_default();
    (scope.thread, scope.initial) = (scope.thread(), false);
    (scope.hereditary, scope.spawned) = (false, OnceCell::new());
    let result = change(&mut scope);
    ext::replace_task_state(Some(Rc::new(scope)));
    result
}

/// Runs a closure when dropped, so also when a panic unwinds.
pub(crate) struct OnExit<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnExit<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Makes the running task stand for a thread that no runtime has entered, as a test's begins.
pub fn begin_thread() {
    if ext::is_alone_in_process() {
        crate::hooks::DEJASIM_TOKIO_ALONE.store(true, Relaxed);
    }
    ext::replace_task_state(Some(Rc::new(Scope::of_thread())));
    coop::replace_budget(coop::UNLIMITED);
}

/// A plain `#[test]` runs natively until it needs the simulator, and then starts over inside it.
#[track_caller]
pub(crate) fn require_simulation() {
    if !ext::in_simulation() {
        ext::sweep_whole_process();
    }
}

/// `read` must not call into the simulator.
#[inline(always)]
pub(crate) fn with_runtime<R>(read: impl Fn(&Handle) -> R) -> Option<R> {
    ext::with_task_state(|state| state.downcast_ref::<Scope>()?.with_runtime(&read))
        .unwrap_or_else(|| Scope::first()?.with_runtime(read))
}

#[inline]
#[track_caller]
pub(crate) fn or_missing<T>(found: Option<T>) -> T {
    match found {
        Some(found) => found,
        None => panic!("{MISSING}"),
    }
}

#[track_caller]
pub(crate) fn current() -> Handle {
    or_missing(with_runtime(Handle::clone))
}

/// Panics as tokio does when a socket is made without an I/O driver.
#[track_caller]
pub(crate) fn require_io() {
    assert!(
        or_missing(with_runtime(|runtime| runtime.0.config.io)),
        "A Tokio 1.x context was found, but IO is disabled. Call `enable_io` on the runtime builder to enable IO."
    );
}

pub(crate) fn thread() -> Thread {
    Scope::current().map_or(Thread::Free, |scope| scope.thread())
}

pub(crate) fn may_block() -> bool {
    thread() == Thread::Free
}

/// A multi-thread runtime's `block_on` is not on a worker, and a current-thread one's is.
pub(super) fn on_worker() -> bool {
    let flavor = with_runtime(Handle::runtime_flavor);
    match thread() {
        Thread::Free => false,
        Thread::Shared => crate::task::try_id().is_some(),
        Thread::Only => flavor == Some(RuntimeFlavor::CurrentThread),
    }
}

/// Puts the thread to another use until the guard is dropped.
pub(crate) fn use_thread(thread: Thread) -> impl Drop {
    let before = update(|scope| mem::replace(&mut scope.thread, thread));
    OnExit(move || update(|scope| scope.thread = before))
}

/// Waits for a future in synchronous code, while other tasks run.
pub(crate) fn wait<F: Future>(future: F) -> F::Output {
    let future = pin!(future);
    coop::with_budget(coop::FULL, || ext::block_on(future))
}

/// Keeps a runtime current until it is dropped.
#[must_use = "the runtime is left again when this is dropped"]
#[derive(Debug)]
pub struct EnterGuard<'a> {
    /// The destructor is on this field, which has no lifetime, so that the runtime can be moved
    /// before the guard is dropped.
    _entered: Entered,
    _sync_not_send: PhantomData<(&'a Handle, MutexGuard<'static, ()>)>,
}

#[derive(Debug)]
struct Entered {
    before: Option<Handle>,
    depth: usize,
}

impl EnterGuard<'_> {
    pub(super) fn new(runtime: &Handle) -> Self {
        let entered = update(|scope| {
            scope.entered += 1;
            Entered {
                before: scope.runtime.replace(runtime.clone()),
                depth: scope.entered,
            }
        });
        Self {
            _entered: entered,
            _sync_not_send: PhantomData,
        }
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        let in_order = update(|scope| {
            let in_order = scope.entered == self.depth;
            if in_order {
                (scope.runtime, scope.entered) = (self.before.take(), self.depth - 1);
            }
            in_order
        });
        assert!(
            in_order || thread::panicking() || dejasim::task::try_id().is_none(),
            "`EnterGuard` values dropped out of order. Drop the guard that was made last first."
        );
    }
}
