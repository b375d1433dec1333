//! From a test to its report: find the first failing seed, and prove that it replays.

use super::job::{Job, Plan};
use super::runner::{Lab, Runner};
use super::{Error, Options, Settings, exhaustive, reduce, scan};
use crate::report::record::Recording;
use crate::report::{Divergence, EventKind, FailureKind, Outcome, Report, Run, Sometimes};
use crate::search::StrategyName;

/// A report's trace begins this many steps before the end of the run.
pub(super) const REPORTED_STEPS: u64 = 2_000;
/// With the option `trace`, and when looking for a divergence, this many steps are kept.
pub(super) const TRACED_STEPS: u64 = 1_000_000;
/// How many pairs of runs are compared, in the hope of seeing a rare difference again.
const DIVERGENCE_TRIES: usize = 4;

pub(crate) fn examine(lab: &Lab<'_>, options: &Options) -> Result<Report, Error> {
    let mut report = match options.exhaustive {
        Some(bound) => exhaustive::examine(lab, options, bound)?,
        None => examine_seeds(lab, options)?,
    };
    report.must_reach = options.shard.is_some() && !options.allow_unreached;
    let is_partial = options.seed.is_some() || options.shard.is_some();
    if report.outcome == Outcome::Passed
        && !(options.allow_unreached || is_partial)
        && let Some(run) = &mut report.run
        && let Some(failure) = Sometimes::judge(&report.sometimes, report.seeds_run)
    {
        (run.failure, report.outcome) = (Some(failure), Outcome::Failed);
    }
    Ok(report)
}

fn examine_seeds(lab: &Lab<'_>, options: &Options) -> Result<Report, Error> {
    let (first_seed, seeds) = options.seed_span();
    let mut report = Report::new(lab.test.name.clone(), lab.isolation);
    let job = Job {
        seeds,
        ..Job::one(first_seed, options.settings, Recording::default())
    };
    let workers = lab.workers(options);
    let mut subject = None;
    let mut runner = scan::scan(lab, &job, &Plan::default(), workers, &mut |run| {
        report.seeds_run += 1;
        run.sometimes
            .iter()
            .for_each(|it| it.add_to(&mut report.sometimes));
        if options.fingerprints {
            report.fingerprints.push(run.fingerprint);
        }
        if subject.is_none() || run.failure.is_some() {
            subject = Some(run);
        }
    })?;
    report.isolation = runner.isolation();
    // A shard may have no seeds.
    let Some(swept) = subject else {
        return Ok(report);
    };

    let proof = prove(lab, options, &swept)?;
    if proof.fingerprint != swept.fingerprint {
        report.outcome = Outcome::Nondeterministic;
        report.divergence = find_divergence(lab, &mut *runner, options.settings, &swept)?;
        report.run = Some(if proof.failure.is_some() {
            proof
        } else {
            swept
        });
        return Ok(report);
    }
    match proof.failure.as_ref().map(|failure| failure.kind) {
        None => {}
        Some(FailureKind::Unsupported) => report.outcome = Outcome::Unsupported,
        Some(kind) => {
            report.outcome = Outcome::Failed;
            if options.settings.strategy != StrategyName::Fifo && !kind.is_slow() {
                let calm = Settings {
                    strategy: StrategyName::Fifo,
                    ..options.settings
                };
                let run = runner.run(
                    &Job::one(swept.seed, calm, Recording::default()),
                    &Plan::default(),
                )?;
                report.passes_under_fifo = Some(run.failure.is_none());
            }
            if has_deviations(&swept) {
                if options.shrink && !kind.is_slow() {
                    report.shrunk = reduce::shrink(lab, &mut *runner, options, &proof)?;
                }
                let least = report.shrunk.as_ref().map_or(&proof, |shrunk| &shrunk.run);
                report.decisions = Some(least.deviations.len());
            }
        }
    }
    report.run = Some(proof);
    Ok(report)
}

/// Whether the proof of this run records its deviations.
pub(crate) fn has_deviations(swept: &Run) -> bool {
    swept.failure.is_some() && swept.steps <= reduce::MAX_SHRUNK_STEPS
}

/// A job that repeats `run`.
pub(crate) fn rerun(run: &Run, settings: Settings, recording: Recording) -> Job {
    Job {
        stuck_step: run
            .failure
            .as_ref()
            .filter(|failure| failure.kind == FailureKind::Spin)
            .map(|_| run.steps),
        ..Job::one(run.seed, settings, recording)
    }
}

/// Runs a seed again in a new process, this time keeping what a report shows.
pub(crate) fn prove(lab: &Lab<'_>, options: &Options, swept: &Run) -> Result<Run, Error> {
    let of_interest = swept.failure.is_some() || options.seed.is_some() || options.trace;
    let mut recording = if of_interest {
        Recording::everything()
    } else {
        Recording::of(&[EventKind::Output])
    };
    recording.steps.0 = swept.steps.saturating_sub(if options.trace {
        TRACED_STEPS
    } else {
        REPORTED_STEPS
    });
    recording.deviations = has_deviations(swept);
    if lab.launch.is_none() && !of_interest {
        recording = Recording::default();
    }
    repeat_with_logs(swept, recording, |recording| {
        lab.runner()?
            .run(&rerun(swept, options.settings, recording), &Plan::default())
    })
}

/// Repeats `plain` through `run`, with logs unless they change it. Our subscriber takes the global
/// place, which upsets a test that wants it for its own.
pub(crate) fn repeat_with_logs(
    plain: &Run,
    recording: Recording,
    run: impl Fn(Recording) -> Result<Run, Error>,
) -> Result<Run, Error> {
    let outcome = |run: &Run| {
        (
            run.fingerprint,
            run.failure.as_ref().map(|failure| failure.message.clone()),
        )
    };
    let logged = run(recording)?;
    if outcome(&logged) == outcome(plain) || !recording.has(EventKind::Log) {
        return Ok(logged);
    }
    run(recording.without(EventKind::Log))
}

fn find_divergence(
    lab: &Lab<'_>,
    sweeper: &mut dyn Runner,
    settings: Settings,
    swept: &Run,
) -> Result<Option<Divergence>, Error> {
    let mut recording = Recording::everything()
        .without(EventKind::Log)
        .without(EventKind::Output);
    recording.steps.1 = TRACED_STEPS;
    let job = rerun(swept, settings, recording);
    let first = sweeper.run(&job, &Plan::default())?;
    for _ in 0..DIVERGENCE_TRIES {
        let second = lab.runner()?.run(&job, &Plan::default())?;
        if second.fingerprint != first.fingerprint {
            return Ok(Divergence::between(&first.trace, &second.trace));
        }
    }
    Ok(None)
}
