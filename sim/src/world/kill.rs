//! Dropping a group's tasks at once, as a crash or a runtime's shutdown does.

use super::current::engine;
use super::tasks::{BoxedBody, State, Suspension, Task};
use super::waker::TaskRef;
use super::{Phase, World, fiber};
use crate::report::EventKind;
use crate::report::hash::mix;

/// Drops a group's tasks now, oldest first. One that is in mid-poll is dropped when that poll ends.
pub(crate) fn kill_group(group: u32) {
    engine(|world| world.condemn(group))
        .into_iter()
        .for_each(drop_now);
}

/// Drops a task on the caller's stack, unless it has ended or is in mid-poll.
pub(crate) fn drop_now(victim: TaskRef) {
    let (killer, begun) = engine(|world| (world.tasks.current(), world.begin_drop(victim)));
    if let Some((slot, mut body)) = begun {
        body.as_mut().cancel();
        drop(body);
        drop(engine(|world| {
            let left = world.remove(slot, EventKind::Cancel);
            world.return_to(killer);
            left
        }));
    }
}

/// Lets a group's interrupted polls end. No poll begins meanwhile, and no time passes.
pub(crate) fn finish_polls(group: u32) {
    if !std::thread::panicking() && engine(|world| world.begin_finishing(group)) {
        fiber::suspend(Suspension::Interrupted);
        engine(|world| world.set_finisher(None));
    }
}

impl World {
    /// Returns the group's tasks. A destructor may block, so none of them may be polled from here on,
    /// and each has to get a turn.
    pub fn condemn(&mut self, group: u32) -> Vec<TaskRef> {
        self.groups.mark_dead(group);
        self.set_paused(group, false);
        self.reopen_gates();
        let victims = self.living(|task| self.groups.contains(group, task.group));
        let cancel = |slot| {
            let task = &mut self.tasks[slot];
            task.cancelled = true;
            task.handle
        };
        victims.into_iter().map(cancel).collect()
    }

    /// Makes `victim` the running task, unless it has ended or is in mid-poll.
    fn begin_drop(&mut self, victim: TaskRef) -> Option<(u32, BoxedBody)> {
        let task = self.find(victim)?;
        let body = task.body.take()?;
        task.preemptible = false;
        let slot = match task.state {
            State::Idle => victim.slot(),
            _ => self.move_out(victim.slot()),
        };
        self.tasks.set_current(slot);
        self.tasks.own().state = State::Running;
        Some((slot, body))
    }

    /// If a destructor blocked, others have had turns since the killer's. What it does next is then a
    /// step of its own, which a stored run can name.
    fn return_to(&mut self, killer: u32) {
        self.tasks.set_current(killer);
        if let Some(task) = self.tasks.get_mut(killer)
            && task.identity != self.last.task
        {
            self.last = task.pass_point();
        }
    }

    /// Moves a task out of a slot that the strategy, a timer or a gate will hand back.
    fn move_out(&mut self, slot: u32) -> u32 {
        let vacant = self.tasks.vacant();
        let task = &mut self.tasks[slot];
        let moved = Task {
            handle: TaskRef::new(self.run_id, vacant, task.number),
            // Both slots can have turns, which a stored run must tell apart.
            identity: mix(task.identity, 0),
            point: 0,
            body: None,
            fiber: None,
            name: task.name.take(),
            layer_state: task.layer_state.take(),
            ..*task
        };
        task.state = State::Gone;
        self.tasks.insert(moved)
    }

    /// Returns whether there are polls to wait for. If so, the running task is held until none is ready.
    fn begin_finishing(&mut self, group: u32) -> bool {
        let may_wait = self.phase == Phase::Running && !self.stop && self.can_suspend();
        if self.groups.interrupted == 0 || self.groups.finisher.is_some() || !may_wait {
            return false;
        }
        let interrupted = self.living(|task| {
            task.suspension == Some(Suspension::Interrupted)
                && !task.is_job
                && self.groups.contains(group, task.group)
        });
        if interrupted.is_empty() {
            return false;
        }
        for slot in interrupted {
            let task = &mut self.tasks[slot];
            task.preemptible = false;
            if task.state == State::Held && self.timers.cancel_release(task.handle) {
                self.make_ready(slot);
            }
        }
        let task = self.tasks.own();
        (task.state, task.stalled) = (State::Held, true);
        self.set_finisher(Some(self.tasks.current()));
        true
    }
}
