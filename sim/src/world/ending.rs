//! The end of a run: describing a hang, dropping every task, and the verdict.

use std::any::Any;

use super::clock::nanos;
use super::schedule::Next;
use super::tasks::{State, Suspension};
use super::{Phase, World, current, waker};
use crate::report::record::Verdict;
use crate::report::{Failure, FailureKind, WaitingTask, backtrace};
use crate::search::{Fifo, Picker};

/// How many tasks a hang's report describes.
const MAX_LISTED: usize = 40;
/// How many places are listed for one task, which may wait in several branches of a `select!`.
const MAX_PLACES: usize = 3;
/// Bounds a teardown in which each destructor spawns another task.
const SPARE_TEARDOWN_STEPS: u64 = 1_000_000;

#[derive(Default)]
pub(crate) struct Ending {
    pub out_of_steps: bool,
    /// Tasks still to be probed, each with its place in the failure's list.
    to_probe: Vec<(usize, u32)>,
    probed: usize,
    /// No place has been found for it yet, so the one that it has is only where its wait was made.
    probe_is_fresh: bool,
    /// The step count when the verdict came, and the one at which teardown gives up.
    final_steps: Option<u64>,
    step_limit: u64,
}

impl World {
    pub fn describe_task(&self, slot: u32) -> WaitingTask {
        let task = &self.tasks[slot];
        let blocked = task.suspension == Some(Suspension::Blocked);
        let waits_for = match (task.state, task.wait) {
            (State::Ready | State::Running, _) => "nothing: it keeps running",
            (State::Held, _) if self.groups.is_paused(task.group) => {
                "its paused node, or its runtime or LocalSet to be run"
            }
            (State::Held, _) if !blocked && self.groups.out_of_threads(task.group) => {
                "its thread, which another task has blocked"
            }
            (_, Some(wait)) => wait.what,
            (_, None) => "a wake-up",
        };
        let places = task
            .wait
            .and_then(|wait| wait.site)
            .map(ToString::to_string)
            .into_iter()
            .collect();
        WaitingTask {
            task: self.label(slot),
            waits_for: waits_for.to_owned(),
            places,
        }
    }

    /// Fails the run because it will never finish, and lists what each task waits for.
    pub(super) fn hang(&mut self, kind: FailureKind, message: String) {
        if !self.panics.expected
            && let Some(panic) = self.take_unclaimed_panics().next()
        {
            return self.fail(panic);
        }
        let mut failure = Failure::new(kind, message);
        let living = self.living(|_| true);
        failure.unlisted = living.len().saturating_sub(MAX_LISTED);
        for (index, &slot) in living.iter().take(MAX_LISTED).enumerate() {
            let task = &self.tasks[slot];
            let blocked = task.suspension == Some(Suspension::Blocked);
            failure.waiting.push(self.describe_task(slot));
            if self.recorder.wants_details()
                && (task.state == State::Idle || (task.state == State::Held && blocked))
            {
                self.ending.to_probe.push((index, slot));
            }
        }
        if self.tasks.iter().any(|(_, task)| {
            !task.is_job
                && task.suspension == Some(Suspension::Blocked)
                && task.state == State::Held
        }) && kind == FailureKind::Deadlock
        {
            failure.message += "; a task has blocked its thread, which is what a std lock held across an await leads to";
        }
        self.fail(failure);
    }

    /// Called before each step once the run has stopped. `None` lets the next task be dropped.
    #[cold]
    pub(super) fn wind_down(&mut self) -> Option<Next> {
        if self.phase == Phase::Running {
            if self.ending.out_of_steps && self.failure.is_none() {
                let message = format!(
                    "the test did not finish within {} steps (the option `max_steps`)",
                    self.settings.max_steps
                );
                self.hang(FailureKind::StepLimit, message);
            }
            // Work and jumps move the clock too, and not only idling.
            if let Some(limit) = self.settings.max_time
                && self.now > nanos(limit)
                && self.failure.is_none()
            {
                self.exceed_time_limit(limit);
            }
            self.seal_record();
            self.phase = Phase::Probing;
        }
        if self.phase == Phase::Probing {
            while let Some((index, slot)) = self.ending.to_probe.pop() {
                // Probing an earlier task may have woken or ended this one.
                if self
                    .tasks
                    .get(slot)
                    .is_some_and(|task| matches!(task.state, State::Idle | State::Held))
                {
                    (self.ending.probed, self.ending.probe_is_fresh) = (index, true);
                    self.tasks.set_current(slot);
                    return Some(self.run());
                }
            }
            self.cancel_every_task();
        }
        (self.steps > self.ending.step_limit).then_some(Next::Finish)
    }

