//! What fuzzing has learnt about one test.

use std::time::Duration;

use dejasim::{Failure, Outcome, Sometimes};

use super::distinct::Distinct;
use crate::replay;
use crate::run::{Case, Verdict};

/// The first slice is short, so that every test soon has a turn.
const FIRST_SLICE_SEEDS: u64 = 8;
/// A slice has at most this many times the seeds of the one before.
const SLICE_GROWTH: u64 = 16;
/// Bounds the report of one slice, which lists a fingerprint for each seed.
const MAX_SLICE_SEEDS: u64 = 250_000;
/// A test with a known failure gets this much less time than one without.
const FAILING_DISCOUNT: u32 = 4;

/// One cause of trouble in a test.
pub struct Finding<'a> {
    /// The first seed that showed it.
    pub example: Verdict<'a>,
    /// How many seeds showed it.
    pub count: u64,
}

impl Finding<'_> {
    pub fn failure(&self) -> Option<&Failure> {
        self.example.report()?.failure()
    }
}

pub struct Tally<'a> {
    pub case: &'a Case<'a>,
    pub seeds_run: u64,
    pub schedules: Distinct,
    pub sometimes: Vec<Sometimes>,
    pub findings: Vec<Finding<'a>>,
    /// A slice that passed, which stands for the test while there is no finding.
    pub passed: Option<Verdict<'a>>,
    pub spent: Duration,
    next_seed: u64,
    slices_running: u32,
    /// Set once more seeds would teach nothing: the test is not simulated, or cannot be.
    retired: bool,
}

impl<'a> Tally<'a> {
    pub fn new(case: &'a Case<'a>, first_seed: u64) -> Self {
        Self {
            case,
            seeds_run: 0,
            schedules: Distinct::default(),
            sometimes: Vec::new(),
            findings: Vec::new(),
            passed: None,
            spent: Duration::ZERO,
            next_seed: first_seed,
            slices_running: 0,
            retired: false,
        }
    }

    /// Each `sometimes!` that no seed has made true yet.
    pub fn unreached(&self) -> impl Iterator<Item = &Sometimes> {
        self.sometimes.iter().filter(|counts| counts.seeds == 0)
    }

    /// How much time the test has had, counting slices under way, or `None` if it wants no more now.
    pub fn claim(&self, slice: Duration) -> Option<Duration> {
        // Until a slice has ended, the test may turn out to be a plain one, which must run only once.
        let is_unknown = self.seeds_run == 0 && self.slices_running > 0;
        let weight = if self.findings.is_empty() {
            1
        } else {
            FAILING_DISCOUNT
        };
        (!self.retired && !is_unknown).then(|| (self.spent + slice * self.slices_running) * weight)
    }

    /// A sweep of fresh seeds that should take about `length`.
    pub fn start_slice(&mut self, length: Duration) -> Case<'a> {
        let at_present_pace = self.seeds_run as f64 * length.div_duration_f64(self.spent);
        let seeds = match self.seeds_run {
            0 => FIRST_SLICE_SEEDS,
            so_far => (at_present_pace as u64)
                .clamp(1, so_far.saturating_mul(SLICE_GROWTH).min(MAX_SLICE_SEEDS)),
        };
        let slice = self
            .case
            .clone()
            .with("first_seed", self.next_seed)
            .with("seeds", seeds);
        self.next_seed = self.next_seed.wrapping_add(seeds);
        self.slices_running += 1;
        // Most failures repeat a known cause, so only new ones are shrunk, afterwards.
        slice
            .with("workers", 1)
            .with("fingerprints", true)
            .with("no_shrink", true)
            .with("allow_unreached", true)
            .with("no_kept", true)
    }

    /// Takes in a slice's result. Returns the finding's index if it shows a new cause.
    pub fn end_slice(&mut self, mut verdict: Verdict<'a>) -> Option<usize> {
        self.slices_running -= 1;
        self.spent += verdict.duration;
        match verdict.report_mut() {
            Some(report) => {
                self.seeds_run += report.seeds_run;
                report
                    .sometimes
                    .iter()
                    .for_each(|counts| counts.add_to(&mut self.sometimes));
                std::mem::take(&mut report.fingerprints)
                    .into_iter()
                    .for_each(|fingerprint| self.schedules.add(fingerprint));
            }
            None => self.retired = true,
        }
        self.retired |= matches!(
            verdict.outcome,
            Outcome::Unsupported | Outcome::Nondeterministic
        );
        if verdict.outcome == Outcome::Passed {
            self.passed = Some(verdict);
            return None;
        }
        let new = Finding {
            example: verdict,
            count: 1,
        };
        if let Some(known) = self
            .findings
            .iter_mut()
            .find(|known| has_same_cause(known, &new))
        {
            known.count += 1;
            replay::discard(&new.example, &known.example);
            return None;
        }
        self.findings.push(new);
        Some(self.findings.len() - 1)
    }
}

fn has_same_cause(known: &Finding, new: &Finding) -> bool {
    known.example.outcome == new.example.outcome
        && match (known.failure(), new.failure()) {
            (Some(known), Some(new)) => known.same_cause(new),
            (known, new) => known.is_none() && new.is_none(),
        }
}
