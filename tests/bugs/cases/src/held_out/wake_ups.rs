//! A wake-up is lost amid unrelated work.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, oneshot};

use super::super::parts::{join_all, noise, shared, task, work};
use super::traffic::{Backend, other_clients, other_pipeline};

struct Batcher {
    queue: Mutex<Vec<oneshot::Sender<()>>>,
    is_flushing: AtomicBool,
    disk: Backend,
    mended: bool,
}

impl Batcher {
    fn append(self: &Arc<Self>) -> oneshot::Receiver<()> {
        let (written, on_written) = oneshot::channel();
        self.queue.lock().unwrap().push(written);
        if !self.is_flushing.swap(true, SeqCst) {
            tokio::spawn(self.clone().flush());
        }
        on_written
    }

    async fn flush(self: Arc<Self>) {
        loop {
            let batch = std::mem::take(&mut *self.queue.lock().unwrap());
            // An empty batch closes the file.
            self.disk.calls(1).await;
            if batch.is_empty() {
                self.is_flushing.store(false, SeqCst);
                let has_more = self.mended && !self.queue.lock().unwrap().is_empty();
                if !has_more || self.is_flushing.swap(true, SeqCst) {
                    return;
                }
            }
            for written in batch {
                _ = written.send(());
            }
        }
    }
}

/// A record that comes while the flusher is closing its file starts no new flusher. Any later
/// record rescues it, so only the last can be stranded.
pub async fn stranded_record(mended: bool) {
    other_pipeline(2, 12);
    other_clients(2, 8);
    let batcher = Arc::new(Batcher {
        queue: Mutex::default(),
        is_flushing: AtomicBool::new(false),
        disk: Backend::start(),
        mended,
    });
    let request = |(records, queries): (usize, usize)| {
        task!(batcher => {
            let (database, mut receipts) = (Backend::start(), Vec::new());
            for _ in 0..records {
                database.calls(queries).await;
                receipts.push(batcher.append());
            }
            for receipt in receipts {
                receipt.await.unwrap();
            }
        })
    };
    join_all([(3, 1), (2, 2), (1, 16)].map(request)).await;
}

/// Two connections go back to a pool while two borrowers are about to wait. `Notify` keeps one
/// permit, so the second borrower sleeps beside an idle connection.
pub async fn merged_wake_ups(mended: bool) {
    noise(5, 20);
    let (idle, returned) = (shared(Vec::new()), Arc::new(Notify::new()));
    task!(idle, returned => {
        work(9).await;
        idle.lock().await.extend([1, 2]);
        returned.notify_one();
        returned.notify_one();
    });
    let borrower = |parsing: usize| {
        task!(idle, returned => {
            work(parsing).await;
            loop {
                let mut on_return = pin!(returned.notified());
                if mended {
                    on_return.as_mut().enable();
                }
                if let Some(connection) = idle.lock().await.pop() {
                    break connection;
                }
                // Reports that the pool is exhausted.
                work(1).await;
                on_return.await;
            }
        })
    };
    let connections = join_all([1, 2].map(borrower)).await;
    assert_ne!(
        connections[0], connections[1],
        "a connection was lent twice"
    );
}
