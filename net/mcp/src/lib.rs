//! A test kit for clients and servers of the Model Context Protocol, on the dejasim simulator.
//!
//! It works on bytes, so any implementation can be tested unmodified, over a pipe, a child's stdio
//! or streamable HTTP. Start with [`Battery`], or with [`Wire`] for a test of your own.
//!
//! | Module | Job | Public names |
//! |---|---|---|
//! | `battery` | ready scenarios for a server or a client | [`Battery`], [`Scenario`], [`Promise`], [`Finding`] |
//! | `wire` | sits between two ends, records and injects faults | [`Wire`], [`Fault`], [`Frames`], [`Stream`] |
//! | `peer` | a scripted end | [`Peer`], [`HttpConnection`] |
//! | `monitor` | the rules of the protocol | [`Monitor`], [`Rule`], [`Verdict`], [`Violation`] |
//! | `conversation`, `diagram` | the record, and its sequence diagram | [`Conversation`], [`Frame`] |
//! | `framing` | lines, HTTP/1.1 and server-sent events | |
//! | `message` | JSON-RPC | [`Message`], [`Id`], [`Side`] |
//! | `tasks` | tasks that end together | |
#![forbid(unsafe_code)]

mod battery;
mod conversation;
mod diagram;
mod framing;
mod message;
mod monitor;
mod peer;
mod tasks;
mod wire;

pub use battery::{Battery, Broken, Call, Check, Error, Finding, Promise, Scenario};
pub use battery::{TestedClient, TestedServer};
pub use conversation::{Conversation, Delivery, Envelope, Frame, Headers, Payload};
pub use message::{Id, Message, SESSION_REVISION, STATELESS_REVISION, Side};
pub use monitor::{Level, Monitor, Rule, Verdict, Violation};
pub use peer::{HttpConnection, Peer};
pub use serde_json::{Value, json};
pub use wire::{Fault, Frames, Injected, Stream, Wire};
