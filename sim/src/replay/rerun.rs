//! Recording a sweep's failure, and running a recording again.

use std::path::{self, Path, PathBuf};

use super::choices::{Schedule, tasks_in};
use super::course::Course;
use super::file::{FORMAT, VERSION};
use super::{ReplayFile, Replayed, TestId, Verdict, Versions, kept, nearby};
use crate::report::record::Recording;
use crate::report::{Event, EventKind, Outcome, Report, Run};
use crate::search::Deviation;
use crate::sweep::examine::{self, examine};
use crate::sweep::job::{Job, Plan};
use crate::sweep::runner::{Lab, Runner};
use crate::sweep::{Error, Options, Settings, reduce, scan};

/// Names a replay file, which the test runs in place of its seeds.
pub const REPLAY_VARIABLE: &str = "DEJASIM_REPLAY";

/// A course covers no more steps than this.
const COURSE_STEPS: u64 = 100_000;
/// A run with more deviations is stored by its seed, so that its file stays small.
const MAX_STORED_CHOICES: usize = 2_000;
/// How many nearby scripts a replay tries, and how many a kept failure does before each sweep.
const NEARBY_SCRIPTS: u64 = 500;
const NEARBY_SCRIPTS_IF_KEPT: u64 = 50;
/// A replay then tries ten times the seeds that found the failure, within these bounds.
const FRESH_SEEDS: (u64, u64) = (1_000, 100_000);
/// Long runs get fewer tries of each kind, so that those take about this many steps in all.
const SEARCH_STEPS: u64 = 2_000_000;
/// The search gives up when it has met this many failures other than the one that it seeks.
const MAX_OTHER_FAILURES: usize = 20;
/// How many runs may go into finding one that passes.
const PASSING_TRIES: usize = 200;

/// Replays the `given` file, or one that the environment names for this sweep. Without one it runs
/// the kept failures, and then the seeds.
pub(crate) fn sweep_or_replay(
    lab: &Lab<'_>,
    options: &Options,
    test: TestId,
    given: Option<&Path>,
) -> Result<Report, Error> {
    let asked = std::env::var_os(REPLAY_VARIABLE).filter(|path| !path.is_empty());
    if let Some(path) = given.or(asked.as_deref().map(Path::new)) {
        let file = ReplayFile::read(path)?;
        if given.is_some() || is_about(&file, &test)? {
            let mut rerun = Rerun::new(lab, options, path, &file)?;
            let finding = rerun.search(NEARBY_SCRIPTS, true)?;
            return rerun.report(finding, test);
        }
    } else if options.kept && options.seed.is_none() {
        for (path, file) in kept::kept_for(&test)? {
            let mut rerun = Rerun::new(lab, options, &path, &file)?;
            let finding = rerun.search(NEARBY_SCRIPTS_IF_KEPT, false)?;
            if finding.run.failure.is_some() {
                return rerun.report(finding, test);
            }
        }
    }
    let mut report = examine(lab, options)?;
    if let (Outcome::Failed, Some(run)) = (report.outcome, &report.run)
        && !report.is_unreached()
    {
        let (settings, seeds) = (options.settings, report.seeds_run);
        let shrunk = report.shrunk.as_ref().map(|shrunk| &shrunk.run);
        let shrunk = shrunk.filter(|run| run.deviations.len() <= MAX_STORED_CHOICES);
        let script = shrunk.map(|run| &*run.deviations);
        report.recording = record(lab, settings, shrunk.unwrap_or(run), script, test, seeds)?;
    }
    Ok(report)
}

/// Whether `file` is about this sweep. One about another test is an error, so that a test which was
/// renamed does not seem mended.
fn is_about(file: &ReplayFile, test: &TestId) -> Result<bool, Error> {
    // `cargo dejasim` picks the test itself, and knows the names of those without libtest.
    if file.test.name != test.name && std::env::var_os(crate::REPORT_VARIABLE).is_none() {
        return Err(Error::Replay(format!(
            "the file in {REPLAY_VARIABLE} is for the test {:?}, and this is {:?}; run that one \
             alone, with `-- --exact NAME`",
            file.test.name, test.name
        )));
    }
    Ok(file.test.sweep == test.sweep)
}

fn plan(script: Option<&[Deviation]>) -> Plan {
    script.map(Plan::scripted).unwrap_or_default()
}

/// What a course and a schedule's tasks are read from.
fn outline() -> Recording {
    let mut recording = Recording::of(&[EventKind::Spawn, EventKind::Run, EventKind::Panic]);
    recording.steps.1 = COURSE_STEPS;
    recording
}

