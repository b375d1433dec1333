//! Reducing a failing run to the fewest deviations and the shortest delays that fail the same way.
//!
//! Deleting deviations is not enough: one choice of a strategy is often recorded as many, and a
//! deletion can renumber the steps after it. So the run is also restated as rushes, and several
//! deviations are swapped for one new one.

use std::collections::{BTreeMap, BTreeSet};

use super::{Change, Deviation, Opening, OpeningKind};
use crate::report::{Failure, FailureKind, Run};
use crate::sweep::Error;

/// Shrinking ends after this many runs, or this many steps and deviations in all of them.
const MAX_RUNS: u64 = 3_000;
const MAX_STEPS: u64 = 3_000_000;
/// How many new deviations are tried on top of one script, and on how many scripts in a round.
const MAX_ADDITIONS: usize = 300;
const MAX_BASES: usize = 24;
/// A rush of this many turns lets most tasks run until they wait.
const LONG_RUSH: u64 = 1_000;

/// A run may take this share of the steps that are left, besides a multiple of the failing run's.
/// Otherwise a few that pass, and then go on for long, would use them all.
const SPARE_SHARE: u64 = 128;

/// Runs a script for at most so many steps. With the flag set it records deviations and openings.
type RunScript<'a> = dyn FnMut(&[Deviation], u64, bool) -> Result<Run, Error> + 'a;

/// Returns the smallest script found, or `None` if not even the run's own deviations fail like `failure`.
pub(crate) fn shrink(
    failing: &Run,
    failure: &Failure,
    run: &mut RunScript<'_>,
) -> Result<Option<Vec<Deviation>>, Error> {
    let mut shrinker = Shrinker {
        run,
        failure,
        usual_steps: 4 * failing.steps,
        best: failing.deviations.clone(),
        passing: BTreeSet::new(),
        runs: 0,
        steps: 0,
        error: None,
    };
    let reproduced = shrinker.reduce();
    match shrinker.error {
        Some(error) => Err(error),
        None => Ok(reproduced.map(|()| shrinker.best)),
    }
}

struct Shrinker<'a, 'b> {
    run: &'a mut RunScript<'b>,
    failure: &'a Failure,
    usual_steps: u64,
    /// Always a script that fails.
    best: Vec<Deviation>,
    /// Short scripts that are known not to.
    passing: BTreeSet<Vec<Deviation>>,
    runs: u64,
    steps: u64,
    error: Option<Error>,
}

impl Shrinker<'_, '_> {
    fn spent(&self) -> bool {
        self.runs >= MAX_RUNS || self.steps >= MAX_STEPS || self.error.is_some()
    }

    fn run(&mut self, script: &[Deviation], record: bool) -> Option<Run> {
        if self.spent() {
            return None;
        }
        let max_steps = self.usual_steps + (MAX_STEPS - self.steps).div_ceil(SPARE_SHARE);
        let run = (self.run)(script, max_steps, record)
            .map_err(|error| self.error = Some(error))
            .ok()?;
        self.runs += 1;
        self.steps += run.steps + (script.len() + run.openings.len()) as u64;
        // A run that spins or fills the memory takes seconds, whatever its steps.
        let kind = run.failure.as_ref().map(|failure| failure.kind);
        if matches!(kind, Some(FailureKind::Spin | FailureKind::Memory)) {
            self.steps += MAX_STEPS / 8;
        }
        Some(run)
    }

    fn is_the_failure(&self, run: &Run) -> bool {
        (run.failure.as_ref()).is_some_and(|failure| failure.same_cause(self.failure))
    }

    /// Makes `script` the best if it fails.
    fn attempt(&mut self, script: Vec<Deviation>) -> bool {
        if self.passing.contains(&script) {
            return false;
        }
        let fails = self.run(&script, false);
        let fails = fails.is_some_and(|run| self.is_the_failure(&run));
        if fails {
            self.best = script;
        } else if script.len() <= 8 {
            self.passing.insert(script);
        }
        fails
    }

    fn attempt_change(&mut self, index: usize, change: Change) -> bool {
        let mut script = self.best.clone();
        script[index].change = change;
        script != self.best && self.attempt(script)
    }

    fn attempt_keeping(&mut self, keep: impl Fn(usize, &Deviation) -> bool) -> bool {
        let kept = self.best.iter().enumerate();
        let kept = kept.filter(|(index, deviation)| keep(*index, deviation));
        let script: Vec<_> = kept.map(|(_, &deviation)| deviation).collect();
        script.len() < self.best.len() && self.attempt(script)
    }

