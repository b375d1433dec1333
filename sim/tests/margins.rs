//! Margins, and waiting for a condition.

use dejasim::margins::{LimitKind, Margins};
use dejasim::time::{Duration, Instant, sleep, timeout, wait_until};
use dejasim::{Sim, StrategyName, load, random};

const MS: Duration = Duration::from_millis(1);

fn line(site: &str) -> u32 {
    site.rsplit(':').nth(1).unwrap().parse().unwrap()
}

#[test]
fn timeouts_are_listed_by_line_with_the_tightest_first() {
    const FIRST_LINE: u32 = line!() + 2;
    let margins = Sim::new().seeds(3).margins(|| async {
        _ = timeout(MS * 1000, sleep(MS * 10)).await;
        for took in 1..=100 {
            _ = timeout(MS * 125, sleep(MS * took)).await;
        }
        _ = timeout(MS * 5, sleep(MS * 10)).await;
    });
    let rows = margins.unwrap().timeouts.into_iter().map(|margin| {
        let times = [
            margin.tightest.limit,
            margin.median(),
            margin.p99(),
            margin.worst,
        ];
        (
            line(&margin.site) - FIRST_LINE,
            times.map(|time| time.as_millis()),
            margin.fired,
            margin.set,
        )
    });
    assert_eq!(
        rows.collect::<Vec<_>>(),
        [
            (4, [5, 5, 5, 5], 3, 3),
            (2, [125, 50, 99, 100], 0, 300),
            (0, [1000, 10, 10, 10], 0, 3)
        ]
    );
}

async fn up_to_100_ms_under_a_limit_of_90() {
    timeout(MS * 90, sleep(random::duration(..MS * 100)))
        .await
        .unwrap();
}

#[test]
fn failing_seeds_are_counted_and_the_tightest_seed_replays() {
    let margins = Sim::new()
        .seeds(200)
        .margins(up_to_100_ms_under_a_limit_of_90)
        .unwrap();
    let margin = &margins.timeouts[0];
    assert_eq!(
        (margins.seeds_run, margin.set, margin.fired),
        (200, 200, margins.seeds_failed)
    );
    assert!((8..40).contains(&margin.fired), "{margins}");
    assert_eq!(
        (margin.fires_at_load, margin.suggested_limit()),
        (Some(Duration::ZERO), None)
    );
    let again = Sim::new()
        .strategy(margin.tightest.strategy)
        .run_seed(margin.tightest.seed, up_to_100_ms_under_a_limit_of_90);
    assert!(again.failure.is_some());
}

async fn a_job_with_10_ms_to_spare() {
    timeout(MS * 50, dejasim::spawn(load::work(MS * 40)))
        .await
        .unwrap()
        .unwrap();
}

#[test]
fn a_timeout_fires_at_the_load_that_is_reported_and_not_well_below_it() {
    let sim = Sim::new().strategy(StrategyName::Uniform);
    let margin = sim
        .margins(a_job_with_10_ms_to_spare)
        .unwrap()
        .timeouts
        .remove(0);
    let load = margin.fires_at_load.unwrap();
    assert!(
        load > MS * 5,
        "two stalls must add up to the slack, and {load:?} is too little"
    );
    let fails_at = |load| {
        sim.clone()
            .load(load)
            .option("no_shrink", true)
            .sweep(a_job_with_10_ms_to_spare)
            .unwrap()
            .failure()
            .is_some()
    };
    assert!(fails_at(load) && !fails_at(load / 2));
    assert!([1.25, 1.5].contains(&margin.fires_at_slowdown.unwrap().factor()));
}

#[test]
fn a_limit_is_suggested_only_under_a_stated_load() {
    let suggested = |sim: Sim| {
        sim.seeds(2)
            .margins(a_job_with_10_ms_to_spare)
            .unwrap()
            .timeouts[0]
            .suggested_limit()
    };
    assert_eq!(suggested(Sim::new()), None);
    assert_eq!(suggested(Sim::new().slowdown(1.1)), Some(MS * 88));
}

#[test]
fn margins_do_not_depend_on_the_number_of_workers() {
    let with = |workers| {
        Sim::new()
            .seeds(30)
            .load(MS * 20)
            .workers(workers)
            .margins(a_job_with_10_ms_to_spare)
    };
    assert_eq!(with(1).unwrap(), with(3).unwrap());
}

async fn poll(tries: u32) {
    let job = dejasim::spawn(load::work(MS * 45));
    for _ in 0..tries {
        sleep(MS * 10).await;
        if job.is_finished() {
            return;
        }
    }
    panic!("the job did not finish");
}

#[test]
fn a_loop_is_listed_only_if_it_gives_up() {
    let margins = Sim::new().seeds(4).margins(|| poll(10)).unwrap();
    let [margin] = &margins.timeouts[..] else {
        panic!("{margins}")
    };
    assert_eq!(
        (margin.kind, margin.tightest.limit, margin.worst),
        (LimitKind::Polling, MS * 100, MS * 50)
    );
    assert_eq!(margin.fires_at_slowdown.unwrap().factor(), 2.5);

    assert_eq!(
        Sim::new()
            .seeds(4)
            .margins(|| poll(u32::MAX))
            .unwrap()
            .timeouts,
        []
    );
    let fixed_pace = Sim::new().seeds(4).margins(|| async {
        for _ in 0..5 {
            sleep(MS).await;
        }
        assert_eq!(Instant::START.elapsed(), MS * 5);
    });
    assert_eq!(fixed_pace.unwrap().timeouts, []);
}

