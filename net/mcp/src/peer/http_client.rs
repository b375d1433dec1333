//! A scripted client's transport over streamable HTTP. Each message has a connection of its own.

use super::{Incoming, Mailbox, Outgoing};
use crate::framing::{FRAME_BYTES_MAX, Framing, PieceReader, http};
use crate::message::{INITIALIZE, META_VERSION};
use crate::{Envelope, Headers, Message, Payload, Side};
use dejasim_net::TcpStream;
use dejasim_net::socket::{Family, Kind, Setting, Socket};
use futures::io::{ReadHalf, WriteHalf};
use futures::{AsyncReadExt, AsyncWriteExt, StreamExt, channel::mpsc::UnboundedSender};
use std::{cell::RefCell, collections::BTreeMap, io, net::SocketAddr, rc::Rc, time::Duration};
use std::{future::poll_fn, io::IoSlice};

/// How many resumptions in a row may bring nothing new before a request counts as lost.
const FRUITLESS_RESUMPTIONS_MAX: u32 = 3;

/// An HTTP/1.1 connection on which a script writes any request, and reads frame by frame.
pub struct HttpConnection {
    server: SocketAddr,
    frames: PieceReader<ReadHalf<TcpStream>>,
    sink: WriteHalf<TcpStream>,
}

impl HttpConnection {
    /// Connects to a server.
    pub async fn open(server: SocketAddr) -> io::Result<HttpConnection> {
        let (source, sink) = TcpStream::connect(server).await?.split();
        let frames = PieceReader::new(source, Framing::Http, Side::Server, FRAME_BYTES_MAX);
        Ok(HttpConnection {
            server,
            frames,
            sink,
        })
    }

    /// Writes a request with these header fields, and `Host` and `Content-Length`.
    pub async fn send(
        &mut self,
        method: &str,
        path: &str,
        headers: Headers,
        body: &[u8],
    ) -> io::Result<()> {
        let request = encode_request(self.server, method, path, headers, body);
        self.sink.write_all(&request).await
    }

    /// The next response, event or end of a stream. `None` once the connection has ended.
    pub async fn receive(&mut self) -> Option<(Envelope, Payload)> {
        self.frames.next_frame().await
    }
}

fn encode_request(
    server: SocketAddr,
    method: &str,
    path: &str,
    mut headers: Headers,
    body: &[u8],
) -> Vec<u8> {
    headers.add("host", &server.to_string());
    http::encode(&format!("{method} {path} HTTP/1.1"), &headers, Some(body))
}

/// Posts on a socket that will not be read. Its buffer is small, so the server's writes soon block.
pub(crate) async fn post_unheard(
    server: SocketAddr,
    path: &str,
    session: &Headers,
    message: &Message,
) -> io::Result<Socket> {
    let socket = Socket::new(Family::of(&server.into()), Kind::Stream);
    socket.set(Setting::ReceiveBuffer, 4096)?;
    socket.connect(&server.into()).await?;
    let (headers, body) = (
        request_headers(session, Some(message)),
        format!("{message:#}"),
    );
    let request = encode_request(server, "POST", path, headers, body.as_bytes());
    let mut rest = &request[..];
    while !rest.is_empty() {
        rest = &rest[poll_fn(|cx| socket.write(Some(cx), &[IoSlice::new(rest)])).await?..];
    }
    Ok(socket)
}

/// The header fields that go with a message, or with none for a GET or DELETE.
fn request_headers(session: &Headers, message: Option<&Message>) -> Headers {
    let mut headers = session.clone();
    headers.add("accept", "application/json, text/event-stream");
    headers.add("content-type", "application/json");
    let Some(message) = message else {
        return headers;
    };
    if let Some(version) = message
        .meta(META_VERSION)
        .and_then(|version| version.as_str())
    {
        let params = &message["params"];
        headers.add("mcp-protocol-version", version);
        headers.add("mcp-method", message.method().unwrap_or_default());
        if let Some(name) = params["name"].as_str().or(params["uri"].as_str()) {
            headers.add("mcp-name", name);
        }
    }
    headers
}

struct Client {
    server: SocketAddr,
    path: String,
    /// The fields that the handshake settled.
    session: RefCell<Headers>,
    incoming: UnboundedSender<Incoming>,
}

/// What has been seen of a response.
#[derive(Default)]
struct Progress {
    answered: bool,
    refused: bool,
    last_event: Option<String>,
    retry: Duration,
}

