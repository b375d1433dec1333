//! Waits that keep their stack: `block_on`, futexes and a thread's sleep.

use std::collections::{BTreeMap, VecDeque};
use std::panic;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use super::fiber::suspend;
use super::panics::Teardown;
use super::tasks::{State, Suspension, Wait};
use super::timers::{Target, TimerKey};
use super::waker::TaskRef;
use super::{Phase, World, current, ending};
use crate::report::{Failure, backtrace};
use crate::search::Moment;

/// Who waits at each address. Nothing depends on the order of the addresses.
#[derive(Default)]
pub(crate) struct Futexes(BTreeMap<usize, VecDeque<(TaskRef, Option<TimerKey>)>>);

#[track_caller]
pub(crate) fn block_on<T>(mut future: Pin<&mut (impl Future<Output = T> + ?Sized)>) -> T {
    let mut waker = current::with("block_on", |world| {
        let task = world
            .tasks
            .running_mut()
            .expect("block_on was called outside a task");
        task.handle.waker(false)
    });
    // The wake-ups that this loop takes may have been meant for the poll around it.
    struct WakeOuterPoll;
    impl Drop for WakeOuterPoll {
        fn drop(&mut self) {
            current::try_with(|world| world.tasks.running_mut().map(|task| task.woken = true));
        }
    }
    let _wake_outer_poll = WakeOuterPoll;
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        let ending = current::with("block_on", |world| {
            if world.tasks.own().woken || world.phase == Phase::Ending {
                world.give_way();
            } else {
                let task = world.tasks.own();
                (task.state, task.moment) = (State::Idle, Moment::Retrying);
                world.trace_wait();
            }
            world.phase == Phase::Ending
        });
        suspend(Suspension::Parked);
        let phase;
        (waker, phase) = current::with("block_on", |world| {
            let task = world.tasks.own();
            task.woken = false;
            (
                task.handle.waker(world.phase == Phase::Probing),
                world.phase,
            )
        });
        if ending || phase == Phase::Ending {
            if cfg!(panic = "abort") || std::thread::panicking() {
                halt();
            }
            panic::resume_unwind(Box::new(Teardown));
        }
    }
}

/// Gives a failure the user's line on the current stack, in a run that is worth the cost.
pub(crate) fn locate(failure: &mut Failure) {
    if current::try_with(|world| world.recorder.wants_details()) == Some(true) {
        backtrace::attach(failure);
    }
}

/// Ends the run from a frame that cannot return or unwind. The task's stack is abandoned.
pub(crate) fn fail_and_halt(failure: Failure) -> ! {
    if current::with("the simulator", |world| {
        world.fail(failure);
        world.can_suspend()
    }) {
        halt();
    }
    panic::resume_unwind(Box::new(Teardown))
}

fn halt() -> ! {
    loop {
        current::with("the simulator", |world| {
            world.tasks.own().state = State::Held
        });
        suspend(Suspension::Halted);
    }
}

/// Blocks the current task's thread until `address` is woken or the node's clock reads `deadline`.
/// Returns whether it was woken.
#[cfg_attr(not(sealed), allow(dead_code))]
pub(crate) fn block_thread(address: Option<usize>, deadline: Option<u64>) -> bool {
    let what = match address {
        Some(_) => "a std lock, channel or condition variable, with its thread blocked",
        None => "thread::sleep to end",
    };
    block_thread_for(what, address, deadline)
}

pub(crate) fn block_thread_on<T>(
    what: &'static str,
    limit: Option<u64>,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> Option<T> {
    /// Its own address is the futex.
    struct Unblock;
    impl Wake for Unblock {
        fn wake(self: Arc<Self>) {
            current::try_with(|world| world.wake_futex(Arc::as_ptr(&self) as usize, 1));
        }
    }
    let unblock = Arc::new(Unblock);
    let (address, waker) = (Arc::as_ptr(&unblock) as usize, Waker::from(unblock));
    let (now, can_suspend) = current::with("a blocking call", |world| {
        (world.local_now(), world.can_suspend())
    });
    let deadline = limit.map(|limit| now.saturating_add(limit));
    loop {
        if let Poll::Ready(output) = poll(&mut Context::from_waker(&waker)) {
            return Some(output);
        }
        if !(can_suspend && block_thread_for(what, Some(address), deadline)) {
            return None;
        }
    }
}

fn block_thread_for(what: &'static str, address: Option<usize>, deadline: Option<u64>) -> bool {
    let (handle, group, parks) = current::with("the simulator", |world| {
        let slot = world.tasks.current();
        let task = &mut world.tasks[slot];
        let (handle, group) = (task.handle, task.group);
        let parks = u32::from(address.is_some() && !task.is_job);
        world.groups.parked_tasks += parks;
        task.wait = Some(Wait { what, site: None });
        task.state = State::Held;
        let at = deadline.map(|deadline| world.world_time_of(deadline));
        // A yield takes effect without the clock, which stands still once the run is ending.
        let timer = at
            .filter(|&at| at > world.now)
            .map(|at| world.timers.insert(at, Target::Release(handle)));
        if at.is_some() && timer.is_none() {
            world.make_ready(slot);
        } else if let Some(address) = address {
            world
                .futexes
                .0
                .entry(address)
                .or_default()
                .push_back((handle, timer));
        }
        world.take_thread(group);
        world.trace_wait();
        (handle, group, parks)
    });
    suspend(Suspension::Blocked);
    while current::with("the simulator", |world| world.phase == Phase::Probing) {
        ending::locate_wait();
        current::with("the simulator", |world| {
            world.tasks[handle.slot()].state = State::Held
        });
        suspend(Suspension::Blocked);
    }
    current::with("the simulator", |world| {
        world.return_thread(group);
        world.groups.parked_tasks -= parks;
        let still_queued = address.is_some_and(|address| world.futexes.leave(address, handle));
        !still_queued && deadline.is_none_or(|deadline| world.local_now() < deadline)
    })
}

impl Futexes {
    fn leave(&mut self, address: usize, task: TaskRef) -> bool {
        let Some(queue) = self.0.get_mut(&address) else {
            return false;
        };
        let found = queue
            .iter()
            .position(|&(waiter, _)| waiter == task)
            .and_then(|index| queue.remove(index));
        if queue.is_empty() {
            self.0.remove(&address);
        }
        found.is_some()
    }

    #[cfg(sealed)]
    pub fn has_waiter(&self, address: usize) -> bool {
        self.0.contains_key(&address)
    }
}

impl World {
    /// Wakes up to `count` of the tasks that wait at `address`, and returns how many.
    #[cfg_attr(not(sealed), allow(dead_code))]
    pub fn wake_futex(&mut self, address: usize, count: usize) -> usize {
        let mut woken = 0;
        while woken < count {
            let Some(&(task, timer)) = self.futexes.0.get(&address).and_then(VecDeque::front)
            else {
                break;
            };
            self.futexes.leave(address, task);
            // A waiter whose timer has fired is released already.
            if timer.is_none_or(|timer| self.timers.cancel(timer).is_some()) {
                self.release(task);
                woken += 1;
            }
        }
        woken
    }
}
