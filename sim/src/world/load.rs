//! A busy machine: tasks that could run are held back for a while, and work takes longer.

use std::time::Duration;

use super::clock::nanos;
use super::cost::Tail;
use super::tasks::State;
use super::timers::Target;
use super::{Site, World};
use crate::report::EventKind;
use crate::search::Rng;
use crate::sweep::Settings;

pub(crate) struct Stalls {
    /// The longest stall, in nanoseconds.
    max: u64,
    /// One turn in this many is stalled. Each seed picks it, so some runs are mostly quiet.
    one_in: u64,
    enabled: bool,
}

impl Stalls {
    pub fn new(settings: &Settings, rng: &mut Rng) -> Stalls {
        let max = nanos(settings.load);
        Stalls {
            max,
            one_in: if max == 0 { 0 } else { 2 << rng.below(5) },
            enabled: max != 0 || settings.load_tail.is_some(),
        }
    }

    #[inline(always)]
    pub fn enabled(&self) -> bool {
        self.enabled
    }
}

impl World {
    /// How many nanoseconds the current task's declared work takes.
    pub fn draw_work(&mut self, cost: Tail, site: Site) -> u64 {
        let drawn = self.draw_tail(cost);
        let work = self.settings.slowdown.apply(drawn);
        let length = Duration::from_nanos(work);
        self.trace(
            EventKind::Work,
            Some(site),
            0,
            work,
            format_args!("has {length:?} of work"),
        );
        work
    }

    /// Draws a stall for the current task. If there is one, the task is held until it has passed.
    pub(super) fn stall(&mut self, slot: u32) -> bool {
        if std::mem::take(&mut self.tasks[slot as usize].stalled) || !self.stalls.enabled() {
            return false;
        }
        let Stalls { max, one_in, .. } = self.stalls;
        let stall = self.draw(max, |world| match world.chooser.rng.below(one_in) {
            // Most stalls are short and a few are long.
            0 => {
                let rng = &mut world.chooser.rng;
                let ceiling = max >> rng.below(10);
                rng.up_to(ceiling)
            }
            _ => 0,
        });
        if stall != 0 {
            let length = Duration::from_nanos(stall);
            self.trace_draw(stall, format_args!("was stalled by load for {length:?}"));
        }
        let tail = self
            .settings
            .load_tail
            .map_or(0, |tail| self.draw_tail(tail));
        let stall = stall.saturating_add(tail);
        if stall == 0 {
            return false;
        }
        let length = Duration::from_nanos(stall);
        self.trace(
            EventKind::Stall,
            None,
            0,
            stall,
            format_args!("is stalled by load for {length:?}"),
        );
        let task = &mut self.tasks[slot as usize];
        task.stalled = true;
        task.state = State::Held;
        self.timers
            .insert(self.now.saturating_add(stall), Target::Release(task.handle));
        true
    }
}