    /// Closes the fingerprint and the list of deviations. What follows is only cleaning up.
    fn seal_record(&mut self) {
        if self.ending.final_steps.is_some() {
            return;
        }
        self.ending.final_steps = Some(self.steps);
        if self.recorder.keeps_deviations() {
            for slot in 0..self.tasks.capacity() as u32 {
                if self
                    .tasks
                    .get(slot)
                    .is_some_and(|task| matches!(task.state, State::Ready | State::Gone))
                {
                    self.record_hold(slot, None);
                }
            }
        }
        self.recorder.seal();
    }

    fn cancel_every_task(&mut self) {
        self.phase = Phase::Ending;
        self.ending.step_limit = self.steps + 2 * self.tasks.len() as u64 + SPARE_TEARDOWN_STEPS;
        if self.tasks.is_empty() {
            return;
        }
        self.reopen_gates();
        self.strategy = Picker::Other(Box::new(Fifo::default()));
        for slot in self.living(|_| true) {
            let task = &mut self.tasks[slot];
            task.cancelled = true;
            let stuck = task.state == State::Held
                && matches!(
                    task.suspension,
                    Some(Suspension::Blocked | Suspension::Halted)
                );
            // A running task here is one that was dropping a task whose destructor is suspended.
            if !stuck && task.state != State::Running {
                self.make_ready(slot);
            }
        }
    }

    /// Takes out every user's value that no task owned.
    pub(super) fn take_leftovers(&mut self) -> impl Any + use<> {
        let boots: Vec<_> = self
            .nodes
            .iter_mut()
            .flat_map(|node| std::mem::take(&mut node.boot))
            .collect();
        // Tasks that are left are stuck in mid-poll, or were spawned by a teardown without end.
        self.tasks.forget_all();
        (
            self.timers.drain(),
            std::mem::take(&mut self.order.deferred),
            boots,
        )
    }

    pub fn verdict(&mut self) -> Verdict {
        self.seal_record();
        if waker::woken_from_outside(self.run_id) {
            let message = "a task was woken by a thread outside the simulation, at a moment that no seed decides; do that thread's work in a task, or in spawn_blocking";
            self.failure = Some(Failure::new(FailureKind::Unsupported, message));
        }
        let unclaimed = self
            .take_unclaimed_panics()
            .next()
            .filter(|_| !self.panics.expected);
        let mut failure = self.failure.take().or(unclaimed);
        if let Some(failure) = &mut failure {
            failure.queues = self.resources.describe(self.now);
        }
        Verdict {
            seed: self.seed,
            fingerprint: self
                .recorder
                .fingerprint_with(failure.as_ref().map(|failure| failure.kind)),
            steps: self.ending.final_steps.unwrap_or(self.steps),
            time: self.now,
            failure,
        }
    }
}

/// Adds the caller's line in the user's code to the description of the task that is being probed.
pub(super) fn locate_wait() {
    if current::try_with(|world| world.phase == Phase::Probing) != Some(true) {
        return;
    }
    let Some(place) = backtrace::waiting_place() else {
        return;
    };
    current::try_with(|world| {
        let waiting = world
            .failure
            .as_mut()?
            .waiting
            .get_mut(world.ending.probed)?;
        if std::mem::take(&mut world.ending.probe_is_fresh) {
            waiting.places.clear();
        }
        (waiting.places.len() < MAX_PLACES && !waiting.places.contains(&place))
            .then(|| waiting.places.push(place))
    });
}
