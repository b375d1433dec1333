//! One conversation of the battery: its wire, its time limits, and the cleaning up after it.

use super::findings::{Finding, Kept, Promise, Scenario};
use super::{Error, Plan};
use crate::{Side, Wire, tasks::Tasks};
use dejasim::ext;
use dejasim::time::{Instant, sleep, timeout};
use std::{cell::RefCell, fmt::Write, rc::Rc, time::Duration};

/// Small, so that a reader that stalls soon blocks the writer.
const PIPE_BYTES: usize = 512;
pub(super) const MOMENT: Duration = Duration::from_millis(1);

/// A recorded choice. The first item is the calm one.
#[track_caller]
pub(super) fn pick<T: Clone>(items: &[T]) -> T {
    items[ext::choose(items.len() as u64) as usize].clone()
}

/// Zero, all of `span`, or a part of it. Ties at either end are where races live.
#[track_caller]
pub(super) fn part_of(span: Duration) -> Duration {
    match ext::choose(3) {
        0 => Duration::ZERO,
        1 => span,
        _ => span / 16 * (1 + ext::choose(15) as u32),
    }
}

/// Waits without yielding when there is nothing to wait for.
pub(super) async fn pause(span: Duration) {
    if !span.is_zero() {
        sleep(span).await;
    }
}

/// Looks ever less often, so that a long limit costs few steps.
pub(super) async fn eventually(limit: Duration, mut holds: impl AsyncFnMut() -> bool) -> bool {
    let (start, mut gap) = (Instant::now(), MOMENT);
    while !holds().await {
        if start.elapsed() >= limit {
            return false;
        }
        sleep(gap).await;
        gap = gap.saturating_mul(2);
    }
    true
}

pub(super) struct Trial<'a> {
    pub wire: Wire,
    pub plan: &'a Plan,
    /// The battery's own tasks, which it ends before it looks for those left behind.
    pub tasks: Tasks,
    /// What the code under test returned, if that was an error.
    exit: Rc<RefCell<Option<Error>>>,
    scenario: Scenario,
    tested: Side,
    newest_task_before: u64,
}

impl<'a> Trial<'a> {
    pub fn begin(plan: &'a Plan, scenario: Scenario, tested: Side) -> Trial<'a> {
        ext::trace(
            ext::EventKind::Note,
            None,
            0,
            0,
            format_args!("begins the MCP scenario {scenario:?}"),
        );
        let numbers = ext::living_tasks()
            .into_iter()
            .map(|living| living.task.number);
        Trial {
            wire: Wire::with_monitor(plan.monitor.clone().only(tested)).buffer(PIPE_BYTES),
            plan,
            tasks: Tasks::default(),
            exit: Rc::default(),
            scenario,
            tested,
            newest_task_before: numbers.max().unwrap_or(0),
        }
    }

    /// Runs a server under test.
    pub fn host(&self, server: impl Future<Output = Result<(), Error>> + 'static) {
        let exit = self.exit.clone();
        let task = dejasim::task::Builder::new().name("the MCP server under test");
        task.spawn(async move { exit.replace(server.await.err()) });
    }

    /// How long something that should be prompt may take.
    pub fn patience(&self) -> Duration {
        self.stretch(self.plan.monitor.patience)
    }

    /// A limit, with room for the load and the faults of this run.
    pub fn stretch(&self, limit: Duration) -> Duration {
        limit
            .saturating_add(self.wire.slack())
            .saturating_add(MOMENT)
    }

    pub async fn within<T>(
        &self,
        limit: Duration,
        promise: Promise,
        what: &str,
        work: impl Future<Output = T>,
    ) -> Kept<T> {
        let late = |_| promise.broken(format!("{what} had not ended after {limit:?}"));
        timeout(self.stretch(limit), work).await.map_err(late)
    }

    /// Breaks the connections that are left, and judges the conversation.
    pub async fn finish(self, outcome: Kept) -> Option<Finding> {
        let mut broken: Vec<_> = outcome.err().into_iter().collect();
        if let (Some(first), Some(error)) = (broken.first_mut(), self.exit.take()) {
            _ = write!(first.detail, "; the server had returned the error: {error}");
        }
        // Both ends get to see the other leave, before the wire is taken away.
        let left_behind = || {
            let mut living = ext::living_tasks();
            living.retain(|living| living.task.number > self.newest_task_before);
            living
        };
        eventually(self.patience(), async || left_behind().is_empty()).await;
        let verdict = self.wire.verdict();
        self.tasks.abort();
        self.wire.tasks().abort();
        let limit = self.stretch(self.plan.call_limit);
        if !eventually(limit, async || left_behind().is_empty()).await {
            let mut detail = format!(
                "{:?} after the session, these were still alive:",
                self.plan.call_limit
            );
            for living in left_behind() {
                _ = write!(
                    detail,
                    "\n  {}, waiting for {}",
                    living.task, living.waits_for
                );
            }
            broken.push(Promise::NoTaskLeft.broken(detail));
        }
        // Under `--faults` the network resets and refuses connections, and then calls may fail.
        if ext::settings().faults && self.plan.over_http {
            let hang = |promise| promise == Promise::CallsEnd && self.tested == Side::Client;
            broken.retain(|broken| broken.promise == Promise::NoTaskLeft || hang(broken.promise));
        }
        broken.retain(|broken| !self.plan.waived.contains(&broken.promise));
        let scenario = self.scenario;
        Finding {
            scenario,
            broken,
            verdict,
        }
        .unless_clean()
    }
}
