//! Two steps that have to be one.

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
