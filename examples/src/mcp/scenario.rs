//! One session from handshake to expiry, with what must hold in it whatever the order of tasks.
//!
//! Times are round numbers drawn near the limits, as they are in real programs, so now and then
//! two things happen in the same instant. The seed then decides which comes first.

use std::cell::Cell;
use std::rc::Rc;

use dejasim::random;
use dejasim::task::Builder;
use dejasim::time::{Duration, sleep};
use dejasim_net::PipeOptions;
use serde_json::json;

use super::{Bug, CallOptions, Client, ClientConfig, Ending, Error, Server};

const SESSION_TIMEOUT: Duration = Duration::from_millis(50);
const IDLE_TIMEOUT: Duration = Duration::from_millis(100);
const LATENCY: Duration = Duration::from_millis(5);

/// Runs the session, and panics if the client or the server misbehaves.
pub async fn session(bug: Option<Bug>) -> Result<(), Error> {
    let charges = Rc::new(Cell::new(0));
    let server = Server::with_sample_tools()
        .idle_timeout(IDLE_TIMEOUT)
        .bug(bug)
        .tool("charge", {
            let charges = charges.clone();
            move |_| {
                charges.update(|charges| charges + 1);
                async { Ok("charged".into()) }
            }
        });
    let (near, far) = PipeOptions::new().latency(LATENCY).open();
    let server = Builder::new().name("server").spawn(server.serve(far));
    let client = Client::connect(
        near,
        ClientConfig {
            session_timeout: SESSION_TIMEOUT,
            bug,
        },
    )
    .await?;

    // A call that may time out, and another soon after it, while a long one reports progress.
    let slow_then_quick = async {
        let slow = call(&client, "slow", 10 * random::range(1..=15)).await;
        sleep(Duration::from_millis(1)).await;
        assert!(
            call(&client, "quick", 10).await,
            "a timeout must not harm the calls after it"
        );
        slow
    };
    let options = CallOptions {
        maximum: Some(SESSION_TIMEOUT * 2),
        ..CallOptions::default()
    };
    let long = client.call_tool_with("count", json!({ "steps": 3, "ms": 25 }), options);
    let (slow_was_in_time, long) = futures::join!(slow_then_quick, long);
    long?;
    // The handshake, the quick call and the long one make three.
    let results = 3 + slow_was_in_time as u64;
    assert_eq!(
        client.answers().in_time,
        results,
        "a call was answered in time, and yet classed as timed out"
    );

    // After a pause the session may have expired. Then the call must not have run, or a retry
    // would charge twice.
    sleep(Duration::from_millis(random::range(80..=95))).await;
    let expected = match client.call_tool("charge", json!({})).await {
        Ok(_) => Ending::ClientLeft,
        Err(Error::Closed | Error::Transport(_)) => {
            assert_eq!(charges.get(), 0, "the session expired under a live request");
            Ending::Expired
        }
        Err(error) => return Err(error),
    };
    if expected == Ending::ClientLeft {
        client.shutdown().await?;
    }
    assert_eq!(server.await.expect("the server does not panic")?, expected);
    Ok(())
}

/// Calls a tool that takes `ms`, and says whether its answer came in time.
async fn call(client: &Client, text: &str, ms: u64) -> bool {
    match client
        .call_tool("sleep", json!({ "text": text, "ms": ms }))
        .await
    {
        Ok(answer) => {
            assert_eq!(answer, text, "a call was given the answer to another");
            true
        }
        Err(Error::TimedOut { .. }) => false,
        Err(error) => panic!("the call {text:?} failed: {error}"),
    }
}
