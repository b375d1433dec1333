//! Deciding what happens next, and recording how that differs from the calm order.

use std::task::Waker;

use super::prefetch::CACHED_TASKS;
use super::table::NONE;
use super::tasks::{BoxedBody, State, Suspension};
use super::timers::Target;
use super::{Phase, World};
use crate::report::EventKind;
use crate::report::hash::mix;
use crate::search::{EVENT_INTERVAL, Moment};

/// tokio's figure, so that a loop over an always-ready source yields as often as it does there.
pub(crate) const BUDGET: u32 = 128;

/// What the executor does next, once it has let go of the world. It holds no value: moving one out
/// of the world through here stalled the processor at every step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Next {
    /// Not decided yet.
    Choose,
    /// Polls the current task.
    Poll,
    /// A poll with other thread-locals: a worker's, or because a task that is blocked has the shared
    /// ones. std's channels never wake a waiter that they take for the sender's own thread.
    PollElsewhere,
    Cancel,
    CancelElsewhere,
    Resume,
    /// Fires `World::firing`.
    Fire,
    /// The same with the test's thread-locals, for its invariants.
    Check,
    Finish,
}

#[derive(Default)]
pub(crate) struct WakeOrder {
    pub(super) issued: u64,
    /// The latest-woken task to have been picked. Any that woke before it and still waits was overtaken.
    /// This and the next are kept only while deviations are recorded.
    pub(super) latest_picked: u64,
    pub(super) picks: u64,
    orphans: u64,
    /// Wake-ups that wait until no task is ready, or until the step `deferred_until`.
    pub deferred: Vec<Target>,
    deferred_until: u64,
}

impl WakeOrder {
    pub(super) fn others_ready(&self) -> bool {
        self.issued > self.picks
    }

    /// An identity for a task that no task spawned.
    pub fn next_orphan(&mut self) -> u64 {
        self.orphans += 1;
        mix(0, self.orphans)
    }
}

impl World {
    /// Hands the strategy a task that has been waiting.
    #[inline(never)]
    pub fn make_ready(&mut self, slot: u32) {
        self.enqueue(slot, Moment::Woken);
    }

    /// Hands the strategy the running task, which has yielded.
    #[inline(always)]
    pub fn give_way(&mut self) {
        let moment = match self.moment {
            Moment::Retrying => Moment::Silent,
            moment => moment,
        };
        self.tasks.own().moment = Moment::Silent;
        self.enqueue(self.tasks.current(), moment);
    }

    #[inline(always)]
    pub(super) fn enqueue(&mut self, slot: u32, moment: Moment) {
        self.order.issued += 1;
        let task = &mut self.tasks[slot];
        if task.state != State::Gone {
            task.state = State::Ready;
        }
        task.ready_order = self.order.issued;
        task.ready_since = self.steps;
        self.strategy.wake(task, moment, &mut self.chooser.rng);
    }

    pub fn defer(&mut self, target: Target) {
        if self.order.deferred.is_empty() {
            self.order.deferred_until = self.steps + EVENT_INTERVAL;
        }
        self.order.deferred.push(target);
    }

    fn wake_deferred(&mut self) {
        let mut deferred = std::mem::take(&mut self.order.deferred);
        for target in deferred.drain(..) {
            match target {
                Target::Wake(task) => self.wake(task),
                // A user's waker must not be called here, so it goes the way of a timer.
                foreign => _ = self.timers.insert(self.now, foreign),
            }
        }
        self.order.deferred = deferred;
    }

    #[inline(always)]
    pub fn next(&mut self) -> Next {
        self.tasks.set_current(NONE);
        if self.checks.invariants.is_some()
            && let Some(check) = self.due_check()
        {
            self.firing = Some(check);
            return Next::Check;
        }
        if !self.order.deferred.is_empty()
            && (self.steps >= self.order.deferred_until || self.strategy.ends_yields(self.last))
        {
            self.wake_deferred();
        }
        match self.try_next() {
            Some(next) => next,
            None => self.retry_next(),
        }
    }

    /// Apart from `next`, which costs less with no loop in it.
    #[inline(never)]
    fn retry_next(&mut self) -> Next {
        loop {
            self.tasks.set_current(NONE);
            if let Some(next) = self.try_next() {
                return next;
            }
        }
    }

    /// Returns `None` if something had to happen first.
    #[inline(always)]
    fn try_next(&mut self) -> Option<Next> {
        if self.stop {
            if let Some(next) = self.wind_down() {
                return Some(next);
            }
        } else if self.timers.earliest() <= self.now && self.fire_timers() {
            return Some(Next::Fire);
        }
        let Some(picked) = self.strategy.pick(self.last, &mut self.chooser.rng) else {
            return self.idle();
        };
        if self.tasks.len() > CACHED_TASKS {
            self.fetch_upcoming();
        }
        self.begin_turn(picked.0)
    }

