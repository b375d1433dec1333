//! What a wire knows: the conversation so far, and the faults in force.

use super::faults::{Candidate, Fault, FaultRule, Strike};
use crate::{Conversation, Envelope, Id, Payload, Side};
use dejasim::ext::{self, EventKind, world_time};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

/// One direction of one connection.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Lane {
    pub link: usize,
    pub from: Side,
}

/// A frame that has been written, and what is to become of it.
#[derive(Default)]
pub(super) struct Passage {
    pub number: usize,
    /// Ties the frame's departure to its arrival in the engine's trace.
    trace_link: u64,
    pub strikes: Vec<Strike>,
    /// The time before which it is not delivered.
    pub due: Duration,
    pub is_answer: bool,
    /// Whether it is an HTTP request in a session that has expired.
    pub expired: bool,
}

#[derive(Default)]
pub(super) struct State {
    pub conversation: Conversation,
    pub rules: Vec<FaultRule>,
    pub links: usize,
    /// The method and time of the latest request with each id. Over HTTP all links count as one.
    requests: BTreeMap<(Lane, Id), (String, Duration)>,
    expired_sessions: BTreeSet<String>,
    /// For lanes that end in a `Stream`: where in the bytes each unread frame ends, and its number.
    pub unread: BTreeMap<Lane, VecDeque<(u64, usize)>>,
}

impl State {
    /// Records a frame that carries no message.
    pub fn note(&mut self, lane: Lane, envelope: Envelope) -> usize {
        let frame = (envelope, Payload::Empty);
        let number = (self.conversation).record(world_time(), lane.from, lane.link, frame);
        if self.conversation.frames[number].is_fault() {
            // Formatted whether or not it is traced, so that tracing does not move the heap.
            let summary = self.conversation.frames[number].summary();
            ext::trace(EventKind::Fault, None, 0, 0, format_args!("{summary}"));
        }
        number
    }

    pub fn admit(&mut self, lane: Lane, frame: (Envelope, Payload)) -> Passage {
        let now = world_time();
        let number = self.conversation.record(now, lane.from, lane.link, frame);
        let frame = &self.conversation.frames[number];
        let mut passage = Passage {
            number,
            trace_link: ext::new_link(),
            ..Passage::default()
        };
        if frame.payload != Payload::Empty {
            let text = format_args!("sends {}", frame.payload);
            ext::trace(EventKind::Send, None, passage.trace_link, 0, text);
        }
        let link = if frame.envelope == Envelope::Line {
            lane.link
        } else {
            0
        };
        let messages = frame.payload.messages();
        for message in messages {
            if let (Some(method), Some(id)) = (message.method(), message.id()) {
                (self.requests).insert((Lane { link, ..lane }, id), (method.to_owned(), now));
            }
        }
        let mut asked = now;
        let candidate = |message| {
            let message: &crate::Message = message;
            let from = lane.from.other();
            let id = message.id().filter(|_| message.is_answer());
            let request = id.and_then(|id| self.requests.get(&(Lane { link, from }, id)));
            asked = request.map_or(asked, |(_, written)| *written);
            Candidate {
                message,
                from: lane.from,
                answers: request.map(|(method, _)| method.as_str()),
            }
        };
        let candidates: Vec<_> = messages.iter().map(candidate).collect();
        let session = match &frame.envelope {
            Envelope::Request { headers, .. } => headers.session().map(str::to_owned),
            _ => None,
        };
        let rules = self.rules.iter_mut();
        passage.strikes = rules
            .filter_map(|rule| rule.strike(&candidates, session.is_some()))
            .collect();
        passage.is_answer = matches!(messages, [message] if message.is_answer());
        for strike in &passage.strikes {
            let told = match strike.fault {
                Fault::Delay(delay) => {
                    passage.due = passage.due.max(now).saturating_add(delay);
                    format!("frame {number} is delayed by {delay:?}")
                }
                Fault::AtDeadline(limit) => {
                    passage.due = passage.due.max(asked.saturating_add(limit));
                    format!("frame {number} is due {limit:?} after its request")
                }
                Fault::Hold => format!("frame {number} is held"),
                Fault::Split(gap) => format!("frame {number} is split in two, {gap:?} apart"),
                Fault::CloseMidFrame => format!("only part of frame {number} will arrive"),
                Fault::ExpireSession => {
                    self.expired_sessions.extend(session.clone());
                    "the session expires".to_owned()
                }
                Fault::StopReading(_) | Fault::CutStream => continue,
            };
            self.note(lane, Envelope::Fault(told));
        }
        passage.expired = session.is_some_and(|session| self.expired_sessions.contains(&session));
        passage
    }

    /// `offset` is the count of the lane's bytes up to the frame's end.
    pub fn deliver(&mut self, lane: Lane, passage: &Passage, offset: u64) {
        self.conversation
            .mark_delivered(passage.number, world_time());
        if let Some(unread) = self.unread.get_mut(&lane) {
            unread.push_back((offset, passage.number));
        }
        let payload = &self.conversation.frames[passage.number].payload;
        if *payload != Payload::Empty {
            let text = format_args!("receives {payload}");
            ext::trace(EventKind::Receive, None, passage.trace_link, 0, text);
        }
    }

    pub fn mark_read(&mut self, lane: Lane, offset: u64) {
        let unread = self.unread.entry(lane).or_default();
        while let Some((_, number)) = unread.pop_front_if(|(end, _)| *end <= offset) {
            self.conversation.frames[number].read = Some(world_time());
        }
    }
}
