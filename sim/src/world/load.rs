//! A busy machine: tasks that could run are held back for a while, and work takes longer.

use std::time::Duration;

use super::clock::{NEVER, nanos};
use super::cost::Tail;
use super::tasks::{State, Suspension};
use super::timers::Target;
use super::{Phase, Site, World};
use crate::report::EventKind;
use crate::search::{Delays, Rng, Step};
use crate::sweep::Settings;

/// A poll can be stalled at this many of its looks at the clock.
const STALLED_LOOKS: u64 = 8;

pub(crate) struct Stalls {
    /// The longest stall, in nanoseconds.
    max: u64,
    /// One turn in this many is stalled. Each seed picks it, so some runs are mostly quiet.
    one_in: u64,
    enabled: bool,
    /// When the latest unbroken stretch of stalls began, and when it ends.
    stretch: (u64, u64),
    /// When the latest stall of the whole machine ended. It has used up everybody's share.
    resumed_at: u64,
}

impl Stalls {
    pub fn new(settings: &Settings, rng: &mut Rng) -> Stalls {
        let max = nanos(settings.load);
        Stalls {
            max,
            one_in: if max == 0 { 0 } else { 2 << rng.below(5) },
            stretch: (0, 0),
            resumed_at: NEVER,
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
        if std::mem::take(&mut self.tasks[slot].stalled)
            || !self.stalls.enabled()
            || self.groups.finisher.is_some()
        {
            return false;
        }
        let task = &mut self.tasks[slot];
        // All the stalls of one poll share the bound.
        if task.state != State::Running && task.suspension != Some(Suspension::Interrupted) {
            task.stalled_for = 0;
        }
        let Stalls {
            max,
            one_in,
            resumed_at,
            ..
        } = self.stalls;
        let left = if resumed_at == self.now {
            0
        } else {
            max - task.stalled_for
        };
        let stall = self.draw(left, |world| {
            world.sample_delay(0, left, |rng| match rng.below(one_in) {
                // Most stalls are short and a few are long.
                0 => {
                    let ceiling = max >> rng.below(10);
                    rng.up_to(ceiling)
                }
                _ => 0,
            })
        });
        self.tasks[slot].stalled_for += stall;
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
            // A stall takes a step. Skipping that number keeps the later ones as they are without it.
            self.last.step = self.tasks[slot].pass_point().step;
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
        let task = &mut self.tasks[slot];
        task.stalled = true;
        task.state = State::Held;
        let end = self.now.saturating_add(stall);
        self.timers.insert(end, Target::Release(task.handle));
        self.stalls.stretch = match self.stalls.stretch {
            (began, last_end) if last_end >= self.now => (began, last_end.max(end)),
            _ => (self.now, end),
        };
        true
    }

    /// May stall the whole machine just before the current task's `look`th look at the clock in this
    /// poll. That separates a result from the time at which it is judged, even with no await between.
    pub(super) fn stall_before_look(&mut self, look: u64) {
        let Stalls {
            max,
            stretch,
            resumed_at,
            ..
        } = self.stalls;
        let Some(task) = self.tasks.running() else {
            return;
        };
        // Tasks that are stalled already must not wait longer than the bound either.
        let spent = if stretch.1 >= self.now {
            self.now - stretch.0
        } else {
            0
        };
        let left = max.saturating_sub(spent.max(task.stalled_for));
        if left == 0
            || look > STALLED_LOOKS
            || resumed_at == self.now
            || self.phase != Phase::Running
        {
            return;
        }
        let at = Step {
            task: task.identity,
            step: task.point,
        };
        let stall = self.draw_at(at, u32::MAX - look as u32, left, |world| {
            match world.chooser.temper.delays {
                Delays::Plain => 0,
                _ => world.sample_delay(0, left, |_| 0),
            }
        });
        if stall == 0 {
            return;
        }
        let length = Duration::from_nanos(stall);
        let text = format_args!("stalled by load for {length:?} before it read the clock");
        self.trace_draw(stall, format_args!("was {text}"));
        self.trace(EventKind::Stall, None, 0, stall, format_args!("is {text}"));
        self.tasks.own().stalled_for += stall;
        self.now = self.now.saturating_add(stall).min(i64::MAX as u64);
        self.stalls.resumed_at = self.now;
        self.recorder.mix(self.now);
    }
}
