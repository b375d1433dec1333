//! Strategies, aiming, exhaustive search, and what a test says to them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Mutex;

use dejasim::time::{Duration, Instant, sleep, timeout};
use dejasim::{
    FailureKind, Isolation, Outcome, Report, Sim, StrategyName, always, buggify, ext, invariant,
    sometimes, spawn, task, yield_now,
};

const STRATEGIES: [&str; 8] = [
    "mix", "fifo", "uniform", "pct", "pos", "urw", "hold", "rounds",
];

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn passes(report: Result<Report, dejasim::Error>) -> Report {
    let report = report.unwrap();
    assert_eq!(report.outcome, Outcome::Passed, "{report}");
    report
}

fn fails(report: Result<Report, dejasim::Error>) -> Report {
    let report = report.unwrap();
    assert_eq!(report.outcome, Outcome::Failed, "{report}");
    report
}

/// Fails if one task gets no turn while another takes 40, unless it is `joined`.
async fn starvation(joined: bool) {
    let done = Rc::new(Cell::new(false));
    let flag = done.clone();
    let slow = spawn(async move { flag.set(true) });
    for _ in 0..40 {
        yield_now().await;
    }
    if joined {
        slow.await.unwrap();
    }
    assert!(done.get());
}

#[test]
fn every_strategy_but_the_plain_two_can_starve_a_task() {
    for name in STRATEGIES {
        let sim = Sim::new()
            .option("strategy", name)
            .seeds(500)
            .isolation(Isolation::Off);
        let report = sim.sweep(|| starvation(false)).unwrap();
        let is_plain = matches!(name, "fifo" | "uniform");
        assert_eq!(report.outcome == Outcome::Passed, is_plain, "{name}");
        passes(sim.seeds(100).sweep(|| starvation(true)));
    }
}

#[test]
fn a_spin_wait_ends_under_every_strategy_and_takes_no_time() {
    for name in STRATEGIES {
        let sim = Sim::new()
            .option("strategy", name)
            .isolation(Isolation::Off);
        sim.seeds(10).max_steps(90_000).check(|| async {
            for round in 0..200 {
                let done = Rc::new(Cell::new(false));
                let flag = done.clone();
                spawn(async move { flag.set(true) });
                while !done.get() {
                    yield_now().await;
                }
                assert_eq!(Instant::START.elapsed(), ms(round));
                sleep(ms(1)).await;
            }
        });
    }
}

#[test]
fn a_seed_under_urw_means_the_same_alone_and_in_a_sweep() {
    let sim = Sim::new().name("urw").strategy(StrategyName::Urw);
    let swept = fails(sim.clone().seeds(500).sweep(|| starvation(false)))
        .run
        .unwrap();
    assert_eq!(
        sim.run_seed(swept.seed, || starvation(false)).fingerprint,
        swept.fingerprint
    );
}

#[test]
fn where_a_task_is_spawned_in_the_file_decides_nothing() {
    let upper = || spawn(starvation(true));
    let lower = || spawn(starvation(true));
    for seed in 0..20 {
        let one = Sim::new().run_seed(
            seed,
            move || async move { _ = futures::join!(upper(), lower()) },
        );
        let other =
            Sim::new().run_seed(
                seed,
                move || async move { _ = futures::join!(lower(), upper()) },
            );
        assert_eq!(one.fingerprint, other.fingerprint);
    }
}

/// Fails if an answer comes in the last microsecond before its deadline.
async fn narrow_window() {
    let limit = Duration::from_secs(30);
    let answer = spawn(async move {
        sleep(ext::draw_delay(Duration::ZERO, limit * 2, |rng| {
            rng.below(60_000_000_000)
        }))
        .await;
    });
    if timeout(limit, answer).await.is_ok() {
        let left = limit - Instant::START.elapsed();
        assert!(left.is_zero() || left > Duration::from_micros(1));
    }
}

#[test]
fn a_delay_is_aimed_at_a_deadline_unless_the_strategy_is_uniform() {
    fails(Sim::new().seeds(200).sweep(narrow_window));
    passes(
        Sim::new()
            .strategy(StrategyName::Uniform)
            .seeds(2000)
            .sweep(narrow_window),
    );
}

