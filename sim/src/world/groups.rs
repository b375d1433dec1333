//! Groups of tasks that stop together: a node, a runtime, a local set.

use super::World;
use super::table::NONE;
use super::tasks::{State, Suspension};
use super::waker::TaskRef;

struct GroupState {
    parent: u32,
    node: u32,
    /// How many of its tasks can block their thread before the others cannot run. Zero leaves the
    /// count to the parent.
    threads: u32,
    blocked: u32,
    paused: bool,
    dead: bool,
    /// Its tasks run on, though what they work with is gone.
    orphaned: bool,
    /// It stands for a process, whose runtimes are built inside it.
    process: bool,
}

/// How many turns interrupted polls get before a kill, besides one for each task.
const FINISHING_TURNS: u64 = 1000;

pub(crate) struct Groups {
    groups: Vec<GroupState>,
    /// How many reasons there are to hold a task back. While it is zero no group is looked at.
    closures: u32,
    any_dead: bool,
    any_child_process: bool,
    /// Tasks that were picked while their group was closed.
    gated: Vec<u32>,
    /// How many tasks other than blocking jobs wait on a futex.
    pub parked_tasks: u32,
    /// Tasks to wake when any other ends, as they wait for a group to empty.
    pub watchers: Vec<TaskRef>,
    /// How many tasks are suspended as `Interrupted`.
    pub interrupted: u32,
    /// The task that waits for interrupted polls to end. While there is one, no poll begins.
    pub finisher: Option<u32>,
    /// From this wake-up on it waits no more, as a poll may spin for ever.
    finish_by: u64,
}

impl Default for Groups {
    fn default() -> Groups {
        Groups {
            groups: Vec::with_capacity(4),
            closures: 0,
            any_dead: false,
            any_child_process: false,
            gated: Vec::new(),
            parked_tasks: 0,
            watchers: Vec::new(),
            interrupted: 0,
            finisher: None,
            finish_by: 0,
        }
    }
}

impl Groups {
    pub fn add(&mut self, parent: u32, node: u32, threads: u32) -> u32 {
        self.groups.push(GroupState {
            parent,
            node,
            threads,
            blocked: 0,
            paused: false,
            dead: false,
            orphaned: false,
            process: parent == NONE,
        });
        self.groups.len() as u32 - 1
    }

    #[inline(always)]
    pub fn node_of(&self, group: u32) -> u32 {
        self.groups[group as usize].node
    }

    #[inline(always)]
    pub fn any_closed(&self) -> bool {
        self.closures != 0
    }

    #[inline(always)]
    pub fn is_dead(&self, group: u32) -> bool {
        self.any_dead && self.lineage(group).any(|id| self.groups[id as usize].dead)
    }

    pub fn contains(&self, outer: u32, inner: u32) -> bool {
        self.lineage(inner).any(|id| id == outer)
    }

    pub fn mark_process(&mut self, group: u32) {
        self.any_child_process = true;
        self.groups[group as usize].process = true;
    }

    pub fn process_of(&self, group: u32) -> Option<u32> {
        self.lineage(group)
            .find(|&id| self.groups[id as usize].process)
    }

    pub fn mark_orphaned(&mut self, group: u32) {
        self.groups[group as usize].orphaned = true;
    }

    pub fn is_orphaned(&self, group: u32) -> bool {
        self.groups[group as usize].orphaned || self.is_dead(group)
    }

    pub fn mark_dead(&mut self, group: u32) {
        self.any_dead = true;
        self.groups[group as usize].dead = true;
    }

    fn lineage(&self, group: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(group), |&id| {
            Some(self.groups[id as usize].parent).filter(|&id| id != NONE)
        })
    }

    /// The nearest group that counts the threads of this one's tasks.
    fn thread_owner(&self, group: u32) -> Option<usize> {
        self.lineage(group)
            .map(|id| id as usize)
            .find(|&id| self.groups[id].threads != 0)
    }

    pub fn out_of_threads(&self, group: u32) -> bool {
        self.thread_owner(group)
            .is_some_and(|id| self.groups[id].blocked >= self.groups[id].threads)
    }

    pub fn is_paused(&self, group: u32) -> bool {
        self.lineage(group)
            .any(|id| self.groups[id as usize].paused)
            && !self.is_dead(group)
    }
}

impl World {
    /// The group of the running task's process, unless that is its node's own.
    #[inline(always)]
    pub(super) fn child_process(&self) -> Option<u32> {
        if !self.groups.any_child_process {
            return None;
        }
        let process = self.groups.process_of(self.tasks.running()?.group)?;
        (self.groups.groups[process as usize].parent != NONE).then_some(process)
    }

    /// Whether the running task's node has crashed, or its process ended. A blocking job is exempt,
    /// since unwinding it could poison a lock that it shares with the test.
    #[inline]
    pub(super) fn has_lost_its_process(&mut self) -> bool {
        let (task, groups) = (self.tasks.own(), &self.groups);
        task.cancelled
            && !task.is_job
            && (groups.process_of(task.group)).is_some_and(|process| groups.is_dead(process))
    }

    /// Holds a picked task if its group may not run now.
    pub(super) fn hold_if_gated(&mut self, slot: u32) -> bool {
        let (task, groups) = (&mut self.tasks[slot], &mut self.groups);
        let is_overdue = groups.finisher.is_some_and(|finisher| finisher != slot)
            && self.order.issued > groups.finish_by;
        let gated = groups.any_closed()
            && match task.suspension {
                // It may hold a lock that others need. If it cannot be pre-empted, one turn is enough.
                Some(Suspension::Interrupted) => is_overdue && task.preemptible,
                Some(Suspension::Blocked) => is_overdue || groups.is_paused(task.group),
                _ if groups.finisher.is_some() => true,
                _ => groups.is_paused(task.group) || groups.out_of_threads(task.group),
            };
        if gated {
            task.state = State::Held;
            groups.gated.push(slot);
        }
        gated
    }

    /// Gives every gated task another turn, at which its group is looked at again.
    pub(super) fn reopen_gates(&mut self) {
        for slot in std::mem::take(&mut self.groups.gated) {
            self.make_ready(slot);
        }
    }

    /// Ends a stall, a thread's sleep or a futex wait.
    pub(super) fn release(&mut self, handle: TaskRef) {
        let task = self.tasks.get(handle.slot());
        if task.is_some_and(|task| {
            task.handle == handle && matches!(task.state, State::Held | State::Gone)
        }) {
            self.make_ready(handle.slot());
        }
    }

    pub fn set_paused(&mut self, group: u32, paused: bool) {
        if std::mem::replace(&mut self.groups.groups[group as usize].paused, paused) != paused {
            self.count_closure(paused);
        }
    }

    pub(super) fn set_finisher(&mut self, slot: Option<u32>) {
        self.groups.finisher = slot;
        self.groups.finish_by = self.order.issued + self.tasks.len() as u64 + FINISHING_TURNS;
        self.count_closure(slot.is_some());
    }

    fn count_closure(&mut self, closes: bool) {
        if closes {
            self.groups.closures += 1;
        } else {
            self.groups.closures -= 1;
            self.reopen_gates();
        }
    }

    pub(super) fn take_thread(&mut self, group: u32) {
        if let Some(id) = self.groups.thread_owner(group) {
            self.groups.groups[id].blocked += 1;
            self.groups.closures += 1;
        }
    }

    pub(super) fn return_thread(&mut self, group: u32) {
        if let Some(id) = self.groups.thread_owner(group) {
            self.groups.groups[id].blocked -= 1;
            self.groups.closures -= 1;
            self.reopen_gates();
        }
    }
}
