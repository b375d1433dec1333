//! The record of what two ends sent each other, and when.

use crate::{Message, Side};
use std::{fmt, time::Duration};

/// Every frame that passed, in the order in which they were written.
///
/// It prints as a sequence diagram.
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    pub(crate) frames: Vec<Frame>,
    /// When the watching stopped. What is still owed by then is judged against this time.
    pub(crate) end: Duration,
}

impl Conversation {
    /// The frames, oldest first.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// The messages that one side sent, oldest first.
    pub fn messages(&self, from: Side) -> impl Iterator<Item = &Message> {
        let frames = self.frames.iter().filter(move |frame| frame.from == from);
        frames.flat_map(|frame| frame.payload.messages())
    }

    /// Appends a frame and returns its number.
    pub(crate) fn record(
        &mut self,
        written: Duration,
        from: Side,
        link: usize,
        (envelope, payload): (Envelope, Payload),
    ) -> usize {
        let number = self.frames.len();
        self.end = written;
        self.frames.push(Frame {
            number,
            from,
            link,
            written,
            delivered: None,
            read: None,
            envelope,
            payload,
        });
        number
    }

    pub(crate) fn mark_delivered(&mut self, number: usize, at: Duration) {
        let frames_before = self.frames.len();
        self.frames[number].delivered = Some(Delivery { at, frames_before });
    }
}

/// One unit of the transport: a line, an HTTP message, an event, or the end of a stream.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    /// Its place in the conversation, from 0.
    pub number: usize,
    /// Who sent it. For a fault, whose frames it struck.
    pub from: Side,
    /// The connection that carried it, from 0.
    pub link: usize,
    /// The virtual time at which it was written.
    pub written: Duration,
    /// When the receiver could first have had all of it.
    pub delivered: Option<Delivery>,
    /// When the receiver had taken it and came back for more. Known only for a
    /// [`Stream`](crate::Stream).
    pub read: Option<Duration>,
    /// What the transport wrapped it in.
    pub envelope: Envelope,
    /// What it carried.
    pub payload: Payload,
}

/// The arrival of a frame. Virtual times tie, so it has a place in the order of frames too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Delivery {
    /// The virtual time.
    pub at: Duration,
    /// How many frames had been written by then.
    pub frames_before: usize,
}

/// The transport's part of a frame.
#[derive(Clone, Debug, PartialEq)]
pub enum Envelope {
    /// A line on a pipe or on stdio.
    Line,
    /// An HTTP request.
    Request {
        /// `POST`, `GET` or `DELETE`.
        method: String,
        /// The path and query.
        path: String,
        /// The header fields.
        headers: Headers,
    },
    /// An HTTP response, or the head of one that is an event stream.
    Response {
        /// The status code.
        status: u16,
        /// The header fields.
        headers: Headers,
    },
    /// A server-sent event.
    Event {
        /// The id from which the stream can be resumed.
        id: Option<String>,
        /// How long the client is to wait before it reconnects.
        retry: Option<Duration>,
    },
    /// The orderly end of an event stream.
    StreamEnd,
    /// Bytes on an HTTP connection that are not HTTP.
    Unframed,
    /// The sender closed its half of the connection.
    Closed,
    /// The connection was reset, by the sender or by the network.
    Reset,
    /// The wire stopped reading from the sender for this long.
    Paused(Duration),
    /// The wire broke the connection.
    Cut,
    /// The wire struck a frame with another fault, told in words.
    Fault(String),
}

/// HTTP header fields, with names in lower case.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Headers(pub(crate) Vec<(String, String)>);

impl Headers {
    /// The first value of a field, whatever the case of its name.
    pub fn get(&self, name: &str) -> Option<&str> {
        let field = self.0.iter().find(|(n, _)| n.eq_ignore_ascii_case(name));
        field.map(|(_, value)| value.as_str())
    }

    /// Adds a field.
    pub fn add(&mut self, name: &str, value: &str) {
        self.0.push((name.to_ascii_lowercase(), value.to_owned()));
    }

