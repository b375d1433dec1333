//! The workloads on real tokio: under turmoil, or paused. `SEEDS` says how many times.

#[path = "../../workloads/sockets.rs"]
mod sockets;
#[path = "../../workloads/tasks.rs"]
mod tasks;
#[path = "../../workloads/tokio_only.rs"]
mod tokio_only;

mod rt {
    pub use tokio::task::{spawn, yield_now};
    pub use tokio::time::{Instant, sleep, timeout};
    pub use turmoil::net::{TcpListener, TcpStream};
}

use std::time::Duration;

async fn workload() {
    let (name, count) = tasks::asked();
    if !sockets::run(&name, count).await && !tokio_only::run(&name, count).await {
        tasks::run(&name, count).await
    }
}

fn under_turmoil(seed: u64) {
    let mut builder = turmoil::Builder::new();
    builder
        .rng_seed(seed)
        .simulation_duration(Duration::from_secs(1_000_000));
    match tasks::asked().0.as_str() {
        // At the default tick of 1 ms, an hour takes seconds.
        "idle_hour" => builder.tick_duration(Duration::from_secs(30)),
        // At the default, a sender that runs ahead is a panic.
        "tcp_bulk" => builder.tcp_capacity(1 << 20),
        _ => &mut builder,
    };
    let mut sim = builder.build();
    sim.client("client", async {
        workload().await;
        Ok(())
    });
    sim.run().unwrap();
}

fn paused(_: u64) {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(workload());
}

fn main() {
    let run = if std::env::args().any(|argument| argument == "turmoil") {
        under_turmoil
    } else {
        paused
    };
    (0..std::env::var("SEEDS").unwrap().parse().unwrap()).for_each(run);
}
