//! The state behind `sometimes!`, `buggify!` and invariants.

use super::timers::Target;
use super::{Phase, Site, World};
use crate::report::{EventKind, Failure, FailureKind};
use crate::search::Step;

#[derive(Default)]
pub(crate) struct Checks {
    /// Checks the test's invariants, if it has any.
    pub invariants: Option<fn()>,
    checked_after: Option<Step>,
    /// The labels that are in the record, and whether as reached.
    sometimes: Vec<(&'static str, bool)>,
    /// Whether each use of `buggify!` is on in this run.
    buggified: Vec<(Site, bool)>,
}

impl World {
    /// The check of the invariants, once after each step.
    #[cold]
    pub(super) fn due_check(&mut self) -> Option<Target> {
        let check = self.checks.invariants?;
        let is_due = self.checks.checked_after.replace(self.last) != Some(self.last);
        // A task that waits for others to finish their polls is in the middle of its own step.
        (is_due
            && self.groups.finisher.is_none()
            && self.phase == Phase::Running
            && self.failure.is_none())
        .then(|| Target::call(check))
    }

    /// Fails the run in the name of the task that took the latest step, if that is still alive.
    pub fn break_invariant(&mut self, message: String, site: Site) {
        let mut failure = Failure::new(FailureKind::Invariant, message);
        let culprit = self.living(|task| task.identity == self.last.task);
        failure.site = Some(site.to_string());
        failure.task = culprit.first().map(|&slot| self.label(slot));
        self.fail(failure);
    }

    pub fn note_sometimes(&mut self, label: &'static str, site: Site, reached: bool) {
        let noted = &mut self.checks.sometimes;
        match noted.iter_mut().find(|(known, _)| *known == label) {
            Some((_, was_reached)) if *was_reached || !reached => return,
            Some((_, was_reached)) => *was_reached = true,
            None => noted.push((label, reached)),
        }
        self.recorder.sometimes(label, site, reached);
    }

    pub fn draw_buggify(&mut self, site: Site, probability: f64) -> bool {
        let fires = self.draw(1, |world| {
            let (known, rng) = (&mut world.checks.buggified, &mut world.chooser.rng);
            let index = known.iter().position(|&(known, _)| known == site);
            let index = index.unwrap_or_else(|| {
                known.push((site, rng.below(2) == 0));
                known.len() - 1
            });
            (known[index].1 && rng.chance(probability)) as u64
        }) == 1;
        if fires {
            self.trace_draw(0, format_args!("took the rare path of a buggify!"));
            self.trace(
                EventKind::Note,
                Some(site),
                0,
                0,
                format_args!("is buggified"),
            );
        }
        fires
    }
}
