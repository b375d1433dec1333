//! shuttle's strategies: `random`, `urw`, and `pctN` for depth N. Its pilot runs count as seeds.

#[path = "../../peer.rs"]
mod peer;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use shuttle::scheduler::{PctScheduler, RandomScheduler, Scheduler, UrwRandomScheduler};
use shuttle::{Config, FailurePersistence, Runner};

static RUNS: AtomicU64 = AtomicU64::new(0);

fn fails(scheduler: impl Scheduler + 'static, case: peer::Case) -> bool {
    let mut config = Config::new();
    config.failure_persistence = FailurePersistence::None;
    let search = || {
        Runner::new(scheduler, config).run(move || {
            RUNS.fetch_add(1, Relaxed);
            shuttle::future::block_on(case());
        })
    };
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(search)).is_err()
}

fn main() {
    peer::main(false, |case, strategy, seed, seeds| {
        let seeds = seeds as usize;
        let failed = match (strategy, strategy.strip_prefix("pct").map(str::parse)) {
            ("random", _) => fails(RandomScheduler::new_from_seed(seed, seeds), case),
            ("urw", _) => fails(UrwRandomScheduler::new_from_seed(seed, seeds), case),
            (_, Some(Ok(depth))) => fails(PctScheduler::new_from_seed(seed, depth, seeds), case),
            _ => panic!("there is no strategy {strategy:?}"),
        };
        failed.then(|| RUNS.load(Relaxed))
    });
}
