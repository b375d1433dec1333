//! A scripted end of a conversation, which sends whatever a test tells it to.

mod http_client;
mod http_server;
mod lines;

pub use http_client::HttpConnection;
pub(crate) use http_client::post_unheard;

use crate::message::*;
use crate::tasks::Tasks;
use dejasim_net::TcpListener;
use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use futures::{AsyncRead, AsyncWrite, StreamExt, channel::oneshot};
use serde_json::{Value, json};
use std::{collections::VecDeque, io, net::SocketAddr};

enum Outgoing {
    Message(Message),
    Bytes(Vec<u8>),
}

enum Incoming {
    Message(Message),
    /// The HTTP exchange of this request ended without an answer.
    Lost(Id),
}

/// The transport's ends of a peer's queues.
struct Mailbox {
    outgoing: UnboundedReceiver<Outgoing>,
    incoming: UnboundedSender<Incoming>,
    tasks: Tasks,
    /// Dropped when the transport has done its work.
    _working: oneshot::Sender<()>,
}

/// A client or server that follows a script, and checks nothing that it sends.
///
/// Sending never waits, and keeps its order. Dropping the peer breaks its connections.
///
/// ```
/// use dejasim_mcp::{Message, Peer, Rule, Wire, json};
///
/// dejasim::Sim::new().run_seed(0, || async {
///     let wire = Wire::new();
///     let (client, server) = wire.pipe();
///     let (mut client, mut server) = (Peer::new(client), Peer::new(server));
///     futures::join!(client.initialize("2025-11-25"), server.accept_handshake());
///
///     let id = client.request("tools/list", json!({}));
///     let request = server.expect("tools/list").await;
///     server.send(request.answer(json!({"tools": []})));
///     server.send(request.answer(json!({"tools": []})));
///     client.answer_to(&id).await.unwrap();
///     client.answer_to(&id).await.unwrap();
///     assert!(wire.verdict().broke(Rule::AnswerMatchesRequest));
/// })
/// .unwrap();
/// ```
pub struct Peer {
    outgoing: UnboundedSender<Outgoing>,
    incoming: UnboundedReceiver<Incoming>,
    /// What came while the script waited for something else.
    backlog: VecDeque<Incoming>,
    requests: i64,
    stateless: bool,
    transport_ended: oneshot::Receiver<()>,
    tasks: Tasks,
}

impl Peer {
    fn with_mailbox() -> (Peer, Mailbox) {
        let ((outgoing, to_send), (received, incoming)) = (mpsc::unbounded(), mpsc::unbounded());
        let (tasks, (_working, transport_ended)) = (Tasks::default(), oneshot::channel());
        let mailbox = Mailbox {
            outgoing: to_send,
            incoming: received,
            tasks: tasks.clone(),
            _working,
        };
        let peer = Peer {
            outgoing,
            incoming,
            backlog: VecDeque::new(),
            requests: 0,
            stateless: false,
            transport_ended,
            tasks,
        };
        (peer, mailbox)
    }

    /// A client or server that speaks in lines, over a pipe or stdio.
    pub fn new(stream: impl AsyncRead + AsyncWrite + 'static) -> Peer {
        let (peer, mailbox) = Peer::with_mailbox();
        peer.tasks
            .spawn("scripted MCP peer", lines::run(stream, mailbox));
        peer
    }

    /// A client of the streamable HTTP endpoint at `path`. It keeps the session id, resumes streams
    /// that break, and ends its session at [`close`](Peer::close).
    pub fn http_client(server: SocketAddr, path: &str) -> Peer {
        let (peer, mailbox) = Peer::with_mailbox();
        let client = http_client::run(server, path.to_owned(), mailbox);
        peer.tasks.spawn("scripted MCP client", client);
        peer
    }

    /// A streamable HTTP server and the address that it got. It gives out session ids, puts
    /// each message on the stream of the request that it concerns, and replays on resumption.
    /// A request whose id or token is in use already reaches the script under a stand-in for both.
    pub fn http_server(address: SocketAddr) -> io::Result<(Peer, SocketAddr)> {
        let listener = TcpListener::bind(address)?;
        let address = listener.local_addr()?;
        let (peer, mailbox) = Peer::with_mailbox();
        peer.tasks
            .spawn("scripted MCP server", http_server::run(listener, mailbox));
        Ok((peer, address))
    }

    /// Sends any JSON as a message.
    pub fn send(&self, message: impl Into<Message>) {
        _ = self
            .outgoing
            .unbounded_send(Outgoing::Message(message.into()));
    }

    /// Sends bytes as they are: on the stream, as the body of a POST, or on the latest event stream.
    pub fn send_bytes(&self, bytes: impl Into<Vec<u8>>) {
        _ = self.outgoing.unbounded_send(Outgoing::Bytes(bytes.into()));
    }

