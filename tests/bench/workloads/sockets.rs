//! Workloads over TCP on the loopback address of the simulated network.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Full};
use hyper::{Request, Response};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};

use crate::rt::{TcpListener, TcpStream, spawn};

/// Returns false if the workload is not one of these.
pub async fn run(name: &str, count: u64) -> bool {
    match name {
        "tcp_round_trip" => round_trips(count).await,
        "tcp_bulk" => bulk(count).await,
        "http" => http(count).await,
        _ => return false,
    }
    true
}

async fn connected() -> (TcpStream, TcpStream) {
    let address = std::net::SocketAddr::from(([127, 0, 0, 1], 8000));
    let listener = TcpListener::bind(address).await.unwrap();
    let accepted = spawn(async move { listener.accept().await.unwrap().0 });
    (
        TcpStream::connect(address).await.unwrap(),
        accepted.await.unwrap(),
    )
}

async fn send(stream: &mut TcpStream, bytes: &[u8]) {
    stream.write_all(bytes).await.unwrap();
    stream.flush().await.unwrap();
}

async fn round_trips(count: u64) {
    let (mut client, mut server) = connected().await;
    spawn(async move {
        let mut message = [0; 256];
        while server.read_exact(&mut message).await.is_ok() {
            send(&mut server, &message).await;
        }
    });
    let mut message = [7; 256];
    for _ in 0..count {
        send(&mut client, &message).await;
        client.read_exact(&mut message).await.unwrap();
    }
}

/// One operation is 16 KiB.
async fn bulk(count: u64) {
    let (mut client, mut server) = connected().await;
    spawn(async move {
        let block = vec![7; 16 << 10];
        for _ in 0..count {
            send(&mut client, &block).await;
        }
    });
    let mut block = vec![0; 16 << 10];
    for _ in 0..count {
        server.read_exact(&mut block).await.unwrap();
    }
}

/// hyper's HTTP/1.1 client and server, on one connection.
async fn http(count: u64) {
    let (client, server) = connected().await;
    let service = hyper::service::service_fn(|_| async {
        Ok::<_, Infallible>(Response::new(Full::new(Bytes::from("hello"))))
    });
    spawn(hyper::server::conn::http1::Builder::new().serve_connection(Io(server), service));
    let (mut sender, connection) = hyper::client::conn::http1::handshake(Io(client))
        .await
        .unwrap();
    spawn(connection);
    for _ in 0..count {
        sender.ready().await.unwrap();
        let response = sender
            .send_request(Request::new(Empty::<Bytes>::new()))
            .await
            .unwrap();
        assert_eq!(response.collect().await.unwrap().to_bytes(), "hello");
    }
}

/// hyper-util's adapter would bring real tokio's sockets into madsim's build.
struct Io(TcpStream);

impl hyper::rt::Read for Io {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut cursor: hyper::rt::ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let mut bytes = [0; 512];
        let mut buffer = ReadBuf::new(&mut bytes[..cursor.remaining().min(512)]);
        ready!(Pin::new(&mut self.0).poll_read(cx, &mut buffer))?;
        cursor.put_slice(buffer.filled());
        Poll::Ready(Ok(()))
    }
}

impl hyper::rt::Write for Io {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
