//! Sorts the frames of a conversation into sessions, calls and HTTP exchanges.

use crate::message::{INITIALIZE, INITIALIZED, META_SUBSCRIPTION, PROGRESS};
use crate::{Conversation, Envelope, Frame, Headers, Id, Message, Side};
use std::collections::{BTreeMap, VecDeque};

/// A message in its place.
#[derive(Clone, Copy)]
pub(super) struct Sent<'a> {
    pub message: &'a Message,
    pub frame: &'a Frame,
    pub session: usize,
    /// Whether the stateless revision governs it.
    pub stateless: bool,
    /// The call that it opens, answers, cancels or reports on.
    pub call: Option<usize>,
    pub exchange: Option<usize>,
}

/// A request, and all that was said about it.
pub(super) struct Call<'a> {
    pub request: Sent<'a>,
    pub answer: Option<Sent<'a>>,
    pub cancellation: Option<Sent<'a>>,
    /// Its progress, and the notifications of a subscription.
    pub reports: Vec<Sent<'a>>,
    /// The last call before it with the same id.
    pub same_id: Option<usize>,
    /// The last call before it with the same progress token.
    pub same_token: Option<usize>,
}

/// One connection of lines, or the HTTP exchanges that follow one `initialize`.
#[derive(Default)]
pub(super) struct Session<'a> {
    pub initialize: Option<usize>,
    pub initialized: Option<Sent<'a>>,
    /// The id that the server gave it, and the response that did.
    pub issued: Option<(&'a str, &'a Frame)>,
    /// Whether it began before the watching did.
    pub joined_late: bool,
    stateless: bool,
}

/// An HTTP request and its response.
pub(super) struct Exchange<'a> {
    pub request: &'a Frame,
    pub method: &'a str,
    pub headers: &'a Headers,
    pub session: usize,
    pub stateless: bool,
    pub call: Option<usize>,
    pub response: Option<(&'a Frame, u16, &'a Headers)>,
    pub events: Vec<&'a Frame>,
    /// The end of its event stream, or of the connection under it.
    pub end: Option<&'a Frame>,
    /// The event that its `Last-Event-ID` names.
    pub resumes: Option<&'a Frame>,
    /// The exchange that opened its stream: itself, unless it resumes one.
    pub stream: usize,
}

impl Exchange<'_> {
    pub fn status(&self) -> Option<u16> {
        self.response.map(|(_, status, _)| status)
    }

    pub fn succeeded(&self) -> bool {
        matches!(self.status(), Some(200..300))
    }

    pub fn initializes(&self) -> bool {
        let messages = self.request.payload.messages();
        messages.iter().any(|message| message.is(INITIALIZE))
    }
}

type Key = (usize, Side, Id);

#[derive(Default)]
pub(super) struct Index<'a> {
    pub frames: &'a [Frame],
    pub end: std::time::Duration,
    /// Every message, without the replays of one.
    pub sent: Vec<Sent<'a>>,
    pub calls: Vec<Call<'a>>,
    pub sessions: Vec<Session<'a>>,
    pub exchanges: Vec<Exchange<'a>>,
    /// The exchange of each frame that has one, by the frame's number.
    pub exchange_of: BTreeMap<usize, usize>,
    /// The first event with each id in each session.
    pub events: BTreeMap<(usize, &'a str), &'a Frame>,
    pub by_id: BTreeMap<Key, usize>,
    by_token: BTreeMap<Key, usize>,
    session_by_link: BTreeMap<usize, usize>,
    session_by_id: BTreeMap<&'a str, usize>,
    /// The session that a request without a session id belongs to.
    session_latest: Option<usize>,
    /// The exchanges on each connection that await a response, oldest first.
    open: BTreeMap<usize, VecDeque<usize>>,
}

impl<'a> Index<'a> {
    pub fn new(conversation: &'a Conversation) -> Index<'a> {
        let mut index = Index {
            frames: &conversation.frames,
            end: conversation.end,
            ..Index::default()
        };
        for frame in &conversation.frames {
            let exchange = match &frame.envelope {
                Envelope::Line => {
                    let fresh = index.sessions.len();
                    let session = *index.session_by_link.entry(frame.link).or_insert(fresh);
                    if session == fresh {
                        index.sessions.push(Session::default());
                    }
                    index.add_messages(frame, session, None);
                    continue;
                }
                Envelope::Request {
                    method, headers, ..
                } => Some(index.open_exchange(frame, method, headers)),
                _ => index.continue_exchange(frame),
            };
            if let Some(exchange) = exchange {
                index.exchange_of.insert(frame.number, exchange);
                if !index.is_replay(frame, exchange) {
                    index.add_messages(frame, index.exchanges[exchange].session, Some(exchange));
                }
            }
        }
        index
    }

    /// The negotiated revision.
    pub fn version(&self, session: usize) -> Option<&'a str> {
        let answer = self.calls[self.sessions[session].initialize?].answer?;
        answer.message["result"]["protocolVersion"].as_str()
    }

    fn new_session(&mut self) -> usize {
        self.sessions.push(Session::default());
        self.sessions.len() - 1
    }

