//! Sharing a range of seeds among runners, with a result that does not depend on how many there are.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Error;
use super::cores::Core;
use super::job::{Job, Plan};
use super::runner::{Lab, Runner};
use crate::report::Run;

/// A batch doubles until it takes this long, so that talking to a worker costs little.
const BATCH_TIME: Duration = Duration::from_millis(10);
const MAX_BATCH: u64 = 4096;
/// A runner waits before it gets this many batches ahead of the slowest, so that memory stays flat.
const MAX_BATCHES_AHEAD: usize = 256;

struct Progress<'a> {
    /// Seeds from this position on have not been handed out.
    next: u64,
    /// Seeds from this position on are not needed.
    end: u64,
    /// Finished batches that wait for an earlier one, by position.
    waiting: BTreeMap<u64, Vec<Run>>,
    /// Seeds before this position have gone to `each`.
    delivered: u64,
    each: &'a mut (dyn FnMut(Run) + Send),
    /// The batches under way, by position.
    busy: BTreeMap<u64, Box<dyn Fn() + Send>>,
    error: Option<Error>,
}

impl Progress<'_> {
    fn is_handed_out(&self) -> bool {
        self.next >= self.end || self.error.is_some()
    }

    fn end_at(&mut self, end: u64) {
        self.end = self.end.min(end);
        self.busy.range(self.end..).for_each(|(_, cancel)| cancel());
    }

    fn finish(&mut self, position: u64, runs: Vec<Run>) {
        self.waiting.insert(position, runs);
        while self.delivered < self.end
            && let Some(runs) = self.waiting.remove(&self.delivered)
        {
            self.delivered += runs.len() as u64;
            runs.into_iter().for_each(&mut *self.each);
        }
    }
}

fn lock<'a, 'b>(progress: &'a Mutex<Progress<'b>>) -> MutexGuard<'a, Progress<'b>> {
    progress.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `job` on `workers` runners, and passes each run to `each` in the order of the seeds, up to
/// the first failure if the job stops there. Returns the runner of the last run.
pub(crate) fn scan(
    lab: &Lab<'_>,
    job: &Job,
    plan: &Plan,
    workers: usize,
    each: &mut (dyn FnMut(Run) + Send),
) -> Result<Box<dyn Runner>, Error> {
    let workers = (workers as u64).clamp(1, job.seeds.max(1));
    let progress = Mutex::new(Progress {
        next: 0,
        end: job.seeds,
        waiting: BTreeMap::new(),
        delivered: 0,
        each,
        busy: BTreeMap::new(),
        error: None,
    });
    let mut first = lab.runner()?;
    let runners = std::thread::scope(|scope| {
        let (progress, mut others) = (&progress, Vec::new());
        // A worker process dies with the thread that started it, so this one starts them all.
        let mut recruit = || {
            while others.len() as u64 + 1 < workers
                && !lock(progress).is_handed_out()
                && let Some(core) = Core::take()
            {
                let mut runner = lab.runner()?;
                others.push(scope.spawn(move || {
                    let last = work(&mut *runner, job, plan, workers, progress, &mut || Ok(()));
                    drop(core);
                    (runner, last)
                }));
            }
            Ok(())
        };
        let last = work(&mut *first, job, plan, workers, progress, &mut recruit);
        let others = others.into_iter().map(|other| {
            other
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        others.chain([(first, last)]).collect::<Vec<_>>()
    });
    let progress = progress
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner);
    let last = runners
        .into_iter()
        .max_by_key(|(_, position)| position.filter(|&position| position < progress.end));
    match progress
        .error
        .filter(|_| progress.delivered < progress.end.max(1))
    {
        Some(error) => Err(error),
        None => Ok(last.expect("there is at least one runner").0),
    }
}

/// Takes batches until none is left, and returns the position of its last.
fn work(
    runner: &mut dyn Runner,
    job: &Job,
    plan: &Plan,
    workers: u64,
    progress: &Mutex<Progress<'_>>,
    before_batch: &mut dyn FnMut() -> Result<(), Error>,
) -> Option<u64> {
    let (mut size, mut last) = (1, None);
    loop {
        let mut shared = lock(progress);
        if shared.is_handed_out() {
            return last;
        }
        if shared.waiting.len() >= MAX_BATCHES_AHEAD {
            drop(shared);
            std::thread::sleep(BATCH_TIME);
            continue;
        }
        let (position, seeds) = (
            shared.next,
            size.min((shared.end - shared.next).div_ceil(workers)),
        );
        shared.next += seeds;
        shared.busy.insert(position, runner.canceller());
        drop(shared);

        last = Some(position);
        let (started, mut runs) = (Instant::now(), Vec::with_capacity(seeds as usize));
        let batch = Job {
            first_seed: job.first_seed.wrapping_add(position),
            seeds,
            ..*job
        };
        let result =
            before_batch().and_then(|()| runner.run_each(&batch, plan, &mut |run| runs.push(run)));
        if started.elapsed() < BATCH_TIME {
            size = (size * 4).min(MAX_BATCH);
        }

        let mut shared = lock(progress);
        shared.busy.remove(&position);
        if position >= shared.end {
            return last;
        }
        if let Err(error) = result {
            shared.error = Some(error);
            shared
                .busy
                .range(position..)
                .for_each(|(_, cancel)| cancel());
            return last;
        }
        if job.stop_at_failure && runs.last().is_some_and(|run| run.failure.is_some()) {
            shared.end_at(position + runs.len() as u64);
        }
        shared.finish(position, runs);
    }
}
