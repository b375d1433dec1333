//! A run as rows, with arrows and bars between them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::time::Duration;

use dejasim::replay::task_identities;
use dejasim::search::{Change, Deviation};
use dejasim::{Event, EventKind, Run};
use serde::Serialize;

use super::Cast;
use super::joiner::Joiner;

pub struct Story<'a> {
    pub cast: Cast,
    /// The events, with a row for each choice among them, and the ending last.
    pub rows: Vec<Row<'a>>,
    pub arrows: Vec<Arrow>,
    pub bars: Vec<Bar>,
    /// For each of the script's deviations, its row. One that had no effect has none.
    pub choices: Vec<Option<usize>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RowKind {
    Choice,
    Failure,
    Success,
    #[serde(untagged)]
    Event(EventKind),
}

pub struct Row<'a> {
    pub kind: RowKind,
    pub time: Duration,
    pub step: u64,
    /// An index into the cast.
    pub task: usize,
    /// The words that follow the task's name.
    pub text: String,
    /// All that is known, where that is more than `text`.
    pub detail: Cow<'a, str>,
    pub site: &'a str,
    pub event: Option<&'a Event>,
}

#[derive(Serialize)]
pub struct Arrow {
    pub kind: ArrowKind,
    pub from: usize,
    pub to: usize,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ArrowKind {
    Message,
    Spawn,
    Wake,
}

pub struct Bar {
    pub kind: BarKind,
    pub task: usize,
    pub from: usize,
    /// `None` if the run ended first.
    pub to: Option<usize>,
    pub deadline: Duration,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BarKind {
    Timeout,
    Fired,
    Held,
}

/// Where in a trace a deviation takes effect.
struct Anchor {
    /// The index of the event that it follows.
    after: usize,
    task: u64,
}

impl<'a> Story<'a> {
    pub fn of(run: &'a Run) -> Self {
        let script = &run.deviations;
        let mut story = Self {
            cast: Cast::of(&run.trace),
            rows: Vec::with_capacity(run.trace.len() + 1),
            arrows: Vec::new(),
            bars: Vec::new(),
            choices: vec![None; script.len()],
        };
        let mut anchors: Vec<_> = anchors(run, script).into_iter().enumerate().collect();
        anchors.sort_by_key(|(_, anchor)| anchor.as_ref().map(|anchor| anchor.after));
        let mut anchors = anchors
            .into_iter()
            .filter_map(|(index, it)| Some((index, it?)))
            .peekable();
        let wind_down = wind_down(run);
        let mut joiner = Joiner::default();
        for (position, event) in run.trace.iter().enumerate() {
            // The engine marks a hold where it ends, and a timeline shows it from where it begins.
            let is_mark = event.kind == EventKind::Choice;
            if let Some(panic) = story.panic_printed_by(event) {
                *panic.detail.to_mut() += &event.text;
            } else if let Some(choice) = story.choice_behind(event) {
                story.rows[choice].text = event.describe();
                joiner.join(&mut story, choice, event);
            } else if !is_mark && !goes_without_saying(event) && position < wind_down {
                let row = story.push(
                    RowKind::Event(event.kind),
                    event.task,
                    event,
                    event.describe(),
                );
                (story.rows[row].site, story.rows[row].event) = (&event.site, Some(event));
                joiner.join(&mut story, row, event);
            }
            while let Some((index, anchor)) = anchors.next_if(|(_, it)| it.after == position) {
                let change = script[index].change;
                let row = story.push(RowKind::Choice, anchor.task, event, words(change).into());
                story.choices[index] = Some(row);
                if is_mark && matches!(change, Change::Draw { .. }) {
                    (story.rows[row].text, story.rows[row].site) = (event.describe(), &event.site);
                }
                if matches!(change, Change::Hold { .. }) {
                    joiner.hold(&mut story, row, anchor.task);
                }
            }
        }
        story.end(run);
        story
    }

    fn push(&mut self, kind: RowKind, task: u64, when: &Event, text: String) -> usize {
        self.rows.push(Row {
            kind,
            time: when.time,
            step: when.step,
            task: self.cast.index(task).unwrap_or(0),
            text,
            detail: "".into(),
            site: "",
            event: None,
        });
        self.rows.len() - 1
    }

    /// The row of the choice that made `event`, if that is a stall. The two would say the same.
    fn choice_behind(&self, event: &Event) -> Option<usize> {
        let last = self.rows.last()?;
        let is_cause =
            last.kind == RowKind::Choice && Some(last.task) == self.cast.index(event.task);
        (is_cause && event.kind == EventKind::Stall).then(|| self.rows.len() - 1)
    }

    /// The row of the panic whose message and backtrace `event` prints, if it does.
    fn panic_printed_by(&mut self, event: &Event) -> Option<&mut Row<'a>> {
        let last = self.rows.last_mut()?;
        let panic = last.event.filter(|it| it.kind == EventKind::Panic)?;
        let is_stderr = (event.kind, event.value) == (EventKind::Output, 2);
        (is_stderr && (event.task, event.step) == (panic.task, panic.step)).then_some(last)
    }

