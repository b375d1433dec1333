//! Simulated machines.

use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

use super::group::Group;
use super::task::{Builder, JoinHandle};
use crate::report::EventKind;
use crate::world::clock::nanos;
use crate::world::nodes::NodeState;
use crate::world::{World, current};

/// A machine with its own tasks and clock, which can be crashed, restarted, paused and resumed.
/// The test itself runs on the node "main".
///
/// ```
/// use dejasim::time::{Duration, sleep};
///
/// dejasim::Sim::new().run_seed(1, || async {
///     let server = dejasim::Node::new("server");
///     let task = server.spawn(sleep(Duration::from_secs(60)));
///     server.crash();
///     assert!(task.await.unwrap_err().is_cancelled());
/// }).unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    pub(crate) index: u32,
}

impl Node {
    /// Makes a node that is up and has no tasks.
    #[track_caller]
    pub fn new(name: &str) -> Node {
        Node {
            index: current::with("Node::new", |world| world.add_node(name.into())),
        }
    }

    /// The node of the task that is running.
    #[inline]
    #[track_caller]
    pub fn current() -> Node {
        Node {
            index: current::with("Node::current", |world| world.node_index()),
        }
    }

    /// The node whose [`index`](Node::index) this is, if there is one.
    #[inline]
    #[track_caller]
    pub fn from_index(index: usize) -> Option<Node> {
        let count = current::with("Node::from_index", |world| world.nodes.len());
        (index < count).then_some(Node {
            index: index as u32,
        })
    }

    /// Its place in the order in which nodes were made. "main" is 0.
    pub fn index(self) -> usize {
        self.index as usize
    }

    #[inline]
    #[track_caller]
    fn with<R>(self, f: impl FnOnce(&mut NodeState) -> R) -> R {
        let result = current::with("a Node's method", |world| {
            world.nodes.get_mut(self.index()).map(f)
        });
        result.expect("this Node belongs to another run")
    }

    #[track_caller]
    fn fault(self, what: std::fmt::Arguments<'_>) {
        let (name, site) = (self.name(), Location::caller());
        current::with("a Node's method", |world| {
            world.recorder.mix(self.index as u64);
            world.trace(
                EventKind::Fault,
                Some(site),
                self.index as u64,
                0,
                format_args!("{what} the node {name}"),
            );
        });
    }

    /// Its name.
    #[track_caller]
    pub fn name(self) -> String {
        self.with(|node| node.name.to_string())
    }

    /// False from a crash until the restart, and so while the crash drops its tasks.
    #[inline]
    #[track_caller]
    pub fn is_up(self) -> bool {
        self.with(|node| node.up)
    }

    /// How often it has been restarted.
    #[inline]
    #[track_caller]
    pub fn restarts(self) -> u32 {
        self.with(|node| node.restarts)
    }

    /// The group that holds all its tasks. A restart replaces it.
    #[track_caller]
    pub fn group(self) -> Group {
        self.group_by(|node| node.group)
    }

    #[track_caller]
    fn group_by(self, index: impl FnOnce(&mut NodeState) -> u32) -> Group {
        Group {
            index: self.with(index),
            run_id: current::with("a Node's method", |world| world.run_id),
        }
    }

    /// Starts a task on it. On a node that is down, the task is cancelled unpolled.
    #[track_caller]
    pub fn spawn<F: Future + 'static>(self, future: F) -> JoinHandle<F::Output> {
        Builder::new()
            .group(self.group_by(|node| node.default_group))
            .spawn(future)
    }

    /// Runs `program` on it now, and again after each restart.
    #[track_caller]
    pub fn start<F: Future<Output = ()> + 'static>(self, program: impl Fn() -> F + 'static) {
        let (program, site) = (Rc::new(program), Location::caller());
        let boot: Rc<dyn Fn()> = Rc::new(move || {
            let (program, group) = (program.clone(), self.group_by(|node| node.default_group));
            Builder::new()
                .name(self.name())
                .site(site)
                .group(group)
                .spawn(async move { program().await });
        });
        self.with(|node| node.boot.push(boot.clone()));
        boot();
    }

    /// Drops all its tasks at once. Nothing that their destructors send reaches the network.
    #[track_caller]
    pub fn crash(self) {
        assert!(
            self.index != 0,
            "the node \"main\" runs the test itself, and cannot be crashed; put the work on a Node::new"
        );
        self.group().finish_polls();
        if self.with(|node| std::mem::replace(&mut node.up, false)) {
            self.fault(format_args!("crashes"));
            self.group().kill();
        }
    }

    /// Crashes it if it is up, and starts its programs afresh.
    #[track_caller]
    pub fn restart(self) {
        self.crash();
        self.fault(format_args!("restarts"));
        let groups = current::with("Node::restart", |world: &mut World| {
            world.add_node_groups(self.index)
        });
        let boot = self.with(|node| {
            (node.group, node.default_group) = groups;
            node.up = true;
            node.restarts += 1;
            node.boot.clone()
        });
        boot.iter().for_each(|boot| boot());
    }

    /// Freezes its tasks. Its clock runs on, as in a suspended process.
    #[track_caller]
    pub fn pause(self) {
        self.fault(format_args!("pauses"));
        self.group().pause();
    }

    /// Lets its tasks run again.
    #[track_caller]
    pub fn resume(self) {
        self.fault(format_args!("resumes"));
        self.group().resume();
    }

    /// Makes its clock run fast or slow, by parts per million, for timers set from now on.
    #[track_caller]
    pub fn set_clock_drift(self, ppm: i32) {
        assert!(
            (-999_999..=1_000_000).contains(&ppm),
            "a drift is from -999,999 to 1,000,000 ppm, not {ppm}"
        );
        self.fault(format_args!("sets a clock drift of {ppm} ppm on"));
        current::with("a Node's method", |world| {
            world.set_clock_drift(self.index, ppm)
        });
    }

    /// Makes its clock move in ticks. A deadline counted from a reading that is up to one tick old
    /// then fires that much early. Set it before the node reads its clock.
    #[track_caller]
    pub fn set_clock_tick(self, tick: Duration) {
        self.fault(format_args!("sets a clock tick of {tick:?} on"));
        current::with("a Node's method", |world| {
            world.set_clock_tick(self.index, nanos(tick))
        });
    }

    /// Steps its wall clock (`SystemTime`) forward. Its monotonic clock and timers are not affected.
    #[track_caller]
    pub fn step_wall_clock_forward(self, by: Duration) {
        self.fault(format_args!("steps the wall clock forward by {by:?} on"));
        self.with(|node| {
            node.clock.wall_offset = node.clock.wall_offset.saturating_add_unsigned(nanos(by))
        });
    }

    /// Steps its wall clock back.
    #[track_caller]
    pub fn step_wall_clock_back(self, by: Duration) {
        self.fault(format_args!("steps the wall clock back by {by:?} on"));
        self.with(|node| {
            node.clock.wall_offset = node.clock.wall_offset.saturating_sub_unsigned(nanos(by))
        });
    }
}
