//! Creating, waking and removing tasks.

use std::any::Any;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use super::fiber::Fiber;
use super::table::NONE;
use super::waker::{MAX_TASKS, TaskRef};
use super::{Phase, Site, World};

use crate::report::hash::mix;
use crate::report::site::spelt;
use crate::report::{EventKind, TaskLabel};
use crate::search::{Moment, Runnable, Step, Ticket};

/// A task's future, together with the place where its result goes. Neither method unwinds.
pub(crate) trait Body {
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()>;
    /// Drops the future, and tells whoever joins it.
    fn cancel(self: Pin<&mut Self>);
}

pub(crate) type BoxedBody = Pin<Box<dyn Body>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    /// Waits for its waker.
    Idle,
    /// In the strategy's hands, exactly once.
    Ready,
    Running,
    /// Waits for the engine: a stall, a closed group, a futex or a thread's sleep.
    Held,
    /// Left by a task that was killed while `Ready` or `Held`. The slot is freed when the strategy hands it back.
    Gone,
}

/// Why a task stopped in the middle of a poll.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Suspension {
    /// Pre-empted or stalled at an await that was ready.
    Interrupted,
    /// On a futex or in `thread::sleep`, which also takes up one of its group's threads.
    Blocked,
    /// In `block_on`, whose future is pending.
    Parked,
    /// For good: it did something that ended the run, in a frame that cannot unwind.
    Halted,
}

/// What a task waits for, as far as the engine was told.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub what: &'static str,
    pub site: Option<Site>,
}

/// What a wake-up and a pick need is in the first cache line, and what a poll needs in the second.
#[repr(C, align(64))]
pub(crate) struct Task {
    pub handle: TaskRef,
    /// Derived from the parent's identity and the birth order among siblings, so it is the same
    /// under any schedule.
    pub identity: u64,
    /// How many scheduling points the task has passed: picks, and awaits where it could be pre-empted.
    pub point: u64,
    /// When it last became ready: its place in the order of wakes, and the world's step count.
    pub ready_order: u64,
    pub ready_since: u64,
    /// Absent while a poll has it.
    pub body: Option<BoxedBody>,
    pub state: State,
    /// A waker was used since the poll began.
    pub woken: bool,
    pub cancelled: bool,
    /// Its stall for this turn has been served.
    pub stalled: bool,
    pub preemptible: bool,
    pub is_job: bool,
    /// It is polled with a worker's thread-locals, and not the test's.
    pub on_worker: bool,
    pub suspension: Option<Suspension>,

    pub site: Site,
    pub wait: Option<Wait>,
    pub layer_state: Option<Rc<dyn Any>>,
    /// How many choices it has drawn since the last point.
    pub draws: u32,
    pub selects: u32,
    /// What its next step begins as.
    pub moment: Moment,
    pub is_driver: bool,
    pub group: u32,

    pub node: u32,
    pub children: u32,
    /// Counts from 1 in spawn order. Reports show it.
    pub number: u64,
    /// The nanoseconds for which load has held up this poll.
    pub stalled_for: u64,
    /// Present while it is suspended.
    pub fiber: Option<Box<Fiber>>,
    pub name: Option<Box<str>>,
    /// Addresses to fetch with its future, or null. They may dangle, and are never read.
    pub uses: [*const u8; 2],
}

const _: () = assert!(size_of::<Task>() == 3 * 64);

impl Task {
    #[inline(always)]
    pub fn step(&self) -> Step {
        Step {
            task: self.identity,
            step: self.point,
        }
    }

    /// Passes a scheduling point, and returns the step that begins there.
    #[inline(always)]
    pub fn pass_point(&mut self) -> Step {
        (self.point, self.draws) = (self.point + 1, 0);
        self.step()
    }

    #[inline(always)]
    pub fn ticket(&self) -> Ticket {
        Ticket(self.handle.slot())
    }

    #[inline(always)]
    pub fn runnable(&self, moment: Moment) -> Runnable {
        Runnable {
            at: self.step(),
            site: self.site,
            moment,
            is_driver: self.is_driver,
            ticket: self.ticket(),
        }
    }
}

/// How to start a task.
pub(crate) struct Spawn {
    pub name: Option<Box<str>>,
    pub site: Site,
    pub group: Option<u32>,
    pub preemptible: bool,
    pub is_job: bool,
    pub on_worker: bool,
    /// The parent's is inherited when this is `None`.
    pub layer_state: Option<Rc<dyn Any>>,
}

impl World {
    #[inline(always)]
    pub fn task(&mut self) -> Option<u32> {
        if self.tasks.current() == NONE {
            None
        } else {
            Some(self.tasks.current())
        }
    }

    #[inline(always)]
    pub fn find(&mut self, handle: TaskRef) -> Option<&mut Task> {
        match self.tasks.get_mut(handle.slot()) {
            Some(task) if task.handle == handle && task.state != State::Gone => Some(task),
            _ => None,
        }
    }

