//! The workloads as an ordinary tokio test.

#[path = "../../workloads/sockets.rs"]
mod sockets;
#[path = "../../workloads/tasks.rs"]
mod tasks;
#[path = "../../workloads/tokio_only.rs"]
mod tokio_only;

mod rt {
    pub use tokio::net::{TcpListener, TcpStream};
    pub use tokio::task::{spawn, yield_now};
    pub use tokio::time::{Instant, sleep, timeout};
}

#[tokio::test]
async fn workload() {
    let (name, count) = tasks::asked();
    if !sockets::run(&name, count).await && !tokio_only::run(&name, count).await {
        tasks::run(&name, count).await
    }
}
