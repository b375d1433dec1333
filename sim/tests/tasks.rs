//! Tasks, as a test sees them.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use dejasim::ext::{self, Group};
use dejasim::time::{Duration, Instant, sleep};
use dejasim::{FailureKind, Node, Sim, StrategyName, spawn, yield_now};

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0()
    }
}

#[dejasim::test]
async fn a_task_need_not_be_send_and_its_result_is_joined() {
    let shared = Rc::new(Cell::new(20));
    let inner = shared.clone();
    let task = spawn(async move { inner.replace(1) + 1 });
    assert_eq!((task.await.unwrap(), shared.get()), (21, 1));
}

#[dejasim::test]
async fn an_aborted_task_is_dropped_before_its_joiner_learns_of_it() {
    let dropped = Rc::new(Cell::new(false));
    let flag = dropped.clone();
    let guard = OnDrop(move || flag.set(true));
    let task = spawn(async move {
        let _guard = guard;
        pending::<()>().await
    });
    yield_now().await;
    task.abort();
    assert!(task.await.unwrap_err().is_cancelled());
    assert!(dropped.get());
}

#[dejasim::test]
async fn a_detached_task_runs_on() {
    let (sender, receiver) = futures::channel::oneshot::channel();
    drop(spawn(async { sender.send(7) }));
    assert_eq!(receiver.await, Ok(7));
}

#[dejasim::test]
async fn a_joined_panic_is_not_a_failure() {
    let error = spawn(async { panic!("boom") }).await.unwrap_err();
    assert_eq!(error.panic_message().as_deref(), Some("boom"));
}

#[dejasim::test]
async fn handles_are_send_and_sync() {
    fn check<T: Send + Sync>(value: T) -> T {
        value
    }
    check(sleep(Duration::ZERO)).await;
    assert_eq!(check(spawn(async { 1 })).await.unwrap(), 1);
}

fn orders(strategy: StrategyName) -> std::collections::BTreeSet<Vec<u64>> {
    let order_of = |seed| {
        let run = Sim::new().strategy(strategy).run_seed(seed, || async {
            futures::future::join_all([(); 3].map(|()| spawn(async {}))).await;
        });
        run.trace
            .iter()
            .filter(|event| event.kind == dejasim::EventKind::Finish)
            .map(|event| event.task - 1)
            .filter(|&task| task > 0)
            .collect()
    };
    (0..60).map(order_of).collect()
}

#[test]
fn fifo_runs_tasks_in_the_order_in_which_they_woke() {
    assert_eq!(orders(StrategyName::Fifo), [vec![1, 2, 3]].into());
}

#[test]
fn uniform_reaches_every_order() {
    assert_eq!(orders(StrategyName::Uniform).len(), 6);
}

#[test]
fn a_panic_that_nobody_joins_fails_the_run() {
    for keep_handle in [false, true] {
        let run = Sim::new().run_seed(0, move || async move {
            let handle = Some(spawn(async { panic!("unseen") })).filter(|_| keep_handle);
            sleep(Duration::from_secs(1)).await;
            std::mem::forget(handle);
        });
        let failure = run.failure.unwrap();
        assert_eq!(
            (failure.kind, failure.message.as_str()),
            (FailureKind::Panic, "unseen")
        );
        assert!(failure.to_string().contains("`allow_detached_panics`"));
        assert!(failure.site.unwrap().contains("tests/tasks.rs"));
        assert_eq!(failure.task.unwrap().number, 2);
    }
}

#[test]
fn a_long_panic_is_whole_in_the_failure_and_short_in_the_trace() {
    let run = Sim::new().run_seed(0, || async { assert_eq!(vec![0; 10_000], [1]) });
    let panic = run
        .trace
        .iter()
        .find(|it| it.kind == dejasim::EventKind::Panic);
    assert!(panic.unwrap().to_string().len() < 300);
    let report = run.failure.unwrap().to_string();
    assert!(report.len() > 30_000 && !report.contains("detached"));
}

