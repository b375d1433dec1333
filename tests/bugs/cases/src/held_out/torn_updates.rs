//! Several writers each make one update in two steps.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use tokio::sync::{Notify, mpsc, oneshot};

use super::super::parts::{noise, task, work};
use super::traffic::Backend;

/// Each worker saves a checkpoint and its checksum with two requests to the store. Any checkpoint
/// may be the last, but what is left has to be whole.
pub async fn mixed_checkpoint(mended: bool) {
    noise(2, 25);
    let (puts, mut inbox) = mpsc::channel::<(Vec<(&str, usize)>, oneshot::Sender<()>)>(8);
    let store = tokio::spawn(async move {
        let mut objects = BTreeMap::new();
        while let Some((batch, stored)) = inbox.recv().await {
            objects.extend(batch);
            _ = stored.send(());
        }
        objects
    });
    for rows in [3, 8, 14, 30] {
        task!(puts => {
            work(rows).await;
            let objects = [("checkpoint", rows), ("checksum", !rows)];
            for batch in objects.chunks(if mended { 2 } else { 1 }) {
                let (stored, on_stored) = oneshot::channel();
                puts.send((batch.to_vec(), stored)).await.unwrap();
                on_stored.await.unwrap();
            }
        });
    }
    drop(puts);
    let objects = store.await.unwrap();
    assert_eq!(
        objects["checksum"], !objects["checkpoint"],
        "the checksum is another checkpoint's"
    );
}

const RECORDS: usize = 9;

#[derive(Default)]
struct Journal {
    reserved: AtomicUsize,
    is_written: [AtomicBool; RECORDS],
    watermark: AtomicUsize,
}

/// Appenders reserve a slot, fill it, and raise the watermark past it, though an earlier slot may
/// still be empty. The shipper trusts all that is below the watermark.
pub async fn hole_below_watermark(mended: bool) {
    let (journal, raised) = (Arc::new(Journal::default()), Arc::new(Notify::new()));
    for queries in [2, 3, 4] {
        let database = Backend::start();
        task!(journal, raised => for _ in 0..RECORDS / 3 {
            database.calls(queries).await;
            let slot = journal.reserved.fetch_add(1, SeqCst);
            work(1).await;
            journal.is_written[slot].store(true, SeqCst);
            let end = if mended {
                journal.is_written.iter().take_while(|slot| slot.load(SeqCst)).count()
            } else {
                slot + 1
            };
            journal.watermark.fetch_max(end, SeqCst);
            raised.notify_one();
        });
    }
    let (replica, mut shipped) = (Backend::start(), 0);
    while shipped < RECORDS {
        raised.notified().await;
        let end = journal.watermark.load(SeqCst);
        replica.calls(3).await;
        for slot in &journal.is_written[shipped..end] {
            assert!(slot.load(SeqCst), "an empty slot was shipped");
        }
        shipped = end;
    }
}
