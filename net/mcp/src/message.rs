//! JSON-RPC messages, kept as the JSON that was sent so that invalid ones can be shown too.

use serde_json::{Value, json};
use std::{fmt, ops::Deref};

/// The last revision with a handshake and sessions.
pub const SESSION_REVISION: &str = "2025-11-25";
/// The revision in which every request stands alone.
pub const STATELESS_REVISION: &str = "2026-07-28";

pub(crate) const META_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const META_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub(crate) const META_SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

pub(crate) const INITIALIZE: &str = "initialize";
pub(crate) const INITIALIZED: &str = "notifications/initialized";
pub(crate) const CANCELLED: &str = "notifications/cancelled";
pub(crate) const PROGRESS: &str = "notifications/progress";
pub(crate) const DISCOVER: &str = "server/discover";
pub(crate) const PING: &str = "ping";

pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
pub(crate) const INVALID_PARAMS: i64 = -32602;
pub(crate) const UNSUPPORTED_VERSION: i64 = -32022;

/// One end of a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    /// The end that opens the conversation.
    Client,
    /// The end that offers tools, prompts and resources.
    Server,
}

impl Side {
    /// The opposite end.
    pub fn other(self) -> Side {
        match self {
            Side::Client => Side::Server,
            Side::Server => Side::Client,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Side::Client => "client",
            Side::Server => "server",
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A request id or a progress token. `1` and `"1"` differ.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Id {
    /// An integer.
    Number(i128),
    /// A string.
    Text(String),
}

impl Id {
    /// Reads an id, which is `None` unless the value is a string or an integer.
    pub fn of(value: &Value) -> Option<Id> {
        match value {
            Value::String(text) => Some(Id::Text(text.clone())),
            _ => (value.as_i64().map(i128::from))
                .or(value.as_u64().map(i128::from))
                .map(Id::Number),
        }
    }

    fn to_json(&self) -> Value {
        match self {
            Id::Number(number) => json!(number),
            Id::Text(text) => json!(text),
        }
    }
}

impl From<i64> for Id {
    fn from(number: i64) -> Id {
        Id::Number(number.into())
    }
}

impl From<&str> for Id {
    fn from(text: &str) -> Id {
        Id::Text(text.to_owned())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Id::Number(number) => write!(f, "#{number}"),
            Id::Text(text) => write!(f, "#{text:?}"),
        }
    }
}

/// Any JSON value that was sent as a message. It dereferences to the value.
#[derive(Clone, Debug, PartialEq)]
pub struct Message(pub Value);

impl Message {
    /// A request. `Value::Null` leaves the parameters out.
    pub fn request(id: impl Into<Id>, method: &str, params: Value) -> Message {
        let mut message = Message::notification(method, params);
        message.0["id"] = id.into().to_json();
        message
    }

    /// A notification. `Value::Null` leaves the parameters out.
    pub fn notification(method: &str, params: Value) -> Message {
        let mut message = json!({"jsonrpc": "2.0", "method": method});
        if !params.is_null() {
            message["params"] = params;
        }
        Message(message)
    }

    /// The cancellation of a request.
    pub fn cancellation(id: &Id) -> Message {
        Message::notification(CANCELLED, json!({"requestId": id.to_json()}))
    }

    /// The successful answer to this request.
    pub fn answer(&self, result: Value) -> Message {
        Message(json!({"jsonrpc": "2.0", "id": self["id"], "result": result}))
    }

    /// An error in answer to this request.
    pub fn refusal(&self, code: i64, text: &str) -> Message {
        let error = json!({"code": code, "message": text});
        Message(json!({"jsonrpc": "2.0", "id": self["id"], "error": error}))
    }

    /// A report of progress on this request, if it asked for reports.
    pub fn progress(&self, progress: u64) -> Option<Message> {
        let token = self.meta("progressToken")?;
        let params = json!({"progressToken": token, "progress": progress});
        Some(Message::notification(PROGRESS, params))
    }

    /// The method of a request or notification.
    pub fn method(&self) -> Option<&str> {
        self["method"].as_str()
    }

    /// The id, if it is a valid one.
    pub fn id(&self) -> Option<Id> {
        Id::of(&self["id"])
    }

    /// Whether this has a method and an id.
    pub fn is_request(&self) -> bool {
        self.method().is_some() && self.get("id").is_some()
    }

    /// Whether this is a result or an error.
    pub fn is_answer(&self) -> bool {
        self.get("method").is_none() && (self.get("result").or(self.get("error"))).is_some()
    }

    /// Whether this is the answer to the request with that id.
    pub fn answers(&self, id: &Id) -> bool {
        self.is_answer() && self.id().as_ref() == Some(id)
    }

    /// The code of an error.
    pub fn error_code(&self) -> Option<i64> {
        self["error"]["code"].as_i64()
    }

    pub(crate) fn is(&self, method: &str) -> bool {
        self.method() == Some(method)
    }

    pub(crate) fn meta(&self, key: &str) -> Option<&Value> {
        self["params"]["_meta"].get(key)
    }

    /// The token that a request offers, or that a progress notification names.
    pub(crate) fn token(&self) -> Option<Id> {
        match self.is(PROGRESS) {
            true => Id::of(&self["params"]["progressToken"]),
            false => Id::of(self.meta("progressToken")?),
        }
    }

    /// The request that a cancellation names.
    pub(crate) fn cancelled_id(&self) -> Option<Id> {
        Id::of(&self["params"]["requestId"]).filter(|_| self.is(CANCELLED))
    }

    /// Whether this request belongs to the stateless revision by its own word.
    pub(crate) fn is_stateless(&self) -> bool {
        let version = self.meta(META_VERSION).and_then(Value::as_str);
        let has_sessions = |version| ("2024-11-05"..=SESSION_REVISION).contains(&version);
        self.is(DISCOVER) || (!self.is(INITIALIZE) && version.is_some_and(|v| !has_sessions(v)))
    }
}

impl Deref for Message {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl From<Value> for Message {
    fn from(value: Value) -> Message {
        Message(value)
    }
}

/// A one-line summary, such as `tools/call #3 "search"`. The alternate form is the JSON.
impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() || !(self.is_answer() || self.method().is_some()) {
            return write!(f, "{}", self.0);
        }
        let params = &self["params"];
        match self.method() {
            Some(CANCELLED) => return write!(f, "{CANCELLED} #{}", params["requestId"]),
            Some(PROGRESS) => {
                let (progress, token) = (&params["progress"], &params["progressToken"]);
                return write!(f, "{PROGRESS} {progress} for token {token}");
            }
            Some(method) => write!(f, "{}", method.escape_debug())?,
            None if self.get("error").is_some() => write!(f, "error {}", self["error"]["code"])?,
            None => f.write_str("result")?,
        }
        if let Some(id) = self.get("id") {
            write!(f, " #{id}")?;
        }
        let version = || (params.get("protocolVersion")).or(self["result"].get("protocolVersion"));
        match (params.get("name").or_else(version)).or(self["error"].get("message")) {
            Some(detail) => write!(f, " {detail}"),
            None => Ok(()),
        }
    }
}