    fn reduce(&mut self) -> Option<()> {
        if self.attempt(Vec::new()) {
            return Some(());
        }
        let original = self.run(&self.best.clone(), true)?;
        self.is_the_failure(&original).then_some(())?;
        self.attempt_keeping(|_, deviation| deviation.is_draw());
        self.attempt_keeping(|_, deviation| !deviation.is_draw());
        if self.best.len() > 1 && !self.add_one(&[]) {
            self.prune();
            self.restate_as_rushes(&original);
            while self.best.len() > 2 && self.swap_for_fewer() {
                self.prune();
            }
        }
        self.simplify_each();
        self.delete();
        Some(())
    }

    /// Deletes what it can, and makes what is left go further so that more can be deleted.
    fn prune(&mut self) {
        loop {
            self.delete();
            let before = self.best.len();
            for index in (0..before).rev() {
                if self.spent() {
                    return;
                }
                let longer = match self.best[index].change {
                    Change::Hold { waited, .. } => Change::Hold {
                        until: None,
                        waited,
                    },
                    Change::Rush { task, turns } => Change::Rush {
                        task,
                        turns: turns.max(LONG_RUSH),
                    },
                    Change::Draw { .. } => continue,
                };
                self.attempt_change(index, longer);
            }
            self.delete();
            if self.best.len() == before {
                return;
            }
        }
    }

    fn delete(&mut self) {
        loop {
            let before = self.best.len();
            // Tasks that have no part in the failure go first, which renumbers no step that matters.
            self.delete_groups(|_, deviation| deviation.subject());
            self.delete_groups(|index, _| index as u64);
            if self.best.len() == before || self.spent() {
                return;
            }
        }
    }

    /// Tries to delete halves of the groups that `key` makes, then quarters, down to single ones.
    fn delete_groups(&mut self, key: impl Fn(usize, &Deviation) -> u64) {
        let groups = |script: &[Deviation]| -> Vec<u64> {
            let keys = script.iter().enumerate().map(|(index, it)| key(index, it));
            keys.collect::<BTreeSet<_>>().into_iter().collect()
        };
        let mut size = groups(&self.best).len();
        while size > 1 {
            size = size.div_ceil(2);
            let mut keys = groups(&self.best);
            let mut end = keys.len();
            while end > 0 && !self.spent() {
                let start = end.saturating_sub(size);
                let deleted = keys[start]..=keys[end - 1];
                if self.attempt_keeping(|index, it| !deleted.contains(&key(index, it))) {
                    keys = groups(&self.best);
                }
                end = start;
            }
        }
    }

    /// One task that overtakes many is many holds, and only one rush.
    fn restate_as_rushes(&mut self, original: &Run) {
        let reduced = self.run(&self.best.clone(), true);
        for run in reduced.iter().chain([original]) {
            if self.best.len() <= 2 {
                return;
            }
            let before = self.best.clone();
            if self.attempt(as_rushes(run)) {
                self.prune();
                if self.best.len() >= before.len() {
                    self.best = before;
                }
            }
        }
    }

    /// Looks for a shorter script that is part of the best one, plus one new deviation.
    fn swap_for_fewer(&mut self) -> bool {
        let best = self.best.clone();
        let mut bases: Vec<Vec<_>> =
            vec![best.iter().copied().filter(Deviation::is_draw).collect()];
        bases.extend(best.iter().map(|&deviation| vec![deviation]));
        for second in (1..best.len().min(MAX_BASES)).rev() {
            for first in (0..second).rev() {
                let parts = [
                    &best[..first],
                    &best[first + 1..second],
                    &best[second + 1..],
                ];
                bases.push(parts.concat());
            }
        }
        let mut seen = BTreeSet::from([Vec::new()]);
        bases.retain(|base| base.len() + 1 < best.len() && seen.insert(base.clone()));
        bases.iter().take(MAX_BASES).any(|base| self.add_one(base))
    }

    /// Tries `base` with each of the likeliest further deviations.
    fn add_one(&mut self, base: &[Deviation]) -> bool {
        let Some(run) = self.run(base, true) else {
            return false;
        };
        let additions = additions(&run.openings, base, &self.best);
        (additions.into_iter()).any(|addition| self.attempt([base, &[addition]].concat()))
    }

