//! What a sweep covered: the `sometimes!` that it reached, and how far an exhaustive search got.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::site::short_site;
use super::text::counted;
use super::{Failure, FailureKind};

/// How often one label of [`sometimes!`](crate::sometimes) was reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sometimes {
    /// The label, or the condition's text.
    pub label: String,
    /// `file:line:column` of its first use.
    pub site: String,
    /// In how many runs its condition was true at least once.
    pub seeds: u64,
}

impl Sometimes {
    /// Adds these counts to those with the same label in `tallies`.
    pub fn add_to(&self, tallies: &mut Vec<Sometimes>) {
        match tallies.iter_mut().find(|known| known.label == self.label) {
            Some(known) => known.seeds += self.seeds,
            None => tallies.push(self.clone()),
        }
    }

    /// The failure of a sweep of `runs` runs, if any of `tallies` was never reached.
    pub fn judge(tallies: &[Sometimes], runs: u64) -> Option<Failure> {
        let unreached: Vec<_> = tallies.iter().filter(|tally| tally.seeds == 0).collect();
        let site = unreached.first()?.site.clone();
        let mut message = String::new();
        for Sometimes { label, site, .. } in unreached {
            let (site, runs) = (short_site(site), counted(runs, "run"));
            message += &format!("sometimes!({label:?}) at {site} was never true in {runs}\n");
        }
        message += "run more seeds, add load or faults, or change the test so that it gets there";
        let mut failure = Failure::new(FailureKind::Unreached, message);
        failure.site = Some(site);
        Some(failure)
    }
}

/// How far an exhaustive search got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exhaustion {
    /// How many deviations from the calm run a schedule could have.
    pub bound: u32,
    /// How many different schedules it ran.
    pub schedules: u64,
    /// Whether those are all within the bound. A failure or the limit on runs ends it early.
    pub finished: bool,
    /// Whether it finished and no schedule needs more deviations than the bound.
    pub is_whole: bool,
    /// Whether some draw, such as a delay, had too many values, and was tried only at its ends.
    pub skipped_values: bool,
}

impl fmt::Display for Exhaustion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let schedules = counted(self.schedules, "schedule");
        let bound = counted(self.bound.into(), "deviation");
        match (self.is_whole, self.finished) {
            (true, _) => write!(f, "finished: {schedules}, which is all that there are")?,
            (_, true) => write!(f, "finished: {schedules}, which is all with up to {bound}")?,
            _ => write!(f, "not finished: {schedules} of those with up to {bound}")?,
        }
        if self.skipped_values {
            f.write_str("; delays were tried only at their shortest and longest")?;
        }
        Ok(())
    }
}
