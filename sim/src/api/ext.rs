//! For layers that extend the simulator, such as transports and tokio's API.
//!
//! A closure that is passed to a function here runs while the world is in use, so it must not call
//! back into dejasim, or wake or drop a user's value. [`call_at`]'s is the exception.

use std::any::Any;
use std::fmt;
use std::panic::Location;
use std::pin::pin;
use std::ptr;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

pub use super::excerpt::excerpt;
pub use super::group::Group;
pub use super::pool::ThreadPool;
pub use super::timer::{SleepSpan, TimeoutSpan, Timer};
pub use crate::report::EventKind;
use crate::report::{Failure, FailureKind, WaitingTask};
use crate::search::Moment;
pub use crate::search::Rng;
use crate::sweep::Settings;
pub use crate::sweep::entry::sweep_whole_process;
use crate::world::clock::nanos;
use crate::world::tasks::{Task, Wait};
use crate::world::timers::Target;
use crate::world::waker::TaskRef;
pub use crate::world::{EPOCH, NAME_LOOKUP, Site, SuspensionWrapper, SystemCallHook};
use crate::world::{blocking, current, preemption};

/// Whether a simulation is running on this thread.
#[inline]
pub fn in_simulation() -> bool {
    current::exists()
}

/// Whether this process runs its whole `main` in the simulation: see [`sweep_whole_process`].
pub fn sweeps_whole_process() -> bool {
    crate::isolation::sweeps_main()
}

/// Whether the run has its process to itself, so that no other thread is running or ever will be.
pub fn is_alone_in_process() -> bool {
    crate::isolation::is_alone()
}

/// Tells this run from the others in the process, so that a handle which outlives its run can be
/// ignored. It differs between replays, so it must never decide or be printed.
#[inline]
pub fn run_id() -> Option<u32> {
    current::try_with(|world| world.run_id)
}

/// The options of this run, `faults` and `load` among them.
#[track_caller]
pub fn settings() -> Settings {
    current::with("settings", |world| world.settings)
}

/// The tasks that are alive, oldest first, and what each waits for.
#[track_caller]
pub fn living_tasks() -> Vec<WaitingTask> {
    current::with("living_tasks", |world| {
        world
            .living(|_| true)
            .into_iter()
            .map(|slot| world.describe_task(slot))
            .collect()
    })
}

/// The time since the run began, by the world's clock, which no node's drift affects.
#[inline]
#[track_caller]
pub fn world_time() -> Duration {
    Duration::from_nanos(current::with("world_time", |world| world.now))
}

/// What the current node's clock reads. Unlike a user's look at it, this is never stalled.
#[inline]
#[track_caller]
pub fn node_time() -> Duration {
    Duration::from_nanos(current::with("node_time", |world| world.local_now()))
}

/// Moves the world's clock forward at once. Timers that it passes fire when the current poll ends.
#[track_caller]
pub fn advance_clock(by: Duration) {
    current::with("advance_clock", |world| world.jump_clock(nanos(by)));
}

/// While this has been set more often than unset, a long stretch with no idle moment takes no time,
/// as on tokio's paused clock.
pub fn set_work_is_free(is_free: bool) {
    let change = if is_free { 1 } else { -1 };
    current::try_with(|world| {
        world.busy.exemptions = world.busy.exemptions.saturating_add_signed(change)
    });
}

/// Calls `call` between two steps, once the world's clock reads `time`. No task is running then.
#[track_caller]
pub fn call_at(time: Duration, call: impl FnOnce() + 'static) {
    let call = Target::call(call);
    current::with("call_at", |world| world.timers.insert(nanos(time), call));
}

/// A recorded choice of a number up to and including `max`. Zero must be the calm answer and
/// smaller ones simpler, since a replay or a shrunk run gives those in place of calling `sample`.
#[inline]
#[track_caller]
pub fn draw(max: u64, sample: impl FnOnce(&mut Rng) -> u64) -> u64 {
    current::with("a choice", |world| {
        let value = world.draw(max, |world| sample(&mut world.chooser.rng));
        if value != 0 {
            world.trace_draw(0, format_args!("drew {value} in place of 0"));
        }
        value
    })
}

/// A recorded, even choice of a number below `bound`. Zero is calm.
#[track_caller]
pub fn choose(bound: u64) -> u64 {
    draw(bound.saturating_sub(1), |rng| rng.below(bound))
}

