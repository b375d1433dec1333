//! Awaits at which the running task can lose its thread.
//!
//! Every channel operation comes to one and most go straight on, so that part is inlined into them.

use std::{mem, panic};

use super::fiber::suspend;
use super::panics::Teardown;
use super::tasks::Suspension;
use super::{World, current};
use crate::report::EventKind;
use crate::search::Moment;

/// Each interrupted poll keeps a stack, so their number has a bound.
const MAX_INTERRUPTED: u32 = 64;

/// An await that is not passed at once.
#[derive(Clone, Copy)]
enum Point {
    /// The strategy has to weigh the task against the others.
    Contested(Moment),
    /// The strategy lets it go on, but the record or the load has to know.
    Watched,
}

/// Lets other tasks run here, if the strategy or the load says so.
#[inline(always)]
pub(crate) fn preemption_point() {
    // The count of panics is a thread-local, which the other tasks would see.
    if crate::isolation::SEALED
        && !std::thread::panicking()
        && let Some(point) = current::try_with(World::reach_point).flatten()
    {
        stop_at(point);
    }
}

#[inline]
fn stop_at(point: Point) {
    if current::engine(
        #[inline(always)]
        |world| world.is_interrupted_at(point),
    ) {
        suspend(Suspension::Interrupted);
        // The rest of the poll would act for a process that was ended meanwhile.
        if cfg!(panic = "unwind") && current::engine(World::has_lost_its_process) {
            panic::resume_unwind(Box::new(Teardown));
        }
    }
}

impl World {
    #[inline(always)]
    fn reach_point(&mut self) -> Option<Point> {
        // What follows is an operation on something shared, whenever the task goes on.
        let moment = mem::replace(&mut self.moment, Moment::Acted);
        let task = self.tasks.running_mut()?;
        if !task.preemptible || self.stop || self.groups.interrupted >= MAX_INTERRUPTED {
            return None;
        }
        if let Some(moment) = self.strategy.contests(moment, &mut self.chooser.rng) {
            return Some(Point::Contested(moment));
        }
        if self.recorder.keeps_deviations() || self.stalls.enabled() {
            return Some(Point::Watched);
        }
        self.last.step = task.pass_point().step;
        None
    }

    #[inline(always)]
    fn is_interrupted_at(&mut self, point: Point) -> bool {
        let slot = self.tasks.current();
        let preempted = matches!(point, Point::Contested(moment)
            if self.strategy.preempt(self.tasks.own(), moment, &mut self.chooser.rng));
        if self.recorder.keeps_deviations() {
            self.record_await(slot, preempted);
        }
        if preempted {
            self.recorder.mix(self.last.step);
            if self.recorder.wants(EventKind::Preempt) {
                self.trace_at_user_line(EventKind::Preempt, 0, 0, format_args!(""));
            }
            self.enqueue(slot, Moment::Acted);
            return true;
        }
        self.last.step = self.tasks.own().pass_point().step;
        self.stalls.enabled() && self.stall(slot)
    }
}
