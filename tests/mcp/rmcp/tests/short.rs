use dejasim_mcp::{Battery, json};
use rmcp::ServiceExt;
use rmcp_battery::Tools;

#[tokio::test]
async fn the_server_passes_the_battery() {
    Battery::server(async |stream| Ok(Tools.serve(stream).await?.waiting().await?))
        .call("count", json!({"amount": 3}))
        .run()
        .await;
}