#[test]
fn detached_panics_can_be_allowed() {
    let run = Sim::new()
        .option("allow_detached_panics", true)
        .run_seed(0, || async {
            spawn(async { panic!("tolerated") });
            sleep(Duration::from_secs(1)).await;
        });
    assert_eq!(run.failure, None);
}

#[test]
fn teardown_drops_every_task_once_even_when_destructors_spawn_and_wake() {
    for (seed, fail) in (0..40).map(|seed| (seed, seed % 2 == 0)) {
        let drops = Arc::new(AtomicUsize::new(0));
        let counter = drops.clone();
        let run = Sim::new().run_seed(seed, move || {
            let drops = counter.clone();
            async move {
                let counted = move || {
                    let drops = drops.clone();
                    OnDrop(move || _ = drops.fetch_add(1, SeqCst))
                };
                for _ in 0..5 {
                    let (sender, receiver) = futures::channel::oneshot::channel::<()>();
                    let (first, second, counted) = (counted(), counted(), counted.clone());
                    let spawner = OnDrop(move || {
                        let third = counted();
                        spawn(async move { drop(third) });
                    });
                    spawn(async move {
                        let _held = (first, sender, spawner);
                        sleep(Duration::from_secs(9)).await
                    });
                    spawn(async move {
                        let _held = second;
                        _ = receiver.await;
                        pending::<()>().await
                    });
                }
                yield_now().await;
                assert!(!fail);
            }
        });
        assert_eq!(run.failure.is_some(), fail);
        assert_eq!(drops.load(SeqCst), 15);
    }
}

#[test]
fn a_destructor_that_spawns_its_like_without_end_does_not_hang_teardown() {
    fn respawn() {
        let guard = OnDrop(respawn);
        spawn(async move {
            let _guard = guard;
            pending::<()>().await
        });
    }
    assert_eq!(Sim::new().run_seed(0, || async { respawn() }).failure, None);
}

#[test]
fn a_panic_in_a_destructor_at_teardown_fails_the_run() {
    let run = Sim::new().run_seed(0, || async {
        let guard = OnDrop(|| panic!("in drop"));
        spawn(async move {
            let _guard = guard;
            pending::<()>().await
        });
    });
    assert_eq!(run.failure.unwrap().message, "in drop");
}

#[dejasim::test]
fn block_on_lets_other_tasks_run_under_synchronous_code() {
    let task = spawn(sleep(Duration::from_secs(5)));
    ext::block_on(task).unwrap();
    assert_eq!(Instant::now() - Instant::START, Duration::from_secs(5));
}

#[test]
fn a_block_on_that_never_ends_is_unwound() {
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    let run = Sim::new().run_seed(0, || async {
        let _guard = OnDrop(|| _ = DROPS.fetch_add(1, SeqCst));
        ext::block_on(pending::<()>());
    });
    assert_eq!(
        (run.failure.unwrap().kind, DROPS.load(SeqCst)),
        (FailureKind::Deadlock, 1)
    );
}

#[dejasim::test]
async fn a_paused_group_keeps_its_wake_ups() {
    let group = Group::current().child(0);
    let task = dejasim::task::Builder::new()
        .group(group)
        .spawn(async { Instant::now() });
    group.pause();
    sleep(Duration::from_secs(3)).await;
    group.resume();
    assert_eq!(task.await.unwrap(), Instant::START + Duration::from_secs(3));
}

#[dejasim::test]
async fn a_restart_drops_a_nodes_tasks_and_starts_its_programs_again() {
    let (node, log) = (Node::new("server"), Rc::new(RefCell::new(Vec::new())));
    let shared = log.clone();
    node.start(move || {
        let log = shared.clone();
        async move {
            log.borrow_mut().push("start");
            let _guard = OnDrop(|| {
                log.borrow_mut().push(if Node::current().is_up() {
                    "goodbye"
                } else {
                    "crash"
                })
            });
            pending().await
        }
    });
    sleep(Duration::from_secs(1)).await;
    node.restart();
    sleep(Duration::from_secs(1)).await;
    assert_eq!(*log.borrow(), ["start", "crash", "start"]);
    node.crash();
    assert!(node.spawn(async {}).await.unwrap_err().is_cancelled());
}
