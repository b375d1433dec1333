//! From a test to its report by exhaustive search, in place of seeds.

use super::reduce::{self, run_script, trace_script};
use super::runner::Lab;
use super::{Error, Options};
use crate::report::record::Recording;
use crate::report::{Outcome, Report, Run, Shrunk};
use crate::search::{self, Deviation};

/// The first seed decides the entropy of every run.
pub(super) fn examine(lab: &Lab<'_>, options: &Options, bound: u32) -> Result<Report, Error> {
    if options.shard.is_some() {
        let why =
            "an exhaustive search cannot be split into shards; leave out one of the two options";
        return Err(Error::Option(why.into()));
    }
    let (seed, _) = options.seed_span();
    let mut report = Report::new(lab.test.name.clone(), lab.isolation);
    let (mut runner, mut calm) = (lab.runner()?, None);
    let mut run = |script: &[Deviation], record| {
        let recording = Recording::choices(record);
        let run = run_script(&mut *runner, seed, options.settings, script, recording)?;
        report.seeds_run += 1;
        run.sometimes
            .iter()
            .for_each(|it| it.add_to(&mut report.sometimes));
        calm.get_or_insert_with(|| Run {
            deviations: Vec::new(),
            ..run.clone()
        });
        Ok(run)
    };
    let (exhaustion, failing) = search::exhaust(bound, options.max_schedules, &mut run)?;
    (report.exhaustion, report.isolation) = (Some(exhaustion), runner.isolation());
    let Some(subject) = failing.or(calm) else {
        return Ok(report);
    };
    let proof = trace_script(lab, &subject, options, &subject.deviations)?;
    report.outcome = Outcome::of(&subject, &proof);
    if let (Outcome::Failed, Some(failure)) = (report.outcome, &proof.failure) {
        let shrunk = match options.shrink && !failure.kind.is_slow() {
            true => reduce::shrink(lab, &mut *runner, options, &proof)?,
            false => None,
        };
        // No seed gives this run, so its script has to be reported even if it was not shrunk.
        let shrunk = shrunk.unwrap_or_else(|| Shrunk {
            explanation: proof.explain(),
            run: proof.clone(),
            calm: None,
        });
        report.decisions = Some(shrunk.run.deviations.len());
        report.shrunk = Some(shrunk);
    }
    report.run = Some(proof);
    Ok(report)
}
