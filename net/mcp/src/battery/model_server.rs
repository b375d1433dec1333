//! The server that a client under test meets. Its one tool does what its arguments say.

use super::trial::pause;
use crate::message::*;
use crate::peer::{identity, welcome};
use crate::{Peer, tasks::Tasks};
use dejasim::time::timeout;
use futures::StreamExt;
use futures::channel::mpsc;
use futures::future::{Either, select};
use serde_json::{Value, json};
use std::{pin::pin, time::Duration};

pub(super) const TOOL: &str = "work";
/// How long a slow server keeps a probe waiting, if the client does not give up first.
const SLOW_DISCOVERY: Duration = Duration::from_secs(30);

/// How the server takes `server/discover`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Discovery {
    Answered,
    Refused(i64),
    /// It is refused, but only once the client has gone on without the answer.
    RefusedLate,
}

/// What a call asks of the tool.
#[derive(Clone, Copy, Default)]
pub(super) struct Work {
    /// How long it takes to answer. It never does for `None`.
    pub duration: Option<Duration>,
    pub reports: u64,
    pub report_gap: Duration,
}

impl Work {
    pub fn taking(duration: Duration) -> Work {
        Work {
            duration: Some(duration),
            ..Work::default()
        }
    }

    /// The result echoes `tag`.
    pub fn arguments(self, tag: &str) -> Value {
        let micros = |span: Duration| span.as_micros() as u64;
        let (duration, gap) = (self.duration.map(micros), micros(self.report_gap));
        json!({"tag": tag, "micros": duration, "reports": self.reports, "gap": gap})
    }
}

/// Cancellations are ignored, as they may be, so that the client meets late answers.
pub(super) async fn serve(mut peer: Peer, discovery: Discovery, tasks: Tasks) {
    let (outbox, mut due) = mpsc::unbounded();
    let mut next = None;
    loop {
        let message = match next.take() {
            Some(message) => message,
            None => {
                let event = match select(pin!(peer.receive()), due.next()).await {
                    Either::Left((received, _)) => Either::Left(received),
                    Either::Right((due, _)) => Either::Right(due),
                };
                match event {
                    Either::Left(Some(message)) => message,
                    Either::Right(Some(message)) => {
                        peer.send(message);
                        continue;
                    }
                    _ => return,
                }
            }
        };
        let reply = match (message.method(), discovery) {
            (Some(INITIALIZED), _) => Message::request("are you there", PING, Value::Null),
            _ if !message.is_request() => continue,
            (Some(INITIALIZE), _) => welcome(&message),
            (Some(DISCOVER), Discovery::Answered) => complete(
                &message,
                json!({
                    "supportedVersions": [STATELESS_REVISION],
                    "capabilities": {"tools": {}},
                    "_meta": {"io.modelcontextprotocol/serverInfo": identity()},
                }),
            ),
            (Some(DISCOVER), Discovery::Refused(code)) => message.refusal(code, "not initialized"),
            (Some(DISCOVER), Discovery::RefusedLate) => {
                next = timeout(SLOW_DISCOVERY, peer.receive()).await.ok().flatten();
                message.refusal(METHOD_NOT_FOUND, "no such method")
            }
            (Some(PING), _) => message.answer(json!({})),
            (Some("tools/list"), _) => complete(
                &message,
                json!({"tools": [{"name": TOOL, "inputSchema": {"type": "object"}}]}),
            ),
            (Some("tools/call"), _) => {
                tasks.spawn("scripted MCP tool", work(message, outbox.clone()));
                continue;
            }
            _ => message.refusal(METHOD_NOT_FOUND, "no such method"),
        };
        peer.send(reply);
    }
}

fn complete(request: &Message, mut result: Value) -> Message {
    if request.is_stateless() {
        result["resultType"] = json!("complete");
        if !request.is("tools/call") {
            (result["ttlMs"], result["cacheScope"]) = (json!(0), json!("private"));
        }
    }
    request.answer(result)
}

async fn work(request: Message, outbox: mpsc::UnboundedSender<Message>) {
    let arguments = &request["params"]["arguments"];
    let span = |key: &str| arguments[key].as_u64().map(Duration::from_micros);
    for step in 1..=arguments["reports"].as_u64().unwrap_or(0) {
        pause(span("gap").unwrap_or_default()).await;
        if request
            .progress(step)
            .is_some_and(|report| outbox.unbounded_send(report).is_err())
        {
            return;
        }
    }
    if let Some(duration) = span("micros") {
        pause(duration).await;
        let content = json!({"content": [{"type": "text", "text": arguments["tag"]}]});
        _ = outbox.unbounded_send(complete(&request, content));
    }
}
