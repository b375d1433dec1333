//! Work that is made of real channel traffic.

use tokio::sync::{mpsc, oneshot};

/// A handle to an actor that stands for a database, a disk or another service.
#[derive(Clone)]
pub struct Backend(mpsc::Sender<oneshot::Sender<()>>);

impl Backend {
    pub fn start() -> Backend {
        let (requests, mut inbox) = mpsc::channel::<oneshot::Sender<()>>(4);
        tokio::spawn(async move {
            while let Some(reply) = inbox.recv().await {
                _ = reply.send(());
            }
        });
        Backend(requests)
    }

    /// Makes `count` round trips, one after another.
    pub async fn calls(&self, count: usize) {
        for _ in 0..count {
            let (reply, replied) = oneshot::channel();
            self.0.send(reply).await.unwrap();
            replied.await.unwrap();
        }
    }
}

/// Starts unrelated clients of one unrelated service.
pub fn other_clients(clients: usize, calls: usize) {
    let backend = Backend::start();
    for _ in 0..clients {
        let backend = backend.clone();
        tokio::spawn(async move { backend.calls(calls).await });
    }
}

/// Starts an unrelated pipeline with back-pressure.
pub fn other_pipeline(stages: usize, items: usize) {
    let (source, mut tail) = mpsc::channel(2);
    tokio::spawn(async move {
        for item in 0..items {
            _ = source.send(item).await;
        }
    });
    for _ in 0..stages {
        let (next, next_tail) = mpsc::channel(2);
        let mut inbox = std::mem::replace(&mut tail, next_tail);
        tokio::spawn(async move {
            while let Some(item) = inbox.recv().await {
                _ = next.send(item).await;
            }
        });
    }
    tokio::spawn(async move { while tail.recv().await.is_some() {} });
}