    pub fn spawn(&mut self, spawn: Spawn, body: BoxedBody) -> (TaskRef, u64) {
        self.spawned += 1;
        self.moment = Moment::Acted;
        let number = self.spawned;
        let mut layer_state = spawn.layer_state;
        let (identity, parent_node) = match self.tasks.running_mut() {
            Some(parent) => {
                parent.children = parent.children.wrapping_add(1);
                if layer_state.is_none() {
                    layer_state = parent.layer_state.clone();
                }
                (mix(parent.identity, parent.children as u64), parent.node)
            }
            None => (self.order.next_orphan(), 0),
        };
        let home = &self.nodes[parent_node as usize];
        let group = match spawn.group.or_else(|| self.child_process()) {
            Some(group) => group,
            None if spawn.is_job => home.group,
            None => home.default_group,
        };
        let slot = self.tasks.vacant();
        assert!(
            (slot as usize) < MAX_TASKS,
            "more than {MAX_TASKS} tasks are alive at once"
        );
        let handle = TaskRef::new(self.run_id, slot, number);
        if self.recorder.wants(EventKind::Spawn) {
            let name = spawn.name.as_deref().unwrap_or("");
            let node = self.groups.node_of(group) as u64;
            self.trace(
                EventKind::Spawn,
                Some(spawn.site),
                number,
                node,
                format_args!("{name}"),
            );
        }
        self.tasks.insert(Task {
            handle,
            number,
            identity,
            children: 0,
            point: 0,
            draws: 0,
            selects: 0,
            state: State::Idle,
            woken: false,
            cancelled: self.phase == Phase::Ending || self.groups.is_dead(group),
            stalled: false,
            stalled_for: 0,
            preemptible: spawn.preemptible,
            is_job: spawn.is_job,
            on_worker: spawn.on_worker,
            suspension: None,
            moment: Moment::Silent,
            is_driver: false,
            ready_order: 0,
            ready_since: 0,
            group,
            node: self.groups.node_of(group),
            body: Some(body),
            fiber: None,
            name: spawn.name,
            uses: [std::ptr::null(); 2],
            site: spawn.site,
            wait: None,
            layer_state,
        });
        self.make_ready(slot);
        (handle, number)
    }

    #[inline(always)]
    pub fn wake(&mut self, handle: TaskRef) {
        if self.note_wake(handle) {
            self.rouse_out_of_line(handle.slot());
        }
    }

    #[inline(never)]
    fn rouse_out_of_line(&mut self, slot: u32) {
        self.rouse(slot)
    }

    /// Returns whether the task was waiting for this, and so has to be roused.
    #[inline(always)]
    pub(super) fn note_wake(&mut self, handle: TaskRef) -> bool {
        if handle.slot() != self.tasks.current() {
            self.moment = Moment::Acted;
        }
        self.find(handle).is_some_and(|task| {
            task.woken = true;
            task.state == State::Idle
        })
    }

    #[inline(always)]
    pub(super) fn rouse(&mut self, slot: u32) {
        if self.recorder.wants(EventKind::Wake) {
            self.trace_wake(slot);
        }
        self.enqueue(slot, Moment::Woken);
    }

    #[cold]
    fn trace_wake(&mut self, slot: u32) {
        let number = self.tasks[slot].number;
        self.trace(EventKind::Wake, None, number, 0, format_args!(""));
    }

    /// The task is dropped at its next turn. A poll that has begun runs to its end first.
    pub fn abort(&mut self, handle: TaskRef) {
        if let Some(task) = self.find(handle) {
            task.cancelled = true;
            self.wake(handle);
        }
    }

    /// Frees the slot of a task whose body has ended, and returns what is left to drop.
    #[inline]
    pub fn remove(&mut self, slot: u32, how: EventKind) -> Option<Rc<dyn Any>> {
        self.recorder.mix(how as u64);
        self.trace_plain(how);
        while let Some(watcher) = self.groups.watchers.pop() {
            self.wake(watcher);
        }
        self.tasks.remove(slot).layer_state
    }

    pub fn label(&self, slot: u32) -> TaskLabel {
        let task = &self.tasks[slot];
        TaskLabel {
            number: task.number,
            name: task.name.as_deref().map(str::to_owned),
            node: (task.node != 0).then(|| self.nodes[task.node as usize].name.to_string()),
            spawned_at: spelt(task.site).to_string(),
        }
    }

    /// The slots of the living tasks that `keep` accepts, oldest first.
    pub fn living(&self, keep: impl Fn(&Task) -> bool) -> Vec<u32> {
        let living = self
            .tasks
            .iter()
            .filter(|(_, task)| task.state != State::Gone && keep(task));
        self.oldest_first(living.map(|(slot, _)| slot).collect())
    }

    /// Apart from `living`, so that the sort is compiled once.
    fn oldest_first(&self, mut slots: Vec<u32>) -> Vec<u32> {
        slots.sort_unstable_by_key(|&slot| self.tasks[slot].number);
        slots
    }
}
