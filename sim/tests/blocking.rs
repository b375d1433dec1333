//! Blocking jobs, and polls that are pre-empted.
#![cfg(sealed)]

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::thread;
use std::time::Instant;

use dejasim::task::{Builder, JoinHandle};
use dejasim::time::{Duration, sleep};
use dejasim::{Outcome, Sim, StrategyName, ext, spawn, spawn_blocking};
use futures::future::try_join_all;

const HOUR: Duration = Duration::from_secs(3600);

#[dejasim::test]
async fn jobs_sleep_side_by_side_in_virtual_time() {
    let start = Instant::now();
    try_join_all((0..8).map(|_| spawn_blocking(|| thread::sleep(HOUR))))
        .await
        .unwrap();
    assert_eq!(start.elapsed(), HOUR);
}

#[dejasim::test]
async fn several_jobs_wait_on_std_channels_until_a_task_sends() {
    let (senders, jobs): (Vec<_>, Vec<_>) = (0..4)
        .map(|_| mpsc::channel())
        .map(|(sender, receiver)| (sender, spawn_blocking(move || receiver.recv().unwrap())))
        .unzip();
    for (number, sender) in senders.iter().enumerate().rev() {
        sleep(HOUR).await;
        sender.send(number).unwrap();
    }
    assert_eq!(try_join_all(jobs).await.unwrap(), [0, 1, 2, 3]);
}

#[dejasim::test]
async fn several_jobs_queue_for_a_parking_lot_mutex() {
    let (lock, start) = (Arc::new(parking_lot::Mutex::new(())), Instant::now());
    let jobs = [(); 4]
        .map(|()| lock.clone())
        .map(|lock| spawn_blocking(move || lock.lock().clone_from(&thread::sleep(HOUR))));
    try_join_all(jobs).await.unwrap();
    assert_eq!(start.elapsed(), 4 * HOUR);
}

#[dejasim::test]
async fn timed_waits_end_at_their_virtual_deadline() {
    let waited = spawn_blocking(|| {
        let (start, lock, (_sender, receiver)) =
            (Instant::now(), Mutex::new(()), mpsc::channel::<()>());
        assert!(
            Condvar::new()
                .wait_timeout(lock.lock().unwrap(), HOUR)
                .unwrap()
                .1
                .timed_out()
        );
        assert!(receiver.recv_timeout(HOUR).is_err());
        start.elapsed()
    });
    assert_eq!(waited.await.unwrap(), 2 * HOUR);
}

#[dejasim::test]
async fn a_job_has_its_own_thread_locals_and_can_panic() {
    thread_local!(static MARK: Cell<bool> = const { Cell::new(false) });
    MARK.set(true);
    let (marked, id) = spawn_blocking(|| (MARK.get(), thread::current().id()))
        .await
        .unwrap();
    assert!(!marked && id != thread::current().id());
    assert!(
        spawn_blocking(|| panic!("in a job"))
            .await
            .unwrap_err()
            .is_panic()
    );
    assert!(!thread::panicking());
}

#[dejasim::test]
async fn a_job_can_wait_for_a_future_and_spin_on_a_flag() {
    let flag = Arc::new(AtomicBool::new(false));
    let seen = flag.clone();
    let job = spawn_blocking(move || {
        futures::executor::block_on(sleep(HOUR));
        ext::block_on(spawn(async {})).unwrap();
        spawn(async move { flag.store(true, SeqCst) });
        while !seen.load(SeqCst) {
            thread::yield_now();
        }
    });
    job.await.unwrap();
}

#[dejasim::test]
async fn a_sleeping_task_holds_up_the_others_on_its_thread() {
    let start = Instant::now();
    let nap = spawn(sleep(Duration::from_secs(1)));
    let finished = spawn(async { nap.await.map(|()| Instant::now()) });
    thread::sleep(HOUR);
    assert_eq!(finished.await.unwrap().unwrap() - start, HOUR);
}

#[dejasim::test(seeds = 2)]
async fn watching_the_clock_moves_it() {
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(2) {}
}

#[dejasim::test]
async fn a_job_that_never_ends_does_not_keep_the_run_alive() {
    spawn_blocking(|| {
        loop {
            thread::sleep(HOUR);
        }
    });
    sleep(2 * HOUR).await;
}

fn preemptible(body: impl FnOnce() + 'static) -> JoinHandle<()> {
    Builder::new()
        .group(dejasim::Node::current().group())
        .preemptible(true)
        .spawn(async { body() })
}

#[test]
fn pre_emption_finds_a_lost_update_but_not_under_fifo() {
    let increments = || async {
        let count = Arc::new(AtomicU32::new(0));
        let increment = |count: Arc<AtomicU32>| {
            preemptible(move || {
                let seen = count.load(SeqCst);
                ext::preemption_point();
                count.store(seen + 1, SeqCst);
            })
        };
        try_join_all([count.clone(), count.clone()].map(increment))
            .await
            .unwrap();
        assert_eq!(count.load(SeqCst), 2);
    };
    assert_eq!(
        Sim::new().sweep(increments).unwrap().outcome,
        Outcome::Failed
    );
    Sim::new().strategy(StrategyName::Fifo).check(increments);
}

#[dejasim::test(seeds = 1000, load = "1ms")]
async fn a_lock_held_at_a_pre_emption_point_is_waited_for() {
    let locks = Arc::new((Mutex::new(0), parking_lot::Mutex::new(0)));
    let tasks = [(); 4].map(|()| locks.clone()).map(|locks| {
        preemptible(move || {
            ext::preemption_point();
            *locks.0.lock().unwrap() += (ext::preemption_point(), 1).1;
            let mut count = locks.1.lock();
            ext::preemption_point();
            *count += 1;
        })
    });
    try_join_all(tasks).await.unwrap();
    assert_eq!((*locks.0.lock().unwrap(), *locks.1.lock()), (4, 4));
}
