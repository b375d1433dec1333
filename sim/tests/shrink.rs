//! A failure is reduced to the choices that matter, and each is explained.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use dejasim::search::Change;
use dejasim::time::{Duration, Instant, sleep, timeout};
use dejasim::{Report, Shrunk, Sim, StrategyName, spawn, task, yield_now};

async fn yields(count: u32) {
    for _ in 0..count {
        yield_now().await;
    }
}

fn noise(tasks: u32) {
    (0..tasks).for_each(|_| drop(spawn(yields(6))));
}

fn uniform() -> Sim {
    Sim::new().strategy(StrategyName::Uniform).seeds(5000)
}

fn shrunk(report: &Report) -> &Shrunk {
    let shrunk = report.shrunk.as_ref().unwrap_or_else(|| panic!("{report}"));
    assert_eq!(report.decisions, Some(shrunk.run.deviations.len()));
    assert!(
        shrunk
            .run
            .failure
            .as_ref()
            .unwrap()
            .same_cause(report.failure().unwrap())
    );
    shrunk
}

async fn reader_falls_behind() {
    noise(8);
    let read = Rc::new(Cell::new(false));
    let flag = read.clone();
    task::Builder::new()
        .name("reader")
        .spawn(async move { flag.set(true) });
    yields(4).await;
    assert!(read.get());
}

#[test]
fn a_starved_task_is_one_choice_and_is_named() {
    let report = uniform().sweep(reader_falls_behind).unwrap();
    let text = report.to_string();
    assert_eq!(shrunk(&report).explanation.len(), 1, "{text}");
    assert!(
        text.contains("1. task reader (sim/tests/shrink.rs:"),
        "{text}"
    );
    assert!(
        text.contains("was held back before it started while 9 other tasks ran"),
        "{text}"
    );
    assert!(text.contains("the calm run passes"), "{text}");
}

#[test]
fn without_shrinking_the_count_is_that_of_the_seed() {
    let report = uniform()
        .option("no_shrink", true)
        .sweep(reader_falls_behind)
        .unwrap();
    assert!(report.shrunk.is_none());
    assert!(report.decisions > Some(5), "{:?}", report.decisions);
}

#[test]
fn a_task_that_overtakes_many_is_one_choice() {
    let report = uniform().sweep(|| async {
        let order = Rc::new(RefCell::new(Vec::new()));
        let tasks: Vec<_> = (0..20)
            .map(|index| {
                let order = order.clone();
                spawn(async move { order.borrow_mut().push(index) })
            })
            .collect();
        futures::future::join_all(tasks).await;
        assert_ne!(order.borrow()[0], 19);
    });
    let report = report.unwrap();
    let [only] = shrunk(&report).run.deviations[..] else {
        panic!("{report}");
    };
    assert!(
        matches!(only.change, Change::Rush { turns: 1, .. }),
        "{report}"
    );
    assert!(
        report
            .to_string()
            .contains("went ahead of all others for 1 turn")
    );
}

#[test]
fn a_failure_of_the_calm_run_needs_no_choice() {
    let report = uniform().sweep(|| async {
        noise(4);
        yields(3).await;
        Err::<(), _>("always")
    });
    let report = report.unwrap();
    assert_eq!(shrunk(&report).run.deviations, []);
    assert!(report.to_string().contains("no choice matters"));
}

#[test]
fn a_stall_is_cut_to_the_shortest_that_fails_and_set_beside_its_deadline() {
    let report = uniform().load(Duration::from_millis(50)).sweep(|| async {
        noise(4);
        let deadline = Instant::now() + Duration::from_millis(30);
        let work = sleep(Duration::from_millis(20));
        let finished = timeout(Duration::from_millis(30), work).await.is_ok();
        assert!(!finished || Instant::now() <= deadline + Duration::from_millis(1));
    });
    let report = report.unwrap();
    let [line] = &shrunk(&report).explanation[..] else {
        panic!("{report}");
    };
    let expected = "until 1.000001ms after the deadline of the timeout at sim/tests/shrink.rs:";
    assert!(
        line.contains("stalled by load") && line.contains(expected),
        "{line}"
    );
}

#[test]
fn shrinking_does_not_slip_to_another_failure() {
    let sim = uniform().seeds(1);
    let body = || async {
        let ran = Rc::new(Cell::new(false));
        let flag = ran.clone();
        spawn(async move { flag.set(true) });
        yields(2).await;
        assert!(ran.get(), "rare");
        assert!(!ran.get(), "common");
    };
    let is_rare = |seed: &u64| sim.run_seed(*seed, body).failure.unwrap().message == "rare";
    let seed = (0..100).find(is_rare).unwrap();
    let report = sim.seed(seed).sweep(body).unwrap();
    let shrunk = shrunk(&report);
    assert_eq!(shrunk.run.failure.as_ref().unwrap().message, "rare");
    assert_eq!(
        shrunk
            .calm
            .as_ref()
            .unwrap()
            .failure
            .as_ref()
            .unwrap()
            .message,
        "common"
    );
}

#[test]
fn a_failure_is_about_order_only_if_it_needs_no_delay_and_no_fault() {
    use dejasim::ext;

    fn is_about_order<F: Future<Output = ()> + 'static>(body: fn() -> F) -> bool {
        // On some seeds `fifo` draws the same as the failing run, and fails too.
        let reports = (0..).map(|n| Sim::new().first_seed(n * 100).sweep(body).unwrap());
        let mut reports = reports.take(20);
        let report = reports.find(|report| report.passes_under_fifo == Some(true));
        report.unwrap().is_about_order()
    }
    assert!(is_about_order(|| async {
        assert!(ext::choose_branch(5000) < 4000)
    }));
    assert!(!is_about_order(|| async { assert!(ext::choose(4) != 1) }));
    assert!(!is_about_order(|| async {
        let most = std::time::Duration::from_nanos(9);
        assert!(ext::draw_delay(most / 9, most, |rng| rng.below(9)) < most)
    }));
}

#[test]
fn a_long_tail_after_the_race_does_not_stop_the_shrinking() {
    let body = || async {
        reader_falls_behind().await;
        yields(150_000).await;
    };
    let fails = |seed: &u64| {
        uniform()
            .run_seed(*seed, reader_falls_behind)
            .failure
            .is_some()
    };
    let report = uniform()
        .seed((0..).find(fails).unwrap())
        .sweep(body)
        .unwrap();
    assert_eq!(shrunk(&report).explanation.len(), 1, "{report}");
    let text = report.to_string();
    assert!(
        text.contains("the calm run passes, after 0ns; where the two part"),
        "{text}"
    );
    assert!(text.contains("(reader) runs"), "{text}");
}

#[test]
fn a_destructor_is_not_taken_for_a_turn_of_the_task_that_was_held() {
    struct Loud;
    impl Drop for Loud {
        fn drop(&mut self) {
            println!("dropped");
        }
    }
    let body = || async {
        let (ran, loud) = (Rc::new(Cell::new(false)), Loud);
        let flag = ran.clone();
        let held = spawn(async move { (flag.set(true), drop(loud)) });
        spawn(async {}).await.unwrap();
        held.abort_handle().kill();
        assert!(ran.get());
    };
    let text = uniform().sweep(body).unwrap().to_string();
    assert!(text.contains("was held back before it started"), "{text}");
}
