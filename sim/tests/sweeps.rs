//! Sweeps, their options and their reports.

use std::collections::BTreeSet;
use std::future::pending;

use dejasim::time::{Duration, interval, sleep};
use dejasim::{
    EventKind, FailureKind, Options, Outcome, Sim, StrategyName, random, spawn, yield_now,
};

fn line_marked(mark: &str) -> String {
    let index = include_str!("sweeps.rs")
        .lines()
        .position(|line| line.ends_with(&format!("// {mark}")));
    format!("sim/tests/sweeps.rs:{}:", index.unwrap() + 1)
}

async fn shuffle_tasks() {
    let nap = |_| spawn(async { sleep(random::duration(..Duration::from_millis(3))).await });
    futures::future::join_all((0..5).map(nap)).await;
}

#[test]
fn three_seeds_three_times_give_three_traces() {
    let traces: BTreeSet<_> = (0..9)
        .map(|run| Sim::new().run_seed(run % 3, shuffle_tasks).to_string())
        .collect();
    assert_eq!(traces.len(), 3);
}

#[test]
fn a_seed_means_the_same_in_a_sweep_and_in_this_process() {
    let report = Sim::new()
        .seeds(5)
        .option("fingerprints", true)
        .sweep(shuffle_tasks)
        .unwrap();
    let alone: Vec<_> = (0..5)
        .map(|seed| Sim::new().run_seed(seed, shuffle_tasks).fingerprint)
        .collect();
    assert_eq!(
        (report.outcome, report.fingerprints),
        (Outcome::Passed, alone)
    );
}

async fn rarely_fails() {
    let number = random::range(0..300);
    tracing::info!(number, "drew");
    tracing::trace!("too fine");
    println!("printed {number}");
    assert_ne!(number, 7, "unlucky");
}

#[test]
fn the_lowest_failing_seed_is_reported_whatever_the_workers() {
    let reports = [1, 2, 5].map(|workers| {
        Sim::new()
            .seeds(5000)
            .workers(workers)
            .sweep(rarely_fails)
            .unwrap()
    });
    let lowest = (0..)
        .find(|&seed| Sim::new().run_seed(seed, rarely_fails).failure.is_some())
        .unwrap();
    for report in reports {
        assert_eq!(
            (report.outcome, report.failing_seed(), report.seeds_run),
            (Outcome::Failed, Some(lowest), lowest + 1)
        );
    }
}

#[test]
fn a_report_has_the_place_the_logs_of_its_seed_and_a_command() {
    let report = Sim::new().seeds(5000).sweep(rarely_fails).unwrap();
    let (text, seed) = (report.to_string(), report.failing_seed().unwrap());
    assert!(
        text.starts_with(&format!(
            "seed {seed} failed: panic at sim/tests/sweeps.rs:"
        )),
        "{text}"
    );
    assert!(
        text.contains("unlucky") && text.contains("0ns  task 1 (test) INFO sweeps: drew number=7"),
        "{text}"
    );
    assert_eq!(
        (text.matches("drew").count(), text.contains("too fine")),
        (1, false),
        "{text}"
    );
    assert!(!cfg!(sealed) || text.contains("printed 7"), "{text}");
    assert!(
        report
            .replay
            .starts_with(&format!("DEJASIM_SEED={seed} cargo test -p dejasim")),
        "{text}"
    );
}

#[test]
fn shards_cover_the_seeds_without_gap_or_overlap() {
    let sweep = |sim: Sim| {
        sim.seeds(10)
            .first_seed(u64::MAX - 3)
            .option("fingerprints", true)
            .sweep(shuffle_tasks)
            .unwrap()
            .fingerprints
    };
    let parts: Vec<_> = (1..=3)
        .flat_map(|index| sweep(Sim::new().option("shard", format!("{index}/3"))))
        .collect();
    assert_eq!(parts, sweep(Sim::new()));
}

