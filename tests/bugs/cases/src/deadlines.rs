//! Something happens very near a deadline. Each case declares a load in the manifest.

use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::parts::{noise, shared, task, work};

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

/// A renewal is accepted at the very moment at which the reaper has decided to expire the lease.
pub async fn renewed_and_reaped(mended: bool) {
    let expiry = Instant::now() + ms(5000);
    let lease = shared(Some(expiry));
    let reaper = task!(lease => {
        sleep_until(expiry).await;
        let is_due = *lease.lock().await == Some(expiry);
        work(1).await;
        lease.lock().await.take_if(|&mut until| is_due && (!mended || until == expiry));
    });
    sleep(ms(4900)).await;
    let renewed = lease.lock().await.as_mut().map(|until| *until += ms(5000));
    reaper.await.unwrap();
    assert_eq!(
        renewed.is_some(),
        lease.lock().await.is_some(),
        "a renewed lease was reaped"
    );
}

/// An answer that comes just after its call has timed out is taken for the next call's.
pub async fn answer_to_the_wrong_call(mended: bool) {
    let (calls, mut inbox) = mpsc::unbounded_channel();
    let (answers, mut answered) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Some(call) = inbox.recv().await {
            sleep(ms(if call == 5 { 170 } else { 10 })).await;
            _ = answers.send(call);
        }
    });
    for call in 0..8 {
        while answered.try_recv().is_ok() {}
        calls.send(call).unwrap();
        let answer = async {
            loop {
                match answered.recv().await {
                    Some(other) if mended && other != call => {}
                    answer => break answer,
                }
            }
        };
        match timeout(ms(200), answer).await {
            Ok(answer) => assert_eq!(answer, Some(call), "another call's answer"),
            Err(_) => sleep(ms(5)).await,
        }
    }
}

/// A call that succeeds within 50 microseconds after its deadline is both retried and counted.
pub async fn retried_success(mended: bool) {
    noise(3, 4);
    let deadline = Instant::now() + ms(2000);
    let call = tokio::spawn(async {
        sleep(ms(1500)).await;
        Instant::now()
    });
    sleep_until(deadline).await;
    let finished = call.await.unwrap();
    let is_retried = finished > deadline;
    let grace = std::time::Duration::from_micros(if mended { 0 } else { 50 });
    assert!(
        !(is_retried && finished <= deadline + grace),
        "applied twice"
    );
}
