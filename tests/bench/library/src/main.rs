//! The workloads on dejasim's own API. `DEJASIM_SEEDS` says how many seeds.

#[path = "../../workloads/nodes.rs"]
mod nodes;
#[path = "../../workloads/tasks.rs"]
mod tasks;

mod rt {
    pub use dejasim::time::{Instant, sleep, timeout};
    pub use dejasim::{spawn, yield_now};
}

fn main() {
    dejasim::Sim::new().check(|| async {
        let (name, count) = tasks::asked();
        match name.as_str() {
            "udp_heartbeats" => nodes::heartbeats(count, false).await,
            "tcp_heartbeats" => nodes::heartbeats(count, true).await,
            _ => tasks::run(&name, count).await,
        }
    });
}
