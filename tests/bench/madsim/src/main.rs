//! The workloads under madsim's test runner. `MADSIM_TEST_NUM` says how many seeds.

#[path = "../../workloads/sockets.rs"]
mod sockets;
#[path = "../../workloads/tasks.rs"]
mod tasks;

mod rt {
    pub use tokio::net::{TcpListener, TcpStream};
    pub use tokio::task::{spawn, yield_now};
    pub use tokio::time::{Instant, sleep, timeout};
}

#[madsim::main]
async fn main() {
    let (name, count) = tasks::asked();
    if !sockets::run(&name, count).await {
        tasks::run(&name, count).await
    }
}