#[test]
fn merged_margins_have_one_entry_for_a_line_that_two_tests_reach() {
    let of = |name: &str, limit: u32| {
        Sim::new()
            .name(name)
            .seeds(2)
            .margins(move || timeout(MS * limit, sleep(MS * 10)))
            .unwrap()
    };
    let mut all = Margins::default();
    all.merge(of("loose", 100));
    all.merge(of("tight", 20));
    let [margin] = &all.timeouts[..] else {
        panic!("{all}")
    };
    assert_eq!(
        (
            margin.set,
            &*margin.tightest.test,
            margin.tightest.limit,
            margin.limit_varies
        ),
        (4, "tight", MS * 20, true)
    );
}

#[dejasim::test(seeds = 5)]
async fn wait_until_ends_soon_after_its_condition_holds() {
    wait_until(|| true, Duration::ZERO).await.unwrap();
    assert_eq!(Instant::now(), Instant::START);
    let job = dejasim::spawn(sleep(MS * 6000));
    wait_until(|| job.is_finished(), Duration::MAX)
        .await
        .unwrap();
    assert!((MS * 6000..MS * 6200).contains(&Instant::START.elapsed()));
}

#[dejasim::test(seeds = 5)]
async fn wait_until_looks_a_last_time_at_its_deadline() {
    let deadline = Instant::START + MS * 500;
    wait_until(|| Instant::now() >= deadline, deadline)
        .await
        .unwrap();
    wait_until(|| false, MS * 500).await.unwrap_err();
    assert_eq!(Instant::START.elapsed(), MS * 1000);
}

#[test]
fn the_tightest_case_is_one_that_fired_and_not_one_whose_waiter_was_merely_late() {
    let sim = Sim::new().strategy(StrategyName::Uniform).load(MS * 200);
    let tightest = sim
        .margins(a_job_with_10_ms_to_spare)
        .unwrap()
        .timeouts
        .remove(0)
        .tightest;
    assert!(
        tightest.fired
            && sim
                .run_seed(tightest.seed, a_job_with_10_ms_to_spare)
                .failure
                .is_some()
    );
}

/// Each row's limit and worst time in milliseconds, and how often it fired and was set, on one seed.
fn rows<F: Future<Output = ()> + 'static>(body: fn() -> F) -> Vec<(u128, u128, u64, u64)> {
    let margins = Sim::new().seeds(1).margins(body).unwrap();
    let rows = margins.timeouts.iter().map(|margin| {
        let (limit, worst) = (margin.tightest.limit, margin.worst);
        (
            limit.as_millis(),
            worst.as_millis(),
            margin.fired,
            margin.set,
        )
    });
    rows.collect()
}

async fn a_select_with_10_ms_to_spare() {
    let job = dejasim::spawn(load::work(MS * 40));
    dejasim::select! {
        _ = job => {}
        _ = sleep(MS * 50) => panic!("too slow"),
    }
}

#[test]
fn a_sleep_that_a_select_drops_is_a_timeout() {
    assert_eq!(rows(a_select_with_10_ms_to_spare), [(50, 40, 0, 1)]);
    let margins = Sim::new().margins(a_select_with_10_ms_to_spare).unwrap();
    assert!(margins.timeouts[0].fires_at_load.unwrap() > MS * 5);
    assert!([1.25, 1.5].contains(&margins.timeouts[0].fires_at_slowdown.unwrap().factor()));
}

#[test]
fn a_sleep_that_is_passed_by_name_is_listed_under_its_callers_line() {
    const LINE: u32 = line!() + 2;
    let margins = Sim::new().seeds(2).margins(|| async {
        let _deadline = (MS * 50).checked_sub(MS).map(sleep);
        sleep(MS * 10).await;
    });
    let site = &margins.unwrap().timeouts[0].site;
    assert!(
        site.contains(&format!("tests/margins.rs:{LINE}:")),
        "{site}"
    );
}

#[test]
fn an_idle_timer_is_measured_from_each_reset() {
    let rows = rows(|| async {
        let mut idle = sleep(Duration::ZERO);
        for gap in [10, 30, 20] {
            idle.reset(Instant::now() + MS * 100);
            sleep(MS * gap).await;
        }
    });
    assert_eq!(rows, [(100, 30, 0, 3)]);
}

#[test]
fn a_sleep_that_is_cancelled_or_sets_a_pace_is_not_a_timeout() {
    let rows = rows(|| async {
        let aborted = dejasim::spawn(sleep(MS * 1000));
        let _left_running = dejasim::spawn(async { sleep(MS * 1000).await });
        let _never_due = dejasim::time::interval_at(Instant::now() + MS * 1000, MS);
        let mut stop = dejasim::spawn(sleep(MS * 45));
        loop {
            dejasim::select! {
                _ = &mut stop => break,
                _ = sleep(MS * 10) => {}
            }
        }
        aborted.abort();
        aborted.await.unwrap_err();
    });
    assert_eq!(rows, []);
}
