//! Fixed waits under load.
//!
//! A child process needs about 6 s, and more than 15 s on a contended machine. One test gives it
//! 10 s, and another polls a fixed number of times for its end. The mend is to wait for the
//! condition itself, under a bound that `margins` measured at three times the load.

use std::process::Command;

use dejasim::load::{self, Tail};
use dejasim::time::{Duration, Elapsed, sleep, timeout, wait_until};
use dejasim_net::process::{self, Child};

/// What `margins` suggests for [`waits_for_the_condition`] at a slowdown of 3.
pub const MEASURED_BOUND: Duration = Duration::from_secs(43);

fn start_child() -> Child {
    let [p50, p99, max] = [6000, 6800, 7000].map(Duration::from_millis);
    process::register("builder", move |_| load::work(Tail::new(p50, p99, max)));
    process::spawn(&Command::new("builder")).expect("the program is registered")
}

fn has_ended(child: &mut Child) -> bool {
    matches!(child.try_wait(), Ok(Some(_)))
}

/// Before: a limit that looked generous on an idle machine.
pub async fn has_a_fixed_limit() -> Result<(), Elapsed> {
    timeout(Duration::from_secs(10), start_child().wait())
        .await
        .map(drop)
}

/// Before: the same bet, hidden in a count.
pub async fn polls_a_fixed_number_of_times() -> Result<(), &'static str> {
    let mut child = start_child();
    for _ in 0..24 {
        if has_ended(&mut child) {
            return Ok(());
        }
        sleep(Duration::from_millis(500)).await;
    }
    Err("the child has not ended")
}

/// After: it ends when the child does, so a long bound costs nothing on a quick machine.
pub async fn waits_for_the_condition(bound: Duration) -> Result<(), Elapsed> {
    let mut child = start_child();
    wait_until(|| has_ended(&mut child), bound).await
}
