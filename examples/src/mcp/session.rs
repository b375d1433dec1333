//! What the server does with each message.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use dejasim::task::{AbortHandle, Builder};
use futures::AsyncRead;
use serde::Deserialize;
use serde_json::{Value, json};

use super::activity::Activity;
use super::connection::{Inbox, Outbox};
use super::message::{Answer, Id, Message};
use super::{Bug, Error, RpcError, Server, ToolCall, VERSIONS};

pub(super) struct Session {
    pub activity: Rc<Activity>,
    server: Server,
    outbox: Outbox,
    initialized: Cell<bool>,
    running: RefCell<BTreeMap<Id, Running>>,
}

/// A call that has not been answered. Dropping this stops it, and nothing more is sent for it.
struct Running {
    tool: AbortHandle,
    wanted: Rc<Cell<bool>>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.wanted.set(false);
        self.tool.abort();
    }
}

impl Session {
    pub fn new(server: Server, outbox: Outbox) -> Rc<Session> {
        Rc::new(Session {
            activity: Activity::new(),
            server,
            outbox,
            initialized: Cell::new(false),
            running: RefCell::default(),
        })
    }

    /// Stops the running calls, and closes the output.
    pub fn end(&self) {
        self.running.take();
        self.outbox.close();
    }

    /// Deals with messages until the client closes its output.
    pub async fn read(self: Rc<Self>, mut inbox: Inbox<impl AsyncRead>) -> Result<(), Error> {
        while let Some(message) = inbox.next().await? {
            match message {
                Ok(Message::Request { id, method, params })
                    if method == "tools/call" && self.initialized.get() =>
                {
                    if let Err(error) = self.start_call(id.clone(), params) {
                        self.outbox.respond(Some(id), Err(error));
                    }
                }
                message => self.deal_at_once(message),
            }
        }
        Ok(())
    }

    fn deal_at_once(&self, message: Result<Message, RpcError>) {
        let _busy = self.activity.begin();
        match message {
            Ok(Message::Request { id, method, params }) => {
                self.outbox.respond(Some(id), self.answer(&method, &params))
            }
            Ok(Message::Notification { method, params }) if method == "notifications/cancelled" => {
                // The call may have ended already, as its answer can cross the cancellation.
                if let Ok(id) = Id::deserialize(&params["requestId"]) {
                    self.running.borrow_mut().remove(&id);
                }
            }
            Ok(Message::Notification { .. } | Message::Response { .. }) => {}
            Err(error) => self.outbox.respond(None, Err(error)),
        }
    }

    fn answer(&self, method: &str, params: &Value) -> Answer {
        match (method, self.initialized.get()) {
            ("ping", _) => Ok(json!({})),
            ("initialize", false) => {
                self.initialized.set(true);
                let asked = VERSIONS
                    .iter()
                    .find(|&version| params["protocolVersion"] == *version);
                Ok(json!({
                    "protocolVersion": asked.unwrap_or(&VERSIONS[0]),
                    "capabilities": { "tools": {} },
                    "serverInfo": { "name": "example-server", "version": "1.0.0" },
                }))
            }
            ("initialize", true) | ("tools/list" | "tools/call", false) => Err(RpcError::new(
                RpcError::INVALID_REQUEST,
                "a session begins with one initialize request",
            )),
            ("tools/list", true) => {
                let describe = |name| json!({ "name": name, "inputSchema": { "type": "object" } });
                Ok(json!({ "tools": self.server.tools.keys().map(describe).collect::<Vec<_>>() }))
            }
            _ => Err(RpcError::no_such_method(method)),
        }
    }

    fn start_call(self: &Rc<Self>, id: Id, mut params: Value) -> Result<(), RpcError> {
        // The bug: until the responder first runs, the session looks idle with a request in hand.
        let busy = (self.server.bug != Some(Bug::EarlyExpiry)).then(|| self.activity.begin());
        if self.running.borrow().contains_key(&id) {
            return Err(RpcError::new(
                RpcError::INVALID_REQUEST,
                "a running call has this id",
            ));
        }
        let name = &params["name"];
        let (name, tool) = (name
            .as_str()
            .and_then(|name| self.server.tools.get_key_value(name)))
        .ok_or_else(|| {
            RpcError::new(RpcError::INVALID_PARAMS, format!("there is no tool {name}"))
        })?;
        let wanted = Rc::new(Cell::new(true));
        let call = ToolCall {
            progress_token: Id::deserialize(&params["_meta"]["progressToken"]).ok(),
            arguments: params["arguments"].take(),
            outbox: self.outbox.clone(),
            wanted: wanted.clone(),
        };

        // The tool has a task to itself, so that its panic becomes an answer.
        let tool = tool.clone();
        let tool = Builder::new()
            .name(format!("tool {name}"))
            .spawn(async move { tool(call).await });
        let running = Running {
            tool: tool.abort_handle(),
            wanted: wanted.clone(),
        };
        self.running.borrow_mut().insert(id.clone(), running);

        let session = self.clone();
        Builder::new().name("responder").spawn(async move {
            let _busy = busy.unwrap_or_else(|| session.activity.begin());
            let answer = match tool.await {
                Ok(result) => Ok(tool_result(result)),
                Err(panic) => Err(RpcError::new(RpcError::INTERNAL, panic)),
            };
            if wanted.get() {
                session.running.borrow_mut().remove(&id);
                session.outbox.respond(Some(id), answer);
            }
        });
        Ok(())
    }
}

fn tool_result(result: Result<String, String>) -> Value {
    let (Ok(text) | Err(text)) = &result;
    json!({ "content": [{ "type": "text", "text": text }], "isError": result.is_err() })
}
