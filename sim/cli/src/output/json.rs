//! The lines of `--format json`.

use std::path::Path;

use dejasim::replay::Verdict as Became;
use dejasim::{Exhaustion, Fingerprint, Outcome, Sometimes};
use serde::Serialize;

use crate::run::{Detail, Verdict};

/// One test's line.
#[derive(Serialize)]
pub struct Line<'a> {
    package: &'a str,
    target: &'a str,
    test: &'a str,
    outcome: Outcome,
    /// A test that started no simulation counts as one run.
    pub seeds_run: u64,
    simulated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    shard: Option<String>,
    /// What became of a replayed or kept failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Became>,
    #[serde(flatten)]
    problem: Option<Problem<'a>>,
    /// Of the seed that did not pass, or of the only seed.
    #[serde(skip_serializing_if = "Option::is_none")]
    fingerprint: Option<Fingerprint>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub fingerprints: &'a [Fingerprint],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub sometimes: &'a [Sometimes],
    /// Tells `merge` to fail the test if no shard reached one of those.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    must_reach: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    exhaustive: Option<Exhaustion>,
}

/// What a test that did not pass adds to its line.
#[derive(Serialize)]
struct Problem<'a> {
    /// A string, since many readers of JSON round large numbers.
    seed: Option<String>,
    kind: serde_json::Value,
    message: String,
    site: Option<&'a str>,
    replay: &'a str,
    replay_file: Option<&'a Path>,
    decisions: Option<usize>,
    passes_under_fifo: Option<bool>,
}

impl<'a> Line<'a> {
    pub fn new(verdict: &'a Verdict) -> Self {
        let report = verdict.report();
        let of_one_seed =
            report.filter(|report| report.outcome != Outcome::Passed || report.seeds_run == 1);
        Self {
            package: &verdict.test.binary.package,
            target: &verdict.test.binary.target,
            test: &verdict.test.name,
            outcome: verdict.outcome,
            seeds_run: report.map_or(1, |report| report.seeds_run),
            simulated: report.is_some(),
            shard: verdict.shard.map(|shard| shard.to_string()),
            verdict: report.and_then(|report| Some(report.replayed.as_ref()?.verdict)),
            problem: (verdict.outcome != Outcome::Passed).then(|| Problem::new(verdict)),
            fingerprint: of_one_seed.and_then(|report| Some(report.run.as_ref()?.fingerprint)),
            fingerprints: report.map_or(&[], |report| &report.fingerprints),
            sometimes: report.map_or(&[], |report| &report.sometimes),
            must_reach: report.is_some_and(|it| it.must_reach && !it.sometimes.is_empty()),
            exhaustive: report.and_then(|report| report.exhaustion),
        }
    }
}

impl<'a> Problem<'a> {
    fn new(verdict: &'a Verdict) -> Self {
        let report = verdict.report();
        let failure = report
            .and_then(|report| report.failure())
            .filter(|_| verdict.outcome != Outcome::Nondeterministic);
        let (kind, message) = match (&verdict.detail, failure) {
            (_, Some(failure)) => (serde_json::json!(failure.kind), failure.message.clone()),
            (Detail::Swept(report), None) => {
                (serde_json::json!(report.outcome), report.to_string())
            }
            (Detail::Broken(why), None) => ("native".into(), why.clone()),
            (Detail::Native, None) => unreachable!("a native test that fails is `Broken`"),
        };
        Self {
            seed: report
                .and_then(|report| report.failing_seed())
                .map(|seed| seed.to_string()),
            kind,
            message,
            site: failure.and_then(|failure| failure.site.as_deref()),
            replay: &verdict.replay,
            replay_file: report.and_then(|report| report.replay_file.as_deref()),
            decisions: report.and_then(|report| report.decisions),
            passes_under_fifo: report.and_then(|report| report.passes_under_fifo),
        }
    }
}
