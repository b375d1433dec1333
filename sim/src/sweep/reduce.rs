//! Running scripts on a test's runners: shrinking a failure, and proving the result.

use super::examine::{REPORTED_STEPS, TRACED_STEPS};
use super::job::{Job, Plan};
use super::runner::{Lab, Runner};
use super::{Error, Options, Settings};
use crate::report::record::Recording;
use crate::report::{Run, Shrunk};
use crate::search::{self, Deviation};

/// A longer run's deviations are not recorded, and so it is not shrunk.
pub(super) const MAX_SHRUNK_STEPS: u64 = 300_000;
/// A candidate may take this many steps more than a multiple of the failing run's.
const SPARE_STEPS: u64 = 100_000;

/// Runs `script` once. The seed decides only the entropy.
pub(crate) fn run_script(
    runner: &mut dyn Runner,
    seed: u64,
    settings: Settings,
    script: &[Deviation],
    recording: Recording,
) -> Result<Run, Error> {
    let plan = Plan::scripted(script);
    runner.run(&Job::one(seed, settings, recording), &plan)
}

/// Runs `script` with a trace, in a new process. The run's `deviations` are the script, which
/// [`Run::explain`] can put in words.
pub(crate) fn trace_script(
    lab: &Lab<'_>,
    plain: &Run,
    options: &Options,
    script: &[Deviation],
) -> Result<Run, Error> {
    let mut recording = Recording::everything();
    let kept = if options.trace {
        TRACED_STEPS
    } else {
        REPORTED_STEPS
    };
    (recording.steps.0, recording.deviations) = (plain.steps.saturating_sub(kept), true);
    let run = |recording| {
        run_script(
            &mut *lab.runner()?,
            plain.seed,
            options.settings,
            script,
            recording,
        )
    };
    let mut traced = super::examine::repeat_with_logs(plain, recording, run)?;
    traced.deviations = script.to_vec();
    Ok(traced)
}

/// Shrinks a failing run whose deviations were recorded. `None` if they do not reproduce it.
pub(crate) fn shrink(
    lab: &Lab<'_>,
    runner: &mut dyn Runner,
    options: &Options,
    failing: &Run,
) -> Result<Option<Shrunk>, Error> {
    let Some(failure) = &failing.failure else {
        return Ok(None);
    };
    let mut settings = options.settings;
    settings.max_steps = settings.max_steps.min(4 * failing.steps + SPARE_STEPS);
    let mut run = |script: &[Deviation], record| {
        run_script(
            runner,
            failing.seed,
            settings,
            script,
            Recording::choices(record),
        )
    };
    let Some(script) = search::shrink(&failing.deviations, failure, &mut run)? else {
        return Ok(None);
    };
    let (plain, plain_calm) = (run(&script, false)?, run(&[], false)?);
    let proof = trace_script(lab, &plain, options, &script)?;
    let same = (proof.failure.as_ref()).is_some_and(|it| it.same_cause(failure));
    if proof.fingerprint != plain.fingerprint || !same {
        return Ok(None);
    }
    let calm_is_slow = (plain_calm.failure.as_ref()).is_some_and(|it| it.kind.is_slow());
    let calm = if script.is_empty() || calm_is_slow {
        None
    } else {
        Some(trace_script(lab, &plain_calm, options, &[])?)
    };
    Ok(Some(Shrunk {
        explanation: proof.explain(),
        run: proof,
        calm,
    }))
}
