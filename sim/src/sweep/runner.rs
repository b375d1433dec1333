//! Things that carry out jobs: this process, or a worker process.

use std::cell::RefCell;
use std::rc::Rc;

use super::job::{Job, Plan, Test, run_seed};
use super::pilot::Piloted;
use super::{Error, Isolation};
use crate::isolation::{self, Launch};
use crate::report::read::read_run;
use crate::report::record::{Sink, Verdict};
use crate::report::{EventKind, Run, logs};

pub(crate) trait Runner: Send {
    /// Runs the job's seeds in order, and passes on each run.
    fn run_each(&mut self, job: &Job, plan: &Plan, each: &mut dyn FnMut(Run)) -> Result<(), Error>;

    /// How its seeds have been kept apart so far.
    fn isolation(&self) -> Isolation;

    /// Something that makes a `run_each` on another thread give up with an error.
    fn canceller(&self) -> Box<dyn Fn() + Send> {
        Box::new(|| ())
    }

    /// Runs a job of one seed.
    fn run(&mut self, job: &Job, plan: &Plan) -> Result<Run, Error> {
        let mut only = None;
        self.run_each(job, plan, &mut |run| only = Some(run))?;
        only.ok_or_else(|| Error::Worker("a worker returned no run".into()))
    }
}

/// Makes runners for one test.
pub(crate) struct Lab<'a> {
    pub test: &'a Test,
    pub isolation: Isolation,
    /// How to start a worker process, if those are used.
    pub launch: Option<Launch>,
}

impl Lab<'_> {
    /// How many runners a sweep uses.
    pub fn workers(&self, options: &super::Options) -> usize {
        match &self.launch {
            Some(launch) if launch.allows_parallel_seeds() => options
                .workers
                .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)),
            _ => 1,
        }
    }

    /// A runner that shares nothing with earlier ones, as far as the isolation goes.
    pub fn runner(&self) -> Result<Box<dyn Runner>, Error> {
        let runner = match &self.launch {
            Some(launch) => isolation::start_worker(launch)?,
            None => Box::new(InProcess {
                test: self.test.clone(),
                isolation: self.isolation,
            }),
        };
        Ok(Box::new(Piloted::new(runner)))
    }
}

pub(crate) struct InProcess {
    pub test: Test,
    pub isolation: Isolation,
}

impl InProcess {
    fn run_seed(&self, job: &Job, plan: &Plan, seed: u64) -> Run {
        let unclaimed = || {
            tracing_core::dispatcher::get_default(|dispatch| {
                dispatch.is::<tracing_core::subscriber::NoSubscriber>()
            })
        };
        let _logs = (job.recording.has(EventKind::Log) && unclaimed())
            .then(|| tracing_core::dispatcher::set_default(&logs::dispatch()));
        run_here(|sink| run_seed(&self.test, job, plan, seed, sink))
    }
}

impl Runner for InProcess {
    fn run_each(&mut self, job: &Job, plan: &Plan, each: &mut dyn FnMut(Run)) -> Result<(), Error> {
        for seed in (0..job.seeds).map(|index| job.first_seed.wrapping_add(index)) {
            let run = match self.isolation {
                Isolation::Off => self.run_seed(job, plan, seed),
                _ => std::thread::scope(|scope| {
                    scope.spawn(|| self.run_seed(job, plan, seed)).join()
                })
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            };
            let failed = run.failure.is_some();
            each(run);
            if failed && job.stop_at_failure {
                break;
            }
        }
        Ok(())
    }

    fn isolation(&self) -> Isolation {
        if self.isolation == Isolation::Off {
            Isolation::Off
        } else {
            Isolation::Thread
        }
    }
}

/// Collects the record of a run in this process.
pub(crate) fn run_here(run: impl FnOnce(Sink) -> Verdict) -> Run {
    let record = Rc::new(RefCell::new(Vec::new()));
    let sink = Rc::new({
        let record = record.clone();
        move |bytes: &[u8]| record.borrow_mut().extend_from_slice(bytes)
    });
    run(sink.clone()).write(&*sink);
    read_run(&mut record.borrow().as_slice()).expect("a run's record is well formed")
}
