//! Something happens very near a deadline. Each case declares a load in the manifest.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::parts::noise;

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Work that finished in time is classed as timed out, because the clock is read again afterwards.
pub async fn late_second_look(mended: bool) {
    noise(2, 5);
    let deadline = Instant::now() + ms(1000);
    let process = tokio::spawn(sleep(ms(960)));
    let waited = timeout(ms(1000), process).await;
    let timed_out = if mended {
        waited.is_err()
    } else {
        Instant::now() >= deadline
    };
    assert!(
        !(timed_out && waited.is_ok()),
        "a finished process was classed as timed out"
    );
}

/// What is left of 30 s is passed on in whole microseconds, where zero means no limit.
pub async fn last_microsecond(mended: bool) {
    let deadline = Instant::now() + ms(30_000);
    let lookup = tokio::spawn(sleep(ms(1000)));
    if timeout(ms(30_000), lookup).await.is_ok() {
        let left = deadline.saturating_duration_since(Instant::now());
        let micros = left.as_micros().max(mended.into());
        assert!(left.is_zero() || micros > 0, "the next call has no limit");
    }
}

/// The time that is left is worked out from a later reading than the one that was checked.
pub async fn negative_remainder(mended: bool) {
    let (start, budget) = (Instant::now(), ms(500));
    while start.elapsed() < budget {
        let left = if mended {
            budget.saturating_sub(start.elapsed())
        } else {
            budget - start.elapsed()
        };
        _ = timeout(left, sleep(ms(120))).await;
    }
}
