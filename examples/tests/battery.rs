//! The example client and server under the MCP battery.

use dejasim::time::Duration;
use dejasim_examples::mcp::{CallOptions, Client, ClientConfig, Server};
use dejasim_mcp::{Battery, Call, Monitor, json};

#[dejasim::test]
async fn the_server_passes_the_battery() {
    let server = || Server::with_sample_tools().idle_timeout(Duration::from_secs(60));
    Battery::server(async move |stream| Ok(server().serve(stream).await?))
        .call("echo", json!({"text": "hello"}))
        .call("count", json!({"steps": 3, "ms": 10}))
        .call("sleep", json!({"ms": 90_000, "text": "late"}))
        .monitor(Monitor::strict)
        .run()
        .await;
}

#[dejasim::test]
async fn the_client_passes_the_battery() {
    Battery::client(async |stream| {
        let config = ClientConfig {
            session_timeout: Duration::from_secs(600),
            bug: None,
        };
        let client = Client::connect(stream, config).await?;
        Ok(async move |call: Call| {
            let options = CallOptions {
                timeout: call.timeout,
                maximum: call.timeout,
                on_progress: Some(&mut |_| ()),
            };
            Ok(client
                .call_tool_with(&call.tool, call.arguments, options)
                .await?)
        })
    })
    .monitor(Monitor::strict)
    .run()
    .await;
}

#[test]
fn the_manual_shows_the_rmcp_test_that_the_suite_runs_and_every_rule() {
    let manual = include_str!("../../docs/mcp.md");
    let test = include_str!("../../tests/mcp/rmcp/tests/short.rs");
    assert!(manual.contains(test) && test.lines().count() <= 15);
    for rule in dejasim_mcp::Rule::ALL {
        assert!(manual.contains(&format!("`{rule:?}`")), "{rule:?}");
    }
}
