//! Cases that were written after the strategies had been tuned, and that no tuning has seen.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::sync::{RwLock, Semaphore, mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::deadlines::ms;
use super::parts::{join_all, noise, shared, task, work};

/// Shutdown takes an empty queue and no busy worker for done, but a job is between the two.
pub async fn drained_too_soon(mended: bool) {
    let (queue, busy, done) = (shared((0..6).collect::<Vec<_>>()), shared(0), shared(0));
    for _ in 0..2 {
        task!(queue, busy, done => loop {
            *busy.lock().await += mended as i32;
            let job = queue.lock().await.pop();
            work(1).await;
            *busy.lock().await += !mended as i32;
            work(2).await;
            *done.lock().await += job.is_some() as i32;
            *busy.lock().await -= 1;
            if job.is_none() {
                break;
            }
        });
    }
    work(40).await;
    while !queue.lock().await.is_empty() || *busy.lock().await > 0 {
        // Polling with `yield_now` is fair under every simulator.
        tokio::task::yield_now().await;
    }
    assert_eq!(*done.lock().await, 6, "shut down under a job");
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

/// A subscriber takes a snapshot and then subscribes, so an update in between is lost for good.
pub async fn snapshot_gap(mended: bool) {
    let (version, _keep_open) = watch::channel(0);
    let version = Arc::new(version);
    let publisher = task!(version => for next in 1..=8 {
        work(2).await;
        version.send_replace(next);
    });
    work(30).await;
    let mut seen = *version.borrow();
    work(1).await;
    let mut updates = version.subscribe();
    if mended {
        seen = *updates.borrow_and_update();
    }
    while seen < 8 {
        updates.changed().await.unwrap();
        seen = *updates.borrow_and_update();
    }
    publisher.await.unwrap();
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

/// Ids come from a load and a later store, among staggered clients. No lock marks the place.
pub async fn duplicate_id(mended: bool) {
    let next = Arc::new(AtomicUsize::new(0));
    let client = |index: usize| {
        task!(next => {
            work(15 * index + 5).await;
            let id = if mended { next.fetch_add(1, SeqCst) } else { next.load(SeqCst) };
            work(1).await;
            next.fetch_max(id + 1, SeqCst);
            id
        })
    };
    let ids = join_all((0..3).map(client)).await;
    assert_eq!(BTreeSet::from_iter(ids).len(), 3, "an id was given twice");
}

/// A permit is given back by hand, which an abort at one await skips.
pub async fn leaked_permit(mended: bool) {
    noise(4, 12);
    let permits = Arc::new(Semaphore::new(1));
    let user = task!(permits => {
        work(6).await;
        let permit = permits.acquire().await.unwrap();
        if mended {
            work(1).await;
        } else {
            permit.forget();
            work(1).await;
            permits.add_permits(1);
        }
        work(6).await;
    });
    work(24).await;
    user.abort();
    _ = user.await;
    assert_eq!(permits.available_permits(), 1, "a permit leaked");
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

/// A renewal is accepted at the very moment at which the reaper has decided to expire the lease.
pub async fn renewed_and_reaped(mended: bool) {
    let expiry = Instant::now() + ms(5000);
    let lease = shared(Some(expiry));
    let reaper = task!(lease => {
        sleep_until(expiry).await;
        let is_due = *lease.lock().await == Some(expiry);
        work(1).await;
        lease.lock().await.take_if(|&mut until| is_due && (!mended || until == expiry));
    });
    sleep(ms(4900)).await;
    let renewed = lease.lock().await.as_mut().map(|until| *until += ms(5000));
    reaper.await.unwrap();
    assert_eq!(
        renewed.is_some(),
        lease.lock().await.is_some(),
        "a renewed lease was reaped"
    );
}

/// An answer that comes just after its call has timed out is taken for the next call's.
pub async fn answer_to_the_wrong_call(mended: bool) {
    let (calls, mut inbox) = mpsc::unbounded_channel();
    let (answers, mut answered) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Some(call) = inbox.recv().await {
            sleep(ms(if call == 5 { 170 } else { 10 })).await;
            _ = answers.send(call);
        }
    });
    for call in 0..8 {
        while answered.try_recv().is_ok() {}
        calls.send(call).unwrap();
        let answer = async {
            loop {
                match answered.recv().await {
                    Some(other) if mended && other != call => {}
                    answer => break answer,
                }
            }
        };
        match timeout(ms(200), answer).await {
            Ok(answer) => assert_eq!(answer, Some(call), "another call's answer"),
            Err(_) => sleep(ms(5)).await,
        }
    }
}

/// A call that succeeds within 50 microseconds after its deadline is both retried and counted.
pub async fn retried_success(mended: bool) {
    noise(3, 4);
    let deadline = Instant::now() + ms(2000);
    let call = tokio::spawn(async {
        sleep(ms(1500)).await;
        Instant::now()
    });
    sleep_until(deadline).await;
    let finished = call.await.unwrap();
    let is_retried = finished > deadline;
    let grace = std::time::Duration::from_micros(if mended { 0 } else { 50 });
    assert!(
        !(is_retried && finished <= deadline + grace),
        "applied twice"
    );
}
