//! The handshake bet.
//!
//! A test of timeouts sets a session timeout of 50 ms, so as to be quick. That limit covers
//! `initialize` too, so the test bets that the handshake takes less, and on a busy runner it loses
//! now and then. The mend is to run it on the virtual clock, where there is nothing to bet on.

use dejasim::Node;
use dejasim::load::{self, Tail};
use dejasim::time::Duration;
use serde_json::json;

use crate::mcp::{Client, ClientConfig, Error, Server};

/// The session timeout that the test sets.
pub const SESSION_TIMEOUT: Duration = Duration::from_millis(50);

/// The default tick of the clock on Windows.
pub const COARSE_TICK: Duration = Duration::from_micros(15_625);

/// The handshake on a loaded runner. The p99 and the maximum were reported. The median was not,
/// and is chosen to fit the reported rate of failure.
pub fn loaded_runner() -> Tail {
    let [p50, p99, max] = [20, 70, 190].map(Duration::from_millis);
    Tail::new(p50, p99, max)
}

/// The test: a call that is never answered times out. The server takes `start_up` to be ready.
pub async fn a_silent_call_times_out(start_up: impl Into<Tail>) -> Result<(), Error> {
    let (near, far) = dejasim_net::pipe(4096);
    let start_up = load::work(start_up.into());
    dejasim::spawn(async {
        start_up.await;
        Server::with_sample_tools().serve(far).await
    });
    let config = ClientConfig {
        session_timeout: SESSION_TIMEOUT,
        bug: None,
    };
    let client = Client::connect(near, config).await?;
    let answer = client.call_tool("hang", json!({})).await;
    assert_eq!(
        answer,
        Err(Error::TimedOut {
            method: "tools/call",
            limit: SESSION_TIMEOUT
        })
    );
    Ok(())
}

/// The test on a clock that moves in ticks, begun `phase` after one of them. The deadline counts
/// from a reading that is that stale, so a handshake can lose the bet in less than 50 ms.
pub async fn on_a_coarse_clock(phase: Duration, start_up: Duration) -> Result<(), Error> {
    Node::current().set_clock_tick(COARSE_TICK);
    load::work(phase).await;
    a_silent_call_times_out(start_up).await
}