    fn open_exchange(
        &mut self,
        request: &'a Frame,
        method: &'a str,
        headers: &'a Headers,
    ) -> usize {
        let messages = request.payload.messages();
        let initializes = messages.iter().any(|message| message.is(INITIALIZE));
        let named = headers.session().filter(|_| !initializes);
        let session = match (named, self.session_latest) {
            (Some(id), _) => self.session_by_id.get(id).copied().unwrap_or_else(|| {
                let session = self.new_session();
                self.sessions[session].joined_late = true;
                self.session_by_id.insert(id, session);
                session
            }),
            (None, Some(latest)) if !initializes => latest,
            (None, _) => {
                let session = self.new_session();
                *self.session_latest.insert(session)
            }
        };
        let number = self.exchanges.len();
        let last_event = headers.get("last-event-id");
        let resumes = last_event.and_then(|id| self.events.get(&(session, id)).copied());
        let resumed = resumes.map(|event| &self.exchanges[self.exchange_of[&event.number]]);
        self.exchanges.push(Exchange {
            request,
            method,
            headers,
            session,
            stateless: self.sessions[session].stateless,
            call: resumed.and_then(|resumed| resumed.call),
            response: None,
            events: Vec::new(),
            end: None,
            resumes,
            stream: resumed.map_or(number, |resumed| resumed.stream),
        });
        self.open.entry(request.link).or_default().push_back(number);
        number
    }

    fn continue_exchange(&mut self, frame: &'a Frame) -> Option<usize> {
        let open = self.open.get_mut(&frame.link)?;
        let number = *open.front()?;
        let exchange = &mut self.exchanges[number];
        match &frame.envelope {
            Envelope::Response { status, headers } => {
                exchange.response = Some((frame, *status, headers));
                if let Some(id) = headers.session().filter(|_| exchange.initializes()) {
                    self.sessions[exchange.session].issued = Some((id, frame));
                    self.session_by_id.insert(id, exchange.session);
                }
                if !headers.is_event_stream() {
                    open.pop_front();
                }
            }
            Envelope::Event { .. } => exchange.events.push(frame),
            Envelope::StreamEnd => {
                exchange.end.get_or_insert(frame);
                open.pop_front();
            }
            Envelope::Closed | Envelope::Reset | Envelope::Cut => {
                _ = exchange.end.get_or_insert(frame)
            }
            _ => {}
        }
        Some(number)
    }

    fn is_replay(&mut self, frame: &'a Frame, exchange: usize) -> bool {
        let Envelope::Event { id: Some(id), .. } = &frame.envelope else {
            return false;
        };
        let key = (self.exchanges[exchange].session, id.as_str());
        let first = *self.events.entry(key).or_insert(frame);
        first.number != frame.number && first.payload == frame.payload
    }

    fn add_messages(&mut self, frame: &'a Frame, session: usize, exchange: Option<usize>) {
        for message in frame.payload.messages() {
            let state = &mut self.sessions[session];
            if frame.from == Side::Client && message.is_request() {
                let stands_alone = message.is_stateless() && state.initialize.is_none();
                state.stateless = (state.stateless || stands_alone) && !message.is(INITIALIZE);
            }
            let mut sent = Sent {
                message,
                frame,
                session,
                stateless: state.stateless || message.is_stateless(),
                call: None,
                exchange,
            };
            if message.is(INITIALIZED) {
                state.initialized.get_or_insert(sent);
            }
            match message.id() {
                Some(id) if message.is_request() => self.open_call(&mut sent, id),
                _ => self.continue_call(&mut sent),
            }
            self.sent.push(sent);
        }
    }

    fn open_call(&mut self, request: &mut Sent<'a>, id: Id) {
        let (number, session, from) = (self.calls.len(), request.session, request.frame.from);
        request.call = Some(number);
        if from == Side::Client && request.message.is(INITIALIZE) {
            self.sessions[session].initialize = Some(number);
        }
        if let Some(exchange) = request.exchange.filter(|_| from == Side::Client) {
            self.exchanges[exchange].call = Some(number);
            self.exchanges[exchange].stateless = request.stateless;
        }
        let token = request.message.token();
        self.calls.push(Call {
            request: *request,
            answer: None,
            cancellation: None,
            reports: Vec::new(),
            same_id: self.by_id.insert((session, from, id), number),
            same_token: token
                .and_then(|token| self.by_token.insert((session, from, token), number)),
        });
    }

    fn continue_call(&mut self, sent: &mut Sent<'a>) {
        let (message, from) = (sent.message, sent.frame.from);
        let subscription = message.meta(META_SUBSCRIPTION).and_then(Id::of);
        let (table, caller, key) = match message.cancelled_id() {
            // Only a client makes stateless requests, whichever side cancels them.
            Some(id) if sent.stateless => (&self.by_id, Side::Client, Some(id)),
            Some(id) => (&self.by_id, from, Some(id)),
            None if message.is_answer() => (&self.by_id, from.other(), message.id()),
            None if message.is(PROGRESS) => (&self.by_token, from.other(), message.token()),
            None => (&self.by_id, from.other(), subscription),
        };
        // Clients without a session may share ids, so a response belongs to the request that it came for.
        let own = sent
            .exchange
            .and_then(|exchange| self.exchanges[exchange].call);
        let own = own.filter(|&own| {
            let request = self.calls[own].request;
            let named = match message.is(PROGRESS) {
                true => request.message.token(),
                false => request.message.id(),
            };
            request.frame.from == caller && key.is_some() && named == key
        });
        sent.call = own.or_else(|| table.get(&(sent.session, caller, key?)).copied());
        let Some(call) = sent.call.map(|call| &mut self.calls[call]) else {
            return;
        };
        sent.stateless = call.request.stateless;
        match message.method() {
            None => _ = call.answer.get_or_insert(*sent),
            Some(_) if message.cancelled_id().is_some() => {
                _ = call.cancellation.get_or_insert(*sent)
            }
            Some(_) => call.reports.push(*sent),
        }
    }
}
