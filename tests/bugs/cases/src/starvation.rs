//! One task gets no turn while another takes many.

use tokio::sync::mpsc;

use super::parts::{noise, shared, task, work};

/// The settings are loaded in the background, and taken for granted after other start-up work.
pub async fn start_up(mended: bool) {
    let settings = shared(None);
    let loading = task!(settings => *settings.lock().await = Some(8080));
    work(30).await;
    if mended {
        loading.await.unwrap();
    }
    assert!(settings.lock().await.is_some(), "used before it was loaded");
}

/// The producer drops what does not fit, trusting the consumer to keep up.
pub async fn consumer(mended: bool) {
    let (events, mut inbox) = mpsc::channel(16);
    let consumer = tokio::spawn(async move {
        let mut count = 0;
        while inbox.recv().await.is_some() {
            count += 1;
        }
        count
    });
    for event in 0..24 {
        if mended {
            events.send(event).await.unwrap();
        } else {
            _ = events.try_send(event);
        }
        work(2).await;
    }
    drop(events);
    assert_eq!(consumer.await.unwrap(), 24, "events were dropped");
}

/// A supervisor counts its own rounds to decide that a worker which has started is dead.
pub async fn heartbeat(mended: bool) {
    noise(4, 40);
    let beats = shared(0);
    let worker = task!(beats => for _ in 0..10 {
        *beats.lock().await += 1;
        work(1).await;
    });
    let (mut seen, mut silent_rounds) = (0, 0);
    for _ in 0..120 {
        let now = *beats.lock().await;
        silent_rounds = if now == seen { silent_rounds + 1 } else { 0 };
        seen = now;
        let is_dead = !mended && (1..10).contains(&seen) && silent_rounds > 60;
        assert!(!is_dead, "a live worker was declared dead");
        work(1).await;
    }
    worker.await.unwrap();
}

/// Under a select, a stop signal beats the last of the queued items.
pub async fn stop_beats_backlog(mended: bool) {
    let (items, mut inbox) = mpsc::unbounded_channel();
    let (stop, mut stopped) = mpsc::unbounded_channel();
    let writer = tokio::spawn(async move {
        let mut written = 0;
        loop {
            tokio::select! {
                Some(()) = inbox.recv() => written += 1,
                _ = stopped.recv() => break,
            }
        }
        while mended && inbox.try_recv().is_ok() {
            written += 1;
        }
        written
    });
    for _ in 0..5 {
        items.send(()).unwrap();
        work(2).await;
    }
    work(20).await;
    stop.send(()).unwrap();
    assert_eq!(writer.await.unwrap(), 5, "the backlog was dropped");
}
