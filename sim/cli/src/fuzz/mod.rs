//! Shares time among tests, in slices of fresh seeds.
//!
//! Each slice is an ordinary sweep on one core. A [`tally`] for each test sizes its slices and
//! groups its failures, [`distinct`] counts its schedules, and [`report`] prints the tallies.

mod distinct;
pub mod report;
mod tally;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use dejasim::Outcome;

pub use self::tally::Tally;
use crate::output::Printer;
use crate::run::{Case, Verdict};
use crate::{children, replay};

/// Long enough that starting processes costs little, and short enough that the display stays live.
const SLICE: Duration = Duration::from_secs(1);
/// How long a slice may go on past the deadline. A seed that hangs takes seconds to be found out.
const GRACE: Duration = Duration::from_secs(30);
const TICK: Duration = Duration::from_millis(100);

pub struct Campaign<'a> {
    pub tallies: Vec<Tally<'a>>,
    pub started: Instant,
    /// `None` goes on until interrupted.
    pub length: Option<Duration>,
    /// How many slices run at once.
    pub lanes: usize,
}

enum Job {
    Slice,
    /// Runs the seed of the finding with this index again, to shrink it.
    Shrink(usize),
}

impl<'a> Campaign<'a> {
    /// Runs until the time is up, `interrupted` is set, or no test wants more seeds.
    pub fn run(&mut self, interrupted: &AtomicBool, printer: &Printer) -> Result<()> {
        let (sender, results) = mpsc::channel();
        let mut display = report::Live::new(printer, self);
        thread::scope(|scope| {
            let start = |index: usize, job: Job, case: Case<'a>| {
                let sender = sender.clone();
                scope.spawn(move || drop(sender.send((index, job, case.run()))));
            };
            let mut running = 0;
            let mut work = || loop {
                while running < self.lanes
                    && let Some((index, slice)) = self.next_slice()
                {
                    start(index, Job::Slice, slice);
                    running += 1;
                }
                let overdue = self
                    .length
                    .is_some_and(|length| self.started.elapsed().saturating_sub(length) > GRACE);
                if running == 0 || overdue || interrupted.load(Ordering::Relaxed) {
                    return Ok(());
                }
                if let Ok((index, job, verdict)) = results.recv_timeout(TICK) {
                    running -= 1;
                    if let Some((finding, again)) = self.record(index, job, verdict?, printer) {
                        start(index, Job::Shrink(finding), again);
                        running += 1;
                    }
                }
                display.update(self);
            };
            let result = work();
            // Nothing reads the results of what this cuts short, so they are not taken for failures.
            children::kill_all();
            result
        })
    }

    /// A slice for the test that has had the least time.
    fn next_slice(&mut self) -> Option<(usize, Case<'a>)> {
        let left = self.length.map_or(Some(Duration::MAX), |length| {
            length.checked_sub(self.started.elapsed())
        })?;
        let rounds = self.tallies.len().div_ceil(self.lanes) as u32;
        let length = (left / rounds.max(1)).clamp(TICK, SLICE);
        let claims = self
            .tallies
            .iter()
            .enumerate()
            .filter_map(|(index, tally)| Some((tally.claim(length)?, index)));
        let (_, index) = claims.min()?;
        Some((index, self.tallies[index].start_slice(length)))
    }

    /// Takes in a job's result. Returns a new finding that is to be shrunk, with the case that does it.
    fn record(
        &mut self,
        index: usize,
        job: Job,
        mut verdict: Verdict<'a>,
        printer: &Printer,
    ) -> Option<(usize, Case<'a>)> {
        let tally = &mut self.tallies[index];
        match job {
            Job::Shrink(finding) => {
                tally.spent += verdict.duration;
                if verdict.outcome == Outcome::Failed {
                    replay::note_rarity(&mut verdict, tally.seeds_run);
                    let example = &mut tally.findings[finding].example;
                    replay::discard(example, &verdict);
                    *example = verdict;
                }
                None
            }
            Job::Slice => {
                let finding = tally.end_slice(verdict)?;
                let example = &tally.findings[finding].example;
                report::found(printer, example);
                let seed = example.report()?.failing_seed()?;
                let shrinks =
                    example.outcome == Outcome::Failed && tally.case.options.resolve().shrink;
                shrinks.then(|| (finding, tally.case.clone().with("seed", seed)))
            }
        }
    }
}
