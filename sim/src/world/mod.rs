//! The simulated world: one plain struct holding a run's tasks, clock, choices and record.
//!
//! Nothing here polls, wakes or drops a user's value while the world is borrowed. Methods hand such
//! values back, and the caller deals with them once the borrow has ended.

pub(crate) mod blocking;
mod checks;
mod choices;
pub(crate) mod clock;
pub(crate) mod cost;
pub(crate) mod current;
mod deadlines;
mod delays;
mod deviations;
mod ending;
pub(crate) mod executor;
pub(crate) mod fiber;
pub(crate) mod groups;
pub(crate) mod kill;
pub(crate) mod load;
pub(crate) mod nodes;
pub(crate) mod panics;
pub(crate) mod preemption;
mod prefetch;
mod resources;
mod schedule;
pub(crate) mod table;
pub(crate) mod tasks;
pub(crate) mod timers;
pub(crate) mod waker;

use std::any::Any;
use std::panic::Location;
use std::rc::Rc;
use std::sync::OnceLock;

use crate::report::Failure;
use crate::report::record::Recorder;
use crate::search::{Moment, Picker, Rng, Step};
use crate::sweep::Settings;

pub(crate) use choices::Chooser;
pub use clock::EPOCH;

/// A place in the source.
pub type Site = &'static Location<'static>;

/// A function that is given a system call's number and arguments, and may answer in the kernel's
/// place: with the result, or a negated `errno`.
pub type SystemCallHook = fn(i64, [usize; 6]) -> Option<isize>;

/// It belongs to the process, since a run may make a call before it has used any layer.
pub(crate) static SYSTEM_CALL_HOOK: OnceLock<SystemCallHook> = OnceLock::new();

/// The number under which a [`SystemCallHook`] is given `getaddrinfo`. It answers as that does.
pub const NAME_LOOKUP: i64 = -1;

/// A function that runs its argument once, and sets aside thread-local state meanwhile.
pub type SuspensionWrapper = fn(&mut dyn FnMut());

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Running,
    /// The run has hung, and waiting tasks are polled once more to learn where they wait.
    Probing,
    /// The verdict is in, and the remaining tasks are being dropped.
    Ending,
}

pub(crate) struct World {
    /// Tells this run's wakers and timers from those that outlived an earlier one in the process.
    pub run_id: u32,
    pub seed: u64,
    pub settings: Settings,
    pub phase: Phase,
    /// Set when the test returns or something fails.
    pub stop: bool,
    pub failure: Option<Failure>,
    pub recorder: Recorder,

    /// Nanoseconds since the run began, by the world's own clock.
    pub now: u64,
    pub timers: timers::Timers,
    /// What the executor is about to fire.
    pub firing: Option<timers::Target>,
    pub busy: clock::Busy,
    /// How many polls have begun.
    pub steps: u64,

    pub tasks: table::Table,
    pub spawned: u64,
    /// How many always-ready operations the current poll may still do before it has to yield.
    pub budget: u32,
    /// What the current step has done so far.
    pub moment: Moment,
    /// The slot of the task that was last expected to wake.
    expected: u32,

    pub strategy: Picker,
    pub chooser: Chooser,
    pub order: schedule::WakeOrder,
    /// The task that was picked last, and how far it got.
    pub last: Step,
    pub stalls: load::Stalls,
    pub resources: resources::Resources,

    pub checks: checks::Checks,
    pub groups: groups::Groups,
    pub nodes: Vec<nodes::NodeState>,
    /// Some node was given a drift or a tick. Until then every clock is the world's.
    has_inexact_clocks: bool,
    pub futexes: blocking::Futexes,
    pub panics: panics::Panics,
    pub ending: ending::Ending,
    pub fibers: fiber::Fibers,

    /// Keys the entropy stream, with the seed.
    pub test_key: u64,
    entropy: Option<Box<Rng>>,
    pub locals: Vec<Rc<dyn Any>>,
    pub suspension_wrapper: Option<SuspensionWrapper>,
    /// While set, the engine itself is at work (printing a backtrace, say) and sees the real system.
    pub sees_real_system: bool,
}

impl World {
    pub fn new(
        test_key: u64,
        seed: u64,
        settings: Settings,
        strategy: Picker,
        mut chooser: Chooser,
        recorder: Recorder,
    ) -> World {
        let run_id = waker::begin_run();
        let mut world = World {
            run_id,
            seed,
            settings,
            phase: Phase::Running,
            stop: false,
            failure: None,
            recorder,
            now: 0,
            timers: timers::Timers::new(run_id),
            firing: None,
            busy: Default::default(),
            steps: 0,
            tasks: table::Table::new(),
            spawned: 0,
            budget: 0,
            moment: Moment::Silent,
            expected: table::NONE,
            strategy,
            stalls: load::Stalls::new(&settings, &mut chooser.rng),
            resources: Default::default(),
            chooser,
            order: Default::default(),
            last: Step { task: 0, step: 0 },
            checks: Default::default(),
            groups: Default::default(),
            nodes: Vec::new(),
            has_inexact_clocks: false,
            futexes: Default::default(),
            panics: Default::default(),
            ending: Default::default(),
            fibers: Default::default(),
            test_key,
            entropy: None,
            locals: Vec::new(),
            suspension_wrapper: None,
            sees_real_system: false,
        };
        world.add_node("main".into());
        world
    }

    /// The stream that user code draws from. It is apart from the schedule's, so that shrinking a
    /// schedule does not change the test's UUIDs.
    pub fn entropy(&mut self) -> &mut Rng {
        let (seed, test_key) = (self.seed, self.test_key);
        self.entropy
            .get_or_insert_with(|| Box::new(Rng::for_entropy(seed, test_key)))
    }

    /// Ends the run. The first failure stands, since later ones tend to be its consequences.
    pub fn fail(&mut self, mut failure: Failure) {
        self.stop = true;
        if self.failure.is_none() {
            if failure.task.is_none() {
                failure.task = self.task().map(|task| self.label(task));
            }
            self.failure = Some(failure);
        }
    }
}