    fn simplify_each(&mut self) {
        for index in 0..self.best.len() {
            match self.best[index].change {
                Change::Draw { index: draw, value } => {
                    self.lower(index, value, |value| Change::Draw { index: draw, value });
                }
                Change::Rush { task, turns } => {
                    self.lower(index, turns, |turns| Change::Rush { task, turns });
                }
                // This form names no other task, so it survives more edits to the code.
                Change::Hold { waited, .. } => {
                    let until = None;
                    self.attempt_change(index, Change::Hold { until, waited });
                }
            }
        }
    }

    /// Bisects for the least number from 1 to `failing` with which a deviation still does its work.
    fn lower(&mut self, index: usize, mut failing: u64, change: impl Fn(u64) -> Change) {
        if failing <= 1 || self.spent() || self.attempt_change(index, change(1)) {
            return;
        }
        let mut passing = 1;
        while failing - passing > 1 && !self.spent() {
            let middle = passing + (failing - passing) / 2;
            if self.attempt_change(index, change(middle)) {
                failing = middle;
            } else {
                passing = middle;
            }
        }
    }
}

/// The same run, with a rush for each stretch in which a task went before an older one.
pub(super) fn as_rushes(run: &Run) -> Vec<Deviation> {
    let mut script = Vec::new();
    let (mut oldest, mut picked) = (1, BTreeSet::new());
    let mut open_rush = None;
    for &Opening { at, kind, .. } in &run.openings {
        match kind {
            OpeningKind::Turn { after, place, .. } => {
                let continued = open_rush.and_then(|index: usize| script.get_mut(index));
                if let Some(Deviation {
                    change: Change::Rush { task, turns },
                    ..
                }) = continued
                    && *task == at.task
                {
                    *turns += 1;
                } else if place == oldest {
                    open_rush = None;
                } else {
                    open_rush = Some(script.len());
                    let (task, turns) = (at.task, 1);
                    let change = Change::Rush { task, turns };
                    script.push(Deviation { at: after, change });
                }
                picked.insert(place);
                while picked.remove(&oldest) {
                    oldest += 1;
                }
            }
            // A hold that waits for its own step only pre-empts.
            OpeningKind::Await { preempted: true } => {
                let (until, waited) = (Some(at), 0);
                let change = Change::Hold { until, waited };
                script.push(Deviation { at, change });
            }
            _ => {}
        }
    }
    script.extend(run.deviations.iter().filter(|it| it.is_draw()));
    script
}

/// Deviations worth adding to `base`, likeliest first. `hints` is a script that is known to fail.
fn additions(openings: &[Opening], base: &[Deviation], hints: &[Deviation]) -> Vec<Deviation> {
    let hinted: BTreeSet<_> = (hints.iter())
        .flat_map(|hint| [hint.at.task, hint.subject()])
        .collect();
    let has_draws = hints.iter().any(Deviation::is_draw);
    // Tasks from one line tend to be alike, so each kind of opening comes once before any comes twice.
    let mut repeats = BTreeMap::new();
    let mut ranked = Vec::new();
    let mut ordered: Vec<_> = openings.iter().collect();
    ordered.sort_by_key(|opening| !hinted.contains(&opening.at.task));
    for opening in ordered {
        let Opening { at, role, kind } = *opening;
        let mut offer = |sort: u32, deviation| {
            let seen: &mut u32 = repeats.entry((role, at.step, sort)).or_default();
            ranked.push(((*seen, at.step / 16, sort), deviation));
            *seen += 1;
        };
        if opening.can_hold() {
            offer(0, Deviation::hold(at));
        }
        match kind {
            // A task is rushed from the start of the run, or from where another deviates.
            OpeningKind::Turn { .. } if at.step == 0 => {
                let (task, turns) = (at.task, LONG_RUSH);
                let change = Change::Rush { task, turns };
                let starts = [openings[0].at]
                    .into_iter()
                    .chain(base.iter().map(|it| it.at));
                for (sort, at) in (2..6).zip(starts) {
                    offer(sort, Deviation { at, change });
                }
            }
            // Several short delays may add up to what one long one does.
            OpeningKind::Draw { index, max } if has_draws => {
                let change = Change::Draw { index, value: max };
                offer(1, Deviation { at, change });
            }
            _ => {}
        }
    }
    ranked.sort_by_key(|&(rank, _)| rank);
    let ranked = ranked.into_iter().map(|(_, deviation)| deviation);
    ranked.take(MAX_ADDITIONS).collect()
}
