//! A scripted server's transport over streamable HTTP.

use super::{Incoming, Mailbox, Outgoing};
use crate::framing::{FRAME_BYTES_MAX, Framing, PieceReader, events, http};
use crate::message::{INITIALIZE, PROGRESS};
use crate::{Envelope, Headers, Message, Payload, Side};
use dejasim_net::{TcpListener, TcpStream};
use futures::channel::mpsc::{self, UnboundedSender};
use futures::future::{join, select};
use futures::{AsyncReadExt, AsyncWriteExt, StreamExt};
use serde_json::json;
use std::{cell::RefCell, collections::BTreeSet, pin::pin, rc::Rc, time::Duration};

/// How long a client is told to wait before it resumes a stream.
const RETRY: Duration = Duration::from_millis(100);

/// The bytes for one connection.
type Outlet = UnboundedSender<Vec<u8>>;

/// An event stream. Its events have the id `stream/index`.
struct EventStream {
    /// The request as the script got it. Absent for the standalone stream.
    request: Option<Message>,
    /// The request as it was sent, if the script got it under another id and token.
    original: Option<Message>,
    resumable: bool,
    chunks: Vec<Vec<u8>>,
    ended: bool,
    outlet: Outlet,
}

struct Server {
    sessions_opened: usize,
    sessions: BTreeSet<String>,
    streams: Vec<EventStream>,
    incoming: UnboundedSender<Incoming>,
}

pub(super) async fn run(listener: TcpListener, mut mailbox: Mailbox) {
    let server = Rc::new(RefCell::new(Server {
        sessions_opened: 0,
        sessions: BTreeSet::new(),
        streams: Vec::new(),
        incoming: mailbox.incoming,
    }));
    let accept = async {
        while let Ok((connection, _)) = listener.accept().await {
            (mailbox.tasks).spawn("scripted MCP connection", serve(connection, server.clone()));
        }
    };
    let send = async {
        while let Some(outgoing) = mailbox.outgoing.next().await {
            server.borrow_mut().send(outgoing);
        }
    };
    select(pin!(accept), pin!(send)).await;
    for stream in server
        .borrow_mut()
        .streams
        .iter()
        .filter(|stream| !stream.ended)
    {
        stream.outlet.close_channel();
    }
    server.borrow_mut().sessions.clear();
}

async fn serve(connection: TcpStream, server: Rc<RefCell<Server>>) {
    let (source, mut sink) = connection.split();
    let (outlet, mut queued) = mpsc::unbounded::<Vec<u8>>();
    let receive = async {
        let mut frames = PieceReader::new(source, Framing::Http, Side::Client, FRAME_BYTES_MAX);
        while let Some((
            Envelope::Request {
                method, headers, ..
            },
            body,
        )) = frames.next_frame().await
        {
            if let Some(status) = server
                .borrow_mut()
                .handle(&method, &headers, &body, &outlet)
            {
                _ = outlet.unbounded_send(http::encode_status(status));
            }
        }
        outlet.close_channel();
    };
    let send = async {
        while let Some(bytes) = queued.next().await {
            sink.write_all(&bytes).await?;
        }
        sink.close().await
    };
    _ = join(receive, send).await;
}

fn write_head(outlet: &Outlet, mut headers: Headers) {
    headers.add("content-type", "text/event-stream");
    _ = outlet.unbounded_send(http::encode("HTTP/1.1 200 OK", &headers, None));
}

impl Server {
    /// Returns the status, unless the response is an event stream.
    fn handle(
        &mut self,
        method: &str,
        headers: &Headers,
        body: &Payload,
        outlet: &Outlet,
    ) -> Option<u16> {
        let session = headers.session();
        if session.is_some_and(|session| !self.sessions.contains(session)) {
            return Some(404);
        }
        let message = match (method, session, body) {
            ("POST", _, Payload::Single(message)) => message,
            ("POST", ..) => return Some(400),
            ("DELETE", Some(session), _) => return self.sessions.take(session).map(|_| 200),
            ("GET", Some(_), _) => {
                return match headers.get("last-event-id") {
                    Some(last_event) => self.resume(last_event, outlet).is_none().then_some(400),
                    None => self.open(None, Headers::default(), outlet),
                };
            }
            _ => return Some(405),
        };
        let alias = self.alias(message);
        let shown = alias.as_ref().unwrap_or(message);
        _ = self
            .incoming
            .unbounded_send(Incoming::Message(shown.clone()));
        if !message.is_request() {
            return Some(202);
        }
        let mut headers = Headers::default();
        if message.is(INITIALIZE) {
            self.sessions_opened += 1;
            let session = format!("session-{}", self.sessions_opened);
            headers.add("mcp-session-id", &session);
            self.sessions.insert(session);
        }
        self.open(Some(shown.clone()), headers, outlet);
        self.streams.last_mut()?.original = alias.and(Some(message.clone()));
        None
    }