    /// Fires the timers that are due, and says whether it has left one to the executor.
    #[inline(never)]
    fn fire_timers(&mut self) -> bool {
        while self.timers.earliest() <= self.now {
            match self.timers.pop() {
                Target::Wake(task) => {
                    if self.tasks.len() > CACHED_TASKS {
                        self.fetch_sleeper();
                    }
                    self.wake(task);
                }
                Target::Release(task) => self.release(task),
                target => {
                    self.firing = Some(target);
                    return true;
                }
            }
        }
        false
    }

    /// Called when no task is ready.
    #[inline(never)]
    fn idle(&mut self) -> Option<Next> {
        if self.stop {
            return Some(Next::Finish);
        } else if !self.order.deferred.is_empty() {
            self.wake_deferred();
        } else if let Some(finisher) = self.groups.finisher {
            self.make_ready(finisher);
        } else {
            self.advance_clock();
        }
        None
    }

    /// Returns `None` if the task cannot run after all.
    #[inline(always)]
    fn begin_turn(&mut self, slot: u32) -> Option<Next> {
        if self.recorder.keeps_deviations() {
            self.record_turn(slot);
        }
        self.tasks.set_current(slot);
        let task = self.tasks.own();
        assert!(
            task.state == State::Ready || task.state == State::Gone,
            "the strategy picked a task that it was not given"
        );

        self.recorder.mix(task.identity);
        self.last = task.pass_point();
        if task.state == State::Gone {
            self.tasks.remove(slot);
            return None;
        }
        if self.groups.any_closed() || self.stalls.enabled() || self.recorder.wants(EventKind::Run)
        {
            return self.run_unless_held(slot);
        }
        Some(self.run_untraced())
    }

    #[inline(never)]
    fn run_unless_held(&mut self, slot: u32) -> Option<Next> {
        if self.phase == Phase::Running && (self.groups.any_closed() || self.stalls.enabled()) {
            if self.hold_if_gated(slot) || self.stall(slot) {
                return None;
            }
            if self.groups.parked_tasks != 0 {
                return Some(self.run_beside_parked_task());
            }
        }
        Some(self.run())
    }

    #[cold]
    fn run_beside_parked_task(&mut self) -> Next {
        let task = self.tasks.own();
        let may_change_thread = task.preemptible && !task.is_job;
        match self.run() {
            Next::Poll if may_change_thread => Next::PollElsewhere,
            Next::Cancel if may_change_thread => Next::CancelElsewhere,
            next => next,
        }
    }

    /// Hands the current task to the executor.
    pub(super) fn run(&mut self) -> Next {
        self.trace_plain(EventKind::Run);
        self.run_untraced()
    }

    #[inline(always)]
    fn run_untraced(&mut self) -> Next {
        let task = self.tasks.own();
        task.state = State::Running;
        self.moment = task.moment;
        // A poll that was suspended puts its own budget back.
        self.budget = BUDGET;
        let next = match task.body {
            None => Next::Resume,
            Some(_) if task.cancelled && task.on_worker => Next::CancelElsewhere,
            Some(_) if task.cancelled => Next::Cancel,
            Some(_) if task.on_worker => Next::PollElsewhere,
            Some(_) => Next::Poll,
        };
        // A pre-emption is no progress, and counting it would make the limit depend on the seed.
        let is_progress = task.suspension != Some(Suspension::Interrupted);
        self.count_step(is_progress);
        next
    }

    /// Lends the current task's body to the executor, with its slot and its waker.
    #[inline(always)]
    pub fn begin_poll(&mut self) -> (u32, BoxedBody, Waker) {
        let slot = self.tasks.current();
        let task = self.tasks.own();
        (task.woken, task.wait) = (false, None);
        let body = task.body.take().expect("the task is not in mid-poll");
        (slot, body, task.handle.waker(self.phase == Phase::Probing))
    }

    /// Takes back a task whose poll returned `Pending`.
    #[inline(always)]
    pub fn end_poll(&mut self, body: BoxedBody) {
        let task = self.tasks.own();
        // It is empty, which the compiler cannot know.
        std::mem::forget(task.body.replace(body));
        if task.woken || task.cancelled {
            self.give_way();
        } else {
            task.state = State::Idle;
            task.moment = Moment::Retrying;
            if self.recorder.wants(EventKind::Wait) {
                self.trace_wait();
            }
        }
    }

    #[cold]
    pub fn trace_wait(&mut self) {
        if let Some(wait) = self.tasks.own().wait {
            self.trace(
                EventKind::Wait,
                wait.site,
                0,
                0,
                format_args!("{}", wait.what),
            );
        }
    }
}
