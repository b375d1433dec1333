//! The values that own a runtime, and shut it down when they are dropped.

use std::future::poll_fn;
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;
use std::{io, thread};

use dejasim::ext;

use super::builder::Config;
use super::context::{self, OnExit};
use super::handle::Groups;
use super::threads;
use super::{Builder, EnterGuard, Handle, RuntimeFlavor, RuntimeMetrics};
use crate::task::JoinHandle;

/// A runtime. Dropping it drops its tasks, and waits for its blocking jobs.
#[derive(Debug)]
pub struct Runtime {
    handle: Handle,
    /// For how long the drop waits.
    patience: Duration,
}

impl Runtime {
    /// A multi-thread runtime with sockets and timers.
    #[track_caller]
    pub fn new() -> io::Result<Runtime> {
        Builder::new_multi_thread().enable_all().build()
    }

    pub(super) fn start(config: Config) -> Runtime {
        if config.start_paused {
            ext::set_work_is_free(true);
        }
        let runtime = Runtime {
            handle: Handle::new(config),
            patience: Duration::MAX,
        };
        if !runtime.has_workers() {
            runtime.groups().tasks.pause();
        }
        threads::start(&runtime.handle);
        runtime
    }

    /// Starts a task.
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        self.handle.spawn(future)
    }

    /// Runs a future to its end, and the tasks of a current-thread runtime meanwhile.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let _running = self.handle.run_async(self.handle.async_thread());
        let _driving = (!self.has_workers()).then(|| self.drive());
        context::wait(future)
    }

    /// Shuts down, and waits at most `limit` for work that has begun.
    pub fn shutdown_timeout(mut self, limit: Duration) {
        self.patience = limit;
    }

    fn has_workers(&self) -> bool {
        self.handle.runtime_flavor() == RuntimeFlavor::MultiThread
    }

    fn groups(&self) -> Groups {
        self.handle
            .0
            .groups
            .expect("a runtime that was built has groups")
    }

    /// Lends the caller's thread to the tasks, so that they stop when it blocks.
    fn drive(&self) -> impl Drop {
        let (tasks, drivers) = (self.groups().tasks, &self.handle.0.drivers);
        drivers.fetch_add(1, Relaxed);
        tasks.resume();
        let (outside, was_driver) = (tasks.enter(), ext::set_driver(true));
        OnExit(move || {
            outside.enter();
            ext::set_driver(was_driver);
            if drivers.fetch_sub(1, Relaxed) == 1 {
                tasks.pause();
            }
        })
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let groups = self.groups();
        if self.handle.0.paused.load(Relaxed) {
            ext::set_work_is_free(false);
        }
        // tokio starts a thread for a job at once, so even one that has not begun here must run.
        groups.jobs.orphan();
        // While a panic unwinds no other task may run: they would all see `thread::panicking()`.
        let others_may_run = !thread::panicking() && dejasim::task::try_id().is_some();
        if self.has_workers() && others_may_run {
            groups.tasks.abort();
        } else {
            self.handle
                .0
                .drops_freely
                .store(context::may_block(), Relaxed);
            groups.tasks.kill();
        }
        threads::stop(&self.handle, groups);
        if self.patience.is_zero() || !others_may_run {
            return;
        }
        assert!(
            context::may_block(),
            "Cannot drop a runtime in a context where blocking is not allowed. Drop it outside \
             async code, or call `shutdown_background`."
        );
        let ended = || groups.poll_empty().is_ready();
        if !ended() {
            let mut timer = ext::Timer::new();
            let deadline = dejasim::time::Instant::now() + self.patience;
            context::wait(poll_fn(|cx| {
                ext::waiting_for(
                    "the tasks and blocking jobs of a runtime that is being dropped",
                    None,
                );
                if ended() {
                    Poll::Ready(())
                } else {
                    timer.poll_until(cx, deadline)
                }
            }));
        }
    }
}

/// A current-thread runtime that also runs `!Send` tasks.
#[derive(Debug)]
pub struct LocalRuntime {
    runtime: Runtime,
    _not_send: PhantomData<*const ()>,
}

/// The settings of a [`LocalRuntime`], of which there are none yet.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct LocalOptions {}

impl LocalRuntime {
    /// A local runtime with sockets and timers.
    #[track_caller]
    pub fn new() -> io::Result<LocalRuntime> {
        Builder::new_current_thread()
            .enable_all()
            .build_local(LocalOptions::default())
    }

    pub(super) fn wrap(runtime: Runtime) -> LocalRuntime {
        LocalRuntime {
            runtime,
            _not_send: PhantomData,
        }
    }

    /// Starts a task that need not be `Send`.
    #[track_caller]
    pub fn spawn_local<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        let runtime = self.handle();
        JoinHandle::new(runtime.task(context::Scope::of_task(runtime)).spawn(future))
    }

    /// Runs a future to its end, and the runtime's tasks meanwhile.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.runtime.block_on(future)
    }

    /// Shuts down, and waits at most `limit` for work that has begun.
    pub fn shutdown_timeout(self, limit: Duration) {
        self.runtime.shutdown_timeout(limit);
    }
}

macro_rules! common_to_runtimes {
    ($runtime:ty, $($handle:ident).+) => {
        impl $runtime {
            /// A reference to the runtime that can be cloned and kept.
            pub fn handle(&self) -> &Handle {
                &self.$($handle).+
            }

            /// Runs a closure as if on a thread of its own.
            #[track_caller]
            pub fn spawn_blocking<F, R>(&self, job: F) -> JoinHandle<R>
            where
                F: FnOnce() -> R + Send + 'static,
                R: Send + 'static,
            {
                self.handle().spawn_blocking(job)
            }

            /// Makes this the current runtime until the guard is dropped.
            pub fn enter(&self) -> EnterGuard<'_> {
                self.handle().enter()
            }

            /// Shuts down without waiting, which async code may do too.
            pub fn shutdown_background(self) {
                self.shutdown_timeout(Duration::ZERO);
            }

            /// Counts of the runtime's workers and tasks.
            pub fn metrics(&self) -> RuntimeMetrics {
                self.handle().metrics()
            }
        }

        impl UnwindSafe for $runtime {}
        impl RefUnwindSafe for $runtime {}
    };
}

common_to_runtimes!(Runtime, handle);
common_to_runtimes!(LocalRuntime, runtime.handle);