/// The file for a proved run, if it failed.
fn record(
    lab: &Lab<'_>,
    settings: Settings,
    run: &Run,
    script: Option<&[Deviation]>,
    test: TestId,
    seeds_run: u64,
) -> Result<Option<ReplayFile>, Error> {
    let Some(failure) = &run.failure else {
        return Ok(None);
    };
    let is_first_turn = |event: &Event| event.kind == EventKind::Run && event.step == 0;
    let outlined;
    let trace: &[Event] = if run.trace.iter().any(is_first_turn) {
        &run.trace[..run
            .trace
            .partition_point(|event| event.step <= COURSE_STEPS)]
    } else {
        // The start is all that is wanted, and the end may be seconds away.
        let max_steps = settings.max_steps.min(COURSE_STEPS + 1);
        let job = examine::rerun(
            run,
            Settings {
                max_steps,
                ..settings
            },
            outline(),
        );
        outlined = lab.runner()?.run(&job, &plan(script))?;
        &outlined.trace
    };
    Ok(Some(ReplayFile {
        format: FORMAT.into(),
        version: VERSION,
        test,
        options: settings,
        seed: run.seed,
        seeds_run,
        fingerprint: run.fingerprint,
        failure: failure.into(),
        versions: Versions::current(),
        schedule: script.map(|script| Schedule::new(script, trace)),
        course: Course::of(trace),
    }))
}

/// One replay of one file.
struct Rerun<'a> {
    lab: Lab<'a>,
    runner: Box<dyn Runner>,
    /// The caller's options, with the file's settings.
    options: Options,
    file: &'a ReplayFile,
    replayed: Replayed,
}

/// A run, and the script that it followed.
struct Finding {
    run: Run,
    script: Option<Vec<Deviation>>,
}