    pub(super) fn open_bar(&mut self, kind: BarKind, from: usize, limit: u64) -> usize {
        let row = &self.rows[from];
        self.bars.push(Bar {
            kind,
            task: row.task,
            from,
            to: None,
            deadline: row.time + Duration::from_nanos(limit),
        });
        self.bars.len() - 1
    }

    fn end(&mut self, run: &'a Run) {
        if self.cast.tasks.is_empty() {
            self.cast.tasks.push(Default::default());
        }
        let failure = run.failure.as_ref();
        let task = failure
            .and_then(|it| it.task.as_ref())
            .map_or(1, |task| task.number);
        // The panic that is the failure needs no row of its own.
        let is_the_failure = |row: &mut Row| {
            let panic = row.event.filter(|event| event.kind == EventKind::Panic);
            panic
                .zip(failure)
                .is_some_and(|(panic, failure)| panic.text == failure.message)
        };
        let printed = self.rows.pop_if(is_the_failure).map(|row| row.detail);
        let backtrace = printed
            .as_deref()
            .and_then(|it| it.find("\nstack backtrace:").map(|start| &it[start..]));
        let detail = failure.map(|failure| format!("{failure}{}", backtrace.unwrap_or("")));
        let text = failure.map_or("passes".into(), |failure| {
            format!("fails: {}", failure.message.lines().next().unwrap_or(""))
        });
        self.rows.push(Row {
            kind: failure.map_or(RowKind::Success, |_| RowKind::Failure),
            time: run
                .time
                .max(self.rows.last().map_or(run.time, |row| row.time)),
            step: run.steps,
            task: self.cast.index(task).unwrap_or(0),
            text,
            detail: detail.unwrap_or_default().into(),
            site: failure.and_then(|it| it.site.as_deref()).unwrap_or(""),
            event: None,
        });
    }
}

/// Whether this is the spawn of the test itself, or a timer's wake-up, which the clock explains.
fn goes_without_saying(event: &Event) -> bool {
    (event.kind, event.link) == (EventKind::Spawn, 1)
        || (event.kind, event.task) == (EventKind::Wake, 0)
}

/// The index from which the trace only says that the tasks left at the end were dropped.
fn wind_down(run: &Run) -> usize {
    use EventKind::{Cancel, Choice, Finish, Wake};
    let matters = |event: &Event| {
        event.step < run.steps || !matches!(event.kind, Cancel | Choice | Finish | Wake)
    };
    run.trace
        .iter()
        .rposition(matters)
        .map_or(0, |index| index + 1)
}

fn words(change: Change) -> &'static str {
    match change {
        Change::Hold { .. } => "could run, and is held back",
        Change::Rush { .. } => "goes ahead of all others from here",
        Change::Draw { .. } => "draws a choice other than the calm one",
    }
}

fn anchors(run: &Run, script: &[Deviation]) -> Vec<Option<Anchor>> {
    let numbers: HashMap<_, _> = task_identities(&run.trace)
        .into_iter()
        .map(|(number, identity)| (identity, number))
        .collect();
    let wind_down = wind_down(run);
    // For each task, the events that are its own or that make it ready.
    let mut concerning = HashMap::<u64, Vec<usize>>::new();
    for (position, event) in run.trace.iter().enumerate() {
        let is_late = position >= wind_down && event.kind != EventKind::Choice;
        if is_late || event.kind == EventKind::Cancel {
            continue;
        }
        concerning.entry(event.task).or_default().push(position);
        if matches!(event.kind, EventKind::Spawn | EventKind::Wake) {
            concerning.entry(event.link).or_default().push(position);
        }
    }
    let anchor = |&Deviation { at, change }: &Deviation| {
        let owner = *numbers.get(&at.task)?;
        let events = concerning.get(&owner)?;
        let mark = |link| {
            events.iter().position(|&position| {
                let event = &run.trace[position];
                let is_here = if owner == 0 {
                    event.link == at.step
                } else {
                    event.at == at && event.link == link
                };
                event.kind == EventKind::Choice && is_here
            })
        };
        let is_past = |&position: &usize| {
            let event = &run.trace[position];
            event.task == owner && event.at.step > at.step
        };
        let past = events.iter().position(is_past).unwrap_or(events.len());
        let (end, task) = match change {
            Change::Hold { .. } => (mark(0).unwrap_or(past), owner),
            Change::Rush { task, .. } => (past, *numbers.get(&task)?),
            Change::Draw { index, .. } => {
                (mark(u64::from(index) + 1).map_or(past, |it| it + 1), owner)
            }
        };
        let after = *events[..end].last().or(events.first())?;
        Some(Anchor { after, task })
    };
    script.iter().map(anchor).collect()
}
