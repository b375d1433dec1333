//! The client's table of calls that wait for an answer.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use futures::channel::mpsc;
use serde::Deserialize;
use serde_json::{Value, json};

use super::connection::Outbox;
use super::message::{Answer, Id, Message};
use super::{Bug, Error, RpcError};

/// How far a tool has come.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Progress {
    /// It grows with each report.
    pub progress: f64,
    /// What it will reach, if that is known.
    pub total: Option<f64>,
}

/// How many answers a client has read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Answers {
    /// Those whose call was still waiting.
    pub in_time: u64,
    /// Those whose call had timed out or been dropped.
    pub late: u64,
}

pub(super) enum Update {
    Progress(Progress),
    Answer(Answer),
}

pub(super) struct Calls {
    pub outbox: Outbox,
    pub answers: Cell<Answers>,
    waiting: RefCell<BTreeMap<Id, mpsc::UnboundedSender<Update>>>,
    last_id: Cell<i64>,
    /// Why the session ended, once it has.
    ended: RefCell<Option<Error>>,
    bug: Option<Bug>,
}

impl Calls {
    pub fn new(outbox: Outbox, bug: Option<Bug>) -> Calls {
        Calls {
            outbox,
            answers: Cell::default(),
            waiting: RefCell::default(),
            last_id: Cell::new(0),
            ended: RefCell::default(),
            bug,
        }
    }

    /// Sends a request. Its id serves as its progress token too.
    pub fn begin(
        &self,
        method: &'static str,
        mut params: Value,
        wants_progress: bool,
    ) -> Result<Call<'_>, Error> {
        if let Some(error) = self.ended.borrow().clone() {
            return Err(error);
        }
        let id = self.next_id();
        if wants_progress {
            params["_meta"] = json!({ "progressToken": id });
        }
        let (sender, updates) = mpsc::unbounded();
        self.waiting.borrow_mut().insert(id.clone(), sender);
        self.outbox.request(id.clone(), method, params);
        Ok(Call {
            calls: self,
            id,
            method,
            updates,
        })
    }

    fn next_id(&self) -> Id {
        if self.bug == Some(Bug::ReusedId) {
            // The bug: an id that nobody waits on may still have an answer on its way.
            let waiting = self.waiting.borrow();
            return (1..)
                .map(Id::Number)
                .find(|id| !waiting.contains_key(id))
                .expect("some id is free");
        }
        self.last_id.update(|id| id + 1);
        Id::Number(self.last_id.get())
    }

    /// Deals with a message from the server.
    pub fn receive(&self, message: Message) {
        match message {
            Message::Response { id, answer } => {
                let mut answers = self.answers.get();
                match id.and_then(|id| self.waiting.borrow_mut().remove(&id)) {
                    Some(call) => {
                        answers.in_time += 1;
                        _ = call.unbounded_send(Update::Answer(answer));
                    }
                    None => answers.late += 1,
                }
                self.answers.set(answers);
            }
            Message::Notification { method, params } => {
                if method == "notifications/progress"
                    && let Ok(token) = Id::deserialize(&params["progressToken"])
                    && let Ok(progress) = Progress::deserialize(&params)
                    && let Some(call) = self.waiting.borrow().get(&token)
                {
                    _ = call.unbounded_send(Update::Progress(progress));
                }
            }
            Message::Request { id, method, .. } => {
                let answer = if method == "ping" {
                    Ok(json!({}))
                } else {
                    Err(RpcError::no_such_method(&method))
                };
                self.outbox.respond(Some(id), answer);
            }
        }
    }

    /// Fails the calls that wait, and all later ones. The first reason stands.
    pub fn end(&self, why: Error) {
        self.ended.borrow_mut().get_or_insert(why);
        self.waiting.take();
        self.outbox.close();
    }

    pub fn why_ended(&self) -> Error {
        self.ended.borrow().clone().unwrap_or(Error::Closed)
    }
}

/// A request that was sent. Dropping it unanswered cancels it.
pub(super) struct Call<'a> {
    calls: &'a Calls,
    id: Id,
    method: &'static str,
    /// It ends if the session does.
    pub updates: mpsc::UnboundedReceiver<Update>,
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        let mut waiting = self.calls.waiting.borrow_mut();
        if waiting
            .get(&self.id)
            .is_some_and(|call| call.is_connected_to(&self.updates))
        {
            waiting.remove(&self.id);
            // The protocol forbids cancelling the handshake.
            if self.method != "initialize" {
                self.calls
                    .outbox
                    .notify("notifications/cancelled", json!({ "requestId": self.id }));
            }
        }
    }
}
