//! Which panics fail a run: all but those that somebody takes from a `JoinHandle`.

use std::any::Any;
use std::panic;
use std::sync::Once;

use super::{World, current};
use crate::report::{EventKind, Failure, FailureKind, backtrace};

/// The payload with which the engine unwinds a `block_on` that is still waiting when the run ends.
pub(crate) struct Teardown;

#[derive(Default)]
pub(crate) struct Panics {
    /// The message and place of the latest panic, from the hook.
    pub latest: Option<(String, String)>,
    /// Panics that wait in a `JoinHandle`, by task number, oldest first.
    unclaimed: Vec<(u64, Failure)>,
    /// Detached panics are allowed for now, as one of them may be what `should_panic` expects.
    pub expected: bool,
}

pub(crate) fn message_of(payload: &(dyn Any + Send)) -> &str {
    let text = payload.downcast_ref::<&str>().copied();
    text.or_else(|| payload.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("Box<dyn Any>")
}

/// Notes where each panic inside a simulation happened. The usual hook runs only when output is
/// being kept, since one backtrace costs as much as thousands of seeds.
pub(crate) fn install_hook() {
    static INSTALLED: Once = Once::new();
    if INSTALLED.is_completed() || std::thread::panicking() {
        return;
    }
    INSTALLED.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let print = current::try_with(|world| {
                let message = message_of(info.payload());
                let site = info.location().map(ToString::to_string).unwrap_or_default();
                world.recorder.mix(EventKind::Panic as u64);
                world.trace_at(EventKind::Panic, &site, 0, 0, format_args!("{message}"));
                world.panics.latest = Some((message.to_owned(), site));
                world.recorder.wants(EventKind::Output)
            });
            if print != Some(false) {
                backtrace::outside_the_world(|| usual(info));
            }
        }));
    });
}

impl World {
    pub fn describe_panic(&mut self, payload: &(dyn Any + Send)) -> Failure {
        let message = message_of(payload);
        let mut failure = Failure::new(FailureKind::Panic, message);
        failure.site = self
            .panics
            .latest
            .as_ref()
            .filter(|(latest, _)| latest == message)
            .map(|(_, site)| site.clone());
        failure.task = self.task().map(|slot| self.label(slot));
        failure
    }

    /// The current task panicked. It is a failure unless somebody claims it.
    pub fn task_panicked(&mut self, payload: &(dyn Any + Send)) {
        if !payload.is::<Teardown>() && !self.settings.allow_detached_panics {
            let failure = Failure {
                is_detached: true,
                ..self.describe_panic(payload)
            };
            let number = self.tasks.running().map_or(0, |task| task.number);
            self.panics.unclaimed.push((number, failure));
        }
    }

    /// Whether the running poll goes on after its group was shut down or the run ended. The tasks that
    /// it works with have been dropped under it, so its panic says nothing about the code.
    pub fn is_outliving_its_peers(&mut self) -> bool {
        let group = self.tasks.running().map(|task| task.group);
        self.phase == super::Phase::Ending
            || group.is_some_and(|group| self.groups.is_orphaned(group))
    }

    pub fn claim_panic(&mut self, task: u64) -> Option<Failure> {
        let index = self
            .panics
            .unclaimed
            .iter()
            .position(|&(number, _)| number == task)?;
        Some(self.panics.unclaimed.remove(index).1)
    }

    /// Nobody can claim this task's panic any more.
    pub fn abandon_panic(&mut self, task: u64) {
        if !self.panics.expected
            && let Some(failure) = self.claim_panic(task)
        {
            self.fail(failure);
        }
    }

    pub fn take_unclaimed_panics(&mut self) -> impl Iterator<Item = Failure> + use<> {
        std::mem::take(&mut self.panics.unclaimed)
            .into_iter()
            .map(|(_, failure)| failure)
    }
}

/// Runs users' code and catches its panic.
#[inline(always)]
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> std::thread::Result<T> {
    /// std ends a short backtrace at a frame with this name, which leaves the executor's out.
    #[inline]
    fn __rust_begin_short_backtrace<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    panic::catch_unwind(panic::AssertUnwindSafe(|| {
        __rust_begin_short_backtrace(work)
    }))
}
