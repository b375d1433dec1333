//! Something lands in a narrow window at a deadline. Each case declares a load in the manifest.

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};

use super::super::deadlines::ms;
use super::super::parts::{task, work};
use super::traffic::{Backend, other_clients};

/// A client polls as often as the server's keep-alive runs out. It dials again if the connection
/// is closed, but a request that comes while the server is closing it is accepted and dropped.
pub async fn closing_keep_alive(mended: bool) {
    let dial = || {
        let (connection, mut requests) = mpsc::unbounded_channel::<oneshot::Sender<()>>();
        tokio::spawn(async move {
            while let Ok(Some(response)) = timeout(ms(5000), requests.recv()).await {
                _ = response.send(());
            }
            work(1).await;
            requests.close();
            while mended && let Some(response) = requests.recv().await {
                _ = response.send(());
            }
        });
        connection
    };
    let (credentials, mut connection) = (Backend::start(), dial());
    for _ in 0..3 {
        credentials.calls(5).await;
        let (mut response, responded) = oneshot::channel();
        while let Err(refused) = connection.send(response) {
            (response, connection) = (refused.0, dial());
        }
        assert!(responded.await.is_ok(), "an accepted request was dropped");
        sleep(ms(5000)).await;
    }
}

struct Counter {
    hits: u32,
    expiry: Option<Instant>,
}

/// One round trip to a cache server that holds one key, and expires it lazily.
async fn reach(key: &mut Option<Counter>) -> &mut Option<Counter> {
    sleep(ms(1)).await;
    key.take_if(|counter| counter.expiry.is_some_and(|at| at <= Instant::now()));
    key
}

/// A rate limiter gives its counter a lifetime only if it has just found none. One that expires
/// between that look and the increment is made anew, and never expires.
pub async fn immortal_counter(mended: bool) {
    other_clients(2, 4);
    let mut key = None;
    for _ in 0..12 {
        let was_absent = reach(&mut key).await.is_none();
        let counter = reach(&mut key).await.get_or_insert(Counter {
            hits: 0,
            expiry: None,
        });
        counter.hits += 1;
        if was_absent || mended && counter.hits == 1 {
            counter.expiry = Some(Instant::now() + ms(1000));
        }
        assert!(counter.hits <= 5, "a client within its rate was refused");
        sleep(ms(235)).await;
    }
}

enum Event {
    Finished(usize),
    Overdue(usize),
}

/// A job finishes just in time, and its watchdog fires before the runner has aborted it. The alarm
/// stays in the mailbox, and kills the next job.
pub async fn stale_watchdog(mended: bool) {
    let limit = ms(300);
    let (events, mut inbox) = mpsc::unbounded_channel();
    for (job, millis) in [40, 270, 120, 255, 60].into_iter().enumerate() {
        let started = Instant::now();
        let worker = task!(events => {
            sleep(ms(millis)).await;
            _ = events.send(Event::Finished(job));
        });
        let watchdog = task!(events => {
            sleep(limit).await;
            _ = events.send(Event::Overdue(job));
        });
        loop {
            match inbox.recv().await.unwrap() {
                Event::Finished(which) if which == job => break,
                Event::Overdue(which) if which == job || !mended => {
                    assert!(
                        started.elapsed() >= limit,
                        "a job was killed before its limit"
                    );
                    break;
                }
                _ => {}
            }
        }
        worker.abort();
        watchdog.abort();
    }
}
