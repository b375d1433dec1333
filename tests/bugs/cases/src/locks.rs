//! Locks taken in different orders.

use std::sync::Arc;

use tokio::sync::RwLock;

use super::parts::{Shared, join_all, noise, shared, task, work};

async fn take_both(delay: usize, first: Shared<()>, second: Shared<()>) {
    work(delay).await;
    let _first = first.lock().await;
    work(1).await;
    let _second = second.lock().await;
}

/// Two tasks take two locks in opposite orders, usually far apart.
pub async fn two_locks(mended: bool) {
    noise(4, 20);
    let (a, b) = (shared(()), shared(()));
    let early = tokio::spawn(take_both(4, a.clone(), b.clone()));
    let (first, second) = if mended { (a, b) } else { (b, a) };
    join_all([early, tokio::spawn(take_both(25, first, second))]).await;
}

/// Five tasks each take their own lock and their neighbour's. All five must be half way at once.
pub async fn ring_of_five(mended: bool) {
    let locks: Vec<_> = (0..5).map(|_| shared(())).collect();
    let diner = |own: usize| {
        let next = (own + 1) % 5;
        let (first, second) = if mended && next < own {
            (next, own)
        } else {
            (own, next)
        };
        tokio::spawn(take_both(
            3 * own,
            locks[first].clone(),
            locks[second].clone(),
        ))
    };
    join_all((0..5).map(diner)).await;
}

/// A read lock is taken twice, and a writer queues in between.
pub async fn nested_read_lock(mended: bool) {
    noise(3, 25);
    let table = Arc::new(RwLock::new(0));
    let reader = task!(table => for lookup in 0..6 {
        let outer = table.read().await;
        work(1).await;
        if lookup == 4 && !mended {
            drop(table.read().await);
        }
        drop(outer);
        work(1).await;
    });
    let writer = task!(table => {
        work(20).await;
        *table.write().await += 1;
    });
    join_all([reader, writer]).await;
}
