//! The parts from which sleeps and timeouts are built, here and in the layers above.

use std::fmt;
use std::task::{Context, Poll};
use std::time::Duration;

use super::time::Instant;
use crate::report::{EventKind, backtrace};
use crate::world::clock::{NEVER, nanos};
use crate::world::tasks::Wait;
use crate::world::timers::{Target, TimerKey};

use crate::world::{Site, World, current};

/// One alarm, which can be moved, and is cancelled when dropped. It spends no budget.
#[derive(Debug, Default)]
pub struct Timer(Option<TimerKey>);

impl Timer {
    /// An alarm that is not set.
    pub const fn new() -> Timer {
        Timer(None)
    }

    /// Ready once the current node's clock reads `deadline`.
    #[inline]
    #[track_caller]
    pub fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Instant) -> Poll<()> {
        self.poll_at(cx, None, |world| world.world_time_of(deadline.0))
    }

    /// Ready once the world's clock, which no node's drift affects, reads `deadline`.
    #[inline]
    #[track_caller]
    pub fn poll_until_world_time(&mut self, cx: &mut Context<'_>, deadline: Duration) -> Poll<()> {
        self.poll_at(cx, None, |_| nanos(deadline))
    }

    /// Like [`poll_until`](Timer::poll_until), and a hang's report says that the task sleeps at `site`.
    #[inline]
    #[track_caller]
    pub fn poll_sleep(&mut self, cx: &mut Context<'_>, deadline: Instant, site: Site) -> Poll<()> {
        let what = if deadline.0 > i64::MAX as u64 {
            "a sleep without end"
        } else {
            "a sleep"
        };
        self.poll_at(
            cx,
            Some(Wait {
                what,
                site: Some(site),
            }),
            |world| world.world_time_of(deadline.0),
        )
    }

    #[inline(always)]
    #[track_caller]
    fn poll_at(
        &mut self,
        cx: &mut Context<'_>,
        wait: Option<Wait>,
        at: impl FnOnce(&World) -> u64,
    ) -> Poll<()> {
        let (at, now) = current::with("a timer", |world| (at(world), world.now));
        if at <= now {
            self.cancel();
            return Poll::Ready(());
        }
        let target = Target::of(cx.waker());
        let replaced = current::with(
            "a timer",
            #[inline(always)]
            |world| {
                if let (Some(_), Some(task)) = (wait, world.tasks.running_mut()) {
                    task.wait = wait;
                }
                // A timer for `NEVER` is kept too, as `reset` may bring it forward.
                if let Some(key) = &mut self.0
                    && let Some(old) = world.timers.update(key, at)
                {
                    return Some(std::mem::replace(old, target));
                }
                self.0 = Some(world.timers.insert(at, target));
                None
            },
        );
        discard(replaced);
        Poll::Pending
    }

    /// Moves the alarm, if it is set, so that whoever last polled it is woken at `deadline`.
    #[inline]
    pub fn reset(&mut self, deadline: Instant) {
        if let Some(key) = &mut self.0 {
            current::try_with(|world| {
                let at = world.world_time_of(deadline.0);
                world.timers.update(key, at).is_some()
            });
        }
    }

    /// Unsets the alarm.
    #[inline(always)]
    pub fn cancel(&mut self) {
        if let Some(key) = self.0.take() {
            discard(
                current::try_with(
                    #[inline(always)]
                    |world| world.timers.cancel(key),
                )
                .flatten(),
            );
        }
    }
}

/// Drops a target, without a call in the usual case.
#[inline(always)]
fn discard(target: Option<Target>) {
    match target {
        None | Some(Target::Wake(_)) => std::mem::forget(target),
        Some(target) => drop(target),
    }
}

impl Drop for Timer {
    #[inline(always)]
    fn drop(&mut self) {
        self.cancel();
    }
}

/// What becomes of one sleep, from which margins learn whether it serves as a deadline. Its link is
/// zero unless they are being measured.
#[derive(Debug)]
pub struct SleepSpan(u64);

