//! What was checked before an await no longer holds after it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use super::super::parts::{join_all, task, work};
use super::traffic::{Backend, other_clients};

#[derive(Default)]
struct OpenFile {
    users: usize,
    is_closed: Arc<AtomicBool>,
}

/// A cached file's last user flushes it and then closes it, though it has gained a user meanwhile.
pub async fn revived_handle(mended: bool) {
    other_clients(3, 6);
    let cache = Arc::new(Mutex::new(None::<OpenFile>));
    let session = |lookups: usize| {
        task!(cache => {
            let disk = Backend::start();
            disk.calls(lookups).await;
            let is_closed = {
                let mut cache = cache.lock().unwrap();
                let file = cache.get_or_insert_default();
                file.users += 1;
                file.is_closed.clone()
            };
            disk.calls(1).await;
            assert!(!is_closed.load(SeqCst), "a file was closed under its user");
            let was_last = cache.lock().unwrap().as_mut().is_some_and(|file| {
                file.users -= 1;
                file.users == 0
            });
            if was_last {
                disk.calls(1).await;
                let evicted = cache.lock().unwrap().take_if(|file| !mended || file.users == 0);
                if let Some(file) = evicted {
                    file.is_closed.store(true, SeqCst);
                }
            }
        })
    };
    join_all([1, 9, 22].map(session)).await;
}

#[derive(Default)]
struct Server {
    is_draining: AtomicBool,
    in_flight: AtomicUsize,
    is_database_closed: AtomicBool,
}

/// A request is let in before shutdown begins, but counted only once it has been authenticated.
pub async fn admitted_after_drain(mended: bool) {
    let (server, finished) = (Arc::new(Server::default()), Arc::new(Notify::new()));
    let connection = |pause: usize| {
        task!(server, finished => for _ in 0..4 {
            work(pause).await;
            if mended {
                server.in_flight.fetch_add(1, SeqCst);
            }
            let is_admitted = !server.is_draining.load(SeqCst);
            if is_admitted {
                work(1).await;
            }
            if !mended {
                server.in_flight.fetch_add(1, SeqCst);
            }
            if is_admitted {
                work(2).await;
                assert!(!server.is_database_closed.load(SeqCst), "a request outlived the drain");
            }
            server.in_flight.fetch_sub(1, SeqCst);
            finished.notify_one();
        })
    };
    let connections = [2, 3, 5].map(connection);
    work(16).await;
    server.is_draining.store(true, SeqCst);
    while server.in_flight.load(SeqCst) > 0 {
        finished.notified().await;
    }
    // Flushes logs and metrics.
    work(10).await;
    server.is_database_closed.store(true, SeqCst);
    join_all(connections).await;
}
