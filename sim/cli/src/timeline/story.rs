//! A run as rows, with arrows and bars between them.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use dejasim::replay::task_identities;
use dejasim::search::{Change, Deviation};
use dejasim::{Event, EventKind, Run};
use serde::Serialize;

use super::Cast;
use super::frames::Frames;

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
        let mut joiner = Joiner::default();
        for (position, event) in run.trace.iter().enumerate() {
            // The engine marks a hold where it ends, and a timeline shows it from where it begins.
            let is_mark = event.kind == EventKind::Choice;
            if !is_mark {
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
                    joiner
                        .held
                        .insert(anchor.task, story.open_bar(BarKind::Held, row, 0));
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

    fn open_bar(&mut self, kind: BarKind, from: usize, limit: u64) -> usize {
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
            detail: failure.map(ToString::to_string).unwrap_or_default().into(),
            site: failure.and_then(|it| it.site.as_deref()).unwrap_or(""),
            event: None,
        });
    }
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
    // For each task, the events that are its own or that make it ready.
    let mut concerning = HashMap::<u64, Vec<usize>>::new();
    for (position, event) in run.trace.iter().enumerate() {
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

/// What was sent on one link, and not yet received.
#[derive(Default)]
struct Link {
    /// Each send's row, and how many of its bytes are unread.
    unread: VecDeque<(usize, u64)>,
    /// A message may be delivered twice.
    latest: Option<usize>,
}

/// The rows that wait for the other end of their arrow or bar.
#[derive(Default)]
struct Joiner {
    links: HashMap<u64, Link>,
    /// By link, and by task: indices of bars.
    timeouts: HashMap<u64, usize>,
    held: HashMap<u64, usize>,
    /// By task: the row that made it ready.
    ready: HashMap<u64, (ArrowKind, usize)>,
    frames: Frames,
    /// By row: the names of the messages sent there.
    names: HashMap<usize, String>,
}

impl Joiner {
    fn join<'a>(&mut self, story: &mut Story<'a>, row: usize, event: &'a Event) {
        match event.kind {
            EventKind::Spawn => _ = self.ready.insert(event.link, (ArrowKind::Spawn, row)),
            EventKind::Wake => _ = self.ready.insert(event.link, (ArrowKind::Wake, row)),
            EventKind::Run => {
                let cause = self.ready.remove(&event.task);
                // The world's wake-ups are timers, which the clock explains already.
                let cause = cause
                    .filter(|&(_, from)| story.rows[from].event.is_some_and(|it| it.task != 0));
                story.arrows.extend(cause.map(|(kind, from)| Arrow {
                    kind,
                    from,
                    to: row,
                }));
                if let Some(bar) = self.held.remove(&event.task) {
                    story.bars[bar].to = Some(row);
                }
            }
            EventKind::TimeoutSet => {
                let bar = story.open_bar(BarKind::Timeout, row, event.value);
                self.timeouts.insert(event.link, bar);
            }
            EventKind::TimeoutMet | EventKind::TimeoutFired | EventKind::TimeoutDropped => {
                if let Some(bar) = self.timeouts.remove(&event.link) {
                    story.bars[bar].to = Some(row);
                    if event.kind == EventKind::TimeoutFired {
                        story.bars[bar].kind = BarKind::Fired;
                    }
                }
            }
            EventKind::Send => self.send(story, row, event),
            EventKind::Receive => self.receive(story, row, event),
            _ => {}
        }
    }

    fn send<'a>(&mut self, story: &mut Story<'a>, row: usize, event: &'a Event) {
        if let Some(name) = self.frames.name(&event.text, event.link) {
            story.rows[row].text = format!("sends {name}");
            story.rows[row].detail = event.text.as_str().into();
            self.names.insert(row, name);
        }
        if event.link != 0 {
            let link = self.links.entry(event.link).or_default();
            link.unread.push_back((row, event.value));
            link.latest = Some(row);
        }
    }

    /// A link carries one message, or a stream whose events count their bytes in `value`.
    fn receive<'a>(&mut self, story: &mut Story<'a>, row: usize, event: &'a Event) {
        let Some(link) = self.links.get_mut(&event.link) else {
            return;
        };
        let (mut wanted, mut sends) = (event.value, Vec::new());
        while let Some((from, unread)) = link.unread.front_mut() {
            sends.push(*from);
            let taken = if event.value == 0 {
                *unread
            } else {
                wanted.min(*unread)
            };
            (wanted, *unread) = (wanted.saturating_sub(taken), *unread - taken);
            if *unread == 0 {
                link.unread.pop_front();
            }
            if wanted == 0 {
                break;
            }
        }
        let is_partial = link.unread.front().map(|(from, _)| from) == sends.last();
        if sends.is_empty() {
            sends.extend(link.latest);
        }
        let names: Vec<_> = sends
            .iter()
            .filter_map(|from| self.names.get(from).cloned())
            .collect();
        if !names.is_empty() {
            let part = if is_partial && !link.unread.is_empty() {
                "part of "
            } else {
                ""
            };
            story.rows[row].text = format!("receives {part}{}", names.join(", "));
            story.rows[row].detail = event.text.as_str().into();
        }
        let kind = ArrowKind::Message;
        story.arrows.extend(sends.into_iter().map(|from| Arrow {
            kind,
            from,
            to: row,
        }));
    }
}
