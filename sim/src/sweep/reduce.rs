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
/// The calm run may take this many steps more than the failing one.
const SPARE_CALM_STEPS: u64 = 1_000_000;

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
    trace_steps(lab, plain, options, script, (plain.steps, u64::MAX))
}

/// The same, with a trace from well before the step `focus` to the step `last`.
fn trace_steps(
    lab: &Lab<'_>,
    plain: &Run,
    options: &Options,
    script: &[Deviation],
    (focus, last): (u64, u64),
) -> Result<Run, Error> {
    let kept = if options.trace {
        TRACED_STEPS
    } else {
        REPORTED_STEPS
    };
    let mut recording = Recording::everything();
    recording.steps = (focus.saturating_sub(kept), last);
    recording.deviations = true;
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
    let mut run = |script: &[Deviation], max_steps: u64, record| {
        let settings = Settings {
            max_steps: max_steps.min(options.settings.max_steps),
            ..options.settings
        };
        run_script(
            runner,
            failing.seed,
            settings,
            script,
            Recording::choices(record),
        )
    };
    let Some(script) = search::shrink(failing, failure, &mut run)? else {
        return Ok(None);
    };
    let plain = run(&script, u64::MAX, false)?;
    let plain_calm = run(&[], plain.steps + SPARE_CALM_STEPS, false)?;
    let proof = trace_script(lab, &plain, options, &script)?;
    let same = (proof.failure.as_ref()).is_some_and(|it| it.same_cause(failure));
    if proof.fingerprint != plain.fingerprint || !same {
        return Ok(None);
    }
    let calm_is_slow = (plain_calm.failure.as_ref()).is_some_and(|it| it.kind.is_slow());
    let calm = if script.is_empty() || calm_is_slow {
        None
    } else {
        // It is read where it parts from the failing run, however long it goes on.
        let steps = (plain.steps, plain.steps + REPORTED_STEPS);
        Some(trace_steps(lab, &plain_calm, options, &[], steps)?)
    };
    Ok(Some(Shrunk {
        explanation: proof.explain(),
        run: proof,
        calm,
    }))
}
