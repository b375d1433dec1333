//! The mended client and server, under every order of tasks.

use std::cell::Cell;
use std::rc::Rc;

use dejasim::task::JoinHandle;
use dejasim::time::{Duration, Instant, sleep, timeout};
use dejasim_examples::mcp::{
    Answers, CallOptions, Client, ClientConfig, Ending, Error, RpcError, Server,
};
use dejasim_net::{Pipe, PipeOptions, pipe};
use futures::io::BufReader;
use futures::{AsyncBufReadExt, AsyncWriteExt, StreamExt, TryStreamExt};
use serde_json::{Value, json};

const MS: Duration = Duration::from_millis(1);
const LIMIT: Duration = Duration::from_millis(50);
const CONFIG: ClientConfig = ClientConfig {
    session_timeout: LIMIT,
    bug: None,
};
const INITIALIZE: &str =
    r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}"#;

async fn connect(server: Server) -> (Client, JoinHandle<Result<Ending, Error>>) {
    let (near, far) = pipe(4096);
    let server = dejasim::spawn(server.serve(far));
    (Client::connect(near, CONFIG).await.unwrap(), server)
}

/// Every message until the peer closes its output.
async fn read_all(pipe: &Pipe) -> Vec<Value> {
    let lines = BufReader::new(pipe).lines();
    lines
        .map_ok(|line| serde_json::from_str(&line).unwrap())
        .try_collect()
        .await
        .unwrap()
}

/// What the sample server says to these lines, if the input ends straight after them.
async fn answers_to(lines: &[&str]) -> Vec<Value> {
    let (mut near, far) = pipe(4096);
    dejasim::spawn(Server::with_sample_tools().serve(far));
    near.write_all((lines.join("\r\n") + "\n").as_bytes())
        .await
        .unwrap();
    near.close().await.unwrap();
    read_all(&near).await
}

#[dejasim::test(seeds = 10_000)]
async fn a_50_ms_session_timeout_spares_the_handshake_and_ends_a_silent_call_at_exactly_50_ms() {
    let (client, _) = connect(Server::with_sample_tools()).await;
    let asked = Instant::now();
    let answer = client.call_tool("hang", json!({})).await;
    assert_eq!(
        answer,
        Err(Error::TimedOut {
            method: "tools/call",
            limit: LIMIT
        })
    );
    assert_eq!(asked.elapsed(), LIMIT);
}

#[dejasim::test]
async fn the_session_timeout_covers_the_handshake_which_is_never_cancelled() {
    let (near, far) = pipe(4096);
    let error = Client::connect(near, CONFIG).await.err();
    assert_eq!(
        error,
        Some(Error::TimedOut {
            method: "initialize",
            limit: LIMIT
        })
    );
    assert_eq!(read_all(&far).await.len(), 1);
}

#[dejasim::test(seeds = 30)]
async fn concurrent_calls_get_their_own_answers_over_a_narrow_and_slow_pipe() {
    let (near, far) = PipeOptions::new()
        .capacity(64)
        .split(true)
        .latency(Duration::ZERO..=MS)
        .open();
    dejasim::spawn(Server::with_sample_tools().serve(far));
    let client = Client::connect(near, ClientConfig::default())
        .await
        .unwrap();
    let calls =
        (0..8).map(|n| client.call_tool("sleep", json!({ "text": n.to_string(), "ms": 8 - n })));
    assert_eq!(
        futures::future::try_join_all(calls).await.unwrap().concat(),
        "01234567"
    );
}

#[dejasim::test]
async fn a_call_with_its_own_timeout_outlasts_the_session_timeout() {
    let (client, _) = connect(Server::with_sample_tools()).await;
    let options = CallOptions {
        timeout: Some(MS * 500),
        ..CallOptions::default()
    };
    client
        .call_tool_with("sleep", json!({ "ms": 499 }), options)
        .await
        .unwrap();
}

#[dejasim::test]
async fn progress_resets_the_timeout_only_if_asked_and_only_up_to_the_maximum() {
    let (client, _) = connect(Server::with_sample_tools()).await;
    let count = async |steps: u32, maximum| {
        let (asked, mut reports) = (Instant::now(), 0);
        let options = CallOptions {
            timeout: None,
            maximum,
            on_progress: Some(&mut |_| reports += 1),
        };
        let answer = client
            .call_tool_with("count", json!({ "steps": steps, "ms": 40 }), options)
            .await;
        (answer.err(), asked.elapsed(), reports)
    };
    let maximum = MS * 210;
    assert_eq!(count(5, Some(maximum)).await, (None, MS * 200, 5));
    assert_eq!(
        count(99, Some(maximum)).await,
        (Some(Error::MaximumReached(maximum)), maximum, 5)
    );
    assert_eq!(
        count(5, None).await,
        (
            Some(Error::TimedOut {
                method: "tools/call",
                limit: LIMIT
            }),
            LIMIT,
            1
        )
    );
}

#[dejasim::test]
async fn dropping_a_call_stops_its_tool_and_the_session_goes_on() {
    let finished = Rc::new(Cell::new(false));
    let flag = finished.clone();
    let server = Server::default().tool("slow", move |_| {
        let flag = flag.clone();
        async move {
            sleep(MS * 20).await;
            flag.set(true);
            Ok(String::new())
        }
    });
    let (client, _) = connect(server).await;
    timeout(MS * 10, client.call_tool("slow", json!({})))
        .await
        .unwrap_err();
    sleep(MS * 100).await;
    client.ping().await.unwrap();
    assert_eq!(
        (finished.get(), client.answers()),
        (
            false,
            Answers {
                in_time: 2,
                late: 0
            }
        )
    );
}

