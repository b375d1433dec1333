//! Failing tests whose pages the browser tests open.
#![cfg(test)]

use std::time::Duration;

use dejasim::Node;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex};
use tokio::time::{sleep, timeout};

const MARKUP: &str = "</script><img src=x onerror=\"window.ran=1\"><!--<script>/*DATA*/";

#[tokio::test]
async fn markup() {
    let (mut near, _far) = duplex(256);
    Node::new(MARKUP).spawn(async {}).await.unwrap();
    let task = dejasim::task::Builder::new().name(MARKUP).spawn(async move {
        tracing::info!("{MARKUP}");
        println!("{MARKUP}");
        near.write_all(MARKUP.as_bytes()).await.unwrap();
    });
    task.await.unwrap();
    panic!("{MARKUP}"); // </script><b>source</b>
}

async fn serve(pipe: DuplexStream) {
    let mut pipe = BufReader::new(pipe);
    for id in 0.. {
        pipe.read_line(&mut String::new()).await.unwrap();
        sleep(Duration::from_millis(95)).await;
        let answer = format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":{{}}}}\n");
        pipe.write_all(answer.as_bytes()).await.unwrap();
    }
}

async fn call_repeatedly(calls: u32) {
    let (near, far) = duplex(256);
    Node::new("server").spawn(serve(far));
    let mut near = BufReader::new(near);
    for id in 0..calls {
        tracing::info!(id, "calling");
        let request = format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"tools/list\"}}\n");
        near.write_all(request.as_bytes()).await.unwrap();
        let mut answer = String::new();
        let answered = timeout(Duration::from_millis(100), near.read_line(&mut answer)).await;
        assert!(answered.is_ok(), "call {id} timed out");
        sleep(Duration::from_secs(30)).await;
    }
}

/// Fails under load.
#[tokio::test]
async fn late_answer() {
    call_repeatedly(3).await;
}

/// Has more than 200,000 events, and then a race.
#[tokio::test]
async fn long() {
    call_repeatedly(12_000).await;
    let task = tokio::spawn(async {});
    tokio::spawn(async {}).await.unwrap();
    assert!(task.is_finished(), "the second task ended first");
}
