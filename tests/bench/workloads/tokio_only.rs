//! Workloads that call tokio by name, which madsim and dejasim's library cannot run.

use std::time::Duration;

use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::task::JoinSet;

/// Returns false if the workload is not one of these.
pub async fn run(name: &str, count: u64) -> bool {
    match name {
        "join_set" => churn(count).await,
        "rmcp_session" => rmcp_session().await,
        _ => return false,
    }
    true
}

/// Keeps 64 tasks in a set, and replaces each as it ends.
async fn churn(count: u64) {
    let mut set = JoinSet::new();
    for number in 0..count {
        set.spawn(async move { number });
        if set.len() > 64 {
            set.join_next().await.unwrap().unwrap();
        }
    }
    while set.join_next().await.is_some() {}
}

struct Server;

impl ServerHandler for Server {
    async fn ping(&self, context: RequestContext<RoleServer>) -> Result<(), ErrorData> {
        let id: u64 = context.id.to_string().parse().unwrap();
        tokio::time::sleep(Duration::from_millis(if id % 5 == 4 { 200 } else { id })).await;
        Ok(())
    }
}

/// Unmodified rmcp: a handshake, then 16 concurrent calls of which 3 time out.
async fn rmcp_session() {
    let (near, far) = tokio::io::duplex(4096);
    let (server, client) = tokio::join!(Server.serve(far), ().serve(near));
    let (server, client) = (server.unwrap(), client.unwrap());
    let mut calls = JoinSet::new();
    for _ in 0..16 {
        let peer = client.peer().clone();
        calls.spawn(async move {
            let ping = serde_json::from_value(serde_json::json!({"method": "ping"})).unwrap();
            let mut options = PeerRequestOptions::default();
            options.timeout = Some(Duration::from_millis(50));
            peer.send_request_with_option(ping, options)
                .await
                .unwrap()
                .await_response()
                .await
                .is_ok()
        });
    }
    assert_eq!(
        calls
            .join_all()
            .await
            .into_iter()
            .filter(|&answered| answered)
            .count(),
        13
    );
    client.cancel().await.unwrap();
    server.waiting().await.unwrap();
}
