//! Fixed waits under load.
//!
//! A child process needs about 6 s, and more than 15 s on a contended machine. One test gives it
//! 10 s, and another polls a fixed number of times for it to be ready. The mend is to wait for the
//! condition itself, under a bound that `margins` measured at three times the load.

use dejasim::Node;
use dejasim::load::{self, Tail};
use dejasim::task::JoinHandle;
use dejasim::time::{Duration, Elapsed, sleep, timeout, wait_until};

/// What `margins` suggests for [`waits_for_the_condition`] at a slowdown of 3.
pub const MEASURED_BOUND: Duration = Duration::from_secs(43);

fn start_child() -> JoinHandle<()> {
    let [p50, p99, max] = [6000, 6800, 7000].map(Duration::from_millis);
    Node::new("child").spawn(load::work(Tail::new(p50, p99, max)))
}

/// Before: a limit that looked generous on an idle machine.
pub async fn has_a_fixed_limit() -> Result<(), Elapsed> {
    timeout(Duration::from_secs(10), start_child())
        .await
        .map(drop)
}

/// Before: the same bet, hidden in a count.
pub async fn polls_a_fixed_number_of_times() -> Result<(), &'static str> {
    let child = start_child();
    for _ in 0..24 {
        if child.is_finished() {
            return Ok(());
        }
        sleep(Duration::from_millis(500)).await;
    }
    Err("the child is not ready")
}

/// After: it ends when the child is ready, so a long bound costs nothing on a quick machine.
pub async fn waits_for_the_condition(bound: Duration) -> Result<(), Elapsed> {
    let child = start_child();
    wait_until(|| child.is_finished(), bound).await
}
