//! The run loop, and a run from start to end.

use std::mem::ManuallyDrop;
use std::task::{Context, Poll};

use super::current::engine;
use super::fiber;
use super::schedule::Next;
use super::tasks::BoxedBody;
use super::timers::Target;
use super::{World, current, panics};
use crate::isolation;
use crate::report::EventKind;
use crate::report::record::Verdict;

/// Runs a world to its end. `start` spawns its first task.
pub(crate) fn run(mut world: World, start: impl FnOnce()) -> Verdict {
    panics::install_hook();

    current::enter(&mut world, || {
        start();
        fiber::run_to_end();
        // A task that is stuck in mid-poll may hold stdout's lock.
        if engine(|world| world.recorder.wants(EventKind::Output) && world.tasks.is_empty()) {
            _ = std::io::Write::flush(&mut std::io::stdout());
        }
        // What is left may hold users' values, whose destructors expect a simulation around them.
        drop(engine(World::take_leftovers));
        drop(engine(|world| std::mem::take(&mut world.locals)));
        engine(World::verdict)
    })
}

/// Takes steps until the run is over. A report's backtrace ends at this frame.
#[inline(never)]
pub(super) fn run_loop() {
    let mut next = take_steps(Next::Choose, false);
    loop {
        next = match next {
            Next::Finish => return,
            Next::PollElsewhere | Next::CancelElsewhere => {
                isolation::WORKERS.run(|_| take_steps(next, true))
            }
            _ => take_steps(next, false),
        }
    }
}

/// Takes steps, and returns the first that needs other thread-locals.
#[inline(never)]
fn take_steps(mut next: Next, is_elsewhere: bool) -> Next {
    let (poll, cancel) = match is_elsewhere {
        false => (Next::Poll, Next::Cancel),
        true => (Next::PollElsewhere, Next::CancelElsewhere),
    };
    let mut pending = None;
    loop {
        // The world is borrowed once between two polls.
        let begun = engine(
            #[inline(always)]
            |world| {
                if let Some(body) = pending.take() {
                    world.end_poll(body);
                }
                if next == Next::Choose {
                    next = world.next();
                }
                if next == poll {
                    Some(world.begin_poll())
                } else {
                    None
                }
            },
        );
        if let Some((slot, mut body, waker)) = begun {
            let waker = ManuallyDrop::new(waker);
            match body.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Pending => pending = Some(body),
                Poll::Ready(()) => retire(slot, body, EventKind::Finish),
            }
        } else if next == Next::Resume && !is_elsewhere {
            if !fiber::stand_by() {
                return Next::Finish;
            }
        } else if next == cancel {
            let (slot, mut body, _) = engine(World::begin_poll);
            body.as_mut().cancel();
            retire(slot, body, EventKind::Cancel);
        } else if next == Next::Fire || next == Next::Check && !is_elsewhere {
            fire(engine(|world| world.firing.take()).expect("a target was left"));
        } else {
            return next;
        }
        next = Next::Choose;
    }
}

#[inline]
fn retire(slot: u32, body: BoxedBody, how: EventKind) {
    drop(body);
    drop(engine(|world| world.remove(slot, how)));
}

fn fire(target: Target) {
    fail_on_panic(|| match target {
        Target::Foreign(waker) => waker.wake(),
        Target::Call(call) => call(),
        Target::Wake(_) | Target::Release(_) => unreachable!("the world fires these itself"),
    });
}

/// Calls users' code whose panic nobody could take.
pub(crate) fn fail_on_panic(call: impl FnOnce()) {
    if let Err(payload) = panics::catch(call) {
        engine(|world| {
            let failure = world.describe_panic(&*payload);
            world.fail(failure);
        });
    }
}
