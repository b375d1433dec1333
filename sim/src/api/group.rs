//! Groups of tasks, from which layers build runtimes and local sets.

use std::task::Poll;

use super::node::Node;
use crate::world::tasks::{State, Task};
use crate::world::{World, current, kill};

/// Tasks that are paused or dropped together. Groups nest, and each node has an outermost one.
///
/// On a group of another run, or outside a simulation, all but `child` do nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    pub(crate) run_id: u32,
    pub(crate) index: u32,
}

impl Group {
    /// The group of the task that is running.
    #[track_caller]
    pub fn current() -> Group {
        current::with("Group::current", |world| {
            let index = world.tasks.running().map(|task| task.group);
            Group {
                run_id: world.run_id,
                index: index.unwrap_or(world.nodes[0].default_group),
            }
        })
    }

    /// The group that holds every task of the current process: the one made by
    /// [`new_process`](Group::new_process), or else the node's.
    #[track_caller]
    pub fn outermost() -> Group {
        current::with("Group::outermost", |world| {
            let process = world
                .tasks
                .running()
                .and_then(|task| world.groups.process_of(task.group));
            Group {
                run_id: world.run_id,
                index: process.unwrap_or(world.node().group),
            }
        })
    }

    /// Makes a group for another process on the current node.
    #[track_caller]
    pub fn new_process() -> Group {
        let group = Node::current().group().child(0);
        group.with(|world| world.groups.mark_process(group.index));
        group
    }

    fn with<R>(self, f: impl FnOnce(&mut World) -> R) -> Option<R> {
        current::try_with(|world| (world.run_id == self.run_id).then(|| f(world))).flatten()
    }

    /// Makes a group inside this one. Its tasks share `threads` threads: while that many of them
    /// are in `thread::sleep` or blocked on a std lock, the others cannot run. With 0 they use the
    /// threads of the group around them. A node's outermost group has no limit.
    #[track_caller]
    pub fn child(self, threads: u32) -> Group {
        let index = self.with(|world| {
            world
                .groups
                .add(self.index, world.groups.node_of(self.index), threads)
        });
        Group {
            index: index.expect("this group belongs to another run, or there is no simulation"),
            ..self
        }
    }

    /// The node that the group is on.
    pub fn node(self) -> Node {
        Node {
            index: self
                .with(|world| world.groups.node_of(self.index))
                .unwrap_or(0),
        }
    }

    /// Keeps its tasks from running. Their wake-ups are kept.
    pub fn pause(self) {
        self.with(|world| world.set_paused(self.index, true));
    }

    /// Lets its tasks run again.
    pub fn resume(self) {
        self.with(|world| world.set_paused(self.index, false));
    }

    /// Lets those of its tasks that are pre-empted or stalled end their polls, before its process is
    /// killed. No poll begins meanwhile, and no time passes. To unwind them would poison std's locks.
    pub fn finish_polls(self) {
        if self.with(|_| ()).is_some() {
            kill::finish_polls(self.index);
        }
    }

    /// Drops its tasks now, oldest first, and any that are spawned in it later without a poll. A
    /// task that is in mid-poll, such as a blocking job that has begun, ends that poll first. But
    /// one that is still pre-empted when its whole process is killed unwinds from there.
    pub fn kill(self) {
        if self.with(|_| ()).is_some() {
            kill::kill_group(self.index);
        }
    }

    /// Like [`kill`](Group::kill), but each task is dropped at its next turn.
    pub fn abort(self) {
        self.with(|world| {
            for task in world.condemn(self.index) {
                world.wake(task);
            }
        });
    }

    /// Lets its tasks run on although those that they work with are being dropped. From now on a
    /// panic of theirs does not fail the run.
    pub fn orphan(self) {
        self.with(|world| world.groups.mark_orphaned(self.index));
    }

    /// Whether it, or a group around it, was killed.
    pub fn is_dead(self) -> bool {
        self.with(|world| world.groups.is_dead(self.index))
            .unwrap_or(true)
    }

    /// How many tasks are alive in it and in the groups inside it. This looks at every task.
    pub fn task_count(self) -> usize {
        self.with(|world| {
            world
                .living(|task| world.groups.contains(self.index, task.group))
                .len()
        })
        .unwrap_or(0)
    }

    /// Ready once no task but the running one is in it. Until then it has that task woken whenever
    /// another ends, so it suits [`block_on`](super::ext::block_on). This looks at every task.
    pub fn poll_empty(self) -> Poll<()> {
        let waits = self.with(|world| {
            let running = world.tasks.running()?.handle;
            let is_other = |(_, task): (_, &Task)| {
                task.handle != running
                    && task.state != State::Gone
                    && world.groups.contains(self.index, task.group)
            };
            world
                .tasks
                .iter()
                .any(is_other)
                .then(|| world.groups.watchers.push(running))
        });
        waits.flatten().map_or(Poll::Ready(()), |()| Poll::Pending)
    }

    /// Moves the running task into this group, and returns the one that it was in.
    #[track_caller]
    pub fn enter(self) -> Group {
        let left = Group::current();
        self.with(|world| {
            let node = world.groups.node_of(self.index);
            world
                .tasks
                .running_mut()
                .map(|task| (task.group, task.node) = (self.index, node))
        });
        left
    }
}