/// A recorded choice that is true with the given probability. False is calm, but 1 is always true.
#[inline]
#[track_caller]
pub fn chance(probability: f64) -> bool {
    probability >= 1.0 || (probability > 0.0 && draw(1, |rng| rng.chance(probability) as u64) == 1)
}

/// A recorded choice of a delay from `min`, which is calm, to `max`. `sample` gives the
/// nanoseconds above `min`. A strategy may aim the delay at a deadline instead.
#[inline]
#[track_caller]
pub fn draw_delay(min: Duration, max: Duration, sample: impl FnOnce(&mut Rng) -> u64) -> Duration {
    Duration::from_nanos(current::with("a choice", |world| {
        world.draw_delay(nanos(min), nanos(max), sample)
    }))
}

/// Which of a select's branches is looked at first. Unlike other choices it is calm under `fifo`.
#[inline(always)]
#[track_caller]
pub fn choose_branch(branches: usize) -> usize {
    current::with(
        "select",
        #[inline(always)]
        |world| world.draw_branch(branches as u64),
    ) as usize
}

/// A place where a real thread could lose its core. If the task is preemptible, other tasks may
/// run before this returns. It does nothing outside a simulation.
#[inline(always)]
pub fn preemption_point() {
    preemption::preemption_point();
}

/// Tells the strategy that this step uses something that other tasks share, so that its order among
/// theirs matters. A [`preemption_point`] and [`poll_budget`] say so too.
#[inline]
pub fn touch_shared() {
    current::try_with(|world| world.moment = Moment::Acted);
}

/// Lets a task change whether it is preemptible, and returns what it was.
pub fn set_preemptible(preemptible: bool) -> bool {
    swap_flag(|task| &mut task.preemptible, preemptible)
}

/// Says whether the running task drives a single-threaded runtime, and returns whether it did. `fifo`
/// then gives it the turns that tokio gives the future of `block_on`.
pub fn set_driver(is_driver: bool) -> bool {
    swap_flag(|task| &mut task.is_driver, is_driver)
}

fn swap_flag(flag: fn(&mut Task) -> &mut bool, value: bool) -> bool {
    let swap = |task: &mut Task| std::mem::replace(flag(task), value);
    current::try_with(|world| world.tasks.running_mut().is_some_and(swap)).unwrap_or(false)
}

/// Spends one unit of the poll's budget, and yields if none is left, so that a loop over something
/// that is always ready cannot keep other tasks and the clock from moving.
#[inline]
pub fn poll_budget(cx: &mut Context<'_>) -> Poll<()> {
    touch_shared();
    if with_budget(|budget| budget.checked_sub(1).map(|left| *budget = left).is_some())
        .unwrap_or(true)
    {
        return Poll::Ready(());
    }
    cx.waker().wake_by_ref();
    Poll::Pending
}

/// Wakes `waker` as tokio wakes a task that yields. Under `fifo` that is once no task is ready, or
/// a few dozen polls later. Other strategies choose the order themselves, so there it is at once.
#[inline]
pub fn defer(waker: &Waker) {
    let own = TaskRef::of(waker);
    let is_brief = current::try_with(|world| {
        let is_brief = world.yields_are_brief();
        if let Some(task) = own.filter(|_| is_brief) {
            world.wake(task);
        }
        is_brief
    });
    match (is_brief, own) {
        (Some(true), Some(_)) => {}
        (Some(false), _) => {
            let target = Target::of(waker);
            current::with("a yield", |world| world.defer(target));
        }
        _ => waker.wake_by_ref(),
    }
}

/// A hint that `waker` will soon be used, so that its task can be fetched into the cache.
#[inline]
pub fn expect_wake(waker: &Waker) {
    if let Some(task) = TaskRef::of(waker) {
        current::try_with(|world| world.expect_wake(task.slot()));
    }
}

/// A hint that the running task will use these again in its next step, so that they can be fetched
/// into the cache before it.
#[inline]
pub fn expect_use<T>(first: &T, second: Option<&T>) {
    let starts = [Some(first), second].map(|value| value.map_or(ptr::null(), ptr::from_ref));
    current::try_with(|world| world.expect_use(starts.map(<*const T>::cast)));
}

/// Reads or changes the poll's budget, which is 128 when a poll begins. `None` outside a simulation.
#[inline(always)]
pub fn with_budget<R>(f: impl FnOnce(&mut u32) -> R) -> Option<R> {
    let mut budget = current::budget()?;
    let result = f(&mut budget);
    current::set_budget(budget);
    Some(result)
}

