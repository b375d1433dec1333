//! Two steps that have to be one.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::parts::{join_all, noise, shared, task, work};

/// Every writer sets both halves. Only a reader that comes before all have set the second is hurt.
pub async fn torn_update<const WRITERS: usize>(mended: bool) {
    let pair = shared((0, 0));
    let writer = |_| {
        task!(pair => {
            if mended {
                *pair.lock().await = (1, 1);
            }
            pair.lock().await.0 = 1;
            work(1).await;
            pair.lock().await.1 = 1;
        })
    };
    let writers: Vec<_> = (0..WRITERS).map(writer).collect();
    let reader = task!(pair => {
        work(4).await;
        *pair.lock().await
    });
    let (first, second) = reader.await.unwrap();
    assert_eq!(first, second, "half of an update was seen");
    join_all(writers).await;
}

/// The lock is released between the check and the withdrawal. No await in between ever waits.
pub async fn overdraft(mended: bool) {
    noise(3, 10);
    let balance = shared(100);
    let withdraw = |delay| {
        task!(balance => {
            work(delay).await;
            if *balance.lock().await >= 80 {
                let mut balance = balance.lock().await;
                *balance -= if mended && *balance < 80 { 0 } else { 80 };
            }
        })
    };
    join_all([withdraw(2), withdraw(12)]).await;
    assert!(*balance.lock().await >= 0, "overdrawn");
}

/// The pool has slack for a few that slip past its check, but not for five at once.
pub async fn pool_overrun(mended: bool) {
    let open = shared(0);
    let client = |index: usize| {
        task!(open => {
            work(3 * index).await;
            if *open.lock().await < 1 {
                work(1).await;
                let mut open = open.lock().await;
                *open += if mended && *open >= 1 { 0 } else { 1 };
            }
        })
    };
    join_all((0..6).map(client)).await;
    assert!(*open.lock().await < 5, "the pool's hard limit was passed");
}

/// Shutdown takes an empty queue and no busy worker for done, but a job is between the two.
pub async fn drained_too_soon(mended: bool) {
    let (queue, busy, done) = (shared((0..6).collect::<Vec<_>>()), shared(0), shared(0));
    for _ in 0..2 {
        task!(queue, busy, done => loop {
            *busy.lock().await += mended as i32;
            let job = queue.lock().await.pop();
            work(1).await;
            *busy.lock().await += !mended as i32;
            work(2).await;
            *done.lock().await += job.is_some() as i32;
            *busy.lock().await -= 1;
            if job.is_none() {
                break;
            }
        });
    }
    work(40).await;
    while !queue.lock().await.is_empty() || *busy.lock().await > 0 {
        // Polling with `yield_now` is fair under every simulator.
        tokio::task::yield_now().await;
    }
    assert_eq!(*done.lock().await, 6, "shut down under a job");
}

/// Ids come from a load and a later store, among staggered clients. No lock marks the place.
pub async fn duplicate_id(mended: bool) {
    let next = Arc::new(AtomicUsize::new(0));
    let client = |index: usize| {
        task!(next => {
            work(15 * index + 5).await;
            let id = if mended { next.fetch_add(1, SeqCst) } else { next.load(SeqCst) };
            work(1).await;
            next.fetch_max(id + 1, SeqCst);
            id
        })
    };
    let ids = join_all((0..3).map(client)).await;
    assert_eq!(BTreeSet::from_iter(ids).len(), 3, "an id was given twice");
}