#[test]
fn a_hang_lists_its_tasks_even_while_a_keep_alive_moves_the_clock() {
    let report = Sim::new().max_steps(5000).sweep(|| async {
        dejasim::task::Builder::new()
            .name("keep-alive")
            .spawn(async {
                let mut ticks = interval(Duration::from_secs(30));
                loop {
                    ticks.tick().await;
                }
            });
        let (_sender, receiver) = futures::channel::oneshot::channel::<()>();
        receiver.await // hangs
    });
    let failure = report.unwrap().failure().unwrap().clone();
    assert_eq!(
        (failure.kind, failure.waiting.len()),
        (FailureKind::StepLimit, 2)
    );
    assert_eq!(
        (
            failure.waiting[1].task.name.as_deref(),
            failure.waiting[1].waits_for.as_str()
        ),
        (Some("keep-alive"), "a sleep")
    );
    let awaited_at = line_marked("hangs");
    assert!(
        !cfg!(debug_assertions) || failure.waiting[0].places[0].contains(&awaited_at),
        "{failure}"
    );
}

#[test]
fn a_limit_on_virtual_time_can_be_set() {
    let run = Sim::new()
        .max_time(Duration::from_secs(60))
        .run_seed(0, || sleep(Duration::from_secs(61)));
    assert_eq!(
        (run.failure.unwrap().kind, run.time),
        (FailureKind::TimeLimit, Duration::from_secs(60))
    );
}

#[test]
fn a_returned_error_fails_the_run() {
    let failure = Sim::new()
        .run_seed(0, || async { Err::<(), _>("no luck") })
        .failure
        .unwrap();
    assert_eq!(
        (failure.kind, failure.message.as_str()),
        (FailureKind::Error, "\"no luck\"")
    );
}

#[dejasim::test(seeds = 3, first_seed = 0xffff_ffff_ffff)]
async fn a_test_may_return_a_result() -> Result<(), std::num::ParseIntError> {
    assert_eq!("7".parse::<u8>()?, 7);
    Ok(())
}

#[dejasim::test]
#[should_panic(expected = "always")]
async fn should_panic_is_satisfied_when_every_seed_panics() {
    yield_now().await;
    panic!("as always");
}

#[test]
fn should_panic_is_not_satisfied_by_some_seeds_or_by_another_failure() {
    let kind = |report: Result<dejasim::Report, _>| report.unwrap().failure().unwrap().kind;
    assert_eq!(
        kind(
            Sim::new()
                .should_panic("")
                .sweep(|| async { assert!(random::chance(0.1)) })
        ),
        FailureKind::NoPanic
    );
    assert_eq!(
        kind(
            Sim::new()
                .should_panic("this")
                .sweep(|| async { assert!(random::chance(0.0), "that") })
        ),
        FailureKind::NoPanic
    );
    assert_eq!(
        kind(Sim::new().should_panic("").sweep(pending::<()>)),
        FailureKind::Deadlock
    );
}

#[test]
fn options_are_read_as_people_type_them() {
    let mut options = Options::default();
    for (name, value) in [
        ("seed", "\u{feff} 0XfF\r\n"),
        ("First-Seed", "1_000"),
        ("strategy", " FIFO "),
        ("load", "1.5 MS"),
        ("faults", "Yes"),
        ("max_memory", "3 gb"),
    ] {
        options.set(name, value).unwrap();
    }
    assert_eq!(
        (options.seed, options.first_seed, options.settings.strategy),
        (Some(255), 1000, StrategyName::Fifo)
    );
    assert_eq!(
        (
            options.settings.load,
            options.settings.faults,
            options.settings.max_memory
        ),
        (Duration::from_micros(1500), true, 3 << 30)
    );
}

#[test]
fn a_bad_option_is_an_error_that_names_it() {
    for (name, value, cause) in [
        ("seed", "-1", "unsigned 64-bit"),
        ("seed", "18446744073709551616", "too large"),
        ("seeds", "0", "1 or more"),
        ("strategy", "best", "fifo"),
        ("load", "50", "unit"),
        ("shard", "0/4", "from 1"),
        ("sedes", "5", "no option"),
    ] {
        let error = Sim::new()
            .option(name, value)
            .sweep(|| async {})
            .unwrap_err()
            .to_string();
        assert!(error.contains(name) && error.contains(cause), "{error}");
    }
}

#[test]
#[should_panic(expected = "sleep was called outside a simulation")]
fn a_call_outside_a_simulation_says_so() {
    drop(sleep(Duration::ZERO));
}