/// Runs a future to its end from synchronous code in a task or a blocking job. Other tasks run
/// meanwhile, and the caller's thread does not count as blocked. If the run ends first, it unwinds.
#[track_caller]
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    blocking::block_on(pin!(future.into_future()))
}

/// Says what the running task waits for, should this poll return `Pending`: "a message", say.
#[inline]
pub fn waiting_for(what: &'static str, site: Option<Site>) {
    current::try_with(|world| {
        world
            .tasks
            .running_mut()
            .map(|task| task.wait = Some(Wait { what, site }))
    });
}

/// The run's one value of type `T`, made on first use and dropped after every task.
/// `None` outside a simulation.
#[inline]
pub fn world_local<T: Default + 'static>() -> Option<Rc<T>> {
    let found =
        current::try_with(|world| world.locals.iter().find(|local| local.is::<T>()).cloned())?;
    found.and_then(|local| local.downcast().ok()).or_else(|| {
        let made = Rc::new(T::default());
        current::try_with(|world| world.locals.push(made.clone()));
        Some(made)
    })
}

/// The running task's state, which the tasks that it spawns inherit.
#[inline]
pub fn task_state() -> Option<Rc<dyn Any>> {
    current::try_with(|world| world.tasks.running()?.layer_state.clone()).flatten()
}

/// Looks at the running task's state, if it has one.
#[inline(always)]
pub fn with_task_state<R>(look: impl FnOnce(&dyn Any) -> R) -> Option<R> {
    current::try_with(|world| world.tasks.running()?.layer_state.as_deref().map(look)).flatten()
}

/// Replaces the running task's state, and returns the old one.
#[inline]
pub fn replace_task_state(mut state: Option<Rc<dyn Any>>) -> Option<Rc<dyn Any>> {
    current::try_with(|world| {
        world
            .tasks
            .running_mut()
            .map(|task| std::mem::swap(&mut task.layer_state, &mut state))
    });
    state
}

/// Has `wrapper` called around each suspension of a poll in this run. Tasks share thread-locals,
/// so it can set aside those that the poll has filled, and put them back afterwards.
#[track_caller]
pub fn wrap_suspensions(wrapper: SuspensionWrapper) {
    current::with("wrap_suspensions", |world| {
        world.suspension_wrapper = Some(wrapper)
    });
}

/// Has `hook` see the system calls of every run in this process before the simulator does, where
/// they are intercepted. It may call into dejasim. There is room for one, and the first stays.
pub fn intercept_system_calls(hook: SystemCallHook) {
    _ = crate::world::SYSTEM_CALL_HOOK.set(hook);
}

/// Polls until it is ready, as a blocking system call waits: the caller's thread is blocked, and
/// nothing unwinds if the run ends first. `None` once `limit` has passed, or where no task runs.
pub fn block_thread_on<T>(
    what: &'static str,
    limit: Option<Duration>,
    poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> Option<T> {
    blocking::block_thread_on(what, limit.map(nanos), poll)
}

/// Whether events of this kind are being kept. Nothing but the trace may depend on it, not even
/// an allocation.
#[inline]
pub fn is_tracing(kind: EventKind) -> bool {
    current::try_with(|world| world.recorder.wants(kind)).unwrap_or(false)
}

/// Adds an event to the trace, if one is being kept. `text` follows the task's name, as in
/// "sends 12 bytes". Pass it unformatted, so that tracing allocates nothing.
#[inline]
pub fn trace(kind: EventKind, site: Option<Site>, link: u64, value: u64, text: fmt::Arguments<'_>) {
    current::try_with(|world| world.trace(kind, site, link, value, text));
}

/// A fresh number for events that belong together. Call it whether or not a trace is being kept.
#[inline]
pub fn new_link() -> u64 {
    current::try_with(|world| world.recorder.new_link()).unwrap_or(0)
}

/// Adds a message that was sent to the run's fingerprint, and to the cost of a busy-wait.
#[inline]
pub fn fingerprint(bytes: &[u8]) {
    current::try_with(|world| {
        world.busy.count_message();
        world.recorder.mix_bytes(bytes);
    });
}

/// Ends the run as `unsupported`, at the caller's line. `message` says what was done and what to
/// do instead. Outside a simulation it panics.
#[track_caller]
pub fn unsupported(message: impl Into<String>) -> ! {
    let mut failure = Failure::new(FailureKind::Unsupported, message);
    assert!(in_simulation(), "{}", failure.message);
    let caller = Location::caller();
    blocking::locate(&mut failure);
    failure.site.get_or_insert_with(|| caller.to_string());
    blocking::fail_and_halt(failure)
}
