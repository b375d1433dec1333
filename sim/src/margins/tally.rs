//! Sums up a run's events as they are read, so that none has to be kept.

use std::collections::BTreeMap;
use std::time::Duration;

use super::LimitKind;
use super::deadlines::{Deadlines, Lap};
use super::histogram::Histogram;
use crate::report::record::Recording;
use crate::report::{Event, EventKind, Failure, FailureKind};

/// Fewer sleeps in a row than this do not count as a loop.
const FEWEST_POLLS: u64 = 3;

/// The limits of some runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Tally {
    pub(super) sites: BTreeMap<(String, LimitKind), Waits>,
    pub(super) declares_work: bool,
}

/// One line's waits. For a polling loop, a wait is a task's unbroken run of sleeps at that line,
/// and it fired if the task failed straight afterwards.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Waits {
    pub set: u64,
    /// The least and the greatest limit.
    pub limits: Option<(Duration, Duration)>,
    pub times: Histogram,
    pub worst: Duration,
    pub fired: u64,
    /// The wait that fired, or else any, with the highest `used`, and the earliest among equals.
    pub tightest: Option<Wait>,
    /// The longest wait that fired, and how many were as long.
    pub longest_fired: (Duration, u64),
    /// Whether the waits are sleeps, which may or may not be deadlines.
    is_sleep: bool,
    /// Whether one task let such a sleep run out several times in a row.
    sets_a_pace: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Wait {
    pub seed: u64,
    pub limit: Duration,
    pub used: f64,
    pub fired: bool,
}

/// A polling loop does not say what its limit is, so until that is known its waits are measured
/// against this one.
const UNKNOWN_LIMIT: Duration = Duration::MAX;

impl Waits {
    fn begin(&mut self, limit: Duration) {
        self.set += 1;
        self.widen((limit, limit));
        self.tighten(Wait {
            seed: 0,
            limit,
            used: 0.0,
            fired: false,
        });
    }

    fn end(&mut self, limit: Duration, took: Duration, fired: bool) {
        self.times.add(took);
        self.worst = self.worst.max(took);
        let used = if limit.is_zero() {
            0.0
        } else {
            took.div_duration_f64(limit)
        };
        self.tighten(Wait {
            seed: 0,
            limit,
            used: used.max(fired as u8 as f64),
            fired,
        });
        if fired {
            self.fired += 1;
            self.note_fired((took, 1));
        }
    }

    fn widen(&mut self, (least, most): (Duration, Duration)) {
        let known = self.limits.get_or_insert((least, most));
        *known = (known.0.min(least), known.1.max(most));
    }

    fn tighten(&mut self, wait: Wait) {
        if self
            .tightest
            .is_none_or(|known| (wait.fired, wait.used) > (known.fired, known.used))
        {
            self.tightest = Some(wait);
        }
    }

    fn note_fired(&mut self, (took, count): (Duration, u64)) {
        if took > self.longest_fired.0 {
            self.longest_fired = (took, 0);
        }
        if took == self.longest_fired.0 {
            self.longest_fired.1 += count;
        }
    }

    pub fn merge(&mut self, other: Waits) {
        self.set += other.set;
        self.fired += other.fired;
        self.is_sleep |= other.is_sleep;
        self.sets_a_pace |= other.sets_a_pace;
        self.worst = self.worst.max(other.worst);
        self.times.merge(other.times);
        self.note_fired(other.longest_fired);
        other
            .limits
            .into_iter()
            .for_each(|limits| self.widen(limits));
        other
            .tightest
            .into_iter()
            .for_each(|wait| self.tighten(wait));
    }
}

impl Tally {
    pub(super) fn merge(&mut self, other: Tally) {
        self.declares_work |= other.declares_work;
        for (site, waits) in other.sites {
            self.sites.entry(site).or_default().merge(waits);
        }
    }

    /// Keeps those lines of sleeps that are deadlines: beaten here or with no load, in `idle`, and
    /// not merely the pace of a loop. Such a line is no polling loop.
    pub(super) fn keep_deadlines(&mut self, idle: &Tally) {
        let is_beaten = |waits: &Waits| waits.fired < waits.set;
        self.sites.retain(|site, waits| {
            let idle = idle.sites.get(site).unwrap_or(waits);
            !waits.is_sleep || !idle.sets_a_pace && (is_beaten(waits) || is_beaten(idle))
        });
        let deadlines = self.sites.iter().filter(|(_, waits)| waits.is_sleep);
        let loops = deadlines.map(|((site, _), _)| (site.clone(), LimitKind::Polling));
        for site in loops.collect::<Vec<_>>() {
            self.sites.remove(&site);
        }
    }

