//! Three orders have to hold at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{RwLock, mpsc, watch};

use super::super::parts::{join_all, noise, shared, task, work};
use super::traffic::Backend;

#[derive(Default)]
struct Log {
    is_fenced: bool,
    entries: Vec<u32>,
}

/// The old leader checks its office before the hand-over, and its append lands after the new leader
/// has read the log's end but before that one writes there.
pub async fn deposed_leader(mended: bool) {
    let log = shared(Log::default());
    let (elect, mut leader) = watch::channel("old");
    let old = task!(log, leader => {
        let (clients, mut acknowledged) = (Backend::start(), Vec::new());
        for entry in 0..8 {
            clients.calls(1).await;
            if *leader.borrow() != "old" {
                break;
            }
            work(1).await;
            let mut log = log.lock().await;
            if log.is_fenced {
                break;
            }
            log.entries.push(entry);
            acknowledged.push(entry);
        }
        acknowledged
    });
    let new = task!(log => {
        leader.changed().await.unwrap();
        let peers = Backend::start();
        peers.calls(3).await;
        let end = {
            let mut log = log.lock().await;
            log.is_fenced = mended;
            log.entries.len()
        };
        peers.calls(1).await;
        let mut log = log.lock().await;
        log.entries.truncate(end);
        log.entries.push(100);
    });
    Backend::start().calls(6).await;
    elect.send_replace("new");
    new.await.unwrap();
    let acknowledged = old.await.unwrap();
    let log = log.lock().await;
    let is_kept = |entry| log.entries.contains(entry);
    assert!(
        acknowledged.iter().all(is_kept),
        "an acknowledged entry was overwritten"
    );
}

/// A migration never overwrites a tombstone. But a key can be read, deleted, and its tombstone
/// compacted away, all before the copy is written.
pub async fn resurrected_key(mended: bool) {
    const DELETED: u32 = 4;
    noise(3, 15);
    let old_shard = Arc::new(RwLock::new(BTreeMap::from_iter(
        (0..7).map(|key| (key, key)),
    )));
    let new_shard = Arc::new(RwLock::new(BTreeMap::<u32, Option<u32>>::new()));
    let migration = task!(old_shard, new_shard => for key in 0..7 {
        let source = old_shard.read().await;
        let Some(&value) = source.get(&key) else {
            continue;
        };
        let _held_until_copied = mended.then_some(source);
        work(1).await;
        new_shard.write().await.entry(key).or_insert(Some(value));
        work(1).await;
    });
    let (compact, mut requested) = mpsc::channel(1);
    let compactor = task!(new_shard => while requested.recv().await.is_some() {
        work(4).await;
        new_shard.write().await.retain(|_, value| value.is_some());
    });
    let client = task!(old_shard, new_shard => {
        work(12).await;
        old_shard.write().await.remove(&DELETED);
        new_shard.write().await.insert(DELETED, None);
        compact.send(()).await.unwrap();
    });
    join_all([migration, compactor, client]).await;
    assert!(
        !new_shard.read().await.contains_key(&DELETED),
        "a deleted key came back"
    );
}