impl<'a> Rerun<'a> {
    fn new(
        lab: &'a Lab<'a>,
        options: &Options,
        path: &Path,
        file: &'a ReplayFile,
    ) -> Result<Rerun<'a>, Error> {
        let lab = Lab {
            launch: (lab.launch.as_ref()).map(|it| it.with_heap(file.options.max_memory)),
            ..*lab
        };
        Ok(Rerun {
            runner: lab.runner()?,
            lab,
            options: Options {
                settings: file.options,
                seed: Some(file.seed),
                ..options.clone()
            },
            file,
            replayed: Replayed {
                file: path::absolute(path).unwrap_or_else(|_| PathBuf::from(path)),
                verdict: Verdict::Mended,
                is_identical: false,
                departure: None,
                schedules_tried: 0,
                explanation: Vec::new(),
                passing: None,
            },
        })
    }

    fn run(
        &mut self,
        seed: u64,
        script: Option<Vec<Deviation>>,
        recording: Recording,
    ) -> Result<Finding, Error> {
        let job = Job::one(seed, self.file.options, recording);
        let run = self.runner.run(&job, &plan(script.as_deref()))?;
        Ok(Finding { run, script })
    }

    fn is_sought(&self, run: &Run) -> bool {
        let is_like = |failure| self.file.failure.is_like(failure);
        run.failure.as_ref().is_some_and(is_like)
    }

    /// Runs the recorded choices and, unless they fail as they did, those near them. A search that
    /// is not `thorough` takes no fresh seeds, and overlooks other failures that it meets nearby.
    fn search(&mut self, scripts: u64, thorough: bool) -> Result<Finding, Error> {
        let file = self.file;
        let recorded = self.run(file.seed, file.deviations(), outline())?;
        self.replayed.is_identical = recorded.run.fingerprint == file.fingerprint;
        if !self.replayed.is_identical {
            self.replayed.departure = file.course.departure(&recorded.run.trace);
        }
        if self.is_sought(&recorded.run) {
            self.replayed.verdict = Verdict::Reproduced;
            return Ok(recorded);
        }

        let affordable = SEARCH_STEPS / recorded.run.steps.max(1);
        let tasks = tasks_in(&recorded.run.trace);
        let limit = scripts.min(affordable.max(10)) as usize;
        let scripts = (file.schedule.iter()).flat_map(|it| nearby::scripts(it, &tasks, limit));
        let mut scripts = scripts.collect::<Vec<_>>().into_iter();
        let rarity = file.seeds_run.min(FRESH_SEEDS.1);
        let wanted = (rarity * 10).clamp(FRESH_SEEDS.0, FRESH_SEEDS.1);
        let seeds = wanted.min(affordable.max(rarity * 2 + 10));
        let mut seeds = 0..if thorough { seeds } else { 0 };

        let is_slow = |run: &Run| run.failure.as_ref().is_some_and(|it| it.kind.is_slow());
        let mut patience = if is_slow(&recorded.run) {
            0
        } else {
            MAX_OTHER_FAILURES
        };
        let mut best = recorded;
        while patience > 0 {
            let found = if let Some(script) = scripts.next() {
                self.replayed.schedules_tried += 1;
                self.run(file.seed, Some(script), Recording::default())?
            } else if let Some(run) = self.scan(&mut seeds)? {
                Finding { run, script: None }
            } else {
                break;
            };
            if self.is_sought(&found.run) {
                self.replayed.verdict = Verdict::ReproducedNearby;
                return Ok(found);
            }
            if found.run.failure.is_some() {
                patience = if is_slow(&found.run) { 0 } else { patience - 1 };
                if thorough && best.run.failure.is_none() {
                    best = found;
                }
            }
        }
        if best.run.failure.is_some() {
            self.replayed.verdict = Verdict::OtherFailure;
        }
        Ok(best)
    }

    /// Takes seeds, counted from the file's own, up to and including the next that fails.
    fn scan(&mut self, seeds: &mut std::ops::Range<u64>) -> Result<Option<Run>, Error> {
        if seeds.is_empty() {
            return Ok(None);
        }
        let first = self.file.seed.wrapping_add(seeds.start);
        let job = Job {
            seeds: seeds.end - seeds.start,
            ..Job::one(first, self.file.options, Recording::default())
        };
        let (mut failed, tried) = (None, &mut self.replayed.schedules_tried);
        let workers = self.lab.workers(&self.options);
        scan::scan(&self.lab, &job, &Plan::default(), workers, &mut |run| {
            (*tried, seeds.start) = (*tried + 1, seeds.start + 1);
            failed = run.failure.is_some().then_some(run);
        })?;
        Ok(failed)
    }

    /// The run with one choice fewer that passes; or else the calm run, or the next seed that does.
    fn nearest_passing(&mut self, failing: &Finding) -> Result<Option<Run>, Error> {
        let (seed, script) = (failing.run.seed, failing.script.as_deref().unwrap_or(&[]));
        let without = |index: usize| [&script[..index], &script[index + 1..]].concat();
        let fewer = (0..script.len()).rev().take(PASSING_TRIES / 2).map(without);
        let scripted = fewer.chain([Vec::new()]).map(|script| (seed, Some(script)));
        let seeded = (1..).map(|offset| (seed.wrapping_add(offset), None));
        let affordable = (SEARCH_STEPS / failing.run.steps.max(1)).max(2) as usize;
        for (seed, script) in scripted.chain(seeded).take(PASSING_TRIES.min(affordable)) {
            let tried = self.run(seed, script, Recording::default())?;
            match &tried.run.failure {
                None => return self.prove(&tried).map(Some),
                Some(failure) if failure.kind.is_slow() => break,
                Some(_) => {}
            }
        }
        Ok(None)
    }

    fn prove(&self, finding: &Finding) -> Result<Run, Error> {
        match &finding.script {
            Some(script) => reduce::trace_script(&self.lab, &finding.run, &self.options, script),
            None => examine::prove(&self.lab, &self.options, &finding.run),
        }
    }

    fn report(mut self, mut finding: Finding, test: TestId) -> Result<Report, Error> {
        let mut proof = self.prove(&finding)?;
        let is_fresh = finding.script.is_none() && self.replayed.verdict != Verdict::Reproduced;
        if is_fresh
            && self.options.shrink
            && proof.failure.as_ref().is_some_and(|it| !it.kind.is_slow())
            && let Some(shrunk) =
                reduce::shrink(&self.lab, &mut *self.runner, &self.options, &proof)?
            && shrunk.run.deviations.len() <= MAX_STORED_CHOICES
        {
            finding.script = Some(shrunk.run.deviations.clone());
            finding.run.fingerprint = shrunk.run.fingerprint;
            proof = shrunk.run;
        }
        let mut report = Report::new(self.lab.test.name.clone(), self.runner.isolation());
        report.seeds_run = 1;
        report.outcome = Outcome::of(&finding.run, &proof);
        if report.outcome == Outcome::Failed {
            let (file, script) = (self.file, finding.script.as_deref());
            report.recording = record(
                &self.lab,
                file.options,
                &proof,
                script,
                test,
                file.seeds_run,
            )?;
            if script.is_some() {
                self.replayed.explanation = proof.explain();
            }
            if script.is_some() || examine::has_deviations(&proof) {
                report.decisions = Some(proof.deviations.len());
            }
            if script.is_none() {
                // Only those that matter are worth marking in a trace.
                proof.deviations.clear();
            }
            if self.options.trace {
                self.replayed.passing = self.nearest_passing(&finding)?;
            }
        }
        (report.run, report.replayed) = (Some(proof), Some(self.replayed));
        Ok(report)
    }
}
