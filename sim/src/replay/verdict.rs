//! What a replay showed.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Departure;
use crate::report::Run;

/// What became of a recorded failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The recorded choices gave the same failure.
    Reproduced,
    /// They did not, but a schedule close to them did.
    ReproducedNearby,
    /// The recorded failure was not seen, but another was.
    OtherFailure,
    /// The run passes, and so does every nearby schedule that was tried.
    Mended,
}

/// How a replay compares with its file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replayed {
    /// The file.
    pub file: PathBuf,
    /// What became of its failure.
    pub verdict: Verdict,
    /// Whether the run had the file's fingerprint.
    pub is_identical: bool,
    /// Where the recorded choices led off the recording, if they did before its failure.
    pub departure: Option<Departure>,
    /// How many nearby schedules were tried.
    pub schedules_tried: u64,
    /// A line for each of the failing run's deviations. Empty if it was not shrunk.
    pub explanation: Vec<String>,
    /// With the option `trace`: the passing run that is nearest to the failing one.
    pub passing: Option<Run>,
}

impl fmt::Display for Replayed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tried = self.schedules_tried;
        match (self.verdict, &self.departure) {
            (Verdict::Reproduced, _) if self.is_identical => {
                return writeln!(f, "reproduced: the same failure came back, bit for bit");
            }
            (_, Some(departure)) => writeln!(f, "{departure}")?,
            (Verdict::Reproduced | Verdict::OtherFailure, None) => {}
            (_, None) => writeln!(f, "the run followed the recording, and now passes")?,
        }
        match self.verdict {
            Verdict::Reproduced => writeln!(f, "reproduced: the same failure came back"),
            Verdict::ReproducedNearby => writeln!(
                f,
                "not fixed: the same failure came back in nearby schedule {tried}"
            ),
            Verdict::OtherFailure => writeln!(
                f,
                "another failure: the recorded one was not seen, but the test still does not pass"
            ),
            Verdict::Mended => writeln!(
                f,
                "mended: the failure is gone from this run, and from {tried} nearby schedules"
            ),
        }
    }
}
