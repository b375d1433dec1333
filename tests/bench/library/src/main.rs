//! The workloads on dejasim's own API. `DEJASIM_SEEDS` says how many seeds.

#[path = "../../workloads/tasks.rs"]
mod tasks;

mod rt {
    pub use dejasim::time::{Instant, sleep, timeout};
    pub use dejasim::{spawn, yield_now};
}

fn main() {
    dejasim::Sim::new().check(|| async {
        let (name, count) = tasks::asked();
        tasks::run(&name, count).await
    });
}