    /// Closes this side's output once all is sent. Messages can still be received.
    pub fn close(&self) {
        self.outgoing.close_channel();
    }

    /// Closes, and waits until all is sent and the other side has closed too.
    pub async fn finish(mut self) {
        self.close();
        while self.receive().await.is_some() {}
        _ = (&mut self.transport_ended).await;
    }

    /// Sends a request with a fresh id. After [`discover`](Peer::discover) it has the `_meta` of
    /// the stateless revision.
    pub fn request(&mut self, method: &str, params: Value) -> Id {
        let request = self.prepare(method, params);
        self.send(request);
        self.requests.into()
    }

    /// Makes the request that [`request`](Peer::request) would send, for a script to spoil.
    pub fn prepare(&mut self, method: &str, params: Value) -> Message {
        self.requests += 1;
        let mut request = Message::request(self.requests, method, params);
        if self.stateless {
            let meta = &mut request.0["params"]["_meta"];
            meta[META_VERSION] = json!(STATELESS_REVISION);
            meta[META_CAPABILITIES] = json!({});
            meta["io.modelcontextprotocol/clientInfo"] = identity();
        }
        request
    }

    /// The next message, or `None` once the other side has closed. Safe to cancel.
    pub async fn receive(&mut self) -> Option<Message> {
        let is_message = |incoming: &Incoming| matches!(incoming, Incoming::Message(_));
        self.take(is_message, false).await
    }

    /// The next request or notification of a method. Other messages stay to be received.
    ///
    /// # Panics
    /// If the other side closes first.
    pub async fn expect(&mut self, method: &str) -> Message {
        let wanted = |incoming: &Incoming| matches!(incoming, Incoming::Message(m) if m.is(method));
        let message = self.take(wanted, method != PING).await;
        message.unwrap_or_else(|| panic!("the other side closed before it sent `{method}`"))
    }

    /// The answer to a request, or `None` once it cannot come. Pings are answered meanwhile, and
    /// other messages stay to be received.
    pub async fn answer_to(&mut self, id: &Id) -> Option<Message> {
        let wanted = |incoming: &Incoming| match incoming {
            Incoming::Message(message) => message.answers(id),
            Incoming::Lost(lost) => lost == id,
        };
        self.take(wanted, true).await
    }

    /// Sends a request and waits for its answer.
    pub async fn call(&mut self, method: &str, params: Value) -> Option<Message> {
        let id = self.request(method, params);
        self.answer_to(&id).await
    }

    /// Does the client's part of the handshake, and returns the server's answer.
    pub async fn initialize(&mut self, version: &str) -> Option<Message> {
        self.stateless = false;
        let params =
            json!({"protocolVersion": version, "capabilities": {}, "clientInfo": identity()});
        let answer = self.call(INITIALIZE, params).await?;
        if answer.get("result").is_some() {
            self.send(Message::notification(INITIALIZED, Value::Null));
        }
        Some(answer)
    }

    /// Turns to the stateless revision, and returns the answer to `server/discover`.
    pub async fn discover(&mut self) -> Option<Message> {
        self.stateless = true;
        self.call(DISCOVER, json!({})).await
    }

    /// Does the part of a server with tools in the handshake, and returns the `initialize` request.
    ///
    /// # Panics
    /// If the client closes first.
    pub async fn accept_handshake(&mut self) -> Message {
        let request = self.expect(INITIALIZE).await;
        self.send(welcome(&request));
        self.expect(INITIALIZED).await;
        request
    }

    async fn take(
        &mut self,
        wanted: impl Fn(&Incoming) -> bool,
        answer_pings: bool,
    ) -> Option<Message> {
        let known = self.backlog.iter().position(&wanted);
        let mut found = known.and_then(|place| self.backlog.remove(place));
        while found.is_none() {
            match self.incoming.next().await? {
                incoming if wanted(&incoming) => found = Some(incoming),
                Incoming::Message(ping) if answer_pings && ping.is(PING) => {
                    self.send(ping.answer(json!({})));
                }
                other => self.backlog.push_back(other),
            }
        }
        match found? {
            Incoming::Message(message) => Some(message),
            Incoming::Lost(_) => None,
        }
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.tasks.abort();
    }
}

impl std::fmt::Debug for Peer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Peer").finish_non_exhaustive()
    }
}

pub(crate) fn identity() -> Value {
    json!({"name": "dejasim-mcp", "version": "1"})
}

/// A server's answer to `initialize`: the version that was asked for, if it has sessions.
pub(crate) fn welcome(request: &Message) -> Message {
    let asked = request["params"]["protocolVersion"].as_str();
    let version = asked
        .filter(|&asked| asked <= SESSION_REVISION)
        .unwrap_or(SESSION_REVISION);
    let capabilities = json!({"tools": {}});
    request.answer(
        json!({"protocolVersion": version, "capabilities": capabilities, "serverInfo": identity()}),
    )
}