pub(super) async fn run(server: SocketAddr, path: String, mut mailbox: Mailbox) {
    let client = Rc::new(Client {
        server,
        path,
        session: RefCell::default(),
        incoming: mailbox.incoming,
    });
    let mut stateless_calls: BTreeMap<_, dejasim::task::JoinHandle<()>> = BTreeMap::new();
    while let Some(outgoing) = mailbox.outgoing.next().await {
        let message = match outgoing {
            Outgoing::Message(message) => message,
            Outgoing::Bytes(bytes) => {
                client.exchange("POST", None, &bytes).await;
                continue;
            }
        };
        // Without sessions, hanging up is how a request is cancelled.
        if let Some(call) = message
            .cancelled_id()
            .and_then(|id| stateless_calls.remove(&id))
        {
            call.abort();
            continue;
        }
        if message.is(INITIALIZE) {
            client.session.take();
        }
        let body = format!("{message:#}");
        let Some(id) = message.id().filter(|_| message.is_request()) else {
            client
                .exchange("POST", Some(&message), body.as_bytes())
                .await;
            continue;
        };
        let headers = request_headers(&client.session.borrow(), Some(&message));
        let connection = client.open("POST", headers, body.as_bytes()).await;
        let is_stateless = message.is_stateless();
        let call = client.clone().follow(message, connection);
        let call = mailbox.tasks.spawn("scripted MCP request", call);
        if is_stateless {
            stateless_calls.insert(id, call);
        }
    }
    if client.session.borrow().session().is_some() {
        client.exchange("DELETE", None, b"").await;
    }
}

impl Client {
    async fn open(&self, method: &str, headers: Headers, body: &[u8]) -> Option<HttpConnection> {
        let mut connection = HttpConnection::open(self.server).await.ok()?;
        connection
            .send(method, &self.path, headers, body)
            .await
            .ok()?;
        Some(connection)
    }

    /// Waits for the response, so that what is sent next cannot overtake this.
    async fn exchange(&self, method: &str, message: Option<&Message>, body: &[u8]) {
        let headers = request_headers(&self.session.borrow(), message);
        let connection = self.open(method, headers, body).await;
        self.read(None, connection, &mut Progress::default()).await;
    }

    async fn follow(self: Rc<Self>, request: Message, mut connection: Option<HttpConnection>) {
        let (mut progress, mut fruitless) = (Progress::default(), 0);
        loop {
            let before = progress.last_event.clone();
            self.read(Some(&request), connection, &mut progress).await;
            if progress.answered {
                return;
            }
            fruitless = if before == progress.last_event {
                fruitless + 1
            } else {
                0
            };
            let resumable = !progress.refused
                && !request.is_stateless()
                && fruitless < FRUITLESS_RESUMPTIONS_MAX;
            let Some(last_event) = progress.last_event.as_ref().filter(|_| resumable) else {
                break;
            };
            dejasim::time::sleep(progress.retry).await;
            let mut headers = request_headers(&self.session.borrow(), None);
            headers.add("last-event-id", last_event);
            connection = self.open("GET", headers, b"").await;
        }
        if let Some(id) = request.id() {
            _ = self.incoming.unbounded_send(Incoming::Lost(id));
        }
    }

    async fn read(
        &self,
        request: Option<&Message>,
        connection: Option<HttpConnection>,
        progress: &mut Progress,
    ) {
        let Some(mut connection) = connection else {
            return;
        };
        let id = request.and_then(Message::id);
        let initializes = request.is_some_and(|request| request.is(INITIALIZE));
        while let Some((envelope, payload)) = connection.receive().await {
            let goes_on = match envelope {
                Envelope::Response { status, headers } => {
                    if let Some(session) = headers.session().filter(|_| initializes) {
                        self.session.borrow_mut().add("mcp-session-id", session);
                    }
                    progress.refused = status >= 300;
                    headers.is_event_stream()
                }
                Envelope::Event { id, retry } => {
                    progress.last_event = id.or(progress.last_event.take());
                    progress.retry = retry.unwrap_or(progress.retry);
                    true
                }
                _ => false,
            };
            for message in payload.messages() {
                progress.answered |= id.as_ref().is_some_and(|id| message.answers(id));
                let version = message["result"]["protocolVersion"].as_str();
                if let Some(version) = version.filter(|_| initializes) {
                    self.session
                        .borrow_mut()
                        .add("mcp-protocol-version", version);
                }
                _ = self
                    .incoming
                    .unbounded_send(Incoming::Message(message.clone()));
            }
            if !goes_on {
                return;
            }
        }
    }
}
