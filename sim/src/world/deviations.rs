//! Recording how a run differs from the calm one, and where else it could have.

use std::fmt;

use super::World;
use super::tasks::Suspension;
use crate::report::hash::{mix, mix_bytes};
use crate::report::{EventKind, backtrace};
use crate::search::{Change, Deviation, Opening, OpeningKind, Step};

impl World {
    /// Called when a task has been picked.
    #[cold]
    pub(super) fn record_turn(&mut self, slot: u32) {
        self.record_hold(slot, Some(self.last));
        let place = self.tasks[slot].ready_order;
        self.order.latest_picked = self.order.latest_picked.max(place);
        self.order.picks += 1;
        let kind = OpeningKind::Turn {
            after: self.last,
            place,
            contested: self.order.others_ready(),
        };
        self.record_opening(slot, self.tasks[slot].step(), kind);
    }

    /// Called at an await where the current task could be pre-empted.
    #[cold]
    pub(super) fn record_await(&mut self, slot: u32, preempted: bool) {
        if preempted || self.order.others_ready() {
            self.record_opening(
                slot,
                self.tasks[slot].step(),
                OpeningKind::Await { preempted },
            );
        }
    }

    #[cold]
    pub(super) fn record_draw(&mut self, at: Step, index: u32, max: u64, value: u64) {
        self.record_opening(self.tasks.current(), at, OpeningKind::Draw { index, max });
        if value != 0 {
            self.chooser.last_link = if at.task == 0 {
                at.step
            } else {
                index as u64 + 1
            };
            let change = Change::Draw { index, value };
            self.recorder.deviation(Deviation { at, change });
        }
    }

    /// Records that a ready task was held back until `until`, if the calm order would not have.
    pub(super) fn record_hold(&mut self, slot: u32, until: Option<Step>) {
        let task = &self.tasks[slot];
        let preempted = task.suspension == Some(Suspension::Interrupted) && !task.stalled;
        if !preempted && task.ready_order >= self.order.latest_picked {
            return;
        }
        let (at, waited, site) = (
            self.tasks[slot].step(),
            self.steps - task.ready_since,
            task.site,
        );
        let change = Change::Hold { until, waited };
        self.recorder.deviation(Deviation { at, change });
        if self.chooser.script().is_some_and(|script| script.holds(at)) {
            let running = self.tasks.set_current(slot);
            let text = format_args!("was held back");
            self.trace(EventKind::Choice, Some(site), 0, waited, text);
            self.tasks.set_current(running);
        }
    }

    /// Says what the latest draw meant, if a script made it. `delay` is zero unless it took time.
    #[inline]
    pub fn trace_draw(&mut self, delay: u64, text: fmt::Arguments<'_>) {
        if self.recorder.wants(EventKind::Choice) {
            self.recorder.chance();
            self.trace_scripted_draw(delay, text);
        }
    }

    /// The same for a draw that `fifo` keeps calm.
    #[inline]
    pub(super) fn trace_order_draw(&mut self, text: fmt::Arguments<'_>) {
        if self.recorder.wants(EventKind::Choice) {
            self.trace_scripted_draw(0, text);
        }
    }

    #[cold]
    fn trace_scripted_draw(&mut self, delay: u64, text: fmt::Arguments<'_>) {
        if self.chooser.script().is_some() {
            let link = self.chooser.last_link;
            self.trace_at_user_line(EventKind::Choice, link, delay, text);
        }
    }

    /// Finding the line takes a backtrace, which only the few deviations of a script are worth.
    #[cold]
    pub(super) fn trace_at_user_line(
        &mut self,
        kind: EventKind,
        link: u64,
        value: u64,
        text: fmt::Arguments<'_>,
    ) {
        let short = self
            .chooser
            .script()
            .is_some_and(|script| script.is_short());
        let site = (short && self.recorder.wants_details())
            .then(backtrace::user_site)
            .flatten();
        self.trace_at(kind, &site.as_deref().unwrap_or(""), link, value, text);
    }

    fn record_opening(&mut self, slot: u32, at: Step, kind: OpeningKind) {
        if self.recorder.keeps_openings() {
            let role = self.tasks.get(slot).map_or(0, |task| {
                let place = (task.site.line() as u64) << 32 | task.site.column() as u64;
                mix(mix_bytes(0, task.site.file().as_bytes()), place)
            });
            self.recorder.opening(Opening { at, role, kind });
        }
    }
}