    /// Whether a field lists `item`, with or without parameters.
    pub(crate) fn lists(&self, name: &str, item: &str) -> bool {
        let fields = self.0.iter().filter(|(n, _)| n == name);
        let mut items = fields.flat_map(|(_, value)| value.split([',', ';']));
        items.any(|listed| listed.trim().eq_ignore_ascii_case(item))
    }

    pub(crate) fn session(&self) -> Option<&str> {
        self.get("mcp-session-id")
    }

    pub(crate) fn is_event_stream(&self) -> bool {
        self.lists("content-type", "text/event-stream")
    }
}

impl From<&[(&str, &str)]> for Headers {
    fn from(fields: &[(&str, &str)]) -> Headers {
        let mut headers = Headers::default();
        fields
            .iter()
            .for_each(|(name, value)| headers.add(name, value));
        headers
    }
}

/// The protocol's part of a frame.
#[derive(Clone, Debug, PartialEq)]
pub enum Payload {
    /// Nothing.
    Empty,
    /// One JSON value.
    Single(Message),
    /// A JSON array.
    Batch(Vec<Message>),
    /// Bytes that are not JSON: what is wrong, and how they begin.
    Malformed(String),
    /// The first part of a line, after which the stream ended.
    Truncated,
    /// More bytes than this limit, passed on unread.
    Oversized(usize),
}

impl Payload {
    /// The messages in it.
    pub fn messages(&self) -> &[Message] {
        match self {
            Payload::Single(message) => std::slice::from_ref(message),
            Payload::Batch(messages) => messages,
            _ => &[],
        }
    }
}

impl fmt::Display for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Payload::Empty => Ok(()),
            Payload::Single(message) => write!(f, "{message}"),
            Payload::Batch(messages) => write!(f, "a batch of {}", messages.len()),
            Payload::Malformed(flaw) => f.write_str(flaw),
            Payload::Truncated => f.write_str("half a line"),
            Payload::Oversized(limit) => write!(f, "more than {limit} bytes"),
        }
    }
}

impl Frame {
    /// The envelope and payload in a few words.
    pub fn summary(&self) -> String {
        let field = |label: &str, value: Option<&str>| {
            let short = |value: &str| crate::diagram::clip(&value.escape_debug().to_string(), 12);
            value.map_or(String::new(), |value| format!(" {label}={}", short(value)))
        };
        let envelope = match &self.envelope {
            Envelope::Line | Envelope::Unframed => String::new(),
            Envelope::Request {
                method, headers, ..
            } => {
                let resumed = field("after", headers.get("last-event-id"));
                format!("{method}{}{resumed}", field("session", headers.session()))
            }
            Envelope::Response { status, headers } => {
                let stream = headers.is_event_stream().then_some(" event stream");
                let session = field("session", headers.session());
                format!("{status}{}{session}", stream.unwrap_or_default())
            }
            Envelope::Event { id, retry } => {
                let retry = retry.map(|retry| format!("{retry:?}"));
                let retry = field("retry", retry.as_deref());
                format!("event{}{retry}", field("id", id.as_deref()))
            }
            Envelope::StreamEnd => "end of stream".into(),
            Envelope::Closed => "closed".into(),
            Envelope::Reset => "reset".into(),
            Envelope::Paused(pause) => format!("the {} is not read for {pause:?}", self.from),
            Envelope::Cut => "connection cut".into(),
            Envelope::Fault(fault) => fault.clone(),
        };
        format!("{envelope} {}", self.payload).trim().to_owned()
    }

    pub(crate) fn is_fault(&self) -> bool {
        use Envelope::*;
        matches!(self.envelope, Paused(_) | Cut | Fault(_))
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (number, time, from) = (self.number, self.written, self.from);
        let summary = crate::diagram::clip(&self.summary(), 160);
        write!(f, "frame {number} at {time:?}, {from}: {summary}")
    }
}