#[dejasim::test]
async fn an_answer_that_crosses_its_cancellation_is_dropped() {
    let (near, far) = PipeOptions::new().latency(MS * 5).open();
    dejasim::spawn(Server::with_sample_tools().serve(far));
    let client = Client::connect(near, CONFIG).await.unwrap();
    client
        .call_tool("sleep", json!({ "ms": 45, "text": "late" }))
        .await
        .unwrap_err();
    assert_eq!(
        client
            .call_tool("echo", json!({ "text": "next" }))
            .await
            .unwrap(),
        "next"
    );
    assert_eq!(client.answers().late, 1);
}

#[dejasim::test]
async fn a_session_expires_when_idle_and_not_during_a_long_call() {
    let (client, server) = connect(Server::with_sample_tools().idle_timeout(MS * 10)).await;
    client
        .call_tool("sleep", json!({ "ms": 40 }))
        .await
        .unwrap();
    assert_eq!(server.await.unwrap(), Ok(Ending::Expired));
    assert_eq!(Instant::START.elapsed(), MS * 50);
    assert_eq!(client.ping().await, Err(Error::Closed));
}

#[dejasim::test]
async fn a_clean_shutdown_leaves_no_task_behind() {
    let (client, server) = connect(Server::with_sample_tools()).await;
    client.call_tool("hang", json!({})).await.unwrap_err();
    client.shutdown().await.unwrap();
    assert_eq!(server.await.unwrap(), Ok(Ending::ClientLeft));
    sleep(MS).await;
    assert_eq!(dejasim::ext::living_tasks().len(), 1);
}

#[dejasim::test]
async fn a_server_that_goes_away_fails_its_calls_at_once_and_leaves_no_task_behind() {
    let (client, server) = connect(Server::with_sample_tools()).await;
    let (answer, ()) = futures::join!(client.call_tool("hang", json!({})), async {
        sleep(MS).await;
        server.abort();
    });
    assert_eq!((answer, Instant::START.elapsed()), (Err(Error::Closed), MS));
    sleep(MS).await;
    assert_eq!(dejasim::ext::living_tasks().len(), 1);
}

#[dejasim::test(seeds = 5)]
async fn each_way_in_which_a_call_fails_has_its_own_error() {
    let (client, _) =
        connect(Server::with_sample_tools().tool("buggy", async |_| panic!("a bug"))).await;
    assert!(client.list_tools().await.unwrap().contains(&"buggy".into()));
    assert_eq!(
        client.call_tool("fail", json!({ "text": "no" })).await,
        Err(Error::ToolFailed("no".into()))
    );
    for (tool, code) in [
        ("missing", RpcError::INVALID_PARAMS),
        ("buggy", RpcError::INTERNAL),
    ] {
        let answer = client.call_tool(tool, json!({})).await;
        assert!(
            matches!(&answer, Err(Error::Rejected(error)) if error.code == code),
            "{answer:?}"
        );
    }
}

#[dejasim::test(seeds = 5)]
async fn the_client_refuses_a_handshake_that_it_cannot_use() {
    let refusal = async |result: Value| {
        let (near, far) = pipe(4096);
        let peer = async {
            BufReader::new(&far).lines().next().await;
            let line = format!(
                "not JSON\n{}\n",
                json!({ "jsonrpc": "2.0", "id": 1, "result": result })
            );
            (&far).write_all(line.as_bytes()).await.unwrap();
        };
        futures::join!(Client::connect(near, CONFIG), peer)
            .0
            .err()
            .unwrap()
    };
    assert_eq!(
        refusal(json!({ "protocolVersion": "1999" })).await,
        Error::UnsupportedVersion("1999".into())
    );
    assert!(matches!(
        refusal(json!({})).await,
        Error::MalformedAnswer {
            method: "initialize",
            ..
        }
    ));
}

#[dejasim::test]
async fn a_client_that_closes_its_output_still_gets_its_answer() {
    let call = r#"{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"sleep","arguments":{"ms":9}}}"#;
    let answers = answers_to(&[INITIALIZE, call]).await;
    assert_eq!(answers[0]["result"]["protocolVersion"], "2025-06-18");
    assert_eq!(
        (&answers[1]["id"], &answers[1]["result"]["isError"]),
        (&json!("a"), &json!(false))
    );
}

#[dejasim::test(seeds = 5)]
async fn the_server_rejects_bad_messages_and_goes_on() {
    let early = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;
    let unknown = r#"{"jsonrpc":"2.0","id":2,"method":"dance"}"#;
    let bare = r#"{"jsonrpc":"2.0","id":3,"method":"tools/call","params":7}"#;
    let answers = answers_to(&["{", "42", early, INITIALIZE, unknown, bare]).await;
    let codes: Vec<_> = answers
        .iter()
        .map(|answer| answer["error"]["code"].as_i64().unwrap_or(0))
        .collect();
    assert_eq!(codes, [-32700, -32600, -32600, 0, -32601, -32602]);
}

#[dejasim::test(seeds = 1)]
async fn a_line_without_end_closes_the_session() {
    let (mut near, far) = pipe(1 << 20);
    let server = dejasim::spawn(Server::default().serve(far));
    _ = near.write_all(&vec![b' '; 5 << 20]).await;
    assert_eq!(server.await.unwrap(), Err(Error::MessageTooLong(4 << 20)));
}