impl SleepSpan {
    /// Notes a sleep of `length` in the trace, and returns its deadline too.
    #[inline(always)]
    #[track_caller]
    pub fn begin(length: Duration, site: Site) -> (SleepSpan, Instant) {
        current::with("sleep", |world| {
            let (mut link, length) = (0, nanos(length));
            if world.recorder.wants(EventKind::Sleep) {
                link = trace_sleep(world, length, site);
            }
            let deadline = Instant(world.local_now().saturating_add(length));
            (SleepSpan(link), deadline)
        })
    }

    /// It is no deadline, whatever becomes of it.
    #[inline]
    pub fn ignore(&mut self) {
        self.0 = 0;
    }

    /// Its end was moved to `deadline`.
    #[inline]
    pub fn reset(&self, deadline: Instant) {
        if self.0 != 0 {
            self.note(EventKind::TimeoutSet, deadline);
        }
    }

    /// It ran out.
    #[inline]
    pub fn fired(&self) {
        if self.0 != 0 {
            self.note(EventKind::TimeoutFired, Instant::START);
        }
    }

    #[cold]
    fn note(&self, mut kind: EventKind, deadline: Instant) {
        current::try_with(|world| {
            let is_cancelled = world.tasks.running().is_none_or(|task| task.cancelled);
            if kind == EventKind::TimeoutMet && (is_cancelled || std::thread::panicking()) {
                kind = EventKind::TimeoutDropped;
            }
            let limit = deadline.0.saturating_sub(world.local_now());
            world.trace(kind, None, self.0, limit, format_args!(""))
        });
    }
}

/// Returns the sleep's link.
#[cold]
fn trace_sleep(world: &mut World, length: u64, site: Site) -> u64 {
    let link = world.recorder.new_tally_link();
    let is_sought = link != 0 && world.recorder.wants_details();
    let caller =
        (is_sought && backtrace::is_call_by_name(site.file())).then(backtrace::calling_site);
    let site: &dyn fmt::Display = match &caller {
        Some(Some(caller)) => caller,
        _ => site,
    };
    world.trace_at(EventKind::Sleep, site, link, length, format_args!(""));
    link
}

impl Drop for SleepSpan {
    #[inline]
    fn drop(&mut self) {
        if self.0 != 0 {
            self.note(EventKind::TimeoutMet, Instant::START);
        }
    }
}

/// One timeout's entry in the trace, from which timelines and margins are made.
#[derive(Debug)]
pub struct TimeoutSpan {
    /// Zero once it has ended, or if nothing is being recorded.
    link: u64,
    began: u64,
    site: Site,
}

impl TimeoutSpan {
    /// Begins a timeout of `limit`, and returns its deadline too.
    #[inline]
    #[track_caller]
    pub fn begin(limit: Duration, site: Site) -> (TimeoutSpan, Instant) {
        current::with("timeout", |world| {
            let (link, limit) = (world.recorder.new_link(), nanos(limit));
            world.trace(
                EventKind::TimeoutSet,
                Some(site),
                link,
                limit,
                format_args!(""),
            );
            let link = if world.recorder.wants(EventKind::TimeoutSet) {
                link
            } else {
                0
            };
            let deadline = if limit == NEVER {
                NEVER
            } else {
                world.local_now().saturating_add(limit)
            };
            (
                TimeoutSpan {
                    link,
                    began: world.now,
                    site,
                },
                Instant(deadline),
            )
        })
    }

    /// The work finished first.
    #[inline]
    pub fn met(&mut self) {
        self.end(EventKind::TimeoutMet);
    }

    /// The deadline came first.
    #[inline]
    pub fn fired(&mut self) {
        self.end(EventKind::TimeoutFired);
    }

    #[inline(always)]
    fn end(&mut self, how: EventKind) {
        if self.link != 0 {
            let link = std::mem::take(&mut self.link);
            current::try_with(|world| {
                world.trace(
                    how,
                    Some(self.site),
                    link,
                    world.now.saturating_sub(self.began),
                    format_args!(""),
                )
            });
        }
    }
}

impl Drop for TimeoutSpan {
    #[inline]
    fn drop(&mut self) {
        self.end(EventKind::TimeoutDropped);
    }
}
