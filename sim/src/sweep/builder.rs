//! The builder: sweeps and single runs from code.

use std::panic::Location;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::job::{Job, MakeStrategy, Plan, Test};
use super::pilot::Piloted;
use super::replay_command::{file_command, replay_command};
use super::runner::{InProcess, Lab, Runner};
use super::{Error, FailureCount, Isolation, Options, TestResult, entry, examine, journal};
use crate::isolation::{self, Entry};
use crate::margins::{self, Margins};
use crate::replay::{self, ReplayFile, TestId};
use crate::report::record::Recording;
use crate::report::{EventKind, Report, Run};
use crate::search::{Rng, Strategy, StrategyName};

/// Runs a test on many seeds, or on one.
///
/// ```
/// use dejasim::Sim;
/// use dejasim::time::{Duration, sleep};
///
/// Sim::new().seeds(1000).check(|| async {
///     let answer = dejasim::spawn(async {
///         sleep(Duration::from_secs(30)).await;
///         42
///     });
///     assert_eq!(answer.await.unwrap(), 42);
/// });
/// ```
///
/// A sweep runs in worker processes, each of which starts the test function afresh. So the code
/// before a sweep runs again in each, and what a seed changes in memory is not seen afterwards.
#[derive(Clone, Default)]
#[must_use]
pub struct Sim {
    options: Options,
    /// The variables of the options that code has set, which a manifest's defaults leave alone.
    stated: Vec<String>,
    name: Option<String>,
    should_panic: Option<String>,
    strategy: Option<MakeStrategy>,
    replay: Option<fn(u64) -> String>,
    file: Option<PathBuf>,
    /// The first bad option, which is reported when the sweep starts.
    error: Option<Error>,
}

impl Sim {
    /// The defaults: 100 seeds from 0, on a healthy machine.
    pub fn new() -> Sim {
        Sim::default()
    }

    /// Starts from these options.
    pub fn with_options(options: Options) -> Sim {
        Sim {
            options,
            stated: Options::names().map(Options::variable).collect(),
            ..Sim::default()
        }
    }

    /// Sets any option by its name, as [`Options::set`] does.
    pub fn option(mut self, name: &str, value: impl ToString) -> Sim {
        if let Err(error) = self.options.set(name, &value.to_string()) {
            self.error.get_or_insert(error);
        }
        self.stating(name)
    }

    fn stating(mut self, name: &str) -> Sim {
        self.stated.push(Options::variable(name.trim()));
        self
    }

    /// Names the test. The name and the seed decide its entropy. By default it is libtest's name.
    pub fn name(mut self, name: impl Into<String>) -> Sim {
        self.name = Some(name.into());
        self
    }

    /// How many seeds to run.
    pub fn seeds(self, seeds: u64) -> Sim {
        self.option("seeds", seeds)
    }

    /// The seed to count from.
    pub fn first_seed(self, seed: u64) -> Sim {
        self.option("first_seed", seed)
    }

    /// Sweeps only this seed.
    pub fn seed(self, seed: u64) -> Sim {
        self.option("seed", seed)
    }

    /// How many processes run seeds at once.
    pub fn workers(self, workers: usize) -> Sim {
        self.option("workers", workers)
    }

    /// How seeds are kept apart.
    pub fn isolation(mut self, isolation: Isolation) -> Sim {
        self.options.isolation = isolation;
        self.stating("isolation")
    }

    /// How the next task is picked.
    pub fn strategy(mut self, strategy: StrategyName) -> Sim {
        self.options.settings.strategy = strategy;
        self.stating("strategy")
    }

