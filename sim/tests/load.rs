//! Measured tails, declared work and shared resources.

use dejasim::load::{self, Resource, Tail};
use dejasim::time::{Duration, Instant, sleep, timeout};
use dejasim::{EventKind, Options, Sim, StrategyName};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_slowdown_stretches_declared_work_and_leaves_sleeps_alone() {
    let run = Sim::new().slowdown(2.5).run_seed(0, || async {
        load::work(SECOND * 4).await;
        load::work_blocking(SECOND * 2);
        sleep(SECOND).await;
    });
    assert_eq!(run.unwrap().time, SECOND * 16);
}

#[dejasim::test]
async fn blocking_work_keeps_the_thread_and_other_work_does_not() {
    let other = dejasim::spawn(load::work(SECOND));
    load::work(SECOND).await;
    other.await.unwrap();
    assert_eq!(Instant::START.elapsed(), SECOND);

    let other = dejasim::spawn(async { load::work_blocking(SECOND) });
    load::work_blocking(SECOND);
    other.await.unwrap();
    assert_eq!(Instant::START.elapsed(), SECOND * 3);
}

#[test]
fn under_a_load_tail_turns_are_stalled_by_times_from_that_tail() {
    let tail = Tail::new(SECOND, SECOND * 5, SECOND * 9);
    let sim = Sim::new().strategy(StrategyName::Uniform).load_tail(tail);
    let run = sim.run_seed(0, || async {
        for _ in 1..2000 {
            dejasim::yield_now().await;
        }
    });
    let stalls = run
        .trace
        .iter()
        .filter(|event| event.kind == EventKind::Stall);
    let mut stalls: Vec<_> = stalls.map(|event| event.value as f64 / 1e9).collect();
    stalls.sort_by(f64::total_cmp);
    assert_eq!(stalls.len(), 2000);
    assert!((0.9..1.1).contains(&stalls[1000]), "{}", stalls[1000]);
    assert!((4.0..6.0).contains(&stalls[1980]), "{}", stalls[1980]);
    assert!(stalls[1999] <= 9.0);
}

#[dejasim::test]
async fn a_resource_serves_as_many_at_once_as_its_capacity() {
    let disk = Resource::new("the disk", 2);
    let jobs = (0..5).map(|_| {
        dejasim::spawn_blocking(move || {
            disk.work_blocking(SECOND);
            Instant::START.elapsed().as_secs()
        })
    });
    let mut ends = futures::future::try_join_all(jobs).await.unwrap();
    ends.sort();
    assert_eq!(ends, [1, 1, 2, 2, 3]);
}

#[test]
fn a_failure_says_who_waited_on_what_for_how_long() {
    let run = Sim::new()
        .strategy(StrategyName::Fifo)
        .run_seed(0, || async {
            let (disk, idle) = (Resource::new("the disk", 1), Resource::new("the cache", 1));
            idle.work(Duration::ZERO).await;
            for name in ["first", "second", "third"] {
                dejasim::task::Builder::new()
                    .name(name)
                    .spawn(disk.work(SECOND * 2));
            }
            timeout(SECOND * 3, std::future::pending::<()>()).await
        });
    let failure = run.failure.unwrap();
    let [queue] = &failure.queues[..] else {
        panic!("{failure}")
    };
    let waits = queue.longest_waits.iter();
    let waits: Vec<_> = waits
        .map(|wait| {
            (
                wait.task.name.as_deref().unwrap(),
                wait.waited.as_secs(),
                wait.still_queued,
            )
        })
        .collect();
    assert_eq!(waits, [("third", 3, true), ("second", 2, false)]);
    assert!(
        failure
            .to_string()
            .contains("longest waits for the disk (3 requests, served 1 at a time)")
    );
}

#[test]
fn a_bad_tail_or_factor_is_refused_with_the_cause() {
    for (name, value, cause) in [
        ("load_tail", "1ms,2ms", "expected p50,p99,maximum"),
        ("load_tail", "3ms,2ms,9ms", "p50 <= p99"),
        ("load_tail", "1ms,soon,9ms", "expected a duration"),
        ("slowdown", "0", "expected a factor"),
        ("slowdown", "NaN", "expected a factor"),
    ] {
        let error = Options::default().set(name, value).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
