//! The one bounded draw behind every decision other than the next task.

use std::time::Duration;

use super::{Phase, World};
use crate::report::record::mix;
use crate::search::{Rng, Script, Step};

/// After this many selects, a task's calm branch varies, so that no branch starves under `fifo`.
const SELECTS_IN_SOURCE_ORDER: u32 = 16;

/// Where a run's choices come from.
pub(crate) struct Chooser {
    pub rng: Rng,
    /// When present, every draw that it does not list is calm.
    script: Option<Script>,
    /// Selects stay calm, though faults and latency that were asked for are still drawn.
    pub calm_order: bool,
    /// Draws made by no task, such as in a timer's callback.
    world_draws: u64,
    /// Names the latest recorded draw in the trace: one more than its index, or the world's count.
    pub(super) last_link: u64,
}

impl Chooser {
    pub fn new(rng: Rng, script: Option<Script>, calm_order: bool) -> Chooser {
        Chooser {
            rng,
            script,
            calm_order,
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
    #[inline]
    pub fn draw(&mut self, max: u64, sample: impl FnOnce(&mut World) -> u64) -> u64 {
        if max == 0 || self.phase != Phase::Running {
            return 0;
        }
        let (at, index) = match self.tasks.get_mut(self.current as usize) {
            Some(task) => {
                task.draws = task.draws.wrapping_add(1);
                (
                    Step {
                        task: task.identity,
                        step: task.point,
                    },
                    task.draws,
                )
            }
            None => {
                self.chooser.world_draws += 1;
                (
                    Step {
                        task: 0,
                        step: self.chooser.world_draws,
                    },
                    0,
                )
            }
        };
        let value = match &self.chooser.script {
            Some(script) => script.draw(at, index),
            None => sample(self),
        };
        let value = value.min(max);
        self.recorder.mix(value);
        if self.recorder.keeps_deviations() {
            self.record_draw(at, index, max, value);
        }
        value
    }

    /// Draws which of `branches` alternatives is looked at first.
    #[inline]
    pub fn draw_branch(&mut self, branches: u64) -> u64 {
        if branches < 2 {
            return 0;
        }
        let selects = self.current_task().map_or(0, |task| {
            task.selects = task.selects.wrapping_add(1);
            task.selects
        });
        let calm = if selects > SELECTS_IN_SOURCE_ORDER {
            mix(1, selects as u64) % branches
        } else {
            0
        };
        let shift = self.draw(branches - 1, |world| match world.chooser.calm_order {
            true => 0,
            false => world.chooser.rng.below(branches),
        });
        let first = (calm + shift) % branches;
        if shift != 0 {
            let branch = first + 1;
            self.trace_draw(
                0,
                format_args!("looked first at branch {branch} of {branches}"),
            );
        }
        first
    }

    /// Draws a delay from `min` to `max` nanoseconds. `sample` gives the part above `min`.
    pub fn draw_delay(&mut self, min: u64, max: u64, sample: impl FnOnce(&mut Rng) -> u64) -> u64 {
        let extra = self.draw(max.saturating_sub(min), |world| {
            sample(&mut world.chooser.rng)
        });
        if extra != 0 {
            let length = Duration::from_nanos(min + extra);
            self.trace_draw(min + extra, format_args!("met a delay of {length:?}"));
        }
        min + extra
    }
}
