//! When virtual time moves: to the next timer when every task is blocked, and during a busy-wait.

use std::hint::select_unpredictable;
use std::time::Duration;

use super::World;
use crate::report::{EventKind, FailureKind};

/// What `SystemTime::now()` reads when a run begins, since the Unix epoch: 2026-01-01, midnight UTC.
pub const EPOCH: Duration = Duration::from_secs(1_767_225_600);

/// A time that never comes. Anything past 292 years counts as this.
pub(crate) const NEVER: u64 = u64::MAX;

/// Steps without an idle moment that cost nothing, besides `FREE_STEPS_PER_TASK` for each task.
const FREE_STEPS: u64 = 100_000;
const FREE_STEPS_PER_TASK: u64 = 100;
const STEP_COST_NS: u64 = 250;
/// To encode, send and decode a message takes about as long as this many bare steps.
const STEPS_PER_MESSAGE: u64 = 10;
/// Past this many, the cost keeps doubling, so a spin reaches a far timer before the step limit.
const STEADY_STEPS: u64 = 10_000_000;
const STEPS_PER_DOUBLING: u64 = 50_000;

/// Clock readings within one poll that cost nothing. Each such count after it doubles the cost.
const FREE_READINGS: u64 = 100_000;
const READING_COST_NS: u64 = 25;

#[inline(always)]
pub(crate) fn nanos(duration: Duration) -> u64 {
    let seconds = duration.as_secs();
    if seconds > i64::MAX as u64 / 1_000_000_000 {
        NEVER
    } else {
        seconds * 1_000_000_000 + duration.subsec_nanos() as u64
    }
}

#[derive(Default)]
pub(crate) struct Busy {
    /// The step count at the last idle moment.
    since: u64,
    /// What messages have added to the steps since then, and how much of that has been paid for.
    extra: u64,
    extra_paid: u64,
    readings: u64,
    /// How many parts of the test count on work taking no time. With any, only a spin of over
    /// `STEADY_STEPS` is charged.
    pub exemptions: u32,
}

impl Busy {
    #[inline(always)]
    pub fn count_message(&mut self) {
        self.extra += STEPS_PER_MESSAGE;
    }
}

impl World {
    /// Called when no task can run.
    pub(super) fn advance_clock(&mut self) {
        let next = self.timers.earliest();
        if next == NEVER {
            self.hang(
                FailureKind::Deadlock,
                "every task is waiting, and no timer is set".into(),
            );
        } else if let Some(limit) = self.settings.max_time.filter(|&limit| next > nanos(limit)) {
            self.now = self.now.max(nanos(limit));
            self.exceed_time_limit(limit);
        } else {
            self.now = next;
            (self.busy.since, self.busy.extra, self.busy.extra_paid) = (self.steps, 0, 0);
            self.recorder.mix(next);
        }
    }

    pub(super) fn exceed_time_limit(&mut self, limit: Duration) {
        let message = format!(
            "the test did not finish within {limit:?} of virtual time (the option `max_time`)"
        );
        self.hang(FailureKind::TimeLimit, message);
    }

    /// It takes `counts` so as not to branch on it, which the processor could not predict.
    #[inline(always)]
    pub(super) fn count_step(&mut self, counts: bool) {
        self.steps += counts as u64;
        if self.steps - self.busy.since + self.busy.extra > FREE_STEPS
            || self.steps >= self.settings.max_steps
        {
            self.charge_step(counts);
        }
        self.busy.readings = select_unpredictable(counts, 0, self.busy.readings);
    }

    #[inline(never)]
    fn charge_step(&mut self, counts: bool) {
        if self.stop || !counts {
            return;
        }
        if self.steps >= self.settings.max_steps {
            self.ending.out_of_steps = true;
            self.stop = true;
            return;
        }
        let busy = self.steps - self.busy.since;
        let watched = self.timers.earliest() != NEVER || self.busy.readings > 0;
        let is_charged = match self.busy.exemptions > 0 {
            true => busy > STEADY_STEPS,
            false => {
                busy + self.busy.extra
                    > FREE_STEPS + FREE_STEPS_PER_TASK * self.tasks.capacity() as u64
            }
        };
        // The first time here, nearly all of `extra` is from the part that was free.
        let paid = std::mem::replace(&mut self.busy.extra_paid, self.busy.extra);
        let owed = 1 + if paid == 0 { 0 } else { self.busy.extra - paid };
        if watched && is_charged {
            let doublings = busy.saturating_sub(STEADY_STEPS) / STEPS_PER_DOUBLING;
            self.now += (owed * STEP_COST_NS).max(STEP_COST_NS << doublings.min(22));
        }
    }

    /// The current node's monotonic clock, as user code reads it. A loop that only watches the
    /// clock moves it, as it would on a real machine.
    #[inline]
    pub fn read_clock(&mut self) -> u64 {
        self.busy.readings += 1;
        if self.stalls.enabled() {
            self.stall_before_look(self.busy.readings);
        }
        if self.busy.readings > FREE_READINGS {
            self.now += READING_COST_NS << (self.busy.readings / FREE_READINGS).min(16);
        }
        self.local_now()
    }

    /// The current node's wall clock, in nanoseconds since the Unix epoch.
    #[cfg_attr(not(sealed), allow(dead_code))]
    pub fn read_wall_clock(&mut self) -> u64 {
        let offset = self.node().clock.wall_offset;
        (nanos(EPOCH) + self.read_clock()).saturating_add_signed(offset)
    }

    /// Moves the clock forward at once. Timers that are passed fire together before the next step.
    pub fn jump_clock(&mut self, by: u64) {
        self.now = self.now.saturating_add(by).min(i64::MAX as u64);
        self.recorder.mix(self.now);
        let by = Duration::from_nanos(by);
        self.trace(
            EventKind::Note,
            None,
            0,
            0,
            format_args!("moves the clock forward by {by:?}"),
        );
    }
}
