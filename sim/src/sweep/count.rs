//! How often a test fails.

use serde::{Deserialize, Serialize};

use super::job::{Job, Plan};
use super::runner::Lab;
use super::scan::scan;
use super::{Error, Options};
use crate::report::record::Recording;

/// The result of [`Sim::count_failures`](super::Sim::count_failures).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailureCount {
    /// How many seeds ran.
    pub seeds_run: u64,
    /// How many of them failed.
    pub seeds_failed: u64,
}

impl FailureCount {
    /// The share of the seeds that failed, from 0 to 1.
    pub fn share(self) -> f64 {
        self.seeds_failed as f64 / self.seeds_run.max(1) as f64
    }

    pub(super) fn measure(lab: &Lab<'_>, options: &Options) -> Result<FailureCount, Error> {
        let (first_seed, seeds_run) = options.seed_span();
        let one = Job::one(first_seed, options.settings, Recording::default());
        let job = Job {
            seeds: seeds_run,
            stop_at_failure: false,
            ..one
        };
        let mut seeds_failed = 0;
        scan(
            lab,
            &job,
            &Plan::default(),
            lab.workers(options),
            &mut |run| seeds_failed += run.failure.is_some() as u64,
        )?;
        Ok(FailureCount {
            seeds_run,
            seeds_failed,
        })
    }
}
