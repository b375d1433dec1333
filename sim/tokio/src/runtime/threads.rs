//! The threads of a runtime that has an `on_thread_start` or an `on_thread_stop`.

use std::future::poll_fn;
use std::sync::Arc;

use dejasim::ext::{self, ThreadPool};

use super::builder::Config;
use super::context::{self, Thread};
use super::handle::Groups;
use super::{Handle, RuntimeFlavor};

pub(crate) struct Threads {
    pub workers: Arc<ThreadPool>,
    pub jobs: Arc<ThreadPool>,
}

impl Threads {
    /// `None` without callbacks: such runtimes share the simulator's threads, which costs less.
    pub fn of(config: &Config) -> Option<Threads> {
        let pool = || {
            let start = config.on_thread_start.clone();
            ThreadPool::new(move || {
                let _free = context::use_thread(Thread::Free);
                start.as_ref().inspect(|start| start());
            })
        };
        (config.on_thread_start.is_some() || config.on_thread_stop.is_some()).then(|| Threads {
            workers: pool(),
            jobs: pool(),
        })
    }
}

/// Starts one worker, though it may never get a task.
pub(super) fn start(runtime: &Handle) {
    if let Some(threads) = &runtime.0.threads
        && runtime.runtime_flavor() == RuntimeFlavor::MultiThread
    {
        let workers = threads.workers.clone();
        runtime.job().spawn_blocking(move || workers.run(|| ()));
    }
}

/// Has every thread stopped, once the runtime's tasks and jobs have ended.
pub(super) fn stop(runtime: &Handle, groups: Groups) {
    if runtime.0.threads.is_none() {
        return;
    }
    let (job, runtime) = (runtime.job(), runtime.clone());
    job.group(groups.jobs).spawn_blocking(move || {
        ext::block_on(poll_fn(|_| groups.poll_empty()));
        let stop = || {
            _ = runtime
                .0
                .config
                .on_thread_stop
                .as_ref()
                .inspect(|stop| stop())
        };
        if let Some(Threads { workers, jobs }) = &runtime.0.threads {
            workers.retire(&stop);
            jobs.retire(&stop);
        }
    });
}
