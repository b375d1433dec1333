//! The one bounded draw behind every decision other than the next task.

use super::table::NONE;
use super::{Phase, World};
use crate::report::EventKind;
use crate::report::hash::mix;
use crate::search::{Rng, Script, Step, Temper};

/// After this many selects, a task's calm branch varies, so that no branch starves under `fifo`.
const SELECTS_IN_SOURCE_ORDER: u32 = 16;

/// Where a run's choices come from.
pub(crate) struct Chooser {
    pub rng: Rng,
    /// When present, every draw that it does not list is calm.
    script: Option<Script>,
    pub(super) temper: Temper,
    /// The deadline that a delay was last aimed at.
    pub(super) last_aim: u64,
    brief_yields: Option<bool>,
    /// Draws made by no task, such as in a timer's callback.
    world_draws: u64,
    /// Names the latest recorded draw in the trace: one more than its index, or the world's count.
    pub(super) last_link: u64,
}

impl Chooser {
    pub fn new(rng: Rng, script: Option<Script>, temper: Temper) -> Chooser {
        Chooser {
            rng,
            script,
            temper,
            last_aim: 0,
            brief_yields: None,
            world_draws: 0,
            last_link: 0,
        }
    }

    pub(super) fn script(&self) -> Option<&Script> {
        self.script.as_ref()
    }
}

impl World {
    /// Draws a number up to and including `max`. Zero is the calm answer, and smaller is simpler.
    #[inline(always)]
    pub fn draw(&mut self, max: u64, sample: impl FnOnce(&mut World) -> u64) -> u64 {
        if max == 0 || self.phase != Phase::Running {
            return 0;
        }
        let value = if self.chooser.script.is_some() || self.recorder.keeps_deviations() {
            self.draw_by_key(max, sample)
        } else {
            sample(self).min(max)
        };
        self.recorder.mix(value);
        value
    }

    /// A run that neither reads nor writes a script need not count its draws.
    #[inline(never)]
    fn draw_by_key(&mut self, max: u64, sample: impl FnOnce(&mut World) -> u64) -> u64 {
        let (at, index) = match self.tasks.running_mut() {
            Some(task) => {
                task.draws = task.draws.wrapping_add(1);
                (task.step(), task.draws)
            }
            None => {
                self.chooser.world_draws += 1;
                let step = self.chooser.world_draws;
                (Step { task: 0, step }, 0)
            }
        };
        self.draw_at(at, index, max, sample)
    }

    /// A draw under a key of the caller's, which renumbers no other. The fingerprint is the caller's too.
    #[inline]
    pub(super) fn draw_at(
        &mut self,
        at: Step,
        index: u32,
        max: u64,
        sample: impl FnOnce(&mut World) -> u64,
    ) -> u64 {
        let value = match &self.chooser.script {
            Some(script) => script.draw(at, index),
            None => sample(self),
        };
        let value = value.min(max);
        if self.recorder.keeps_deviations() {
            self.record_draw(at, index, max, value);
        }
        value
    }

    /// Whether a task that yields to all others is ready again at once, as on a machine with a core
    /// to spare. It is one choice for the whole run, and every strategy but `fifo` says yes.
    #[inline]
    pub fn yields_are_brief(&mut self) -> bool {
        if self.chooser.brief_yields.is_none() && self.phase == Phase::Running {
            let at = Step { task: 0, step: 0 };
            let brief = self.draw_at(at, 0, 1, |world| !world.chooser.temper.is_calm as u64) == 1;
            self.chooser.brief_yields = Some(brief);
            if brief {
                let running = self.tasks.set_current(NONE);
                self.trace_order_draw(format_args!(
                    "let yield_now return before every other task had run"
                ));
                self.tasks.set_current(running);
            }
        }
        self.chooser.brief_yields == Some(true)
    }

    /// Draws which of `branches` alternatives is looked at first.
    #[inline(always)]
    pub fn draw_branch(&mut self, branches: u64) -> u64 {
        if branches < 2 {
            return 0;
        }
        let selects = self.tasks.running_mut().map_or(0, |task| {
            task.selects = task.selects.wrapping_add(1);
            task.selects
        });
        let calm = if selects > SELECTS_IN_SOURCE_ORDER {
            ((mix(1, selects as u64) as u128 * branches as u128) >> 64) as u64
        } else {
            0
        };
        let shift = self.draw(
            branches - 1,
            #[inline(always)]
            |world| {
                let Chooser { temper, rng, .. } = &mut world.chooser;
                temper.shift(calm, branches, rng)
            },
        );
        let first = (calm + shift).checked_sub(branches).unwrap_or(calm + shift);
        if self.recorder.wants(EventKind::Choice) && shift != 0 {
            self.trace_branch(first + 1, branches);
        }
        first
    }

    #[cold]
    fn trace_branch(&mut self, branch: u64, branches: u64) {
        self.trace_order_draw(format_args!(
            "looked first at branch {branch} of {branches}"
        ));
    }
}
