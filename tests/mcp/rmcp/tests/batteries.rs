//! The whole battery for each side and transport. Nothing here aims at a bug.
//!
//! An old release has several bugs, so `FINDING=word/word` keeps only the findings with those words.

use dejasim_mcp::{Battery, Finding};
use rmcp::ServiceExt;
use rmcp_battery::*;

fn judge(findings: Vec<Finding>) {
    let wanted = std::env::var("FINDING").unwrap_or_default();
    for mut finding in findings.into_iter().filter(Finding::is_failure) {
        finding.verdict.warnings.clear();
        let report = finding.to_string();
        let is_wanted = wanted.split('/').all(|word| report.contains(word));
        assert!(!is_wanted, "{report}");
    }
}

#[tokio::test]
async fn pipe_server() {
    let battery = Battery::server(async |stream| Ok(Tools.serve(stream).await?.waiting().await?));
    judge(with_calls(battery).findings().await);
}

#[tokio::test]
async fn pipe_client() {
    judge(Battery::client(connect).findings().await);
}

#[tokio::test]
async fn http_server() {
    judge(
        with_calls(Battery::http_server("/mcp", serve_http))
            .findings()
            .await,
    );
}

#[tokio::test]
async fn http_client() {
    use rmcp::transport::StreamableHttpClientTransport as Transport;
    let battery = Battery::http_client(async |url| connect(Transport::from_uri(url)).await);
    judge(battery.findings().await);
}

#[tokio::test]
async fn child_server() {
    dejasim_net::process::register("tools", async |_| {
        let server = Tools.serve(rmcp::transport::stdio()).await?;
        server
            .waiting()
            .await
            .map(drop)
            .map_err(dejasim_mcp::Error::from)
    });
    judge(with_calls(Battery::child_server("tools")).findings().await);
}

#[tokio::test]
async fn child_client() {
    let spawn =
        |program| rmcp::transport::TokioChildProcess::new(tokio::process::Command::new(program));
    let battery = Battery::child_client(async move |program| connect(spawn(program)?).await);
    judge(battery.findings().await);
}
