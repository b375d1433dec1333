//! Bugs that need events in an unusual order, most of them two or three orders at once.

use std::collections::BTreeSet;

use tokio::sync::{mpsc, oneshot};

use super::parts::{join_all, noise, shared, task, work};

/// A reader fetches before a write, and fills the cache after that write's invalidation.
pub async fn stale_refill(mended: bool) {
    noise(2, 20);
    let (store, cache) = (shared(1), shared(None));
    let reader = task!(store, cache => {
        work(12).await;
        let fetched = *store.lock().await;
        work(1).await;
        let store = store.lock().await;
        *cache.lock().await = Some(if mended { *store } else { fetched });
    });
    let writer = task!(store, cache => {
        work(2).await;
        *store.lock().await = 2;
        work(8).await;
        *cache.lock().await = None;
    });
    join_all([reader, writer]).await;
    assert_ne!(*cache.lock().await, Some(1), "the cache is stale");
}

/// A slot is freed and given to another between one task's look at it and its write.
pub async fn recycled_slot(mended: bool) {
    let slot = shared((Some("first"), 0));
    let writer = task!(slot => {
        work(3).await;
        if slot.lock().await.0 == Some("first") {
            work(1).await;
            let mut slot = slot.lock().await;
            if slot.0.is_some_and(|owner| !mended || owner == "first") {
                slot.1 += 1;
            }
        }
    });
    let closer = task!(slot => {
        work(10).await;
        *slot.lock().await = (None, 0);
    });
    let opener = task!(slot => {
        work(4).await;
        let mut slot = slot.lock().await;
        slot.0.get_or_insert("second");
    });
    join_all([writer, closer, opener]).await;
    assert_ne!(
        *slot.lock().await,
        (Some("second"), 1),
        "a stranger's slot was written"
    );
}

/// An upgrade has three phases. A client is hurt only if it sees each of the first two in turn, and
/// then misses the third.
pub async fn three_way_handover(mended: bool) {
    let phase = shared(0);
    let upgrade = task!(phase => for next in 1..=3 {
        work(2).await;
        *phase.lock().await = next;
    });
    let client = task!(phase => {
        let mut seen = Vec::new();
        work(9).await;
        for _ in 0..3 {
            let now = *phase.lock().await;
            seen.push(if mended { *seen.first().unwrap_or(&now) } else { now });
            work(1).await;
        }
        seen
    });
    assert_ne!(client.await.unwrap(), [1, 2, 2], "old and new were mixed");
    upgrade.await.unwrap();
}

/// A cancellation and its request are written by separate tasks.
pub async fn cancel_overtakes(mended: bool) {
    noise(5, 15);
    let (wire, mut peer) = mpsc::unbounded_channel();
    let request = task!(wire => {
        work(2).await;
        _ = wire.send("request");
    });
    work(18).await;
    if mended {
        request.await.unwrap();
    }
    task!(wire => _ = wire.send("cancel"));
    assert_eq!(
        peer.recv().await,
        Some("request"),
        "cancelled before it was asked"
    );
}

/// The first connection's late clean-up removes the entry of the second, before that is used.
pub async fn stale_clean_up(mended: bool) {
    noise(2, 30);
    let registry = shared(Some(1));
    let (closed, on_close) = oneshot::channel();
    task!(registry => {
        work(3).await;
        _ = closed.send(());
        work(1).await;
        registry.lock().await.take_if(|&mut entry| !mended || entry == 1);
    });
    on_close.await.unwrap();
    work(12).await;
    *registry.lock().await = Some(2);
    work(3).await;
    assert_eq!(
        *registry.lock().await,
        Some(2),
        "the new connection was removed"
    );
}

/// A vote that is sent twice can count twice. It matters only if that happens to both voters.
pub async fn double_vote(mended: bool) {
    let (voted, tally) = (shared(BTreeSet::new()), shared(0));
    let ballot = |(voter, delay): (u8, usize)| {
        task!(voted, tally => {
            work(delay).await;
            if !voted.lock().await.contains(&voter) {
                work(1).await;
                let is_new = voted.lock().await.insert(voter);
                *tally.lock().await += (is_new || !mended) as i32;
            }
        })
    };
    join_all([(1, 1), (1, 9), (2, 4), (2, 16)].map(ballot)).await;
    assert!(
        *tally.lock().await < 4,
        "two voters made a majority of four"
    );
}