#[test]
fn load_can_come_between_two_looks_at_the_clock() {
    let body = |looks_twice: bool| async move {
        timeout(ms(30), sleep(ms(20))).await.ok();
        let first = Instant::START.elapsed();
        if first < ms(30) {
            _ = ms(30)
                - if looks_twice {
                    Instant::START.elapsed()
                } else {
                    first
                };
        }
    };
    let sim = Sim::new().load(ms(20));
    let report = fails(sim.sweep(move || body(true)));
    assert!(
        report.to_string().contains("before it read the clock"),
        "{report}"
    );
    passes(sim.seeds(1000).sweep(move || body(false)));
}

#[test]
fn no_wake_up_is_later_than_the_load_allows() {
    Sim::new().load(ms(10)).seeds(1000).check(|| async {
        let sleepers = (1..4).map(|index| {
            task::Builder::new().preemptible(true).spawn(async move {
                for _ in 0..3 {
                    let due = ext::world_time() + ms(index * 4);
                    sleep(ms(index * 4)).await;
                    ext::preemption_point();
                    Instant::now();
                    assert!(ext::world_time() <= due + ms(10));
                }
            })
        });
        futures::future::try_join_all(sleepers.collect::<Vec<_>>())
            .await
            .unwrap();
    });
}

/// Returns the search's report, and how many orders of the tasks' steps it saw.
fn orders(sim: Sim, tasks: u8, steps: u8, preempt: bool) -> (Report, usize) {
    let seen = std::sync::Arc::new(Mutex::new(BTreeSet::new()));
    let orders = seen.clone();
    let report = sim.isolation(Isolation::Off).sweep(move || {
        let (orders, log) = (orders.clone(), Rc::new(RefCell::new(Vec::new())));
        let all = (0..tasks).map(|index| {
            let log = log.clone();
            task::Builder::new().preemptible(true).spawn(async move {
                for step in 0..steps {
                    match (step, preempt) {
                        (0, _) => {}
                        (_, true) => ext::preemption_point(),
                        (_, false) => yield_now().await,
                    }
                    log.borrow_mut().push(index);
                }
            })
        });
        let all = futures::future::join_all(all.collect::<Vec<_>>());
        async move {
            all.await;
            orders.lock().unwrap().insert(log.take());
        }
    });
    (passes(report), seen.lock().unwrap().len())
}

#[test]
fn exhaustive_search_visits_every_interleaving() {
    let can_preempt = cfg!(all(
        target_os = "linux",
        target_arch = "x86_64",
        target_env = "gnu"
    ));
    for preempt in [false, can_preempt] {
        for (tasks, steps, interleavings) in [(2, 3, 20), (3, 1, 6), (2, 4, 70)] {
            let (report, seen) = orders(Sim::new().exhaustive(20), tasks, steps, preempt);
            assert_eq!(seen, interleavings, "{report}");
            assert!(report.exhaustion.unwrap().is_whole, "{report}");
        }
    }
}

#[test]
fn exhaustive_search_says_how_far_it_got() {
    let text = |sim| orders(sim, 3, 2, false).0.to_string();
    assert!(
        text(Sim::new().exhaustive(0)).contains("finished: 1 schedule, which is all with up to 0")
    );
    assert!(text(Sim::new().exhaustive(3).option("max_schedules", 5)).contains("not finished"));
}

#[test]
fn exhaustive_search_finds_a_bug_only_within_its_bound() {
    passes(Sim::new().exhaustive(0).sweep(|| starvation(false)));
    let report = fails(Sim::new().exhaustive(1).sweep(|| starvation(false)));
    assert_eq!(report.decisions, Some(1));
    passes(Sim::new().exhaustive(1).sweep(|| starvation(true)));
}

#[test]
fn always_fails_the_run_even_if_its_panic_is_taken() {
    let body = |fine: bool| async move { _ = spawn(async move { always!(fine) }).await };
    let report = fails(Sim::new().sweep(move || body(false)));
    let failure = report.failure().unwrap();
    assert_eq!(
        (failure.kind, &*failure.message),
        (FailureKind::Invariant, "`fine` is false")
    );
    assert!(failure.site.as_ref().unwrap().contains("search.rs"));
    passes(Sim::new().sweep(move || body(true)));
}