    fn waits(&mut self, site: String, kind: LimitKind) -> &mut Waits {
        self.sites.entry((site, kind)).or_default()
    }
}

/// One task's sleeps in a row at one line.
struct Sleeps {
    site: String,
    count: u64,
    total: Duration,
}

/// A run that is being read. It grows with the live timeouts and tasks only.
#[derive(Default)]
pub(crate) struct Tallying {
    tally: Tally,
    /// The limit of each timeout that has not ended, by its link.
    open: BTreeMap<u64, Duration>,
    sleeps: BTreeMap<u64, Sleeps>,
    deadlines: Deadlines,
    /// For each task, how often in a row each line's sleep has run out.
    streaks: BTreeMap<u64, BTreeMap<String, u64>>,
}

impl Tallying {
    /// The events that a tally needs.
    pub(super) fn recording() -> Recording {
        use EventKind::*;
        let mut recording = Recording::of(&[
            TimeoutSet,
            TimeoutMet,
            TimeoutFired,
            TimeoutDropped,
            Sleep,
            Work,
            Finish,
            Cancel,
        ]);
        recording.tally = true;
        recording
    }

    pub fn add(&mut self, event: Event) {
        let time = Duration::from_nanos(event.value);
        match event.kind {
            _ if self.deadlines.follows(&event) => {
                if let Some(lap) = self.deadlines.add(&event) {
                    self.add_lap(event.task, lap);
                }
            }
            EventKind::TimeoutSet => {
                self.open.insert(event.link, time);
                self.tally.waits(event.site, LimitKind::Timeout).begin(time);
            }
            EventKind::TimeoutMet | EventKind::TimeoutFired => {
                let fired = event.kind == EventKind::TimeoutFired;
                // A failure that follows is the timeout's doing, and not that of a loop.
                if fired {
                    self.deadlines.timeout_fired(&event);
                    self.end_sleeps(event.task, false);
                }
                if let Some(limit) = self.open.remove(&event.link) {
                    self.tally
                        .waits(event.site, LimitKind::Timeout)
                        .end(limit, time, fired);
                }
            }
            EventKind::TimeoutDropped => _ = self.open.remove(&event.link),
            EventKind::Sleep => {
                self.deadlines.begin(&event);
                if self
                    .sleeps
                    .get(&event.task)
                    .is_some_and(|sleeps| sleeps.site != event.site)
                {
                    self.end_sleeps(event.task, false);
                }
                let first = Sleeps {
                    site: event.site,
                    count: 0,
                    total: Duration::ZERO,
                };
                let sleeps = self.sleeps.entry(event.task).or_insert(first);
                sleeps.count += 1;
                sleeps.total = sleeps.total.saturating_add(time);
            }
            EventKind::Work => self.tally.declares_work = true,
            // The test's own task ends before the verdict on it is read.
            EventKind::Finish | EventKind::Cancel if event.task != 1 => {
                self.streaks.remove(&event.task);
                self.end_sleeps(event.task, false)
            }
            _ => {}
        }
    }

    fn add_lap(&mut self, task: u64, lap: Lap) {
        let streaks = self.streaks.entry(task).or_default();
        let streak = streaks.entry(lap.site.clone()).or_default();
        *streak = if lap.fired { *streak + 1 } else { 0 };
        let waits = self.tally.waits(lap.site, LimitKind::Timeout);
        waits.is_sleep = true;
        waits.sets_a_pace |= *streak >= FEWEST_POLLS;
        waits.begin(lap.limit);
        waits.end(lap.limit, lap.took, lap.fired);
    }

    fn end_sleeps(&mut self, task: u64, failed: bool) {
        if let Some(Sleeps { site, count, total }) = self.sleeps.remove(&task) {
            let waits = self.tally.waits(site, LimitKind::Polling);
            waits.begin(UNKNOWN_LIMIT);
            waits.end(UNKNOWN_LIMIT, total, failed && count >= FEWEST_POLLS);
        }
    }

    pub fn finish(mut self, seed: u64, failure: Option<&Failure>) -> Tally {
        let gave_up = failure
            .filter(|failure| matches!(failure.kind, FailureKind::Panic | FailureKind::Error));
        let failed = gave_up
            .and_then(|failure| failure.task.as_ref())
            .map(|task| task.number);
        while let Some(&task) = self.sleeps.keys().next() {
            self.end_sleeps(task, failed == Some(task));
        }
        let tightest = self
            .tally
            .sites
            .values_mut()
            .filter_map(|waits| waits.tightest.as_mut());
        tightest.for_each(|wait| wait.seed = seed);
        self.tally
    }
}
