//! A signal that comes before anybody listens for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{Notify, mpsc, oneshot, watch};

use super::parts::{join_all, noise, shared, task, work};

/// The waiter checks the flag and only then begins to listen.
pub async fn lost<const WAITER: usize, const NOTIFIER: usize>(mended: bool) {
    noise(8, 30);
    let (ready, changed) = (shared(false), Arc::new(Notify::new()));
    let waiter = task!(ready, changed => {
        work(WAITER).await;
        if !*ready.lock().await {
            work(1).await;
            changed.notified().await;
        }
    });
    let notifier = task!(ready, changed => {
        work(NOTIFIER).await;
        *ready.lock().await = true;
        if mended { changed.notify_one() } else { changed.notify_waiters() }
    });
    join_all([waiter, notifier]).await;
}

/// The caller sends first and registers afterwards, and the reply passes through a chain of tasks.
pub async fn early_reply<const HOPS: usize>(mended: bool) {
    noise(3, 20);
    let pending = shared(BTreeMap::<u32, oneshot::Sender<()>>::new());
    let (requests, mut tail) = mpsc::unbounded_channel();
    for _ in 0..HOPS {
        let (next, next_tail) = mpsc::unbounded_channel();
        let mut inbox = std::mem::replace(&mut tail, next_tail);
        tokio::spawn(async move {
            while let Some(id) = inbox.recv().await {
                work(2).await;
                _ = next.send(id);
            }
        });
    }
    task!(pending => while let Some(id) = tail.recv().await {
        if let Some(caller) = pending.lock().await.remove(&id) {
            _ = caller.send(());
        }
    });
    work(5).await;
    let (answer, answered) = oneshot::channel();
    if mended {
        pending.lock().await.insert(1, answer);
        requests.send(1).unwrap();
    } else {
        requests.send(1).unwrap();
        work(1).await;
        pending.lock().await.insert(1, answer);
    }
    answered.await.unwrap();
}

/// A subscriber takes a snapshot and then subscribes, so an update in between is lost for good.
pub async fn snapshot_gap(mended: bool) {
    let (version, _keep_open) = watch::channel(0);
    let version = Arc::new(version);
    let publisher = task!(version => for next in 1..=8 {
        work(2).await;
        version.send_replace(next);
    });
    work(30).await;
    let mut seen = *version.borrow();
    work(1).await;
    let mut updates = version.subscribe();
    if mended {
        seen = *updates.borrow_and_update();
    }
    while seen < 8 {
        updates.changed().await.unwrap();
        seen = *updates.borrow_and_update();
    }
    publisher.await.unwrap();
}