#[test]
fn an_unreached_sometimes_fails_a_sweep_but_not_one_seed_or_a_shard() {
    let body = || async {
        sometimes!(ext::choose(2) == 1, "heads");
        sometimes!(ext::choose(2) == 2, "edge");
    };
    let report = fails(Sim::new().sweep(body));
    let text = report.to_string();
    assert!(
        text.contains("\"edge\"") && !text.contains("\"heads\""),
        "{text}"
    );
    assert!(
        report
            .replay
            .starts_with("DEJASIM_FIRST_SEED=0 DEJASIM_SEEDS=100 ")
    );
    assert_eq!(report.failing_seed(), None);
    assert!((30..70).contains(&report.sometimes[0].seeds));
    for (name, value) in [("seed", "3"), ("shard", "1/2"), ("allow_unreached", "true")] {
        passes(Sim::new().option(name, value).sweep(body));
    }
}

#[test]
fn buggify_is_false_outside_and_shrinks_to_the_use_that_matters() {
    assert!(!buggify!(1.0));
    let report = fails(Sim::new().sweep(|| async {
        (0..20).for_each(|_| _ = buggify!());
        assert!(!buggify!());
    }));
    let explanation = report.shrunk.unwrap().explanation;
    assert!(
        matches!(&explanation[..], [line] if line.contains("buggify!")),
        "{explanation:?}"
    );
}

#[test]
fn an_invariant_sees_a_state_that_lasts_one_step() {
    let body = |atomic: bool| async move {
        let pair = Rc::new(Cell::new((0, 0)));
        let watched = pair.clone();
        invariant("the halves agree", move || {
            watched.get().0 == watched.get().1
        });
        let writer = task::Builder::new().name("writer").spawn(async move {
            pair.set((1, atomic as u8));
            yield_now().await;
            pair.set((1, 1));
        });
        writer.await.unwrap();
    };
    let report = fails(Sim::new().sweep(move || body(false)));
    assert!(
        report.to_string().contains("in task 2 \"writer\""),
        "{report}"
    );
    passes(Sim::new().sweep(move || body(true)));
}

/// Five tasks, far apart, each check a limit and act on it a step later. It fails only if all five
/// are between the two at once, unless they check again.
async fn crowded_window(checks_again: bool) {
    let open = Rc::new(Cell::new(0));
    let clients = (0..5).map(|index| {
        let open = open.clone();
        spawn(async move {
            for _ in 0..20 * index {
                yield_now().await;
            }
            ext::touch_shared();
            if open.get() == 0 {
                yield_now().await;
                open.set(open.get() + (!checks_again || open.get() == 0) as u32);
            }
        })
    });
    futures::future::join_all(clients.collect::<Vec<_>>()).await;
    assert!(open.get() < 5);
}

#[test]
fn tasks_meet_at_their_shared_steps_however_far_apart_they_start() {
    let sim = Sim::new().isolation(Isolation::Off);
    for first_seed in [0, 1000, 2000] {
        let few = sim.clone().option("first_seed", first_seed).seeds(12);
        fails(
            few.option("no_shrink", true)
                .sweep(|| crowded_window(false)),
        );
    }
    let uniform = sim.clone().strategy(StrategyName::Uniform);
    passes(uniform.seeds(200).sweep(|| crowded_window(false)));
    passes(sim.seeds(200).sweep(|| crowded_window(true)));
}

#[test]
#[should_panic = "the strategy picked a task that it was not given"]
fn a_broken_strategy_is_not_blamed_on_a_waiting_task() {
    use dejasim::search::{Rng, Runnable, Step, Strategy, Ticket};
    /// Picks the first task for ever.
    struct Stuck(Option<Ticket>);
    impl Strategy for Stuck {
        fn wake(&mut self, task: Runnable, _: &mut Rng) {
            self.0.get_or_insert(task.ticket);
        }
        fn pick(&mut self, _: Step, _: &mut Rng) -> Option<Ticket> {
            self.0
        }
        fn preempt(&mut self, _: Runnable, _: &mut Rng) -> bool {
            false
        }
    }
    let sim = Sim::new().custom_strategy(|_| Stuck(None));
    sim.run_seed(0, || async { ext::block_on(sleep(ms(1))) });
}

#[dejasim::test]
async fn an_invariant_has_the_thread_locals_of_the_test() {
    thread_local!(static IS_TEST: Cell<bool> = const { Cell::new(false) });
    IS_TEST.set(true);
    invariant("it is on the test's thread", || IS_TEST.get());
    let worker = dejasim::task::Builder::new().on_worker(true);
    worker.spawn(dejasim::yield_now()).await.unwrap();
}
