//! An ordinary rmcp server and client, written to compile with every release from 1.2 on.

use dejasim_mcp::{Battery, Call, Error, TestedServer, json};
use rmcp::model::{CallToolRequestParams, InitializeResult, ServerCapabilities};
use rmcp::service::{PeerRequestOptions, RequestContext, RunningService};
use rmcp::transport::IntoTransport;
use rmcp::{ErrorData, RoleClient, RoleServer, ServerHandler};
use serde_json::from_value;
use std::time::Duration;
use tokio::time::sleep;

#[cfg(feature = "rmcp3")]
use rmcp::model::CallToolResponse;
#[cfg(not(feature = "rmcp3"))]
use rmcp::model::CallToolResult as CallToolResponse;

/// A server with two tools: `nap` is quiet and heeds cancellation, `count` reports and does not.
#[derive(Clone)]
pub struct Tools;

impl ServerHandler for Tools {
    fn get_info(&self) -> InitializeResult {
        InitializeResult::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let amount = call
            .arguments
            .and_then(|arguments| arguments["amount"].as_u64());
        let amount = amount.ok_or(ErrorData::invalid_params("give an amount", None))?;
        if call.name == "nap" {
            context
                .ct
                .run_until_cancelled(sleep(Duration::from_millis(amount)))
                .await;
        } else {
            for step in 1..=amount {
                sleep(Duration::from_millis(10)).await;
                if let Some(token) = context.meta.get_progress_token() {
                    let report = json!({"progressToken": token, "progress": step});
                    _ = context
                        .peer
                        .notify_progress(from_value(report).unwrap())
                        .await;
                }
            }
        }
        Ok(rmcp::model::CallToolResult::success(Vec::new()).into())
    }
}

/// Gives a battery a short and a long call of each tool.
pub fn with_calls(battery: Battery<TestedServer>) -> Battery<TestedServer> {
    battery
        .call("nap", json!({"amount": 20}))
        .call("count", json!({"amount": 3}))
        .call("count", json!({"amount": 60}))
        .call("nap", json!({"amount": 600_000}))
}

/// Serves [`Tools`] over streamable HTTP, with rmcp's default settings.
pub async fn serve_http(address: std::net::SocketAddr) -> Result<(), Error> {
    use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
    let sessions = std::sync::Arc::new(LocalSessionManager::default());
    let service =
        rmcp::transport::StreamableHttpService::new(|| Ok(Tools), sessions, Default::default());
    let listener = tokio::net::TcpListener::bind(address).await?;
    Ok(axum::serve(listener, axum::Router::new().nest_service("/mcp", service)).await?)
}

/// Connects a client, and returns the function that makes its calls.
pub async fn connect<E: std::error::Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
) -> Result<impl AsyncFn(Call) -> Result<rmcp::model::ServerResult, Error>, Error> {
    let client = handshake(transport).await?;
    Ok(async move |call: Call| {
        let params = json!({"name": call.tool, "arguments": call.arguments});
        let request = rmcp::model::CallToolRequest::new(from_value(params)?);
        let mut options = PeerRequestOptions::no_options();
        options.timeout = call.timeout;
        let handle = client
            .send_cancellable_request(request.into(), options)
            .await?;
        Ok(handle.await_response().await?)
    })
}

async fn handshake<E: std::error::Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
) -> Result<RunningService<RoleClient, ()>, Error> {
    #[cfg(feature = "rmcp3")]
    let client = {
        let either_era = rmcp::service::ClientLifecycleMode::Auto {
            preferred_versions: vec![rmcp::model::ProtocolVersion::V_2026_07_28],
            legacy_version: Some(rmcp::model::ProtocolVersion::V_2025_11_25),
        };
        rmcp::service::ClientServiceExt::serve_with_lifecycle((), transport, either_era)
    };
    #[cfg(not(feature = "rmcp3"))]
    let client = rmcp::ServiceExt::serve((), transport);
    Ok(client.await?)
}
