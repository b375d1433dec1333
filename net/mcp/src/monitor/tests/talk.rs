//! Writes conversations by hand. Every frame is delivered and read at once, unless told otherwise.

use crate::message::*;
use crate::{Conversation, Envelope, Headers, Monitor, Payload, Verdict};
use serde_json::{Value, json};
use std::time::Duration;

pub use Side::{Client, Server};

pub const SESSION: (&str, &str) = ("mcp-session-id", "s1");
pub const VERSION: (&str, &str) = ("mcp-protocol-version", SESSION_REVISION);
pub const ACCEPT: (&str, &str) = ("accept", "application/json, text/event-stream");
pub const JSON: (&str, &str) = ("content-type", "application/json; charset=utf-8");
pub const EVENTS: (&str, &str) = ("content-type", "text/event-stream");

pub fn initialize(version: &str) -> Message {
    let identity = json!({"name": "c", "version": "1"});
    let params =
        json!({"protocolVersion": version, "capabilities": {"roots": {}}, "clientInfo": identity});
    Message::request(0, INITIALIZE, params)
}

pub fn welcome(version: &str) -> Message {
    let identity = json!({"name": "s", "version": "1"});
    result(
        0,
        json!({"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": identity}),
    )
}

pub fn request(id: i64, method: &str) -> Message {
    Message::request(id, method, Value::Null)
}

pub fn note(method: &str) -> Message {
    Message::notification(method, Value::Null)
}

pub fn call(id: i64) -> Message {
    Message::request(
        id,
        "tools/call",
        json!({"name": "t", "_meta": {"progressToken": id}}),
    )
}

pub fn result(id: i64, result: Value) -> Message {
    call(id).answer(result)
}

pub fn done(id: i64) -> Message {
    result(id, json!({}))
}

pub fn cancel(id: i64) -> Message {
    Message::cancellation(&id.into())
}

pub fn progress(id: i64, amount: u64) -> Message {
    call(id).progress(amount).unwrap()
}

/// Sets the field at a path of keys.
pub fn with(mut message: Message, path: &[&str], value: Value) -> Message {
    *path
        .iter()
        .fold(&mut message.0, |value, key| &mut value[*key]) = value;
    message
}

pub fn stateless(request: Message) -> Message {
    let request = with(request, &["params", "_meta", META_CAPABILITIES], json!({}));
    with(
        request,
        &["params", "_meta", META_VERSION],
        json!(STATELESS_REVISION),
    )
}

#[derive(Default)]
pub struct Talk {
    conversation: Conversation,
    link: usize,
    pub monitor: Monitor,
}

impl Talk {
    pub fn verdict(&self) -> Verdict {
        self.monitor.check(self.conversation.clone())
    }

    pub fn configure(&mut self, change: impl FnOnce(Monitor) -> Monitor) -> &mut Talk {
        self.monitor = change(self.monitor.clone());
        self
    }

    pub fn frame(&mut self, from: Side, envelope: Envelope, payload: Payload) -> &mut Talk {
        let now = self.conversation.end;
        let number = self
            .conversation
            .record(now, from, self.link, (envelope, payload));
        self.deliver(number)
    }

    pub fn deliver(&mut self, number: usize) -> &mut Talk {
        let now = self.conversation.end;
        self.conversation.mark_delivered(number, now);
        self.conversation.frames[number].read = Some(now);
        self
    }

    /// The last frame is still on its way.
    pub fn in_flight(&mut self) -> &mut Talk {
        self.conversation.frames.last_mut().unwrap().delivered = None;
        self.unread()
    }

    /// The last frame has arrived, but nothing shows that it was read.
    pub fn unread(&mut self) -> &mut Talk {
        self.conversation.frames.last_mut().unwrap().read = None;
        self
    }

    pub fn wait(&mut self, millis: u64) -> &mut Talk {
        self.conversation.end += Duration::from_millis(millis);
        self
    }

