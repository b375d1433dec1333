//! Finds the two ends of each arrow and bar in a story.

use std::collections::{HashMap, VecDeque};

use dejasim::{Event, EventKind};

use super::frames::Frames;
use super::story::{Arrow, ArrowKind, BarKind, Story};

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
pub struct Joiner {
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
    pub fn join<'a>(&mut self, story: &mut Story<'a>, row: usize, event: &'a Event) {
        match event.kind {
            EventKind::Spawn => _ = self.ready.insert(event.link, (ArrowKind::Spawn, row)),
            EventKind::Wake => _ = self.ready.insert(event.link, (ArrowKind::Wake, row)),
            EventKind::Run => {
                self.arrive(story, row, event.task);
                self.release(story, row, event.task);
            }
            EventKind::Stall => self.hold(story, row, event.task),
            EventKind::Cancel => self.release(story, row, event.task),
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

    /// The task is held back from `row` on.
    pub fn hold(&mut self, story: &mut Story, row: usize, task: u64) {
        self.arrive(story, row, task);
        self.held
            .entry(task)
            .or_insert_with(|| story.open_bar(BarKind::Held, row, 0));
    }

    /// Ends the arrow from whatever made the task ready.
    fn arrive(&mut self, story: &mut Story, row: usize, task: u64) {
        let cause = self.ready.remove(&task);
        story.arrows.extend(cause.map(|(kind, from)| Arrow {
            kind,
            from,
            to: row,
        }));
    }

    fn release(&mut self, story: &mut Story, row: usize, task: u64) {
        if let Some(bar) = self.held.remove(&task) {
            story.bars[bar].to = Some(row);
        }
    }

    fn send<'a>(&mut self, story: &mut Story<'a>, row: usize, event: &'a Event) {
        story.rows[row].detail = event.text.as_str().into();
        if let Some(name) = self.frames.name(&event.text, event.link) {
            story.rows[row].text = format!("sends {name}");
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