    /// Uses a strategy of your own, made anew for each seed, in place of any but `fifo`.
    pub fn custom_strategy<S: Strategy + 'static>(
        mut self,
        make: impl Fn(&mut Rng) -> S + Send + Sync + 'static,
    ) -> Sim {
        self.strategy = Some(Arc::new(move |rng| Box::new(make(rng))));
        self.stating("strategy")
    }

    /// Simulates a busy machine, on which a runnable task may be held back for up to `load`.
    pub fn load(mut self, load: Duration) -> Sim {
        self.options.settings.load = load;
        self.stating("load")
    }

    /// Simulates a busy machine, on which every turn of a task waits for a time drawn from `tail`.
    pub fn load_tail(mut self, tail: crate::load::Tail) -> Sim {
        self.options.settings.load_tail = Some(tail);
        self.stating("load_tail")
    }

    /// Makes [declared work](crate::load) take `factor` times as long.
    pub fn slowdown(self, factor: f64) -> Sim {
        self.option("slowdown", factor)
    }

    /// Lets each seed pick a mix of transport faults.
    pub fn faults(self, faults: bool) -> Sim {
        self.option("faults", faults)
    }

    /// In place of seeds, runs every schedule with up to `deviations` from the calm one.
    pub fn exhaustive(self, deviations: u32) -> Sim {
        self.option("exhaustive", deviations)
    }

    /// How many polls a run may take.
    pub fn max_steps(self, steps: u64) -> Sim {
        self.option("max_steps", steps)
    }

    /// How much virtual time a run may take.
    pub fn max_time(mut self, time: Duration) -> Sim {
        self.options.settings.max_time = Some(time);
        self.stating("max_time")
    }

    /// Makes a seed pass only if it panics, with a message that contains `expected`.
    pub fn should_panic(mut self, expected: impl Into<String>) -> Sim {
        self.should_panic = Some(expected.into());
        self
    }

    /// Runs the failure in a [replay file](crate::replay) in place of the seeds, with the file's
    /// options. The report's `replayed` says what became of it.
    pub fn replay(mut self, file: impl Into<PathBuf>) -> Sim {
        let file = self.file.insert(file.into());
        // The name keys the run's entropy. A file that cannot be read is reported by the sweep.
        if let Ok(file) = ReplayFile::read(file) {
            self.name.get_or_insert(file.test.name);
        }
        self
    }

    /// Gives the command that a report shows for a seed, for a program with arguments of its own.
    pub fn replay_command(mut self, command: fn(u64) -> String) -> Sim {
        self.replay = Some(command);
        self
    }

    #[track_caller]
    pub(super) fn test<F: Future<Output: TestResult> + 'static>(
        &self,
        body: impl Fn() -> F + Send + Sync + 'static,
    ) -> Test {
        Test {
            name: self.name.clone().or_else(libtest_name).unwrap_or_default(),
            site: Location::caller(),
            body: Test::body(body),
            should_panic: self.should_panic.clone(),
            strategy: self.strategy.clone(),
        }
    }

    /// Sweeps the seeds, and panics with the report unless all pass.
    #[track_caller]
    pub fn check<F: Future<Output: TestResult> + 'static>(
        &self,
        body: impl Fn() -> F + Send + Sync + 'static,
    ) {
        entry::conclude(self.publish_sweep(&self.test(body), Entry::Sweep));
    }

    /// Sweeps the seeds up to the first that fails, and returns the report. `DEJASIM_*` variables
    /// override what is set here.
    #[track_caller]
    pub fn sweep<F: Future<Output: TestResult> + 'static>(
        &self,
        body: impl Fn() -> F + Send + Sync + 'static,
    ) -> Result<Report, Error> {
        let test = self.test(body);
        journal::once(&test, || self.sweep_test(&test, Entry::Sweep))
    }

    /// Runs all the seeds, past any that fail, and counts those that do.
    #[track_caller]
    pub fn count_failures<F: Future<Output: TestResult> + 'static>(
        &self,
        body: impl Fn() -> F + Send + Sync + 'static,
    ) -> Result<FailureCount, Error> {
        self.measure(&self.test(body), FailureCount::measure)
    }

    /// Runs all the seeds, past any that fail, and measures how close each timeout comes to firing.
    /// It then runs them under heavier loads, to find where each does. See [`margins`].
    #[track_caller]
    pub fn margins<F: Future<Output: TestResult> + 'static>(
        &self,
        body: impl Fn() -> F + Send + Sync + 'static,
    ) -> Result<Margins, Error> {
        self.measure(&self.test(body), margins::measure)
    }

    fn measure<T: Serialize + DeserializeOwned>(
        &self,
        test: &Test,
        measure: fn(&Lab<'_>, &Options) -> Result<T, Error>,
    ) -> Result<T, Error> {
        journal::once(test, || {
            self.in_lab(test, Entry::Sweep, |lab, options, _| measure(lab, options))
        })
    }

    /// Shows the sweep's result, and returns its text unless it passed. Only that goes into the
    /// journal, since a report can hold a long trace.
    pub(super) fn publish_sweep(&self, test: &Test, entry: Entry) -> Option<String> {
        journal::once(test, || Ok(entry::publish(self.sweep_test(test, entry))))
            .unwrap_or_else(|error| entry::publish(Err(error)))
    }

    fn sweep_test(&self, test: &Test, entry: Entry) -> Result<Report, Error> {
        self.in_lab(test, entry, |lab, options, variables| {
            let name = libtest_name().unwrap_or_else(|| test.name.clone());
            let id = TestId::current(name, journal::len());
            let mut report = match margins::is_asked_for() {
                true => margins::examine_and_measure(lab, options)?,
                false => replay::sweep_or_replay(lab, options, id, self.file.as_deref())?,
            };
            report.is_traced = options.trace;
            if let Some(replayed) = &report.replayed {
                report.replay = file_command(&replayed.file, libtest_name().as_deref());
            } else if let Some(run) = &report.run {
                let mut variables = variables.to_vec();
                if let Some(margins) = &report.margins {
                    variables.push(("strategy", margins.strategy.to_string()));
                }
                let seeds = report.replay_seeds();
                let command = || replay_command(&seeds, &variables, libtest_name().as_deref());
                report.replay = self
                    .replay
                    .map_or_else(command, |command| command(run.seed));
            }
            Ok(report)
        })
    }

    /// Calls `work` with runners for the test.
    fn in_lab<T>(
        &self,
        test: &Test,
        entry: Entry,
        work: impl FnOnce(&Lab<'_>, &Options, &[(&'static str, String)]) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.error.clone().map_or(Ok(()), Err)?;
        let mut options = self.options.clone();
        options.read_defaults(&self.stated)?;
        let variables = options.read_environment()?;
        let lab = Lab {
            test,
            isolation: options.isolation,
            launch: isolation::launch(entry, &options, libtest_name(), journal::entries())?,
        };
        work(&lab, &options, &variables)
    }

    /// Runs one seed in this process, on a new thread, and returns its outcome and whole trace.
    ///
    /// It reads no environment variable. Statics are shared with the caller, so a test can look at
    /// what the run did, and a crash is not survived.
    ///
    /// # Panics
    /// If an option was given a bad value.
    #[track_caller]
    pub fn run_seed<F: Future<Output: TestResult> + 'static>(
        &self,
        seed: u64,
        body: impl Fn() -> F + Send + Sync + 'static,
    ) -> Run {
        if let Some(error) = &self.error {
            panic!("{error}");
        }
        let mut recording = Recording::everything().without(EventKind::Output);
        (recording.deviations, recording.steps.1) = (true, examine::TRACED_STEPS);
        let runner = InProcess {
            test: self.test(body),
            isolation: self.options.isolation,
        };
        Piloted::new(Box::new(runner))
            .run(
                &Job::one(seed, self.options.settings, recording),
                &Plan::default(),
            )
            .unwrap_or_else(|error| panic!("{error}"))
    }
}

impl Run {
    /// Returns the run if it passed, and panics with its failure otherwise.
    #[track_caller]
    pub fn unwrap(self) -> Run {
        match &self.failure {
            Some(failure) => panic!("seed {} failed: {failure}", self.seed),
            None => self,
        }
    }
}

/// libtest runs each test on a thread with the test's name.
pub(crate) fn libtest_name() -> Option<String> {
    std::thread::current()
        .name()
        .filter(|&name| name != "main")
        .map(str::to_owned)
}
