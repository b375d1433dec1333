//! Bugs in published releases of rmcp, as plain tokio tests. `rmcp1`, `rmcp2` and `rmcp3` are its
//! three major versions.

use std::time::Duration;

use serde_json::{json, Value};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::time::{sleep, timeout};

const VERSION: &str = "2025-06-18";
const PING_TAKES: Duration = Duration::from_millis(15);

/// The other end of an rmcp session, written by hand.
struct Wire(BufReader<DuplexStream>);

fn wire() -> (Wire, DuplexStream) {
    let (ours, theirs) = tokio::io::duplex(1 << 14);
    (Wire(BufReader::new(ours)), theirs)
}

fn frame(mut message: Value) -> String {
    message["jsonrpc"] = "2.0".into();
    message.to_string() + "\n"
}

fn ping(id: u32) -> String {
    frame(json!({ "id": id, "method": "ping" }))
}

impl Wire {
    async fn write(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
    }

    /// Null at the end of the stream, or after a second of silence.
    async fn read(&mut self) -> Value {
        let mut line = String::new();
        drop(timeout(Duration::from_secs(1), self.0.read_line(&mut line)).await);
        serde_json::from_str(&line).unwrap_or_default()
    }

    async fn open_as_client(&mut self) {
        let info = json!({ "name": "wire", "version": "0" });
        let params = json!({ "protocolVersion": VERSION, "capabilities": {}, "clientInfo": info });
        self.write(&frame(
            json!({ "id": 0, "method": "initialize", "params": params }),
        ))
        .await;
        assert_eq!(self.read().await["id"], 0);
        self.write(&frame(json!({ "method": "notifications/initialized" })))
            .await;
    }

    async fn open_as_server(&mut self) {
        let id = self.read().await["id"].take();
        let info = json!({ "name": "wire", "version": "0" });
        let result = json!({ "protocolVersion": VERSION, "capabilities": {}, "serverInfo": info });
        self.write(&frame(json!({ "id": id, "result": result })))
            .await;
        assert_eq!(self.read().await["method"], "notifications/initialized");
    }
}

/// Declares a function that connects to a server of that rmcp, whose pings take a while.
macro_rules! server {
    ($connect:ident, $rmcp:ident) => {
        async fn $connect() -> Wire {
            use $rmcp::service::RequestContext;
            use $rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

            struct Server;
            impl ServerHandler for Server {
                async fn ping(&self, _: RequestContext<RoleServer>) -> Result<(), ErrorData> {
                    sleep(PING_TAKES).await;
                    Ok(())
                }
            }
            let (mut client, transport) = wire();
            tokio::spawn(async { Server.serve(transport).await.unwrap().waiting().await });
            client.open_as_client().await;
            client
        }
    };
}

server!(connect_to_rmcp1, rmcp1);
server!(connect_to_rmcp2, rmcp2);

#[tokio::test]
async fn rmcp_753_a_call_is_answered_after_the_client_stops_writing() {
    let mut client = connect_to_rmcp1().await;
    client.write(&ping(1)).await;
    client.0.shutdown().await.unwrap();
    assert_eq!(client.read().await["id"], 1, "the call got no answer");
}

#[tokio::test]
async fn rmcp_947_a_partial_line_outlives_another_calls_answer() {
    let mut client = connect_to_rmcp2().await;
    let second = ping(2);
    let (head, tail) = second.split_at(second.len() / 2);
    client.write(&(ping(1) + head)).await;
    assert_eq!(client.read().await["id"], 1);
    client.write(tail).await;
    assert_eq!(client.read().await["id"], 2, "the split call got no answer");
}

#[tokio::test]
async fn rmcp_cancel_is_written_after_its_request() {
    let (mut server, transport) = wire();
    let (client, ()) = tokio::join!(
        rmcp3::ServiceExt::serve((), transport),
        server.open_as_server()
    );
    let client = client.unwrap();
    let request = serde_json::from_value(json!({ "method": "ping" })).unwrap();
    let call = client
        .send_cancellable_request(request, Default::default())
        .await
        .unwrap();
    call.cancel(None).await.unwrap();
    assert_ne!(server.read().await["method"], "notifications/cancelled");
}
