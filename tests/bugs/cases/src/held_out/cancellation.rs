//! A dropped future leaves shared state half changed, and a later user pays.

use std::sync::{Arc, Mutex};

use tokio::sync::{mpsc, oneshot};

use super::super::parts::{noise, work};
use super::traffic::{Backend, other_pipeline};

#[derive(Default)]
struct Entry {
    value: Option<u32>,
    waiting: Vec<oneshot::Sender<u32>>,
}

async fn load(entry: Arc<Mutex<Entry>>) {
    Backend::start().calls(2).await;
    let waiting = {
        let mut entry = entry.lock().unwrap();
        entry.value = Some(7);
        std::mem::take(&mut entry.waiting)
    };
    for waiter in waiting {
        _ = waiter.send(7);
    }
}

async fn get_or_load(entry: Arc<Mutex<Entry>>, mended: bool) -> u32 {
    let (waiter, loaded) = oneshot::channel();
    let is_first = {
        let mut entry = entry.lock().unwrap();
        if let Some(value) = entry.value {
            return value;
        }
        entry.waiting.push(waiter);
        entry.waiting.len() == 1
    };
    if is_first && mended {
        tokio::spawn(load(entry));
    } else if is_first {
        load(entry).await;
    }
    loaded.await.unwrap()
}

/// The first request for a cache entry loads it for all. If its client hangs up during the load,
/// the others wait for ever.
pub async fn abandoned_load(mended: bool) {
    other_pipeline(2, 8);
    let entry = Arc::new(Mutex::new(Entry::default()));
    let handle = |queries: usize| {
        let entry = entry.clone();
        async move {
            Backend::start().calls(queries).await;
            get_or_load(entry, mended).await
        }
    };
    let (hang_up, hung_up) = oneshot::channel();
    let impatient = handle(2);
    tokio::spawn(async move {
        tokio::select! {
            _ = impatient => {}
            _ = hung_up => {}
        }
    });
    let patient = [5, 8].map(|queries| tokio::spawn(handle(queries)));
    Backend::start().calls(12).await;
    _ = hang_up.send(());
    for request in patient {
        assert_eq!(request.await.unwrap(), 7);
    }
}

struct Connection {
    queries: mpsc::UnboundedSender<u32>,
    rows: mpsc::UnboundedReceiver<u32>,
    is_mid_query: bool,
}

impl Connection {
    fn open() -> Connection {
        let (queries, mut inbox) = mpsc::unbounded_channel();
        let (answers, rows) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Some(key) = inbox.recv().await {
                work(1).await;
                _ = answers.send(key);
            }
        });
        Connection {
            queries,
            rows,
            is_mid_query: false,
        }
    }

    async fn get(&mut self, key: u32) -> u32 {
        self.is_mid_query = true;
        self.queries.send(key).unwrap();
        let row = self.rows.recv().await.unwrap();
        self.is_mid_query = false;
        row
    }
}

/// A read is hedged against a far replica. When that wins, the near connection goes back to the
/// pool with its answer unread.
pub async fn dirty_connection(mended: bool) {
    noise(2, 30);
    let mut pool = Vec::new();
    for key in 0..5 {
        let mut near = pool.pop().unwrap_or_else(Connection::open);
        let far = tokio::spawn(async move {
            work(11).await;
            key
        });
        let row = tokio::select! {
            row = near.get(key) => row,
            row = far => row.unwrap(),
        };
        assert_eq!(row, key, "an earlier query's row");
        if !(mended && near.is_mid_query) {
            pool.push(near);
        }
    }
}