    pub fn client(&mut self, message: Message) -> &mut Talk {
        self.frame(Client, Envelope::Line, Payload::Single(message))
    }

    pub fn server(&mut self, message: Message) -> &mut Talk {
        self.frame(Server, Envelope::Line, Payload::Single(message))
    }

    pub fn close(&mut self, side: Side) -> &mut Talk {
        self.frame(side, Envelope::Closed, Payload::Empty)
    }

    /// Frames 0 to 2.
    pub fn greet_as(&mut self, version: &str) -> &mut Talk {
        self.client(initialize(version))
            .server(welcome(version))
            .client(note(INITIALIZED))
    }

    pub fn greet(&mut self) -> &mut Talk {
        self.greet_as(SESSION_REVISION)
    }

    /// Proves the server to be a stateless one.
    pub fn discover(&mut self) -> &mut Talk {
        let versions = json!({"supportedVersions": [STATELESS_REVISION]});
        self.client(stateless(request(0, DISCOVER)))
            .server(result(0, versions))
    }

    pub fn on(&mut self, link: usize) -> &mut Talk {
        self.link = link;
        self
    }

    pub fn http(
        &mut self,
        method: &str,
        fields: &[(&str, &str)],
        body: Option<Message>,
    ) -> &mut Talk {
        let envelope = Envelope::Request {
            method: method.into(),
            path: "/mcp".into(),
            headers: Headers::from(fields),
        };
        self.frame(
            Client,
            envelope,
            body.map_or(Payload::Empty, Payload::Single),
        )
    }

    pub fn respond(
        &mut self,
        status: u16,
        fields: &[(&str, &str)],
        body: Option<Message>,
    ) -> &mut Talk {
        let headers = Headers::from(fields);
        let payload = body.map_or(Payload::Empty, Payload::Single);
        self.frame(Server, Envelope::Response { status, headers }, payload)
    }

    pub fn post(&mut self, message: Message) -> &mut Talk {
        self.http("POST", &[ACCEPT, SESSION, VERSION], Some(message))
    }

    pub fn status(&mut self, status: u16) -> &mut Talk {
        self.respond(status, &[], None)
    }

    pub fn json(&mut self, message: Message) -> &mut Talk {
        self.respond(200, &[JSON], Some(message))
    }

    pub fn open_session(&mut self, id: &str) -> &mut Talk {
        self.http("POST", &[ACCEPT], Some(initialize(SESSION_REVISION)));
        self.respond(
            200,
            &[JSON, (SESSION.0, id)],
            Some(welcome(SESSION_REVISION)),
        )
    }

    pub fn greet_http(&mut self) -> &mut Talk {
        self.open_session(SESSION.1)
            .post(note(INITIALIZED))
            .status(202)
    }

    /// Posts a call on the link of its id, and primes its stream with event `{id}/0`.
    pub fn stream_call(&mut self, id: i64) -> &mut Talk {
        self.on(id as usize)
            .post(call(id))
            .respond(200, &[EVENTS], None);
        let (id, retry) = (Some(format!("{id}/0")), Some(Duration::from_millis(500)));
        self.frame(Server, Envelope::Event { id, retry }, Payload::Empty)
    }

    pub fn event(&mut self, id: &str, message: Message) -> &mut Talk {
        let (id, retry) = (Some(id.to_owned()), None);
        self.frame(
            Server,
            Envelope::Event { id, retry },
            Payload::Single(message),
        )
    }

    pub fn end_stream(&mut self) -> &mut Talk {
        self.frame(Server, Envelope::StreamEnd, Payload::Empty)
    }

    pub fn cut(&mut self) -> &mut Talk {
        self.frame(Server, Envelope::Cut, Payload::Empty)
    }

    pub fn get(&mut self, after: Option<&str>) -> &mut Talk {
        let mut fields = vec![ACCEPT, SESSION, VERSION];
        fields.extend(after.map(|id| ("last-event-id", id)));
        self.on(9)
            .http("GET", &fields, None)
            .respond(200, &[EVENTS], None)
    }
}
