//! A cycle of waits that runs through locks and a channel.

use std::sync::Arc;

use tokio::sync::{RwLock, mpsc};

use super::super::parts::{join_all, shared, task};
use super::traffic::{Backend, other_clients};

/// A publisher holds the routes while a session's mailbox is full, the session waits for the
/// statistics, and a janitor holds those and waits for the routes. Only one batch is large enough.
pub async fn mailbox_in_lock_cycle(mended: bool) {
    other_clients(2, 10);
    let (mailbox, mut inbox) = mpsc::channel(2);
    let (routes, delivered) = (Arc::new(RwLock::new(vec![mailbox])), shared(0));
    let session = task!(delivered => for _ in 0..9 {
        inbox.recv().await.unwrap();
        *delivered.lock().await += 1;
    });
    let publisher = task!(routes => {
        let upstream = Backend::start();
        for batch in [1, 2, 5, 1] {
            upstream.calls(1).await;
            for mailbox in routes.read().await.iter() {
                for message in 0..batch {
                    mailbox.send(message).await.unwrap();
                }
            }
        }
    });
    let janitor = task!(routes, delivered => {
        let monitoring = Backend::start();
        monitoring.calls(13).await;
        let statistics = delivered.lock().await;
        monitoring.calls(1).await;
        let _held_while_pruning = (!mended).then_some(statistics);
        routes.write().await.retain(|mailbox| !mailbox.is_closed());
    });
    join_all([session, publisher, janitor]).await;
    assert_eq!(*delivered.lock().await, 9);
}
