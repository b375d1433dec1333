//! The virtual clock, and choices among futures.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::future::{pending, ready};
use std::rc::Rc;

use dejasim::time::{Duration, Instant, interval, sleep, sleep_until, timeout};
use dejasim::{FailureKind, Node, Sim, StrategyName, ext, race, select, spawn, yield_now};

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn now() -> Duration {
    Instant::now() - Instant::START
}

#[dejasim::test]
async fn sleeps_are_exact_to_the_nanosecond() {
    sleep(Duration::from_nanos(1)).await;
    sleep_until(Instant::now() + Duration::from_secs(86_400 * 365)).await;
    assert_eq!(now(), Duration::new(86_400 * 365, 1));
}

#[dejasim::test]
async fn the_longest_duration_means_never() {
    assert_eq!(timeout(Duration::MAX, sleep(ms(5))).await, Ok(()));
    assert!(timeout(ms(5), sleep(Duration::MAX)).await.is_err());
    assert!(
        timeout(ms(5), sleep_until(Instant::now() + Duration::MAX))
            .await
            .is_err()
    );
    assert_eq!(now(), ms(15));
}

#[dejasim::test]
async fn a_ready_future_beats_a_zero_timeout() {
    assert_eq!(timeout(Duration::ZERO, ready(1)).await, Ok(1));
}

#[dejasim::test]
async fn a_sleep_can_be_moved_either_way_and_reused() {
    let mut nap = sleep(Duration::MAX);
    assert!(timeout(ms(1), &mut nap).await.is_err());
    for deadline in [ms(10), ms(30)] {
        nap.reset(Instant::START + deadline);
        (&mut nap).await;
        assert_eq!(now(), deadline);
    }
}

#[dejasim::test]
async fn an_interval_keeps_to_its_grid() {
    let mut ticks = interval(ms(10));
    ticks.tick().await;
    sleep(ms(25)).await;
    for (due, seen) in [(10, 25), (20, 25), (30, 30)] {
        assert_eq!(
            (ticks.tick().await - Instant::START, now()),
            (ms(due), ms(seen))
        );
    }
}

#[test]
fn a_cancelled_timer_does_not_move_the_clock() {
    let run = Sim::new().run_seed(0, || async {
        timeout(ms(500), yield_now()).await.unwrap();
        pending::<()>().await
    });
    assert_eq!(
        (run.failure.unwrap().kind, run.time),
        (FailureKind::Deadlock, Duration::ZERO)
    );
}

fn messages<F: Future<Output = ()> + 'static>(
    strategy: StrategyName,
    body: fn() -> F,
) -> Vec<String> {
    let runs = (0..40).map(|seed| Sim::new().strategy(strategy).run_seed(seed, body));
    runs.map(|run| run.failure.unwrap().message)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

#[test]
fn a_tie_between_timers_goes_either_way() {
    let tie = || async { panic!("{}", timeout(ms(50), spawn(sleep(ms(50)))).await.is_ok()) };
    assert_eq!(messages(StrategyName::Uniform, tie), ["false", "true"]);
}

#[test]
fn the_seed_picks_among_ready_branches_and_fifo_takes_the_first() {
    let selected = || async {
        select! {
            a = ready("a") => panic!("{a}"),
            _ = pending::<()>() => {}
            () = ready(()), if false => panic!("disabled"),
            b = ready(2) => panic!("{b}"),
        }
    };
    assert_eq!(messages(StrategyName::Uniform, selected), ["2", "a"]);
    assert_eq!(messages(StrategyName::Fifo, selected), ["a"]);
    let raced = || async { panic!("{}", race([ms(2), ms(1), ms(1)].map(sleep)).await.0) };
    assert_eq!(messages(StrategyName::Uniform, raced), ["1", "2"]);
}

#[dejasim::test(strategy = "fifo", seeds = 1)]
async fn a_branch_that_is_always_ready_starves_no_other_under_fifo() {
    let mut rounds = 0;
    while select! { () = ready(()) => true, () = ready(()) => false } {
        rounds += 1;
    }
    assert!(rounds < 100);
}

#[dejasim::test(seeds = 2)]
async fn a_loop_that_yields_until_a_timer_fires_ends() {
    let fired = Rc::new(Cell::new(false));
    let flag = fired.clone();
    spawn(async move {
        sleep(ms(5)).await;
        flag.set(true);
    });
    while !fired.get() {
        sleep(Duration::ZERO).await;
        yield_now().await;
    }
    assert!(now() >= ms(5) && now() < ms(20));
}

#[dejasim::test]
async fn a_drifting_clock_ends_its_sleeps_early() {
    let node = Node::new("fast");
    node.set_clock_drift(250_000);
    let local = node.spawn(async {
        sleep(ms(1000)).await;
        now()
    });
    assert_eq!((local.await.unwrap(), now()), (ms(1000), ms(800)));
}

#[dejasim::test]
async fn a_coarse_clock_fires_a_deadline_early() {
    let node = Node::new("coarse");
    node.set_clock_tick(Duration::from_micros(15_625));
    sleep(ms(15)).await;
    node.spawn(async { sleep(ms(46)).await }).await.unwrap();
    assert_eq!(ext::world_time() - ms(15), Duration::from_micros(31_875));
}

#[test]
fn load_holds_a_task_back_by_at_most_its_bound() {
    let late = |load| {
        let runs = (0..200).map(|seed| Sim::new().load(load).run_seed(seed, || async {}));
        runs.map(|run| run.time).max().unwrap()
    };
    assert_eq!(late(Duration::ZERO), Duration::ZERO);
    assert!(late(ms(100)) > ms(10) && late(ms(100)) <= ms(100));
}

#[test]
fn messages_bring_a_busy_loop_to_its_deadline_in_fewer_steps() {
    let steps = |sends: bool| {
        let run = Sim::new().run_seed(0, move || async move {
            let busy = async {
                loop {
                    if sends {
                        ext::fingerprint(b"ping");
                    }
                    yield_now().await;
                }
            };
            assert!(timeout(ms(10), busy).await.is_err());
        });
        assert!(run.failure.is_none());
        run.steps
    };
    assert!((140_000..150_000).contains(&steps(false)));
    assert!((12_000..14_000).contains(&steps(true)));
}

#[dejasim::test(seeds = 1)]
async fn work_stays_free_while_anything_asks_for_that() {
    [true, true, false]
        .into_iter()
        .for_each(ext::set_work_is_free);
    let work = async {
        for _ in 0..150_000 {
            yield_now().await;
        }
    };
    timeout(ms(5), work).await.unwrap();
}

#[test]
fn a_run_that_ends_after_its_time_limit_fails() {
    let failure = |by| {
        let sim = Sim::new().option("max_time", "1s");
        let run = sim.run_seed(0, move || async move { ext::advance_clock(by) });
        run.failure.map(|failure| failure.kind)
    };
    assert_eq!(failure(ms(1000)), None);
    assert_eq!(failure(ms(1001)), Some(FailureKind::TimeLimit));
}
