//! Drawing delays, some of which are aimed at the deadlines of pending timers.

use std::time::Duration;

use super::World;
use crate::search::{Delays, Rng, near};

impl World {
    /// Draws a delay from `min` to `max` nanoseconds. `sample` gives the part above `min`.
    pub fn draw_delay(&mut self, min: u64, max: u64, sample: impl FnOnce(&mut Rng) -> u64) -> u64 {
        self.draw_delay_with(min, max, |world| world.sample_delay(min, max, sample))
    }

    pub(super) fn draw_delay_with(
        &mut self,
        min: u64,
        max: u64,
        sample: impl FnOnce(&mut World) -> u64,
    ) -> u64 {
        let extra = self.draw(max.saturating_sub(min), sample);
        if extra != 0 {
            let length = Duration::from_nanos(min + extra);
            self.trace_draw(min + extra, format_args!("met a delay of {length:?}"));
        }
        min + extra
    }

    /// The part above `min` of a delay, as this seed's temper has it.
    pub(super) fn sample_delay(
        &mut self,
        min: u64,
        max: u64,
        plain: impl FnOnce(&mut Rng) -> u64,
    ) -> u64 {
        match self.chooser.temper.delays {
            Delays::Extreme { one_in } if self.chooser.rng.below(one_in) == 0 => max - min,
            Delays::Extreme { .. } => 0,
            Delays::Aimed { quiet: true, .. } => self.aim(min, max).unwrap_or(0),
            _ => (self.aim(min, max)).unwrap_or_else(|| plain(&mut self.chooser.rng)),
        }
    }

    /// Now and then, the part above `min` of a delay that ends near a deadline within its range.
    pub(super) fn aim(&mut self, min: u64, max: u64) -> Option<u64> {
        let Delays::Aimed { one_in, .. } = self.chooser.temper.delays else {
            return None;
        };
        let (first, last) = (self.now.saturating_add(min), self.now.saturating_add(max));
        let rng = &mut self.chooser.rng;
        if rng.below(one_in) != 0 {
            return None;
        }
        let mut deadlines = self.timers.some_deadlines(first, last);
        let chosen = deadlines.nth(rng.below(deadlines.clone().count() as u64) as usize);
        // A second shot at the same deadline mostly spoils the first.
        let deadline = chosen.filter(|&it| it != self.chooser.last_aim || rng.below(4) == 0)?;
        self.chooser.last_aim = deadline;
        Some(near(deadline, rng).clamp(first, last) - first)
    }
}
