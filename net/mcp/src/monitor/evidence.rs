//! What is certain about order and time. Rules accuse only through these, so a legal race never counts.

use super::index::{Call, Index, Sent};
use super::{Monitor, Rule, Violation};
use crate::{Envelope, Frame, Side};
use std::{cell::RefCell, collections::BTreeMap, ops::Deref, time::Duration};

pub(super) struct Judge<'a> {
    pub monitor: &'a Monitor,
    index: &'a Index<'a>,
    /// When each frame had been read at the latest, by its number.
    read: Vec<Option<Duration>>,
    /// The frame with which each side closed each connection. A cut closes both.
    closed: BTreeMap<(usize, Side), &'a Frame>,
    /// The spans in which a side's writes may have been stuck.
    pauses: Vec<(Side, Duration, Duration)>,
    violations: RefCell<Vec<Violation>>,
}

impl<'a> Deref for Judge<'a> {
    type Target = Index<'a>;

    fn deref(&self) -> &Index<'a> {
        self.index
    }
}

impl<'a> Judge<'a> {
    pub fn new(monitor: &'a Monitor, index: &'a Index<'a>) -> Judge<'a> {
        let (mut closed, mut pauses) = (BTreeMap::new(), Vec::new());
        for frame in index.frames {
            let sides: &[Side] = match frame.envelope {
                Envelope::Closed => &[frame.from],
                Envelope::Reset | Envelope::Cut => &[Side::Client, Side::Server],
                Envelope::Paused(pause) => {
                    pauses.push((
                        frame.from,
                        frame.written,
                        frame.written.saturating_add(pause),
                    ));
                    &[]
                }
                _ => &[],
            };
            for &side in sides {
                closed.entry((frame.link, side)).or_insert(frame);
            }
        }
        Judge {
            monitor,
            index,
            read: read_times(index),
            closed,
            pauses,
            violations: RefCell::default(),
        }
    }

    pub fn into_violations(self) -> Vec<Violation> {
        self.violations.into_inner()
    }

    /// Blames the sender of a message.
    pub fn blame(&self, rule: Rule, sent: &Sent, context: &[&Frame]) {
        let frames = [context, &[sent.frame]].concat();
        self.blame_side(rule, sent.frame.from, sent.stateless, &frames);
    }

    pub fn blame_side(&self, rule: Rule, by: Side, stateless: bool, frames: &[&Frame]) {
        let mut frames: Vec<Frame> = frames.iter().map(|&frame| frame.clone()).collect();
        frames.sort_by_key(|frame| frame.number);
        frames.dedup_by_key(|frame| frame.number);
        self.violations.borrow_mut().push(Violation {
            rule,
            by,
            place: rule.place(stateless),
            frames,
        });
    }

    pub fn closed(&self, link: usize, side: Side) -> Option<&'a Frame> {
        self.closed.get(&(link, side)).copied()
    }

    /// Whether `side` was free to write from `start` to `end`, and more than `allowed` lay between.
    pub fn longer_than(
        &self,
        allowed: Duration,
        side: Side,
        start: Duration,
        end: Duration,
    ) -> bool {
        let slack = self.monitor.slack;
        let stuck = |&(paused, from, until): &(Side, Duration, Duration)| {
            paused == side && from <= end && start <= until.saturating_add(slack)
        };
        end.saturating_sub(start) > allowed.saturating_add(slack) && !self.pauses.iter().any(stuck)
    }

    /// Whether one side certainly wrote `first` before `second`. Connections overtake each other.
    pub fn in_order(&self, first: &Frame, second: &Frame) -> bool {
        match first.link == second.link {
            true => first.number < second.number,
            false => self.longer_than(Duration::ZERO, second.from, first.written, second.written),
        }
    }

    /// Whether `written` was certainly written before its sender could have had `awaited`.
    pub fn ahead_of(&self, written: &Frame, awaited: Option<&Frame>) -> bool {
        let delivery = awaited.and_then(|awaited| awaited.delivered);
        delivery.is_none_or(|delivery| written.number < delivery.frames_before)
    }

    /// Whether the sender of `written` had taken `taken` in. Reading is not yet handling, and an
    /// answer may be queued already, so it must have come to rest since: only then does the clock move.
    pub fn knew(&self, written: &Frame, taken: &Frame) -> bool {
        let rested = |read| self.longer_than(Duration::ZERO, written.from, read, written.written);
        self.read[taken.number].is_some_and(rested)
    }

    /// Whether the receiver of `cause` took more than `allowed` to write `effect`, or still owes it
    /// that long after. A closed connection ends the debt.
    pub fn overdue(&self, cause: &Frame, effect: Option<&Frame>, allowed: Duration) -> bool {
        let end = effect.map_or_else(|| self.open_until(cause), |effect| effect.written);
        let late = |start| self.longer_than(allowed, cause.from.other(), start, end);
        cause.delivered.is_some_and(|delivery| late(delivery.at))
    }

    /// When the connection of a frame stopped being open both ways.
    pub fn open_until(&self, frame: &Frame) -> Duration {
        let closes = [Side::Client, Side::Server].map(|side| self.closed(frame.link, side));
        let times = closes.into_iter().flatten().map(|close| close.written);
        times.min().unwrap_or(self.end)
    }

    /// Whether a call was turned away, or given up, by other means than an answer.
    pub fn abandoned(&self, call: &Call) -> bool {
        let exchange = call.request.exchange.map(|number| &self.exchanges[number]);
        let refused = exchange.is_some_and(|e| e.status().is_some() && !e.succeeded());
        let hung_up = exchange.is_some_and(|e| e.stateless && e.end.is_some());
        call.cancellation.is_some() || refused || hung_up
    }

    /// Whether the caller certainly still awaited a call when it wrote `later`.
    pub fn awaited_at(&self, call: &Call, later: &Frame) -> bool {
        let given_up = match call.cancellation {
            Some(cancellation) => !self.in_order(later, cancellation.frame),
            None => call.answer.is_none() && self.abandoned(call),
        };
        !given_up && self.ahead_of(later, call.answer.map(|answer| answer.frame))
    }
}

/// An answer proves that its request was read, and on a pipe every line before that one too.
fn read_times(index: &Index) -> Vec<Option<Duration>> {
    let earlier = |a: Option<Duration>, b: Option<Duration>| a.into_iter().chain(b).min();
    let mut read: Vec<_> = index.frames.iter().map(|frame| frame.read).collect();
    let answered = (index.calls.iter()).filter_map(|c| Some((c.request.frame, c.answer?.frame)));
    let accepted = index
        .exchanges
        .iter()
        .filter(|exchange| exchange.succeeded());
    for (request, reply) in
        answered.chain(accepted.filter_map(|e| Some((e.request, e.response?.0))))
    {
        read[request.number] = earlier(read[request.number], Some(reply.written));
    }
    let mut by_lane = BTreeMap::new();
    let lines = index
        .frames
        .iter()
        .filter(|frame| frame.envelope == Envelope::Line);
    for frame in lines.rev() {
        let later = by_lane.entry((frame.link, frame.from)).or_default();
        *later = earlier(*later, read[frame.number]);
        // A late answer is overtaken, so what was read after it says nothing until it has arrived.
        let arrived = frame.delivered.map(|delivery| delivery.at);
        read[frame.number] = later.zip(arrived).map(|(read, arrived)| read.max(arrived));
    }
    read
}