#[test]
fn control_characters_in_a_name_stay_on_their_line() {
    let run = Sim::new().run_seed(0, || {
        dejasim::task::Builder::new()
            .name("a\nb\x1b[2J")
            .spawn(async {})
    });
    let spawn = run
        .trace
        .iter()
        .rfind(|event| event.kind == EventKind::Spawn)
        .unwrap()
        .to_string();
    assert!(spawn.contains(r"(a\nb\u{1b}[2J)"), "{spawn}");
}

#[cfg(sealed)]
mod real_files {
    use super::*;

    fn path(name: &str) -> std::path::PathBuf {
        std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
    }

    #[test]
    fn a_file_that_changes_between_runs_is_reported_near_its_line() {
        let report = Sim::new().seeds(3).sweep(|| async {
            let text = std::fs::read_to_string(path("counter")); // reads
            let count = text.map_or(0, |count| count.parse().unwrap_or(0));
            sleep(Duration::from_millis(count)).await; // differs
            std::fs::write(path("counter"), (count + 1).to_string())
        });
        let report = report.unwrap();
        assert_eq!(report.outcome, Outcome::Nondeterministic, "{report}");
        let divergence = report.divergence.as_ref().unwrap();
        assert!(
            divergence.events[0]
                .as_ref()
                .unwrap()
                .site
                .contains(&line_marked("differs")),
            "{report}"
        );
        assert!(
            divergence.likely_cause().contains("counter")
                && divergence.likely_cause().contains(&line_marked("reads")),
            "{report}"
        );
    }

    #[dejasim::test(seeds = 200, workers = 4)]
    async fn seeds_take_turns_at_a_fixed_path() {
        let mark = random::range(..).to_string();
        std::fs::write(path("fixed"), &mark).unwrap();
        assert_eq!(std::fs::read_to_string(path("fixed")).unwrap(), mark);
        std::fs::remove_file(path("fixed")).unwrap();
    }
}

#[test]
#[cfg(sealed)]
fn a_test_with_its_own_subscriber_fails_with_its_own_message() {
    let report = Sim::new().sweep(|| async {
        tracing::subscriber::set_global_default(tracing::subscriber::NoSubscriber::new()).unwrap();
        assert!(random::chance(0.0), "its own");
    });
    assert_eq!(report.unwrap().failure().unwrap().message, "its own");
}

#[dejasim::test(seeds = 3, workers = 1)]
async fn zeroed_memory_holds_nothing_of_an_earlier_seed() {
    for size in [100, 20 << 20] {
        let mut block = vec![0_u8; size];
        for index in [0, 5000 % size, size / 2, size - 1] {
            assert_eq!(
                std::mem::replace(&mut std::hint::black_box(&mut block)[index], 1),
                0,
                "{index}"
            );
            block[index] = 0;
        }
        block.fill(1);
    }
}

#[test]
fn a_log_that_formats_a_lock_is_shown() {
    /// As tokio's locks are tried.
    struct Lock;
    impl std::fmt::Debug for Lock {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            dejasim::ext::touch_shared();
            f.write_str("unlocked")
        }
    }
    let logs = || async {
        for _ in 0..20 {
            tracing::info!(state = ?Lock);
            yield_now().await;
        }
    };
    let report = Sim::new().sweep(move || async move {
        futures::future::join_all([(); 3].map(|()| spawn(logs()))).await;
        assert!(random::range(0..2) > 2, "at the end");
    });
    let trace = report.unwrap().run.unwrap().trace;
    assert!(trace.iter().any(|event| event.kind == EventKind::Log));
}

/// As an `anyhow` error does under `RUST_BACKTRACE=1`.
#[test]
fn a_failing_run_may_resolve_a_backtrace() {
    let fails = || async { Err::<(), _>(std::backtrace::Backtrace::force_capture().to_string()) };
    let report = Sim::new().sweep(fails).unwrap();
    assert_eq!(report.outcome, Outcome::Failed);
    for run in [report.run.unwrap(), Sim::new().run_seed(0, fails)] {
        assert_eq!(run.failure.unwrap().kind, FailureKind::Error);
    }
}
