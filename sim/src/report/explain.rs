//! A scripted run's deviations in the user's terms, one line each.

use std::collections::BTreeSet;
use std::time::Duration;

use super::site::short_site;
use super::text::counted;
use super::{Divergence, Event, EventKind, Run};
use crate::search::{Change, Deviation, Step};

impl Run {
    /// A line for each of `deviations`, in their order. The run must have followed them as a script.
    pub(crate) fn explain(&self) -> Vec<String> {
        let explain = |&Deviation { at, change }: &Deviation| match change {
            Change::Hold { .. } => self.explain_hold(at),
            Change::Rush { task, turns } => self.explain_rush(at, task, turns),
            Change::Draw { index, .. } => self.explain_draw(at, index as u64 + 1),
        };
        let lines = self.deviations.iter().map(explain);
        lines
            .map(|line| line.unwrap_or_else(|| "a choice that left no mark in the trace".into()))
            .collect()
    }

    /// What this run did from the first event in which it differs from `other`.
    pub(super) fn events_after_parting_from(&self, other: &Run) -> impl Iterator<Item = &Event> {
        let parting = Divergence::between(&self.trace, &other.trace);
        let first = parting.and_then(|parting| parting.events.into_iter().next()?);
        let rest = self
            .trace
            .iter()
            .skip_while(move |event| Some(*event) != first.as_ref());
        // The tasks that the choices name say more than whichever happen to run next.
        let named: BTreeSet<_> = other.deviations.iter().map(Deviation::subject).collect();
        let mut previous = None;
        rest.filter(move |event| {
            let is_quiet = matches!(event.kind, EventKind::Log | EventKind::Output);
            let kind = (event.task, event.kind);
            !is_quiet
                && (named.contains(&event.at.task) || named.contains(&0))
                && (previous.replace(kind) != Some(kind) || event.kind != EventKind::Run)
        })
    }

    /// Where in the trace a deviation took effect. A hold's link is 0.
    fn find_choice(&self, at: Step, link: u64) -> Option<usize> {
        self.trace.iter().position(|event| {
            let by_the_world = at.task == 0 && event.task == 0 && event.link == at.step;
            event.kind == EventKind::Choice
                && (by_the_world || event.at == at && event.link == link)
        })
    }

    fn turns_of(&self, task: u64) -> impl Iterator<Item = &Event> {
        let turns = self.trace.iter().filter(|it| it.kind == EventKind::Run);
        turns.filter(move |event| event.at.task == task)
    }

    fn explain_hold(&self, at: Step) -> Option<String> {
        let index = self.find_choice(at, 0)?;
        let (before, held) = (&self.trace[..index], &self.trace[index]);
        // A task that was held to the end is dropped, under another identity, before its hold is noted.
        let is_seen = |event: &Event| event.at.task == at.task;
        let last_seen = before.iter().rposition(is_seen);
        let place = match last_seen.map(|index| &before[index]) {
            None if at.step == 0 => " before it started".into(),
            Some(last) if last.kind == EventKind::Preempt && last.site.is_empty() => {
                " at an await that was ready".into()
            }
            Some(last) if last.kind == EventKind::Preempt => format!(" at {}", line(&last.site)),
            Some(last) if last.kind == EventKind::Wait && !last.site.is_empty() => {
                format!(" after its wait at {}", line(&last.site))
            }
            _ => format!(" after {}", counted(self.turns_before(held), "turn")),
        };
        let meanwhile: Vec<_> = before[last_seen.map_or(0, |index| index + 1)..]
            .iter()
            .filter(|event| event.kind == EventKind::Run && event.step + held.value >= held.step)
            .collect();
        let others: BTreeSet<_> = meanwhile.iter().map(|event| event.task).collect();
        let others = match (meanwhile.first(), others.len()) {
            (Some(other), 1) => label(other),
            (_, count) => counted(count as u64, "other task"),
        };
        let steps = counted(held.value.max(meanwhile.len() as u64), "step");
        Some(format!(
            "{} was held back{place} while {others} ran {steps}",
            label(held)
        ))
    }

    fn turns_before(&self, event: &Event) -> u64 {
        let turns = self.turns_of(event.at.task);
        turns.filter(|turn| turn.at.step <= event.at.step).count() as u64
    }

    fn explain_rush(&self, at: Step, task: u64, turns: u64) -> Option<String> {
        let rushed = label(self.turns_of(task).next()?);
        let turns = counted(turns, "turn");
        let since = match self.turns_of(at.task).next() {
            Some(first) if at.step > 0 => format!(", after {} had run", label(first)),
            _ => String::new(),
        };
        Some(format!(
            "{rushed} went ahead of all others for {turns}{since}"
        ))
    }

    fn explain_draw(&self, at: Step, link: u64) -> Option<String> {
        let index = self.find_choice(at, link)?;
        let choice = &self.trace[index];
        let actor = self.turns_of(at.task).next();
        let mut text = format!(
            "{} {}",
            actor.map_or_else(
                || match choice.task {
                    0 => "the simulator".into(),
                    _ => choice.actor(),
                },
                label
            ),
            choice.text
        );
        if !choice.site.is_empty() {
            text += &format!(" at {}", line(&choice.site));
        }
        // The layer that drew the number says next what it did with it.
        let same_step = self.trace[index + 1..].iter();
        let effect = same_step
            .take_while(|event| event.at == choice.at && event.step == choice.step)
            .take_while(|event| event.kind != EventKind::Stall)
            .find(|event| matches!(event.kind, EventKind::Fault | EventKind::Send));
        if let Some(effect) = effect {
            text += &format!(" ({})", clipped(&effect.describe()));
        }
        if choice.value != 0 {
            text += &self.relate_to_deadline(index).unwrap_or_default();
        }
        Some(text)
    }

    /// Says where a delay ended, relative to the nearest deadline that it reached or came close to.
    fn relate_to_deadline(&self, index: usize) -> Option<String> {
        let choice = &self.trace[index];
        let delay = Duration::from_nanos(choice.value);
        let end = choice.time + delay;
        let timers = self.trace.iter().filter(|event| {
            matches!(event.kind, EventKind::TimeoutSet | EventKind::Sleep)
                && event.time <= choice.time
        });
        let (deadline, timer) = timers
            .map(|event| (event.time + Duration::from_nanos(event.value), event))
            .filter(|&(deadline, _)| deadline > choice.time && deadline <= end + delay / 8)
            .min_by_key(|&(deadline, timer)| {
                (deadline.abs_diff(end), timer.kind == EventKind::Sleep)
            })?;
        let relation = match deadline.abs_diff(end) {
            Duration::ZERO => "exactly".into(),
            gap if end < deadline => format!("{gap:?} before"),
            gap => format!("{gap:?} after"),
        };
        let what = match timer.kind {
            EventKind::Sleep => "end of the sleep",
            _ => "deadline of the timeout",
        };
        Some(format!(
            ", until {relation} the {what} at {}",
            line(&timer.site)
        ))
    }
}

/// Names the task of an event whose site is the task's spawn site.
fn label(event: &Event) -> String {
    match event.task_name.as_str() {
        "" => format!("task {} ({})", event.task, line(&event.site)),
        name => format!("task {name} ({})", line(&event.site)),
    }
}

/// A site without its column.
fn line(site: &str) -> &str {
    let site = short_site(site);
    match site.rsplit_once(':') {
        Some((rest, _)) if rest.contains(".rs:") => rest,
        _ => site,
    }
}

fn clipped(text: &str) -> String {
    const MAX_CHARS: usize = 100;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}