    /// Sessions may use the same id or token at once, and the script's replies must tell them apart.
    fn alias(&self, message: &Message) -> Option<Message> {
        let open = self.streams.iter().filter(|stream| !stream.ended);
        let clashes = |other: &Message| {
            other.id() == message.id()
                || (other.token().is_some() && other.token() == message.token())
        };
        if !message.is_request()
            || !open
                .filter_map(|stream| stream.request.as_ref())
                .any(clashes)
        {
            return None;
        }
        let (mut alias, name) = (
            message.clone(),
            json!(format!("stream {}", self.streams.len())),
        );
        if let Some(token) = alias.0.pointer_mut("/params/_meta/progressToken") {
            *token = name.clone();
        }
        alias.0["id"] = name;
        Some(alias)
    }

    fn open(&mut self, request: Option<Message>, headers: Headers, outlet: &Outlet) -> Option<u16> {
        write_head(outlet, headers);
        let resumable = !request.as_ref().is_some_and(Message::is_stateless);
        self.streams.push(EventStream {
            request,
            original: None,
            resumable,
            chunks: Vec::new(),
            ended: false,
            outlet: outlet.clone(),
        });
        if resumable {
            self.emit(self.streams.len() - 1, None);
        }
        None
    }

    fn resume(&mut self, last_event: &str, outlet: &Outlet) -> Option<()> {
        let (stream, index) = last_event.split_once('/')?;
        let stream = self.streams.get_mut(stream.parse::<usize>().ok()?)?;
        let missed = stream
            .chunks
            .get(index.parse::<usize>().ok()?..)?
            .iter()
            .skip(1);
        write_head(outlet, Headers::default());
        missed.for_each(|chunk| _ = outlet.unbounded_send(chunk.clone()));
        stream.outlet = outlet.clone();
        Some(())
    }

    fn emit(&mut self, number: usize, message: Option<&Message>) {
        let stream = &mut self.streams[number];
        let id = stream
            .resumable
            .then(|| format!("{number}/{}", stream.chunks.len()));
        let retry = message.is_none().then_some(RETRY);
        let mut chunks = vec![http::chunk(
            events::encode(id.as_deref(), retry, message).as_bytes(),
        )];
        if stream.request.is_some() && message.is_some_and(Message::is_answer) {
            stream.ended = true;
            chunks.push(http::LAST_CHUNK.to_vec());
        }
        _ = stream.outlet.unbounded_send(chunks.concat());
        stream.chunks.extend(chunks);
    }

    /// A message that concerns no open request goes on the standalone stream, or else the latest.
    fn send(&mut self, outgoing: Outgoing) {
        let latest = |test: &dyn Fn(&Option<Message>) -> bool| {
            (self.streams.iter()).rposition(|stream| !stream.ended && test(&stream.request))
        };
        let mut message = match outgoing {
            Outgoing::Message(message) => message,
            Outgoing::Bytes(bytes) => {
                if let Some(number) = latest(&|_| true).filter(|_| !bytes.is_empty()) {
                    _ = self.streams[number]
                        .outlet
                        .unbounded_send(http::chunk(&bytes));
                }
                return;
            }
        };
        let concerns = |request: &Message| match message.is(PROGRESS) {
            true => request.token() == message.token(),
            false => message.is_answer() && request.id() == message.id(),
        };
        let own = latest(&|request| request.as_ref().is_some_and(concerns));
        match own.and_then(|number| self.streams[number].original.as_ref()) {
            Some(original) if message.is_answer() => message.0["id"] = original["id"].clone(),
            Some(original) => {
                message.0["params"]["progressToken"] = json!(original.meta("progressToken"))
            }
            None => {}
        }
        let stream = own
            .or_else(|| latest(&Option::is_none))
            .or_else(|| latest(&|_| true));
        if let Some(number) = stream {
            self.emit(number, Some(&message));
        }
    }
}
