//! The four worked examples, before and after.

use dejasim::time::Duration;
use dejasim::{Sim, StrategyName};

const MS: Duration = Duration::from_millis(1);

/// Rates are measured with draws that aim at nothing.
fn unaimed() -> Sim {
    Sim::new().strategy(StrategyName::Uniform)
}

mod handshake_bet {
    use dejasim_examples::timeouts::handshake_bet::*;

    use super::*;

    #[test]
    fn on_a_loaded_runner_it_fails_as_often_as_was_reported() {
        let failures = unaimed()
            .seeds(5000)
            .count_failures(|| a_silent_call_times_out(loaded_runner()))
            .unwrap();
        println!("{failures:?}");
        assert!((0.033..=0.053).contains(&failures.share()), "{failures:?}");
    }

    #[test]
    fn a_coarse_clock_fires_the_deadline_early() {
        let start_up = MS * 49;
        unaimed()
            .run_seed(0, move || a_silent_call_times_out(start_up))
            .unwrap();
        let run = unaimed().run_seed(0, move || on_a_coarse_clock(MS * 15, start_up));
        assert!(run.failure.unwrap().message.contains("initialize"));
        assert_eq!(run.time - MS * 15, Duration::from_micros(47_500));
    }

    #[dejasim::test(seeds = 1000)]
    async fn on_the_idle_virtual_clock_it_never_fails() {
        a_silent_call_times_out(Duration::ZERO).await.unwrap();
    }
}

mod shared_lookup {
    use dejasim_examples::timeouts::shared_lookup::*;

    use super::*;

    #[dejasim::test]
    async fn one_worker_or_four_stay_within_the_limit() {
        suite(1, HostName::LookedUp).await.unwrap();
        suite(4, HostName::LookedUp).await.unwrap();
    }

    #[test]
    fn sixteen_pass_the_limit_and_the_report_says_who_waited_on_what() {
        let report = Sim::new().sweep(|| suite(16, HostName::LookedUp)).unwrap();
        println!("{report}");
        let waits = &report.failure().unwrap().queues[0].longest_waits;
        assert_eq!((waits.len(), waits[0].waited), (15, MS * 30_000));
        let text = report.to_string();
        assert!(text.contains("longest waits for the name resolver"));
        assert!(
            text.lines()
                .any(|line| line.contains("worker") && line.contains("waited 27.5s"))
        );
    }

    #[dejasim::test]
    async fn skipping_the_lookup_mends_it() {
        suite(16, HostName::Given).await.unwrap();
    }
}

#[cfg(unix)]
mod fixed_waits {
    use dejasim::margins::LimitKind;
    use dejasim_examples::timeouts::fixed_waits::*;

    use super::*;

    #[test]
    fn both_pass_when_idle_and_fail_at_two_to_three_times_the_load() {
        for (slowdown, least, most) in [(1.0, 0, 0), (2.0, 50, 100), (3.0, 100, 100)] {
            let sim = unaimed().slowdown(slowdown);
            for failures in [
                sim.count_failures(has_a_fixed_limit),
                sim.count_failures(polls_a_fixed_number_of_times),
            ] {
                println!("{slowdown}x: {failures:?}");
                assert!(
                    (least..=most).contains(&failures.unwrap().seeds_failed),
                    "at {slowdown}x"
                );
            }
        }
    }

    #[test]
    fn margins_names_both() {
        let mut margins = Sim::new().margins(has_a_fixed_limit).unwrap();
        margins.merge(Sim::new().margins(polls_a_fixed_number_of_times).unwrap());
        println!("{margins}");
        let named = margins.timeouts.iter().map(|margin| {
            assert!(margin.site.contains("fixed_waits.rs"));
            (
                margin.kind,
                margin.tightest.limit.as_secs(),
                margin.fires_at_slowdown.unwrap().factor(),
            )
        });
        assert_eq!(
            named.collect::<Vec<_>>(),
            [
                (LimitKind::Timeout, 10, 1.5),
                (LimitKind::Polling, 12, 1.75)
            ]
        );
    }

    #[test]
    fn a_condition_wait_with_a_measured_bound_mends_them() {
        let loaded = Sim::new().slowdown(3.0);
        let margins = loaded
            .clone()
            .name("measuring")
            .margins(|| waits_for_the_condition(MS * 600_000))
            .unwrap();
        println!("{margins}");
        assert_eq!(margins.timeouts[0].suggested_limit(), Some(MEASURED_BOUND));
        loaded
            .first_seed(100)
            .seeds(500)
            .check(|| waits_for_the_condition(MEASURED_BOUND));
    }
}

#[cfg(unix)]
mod second_look {
    use dejasim_examples::timeouts::second_look::*;

    use super::*;

    const LOAD: Duration = Duration::from_millis(50);

    #[test]
    fn the_default_search_finds_it_within_100_seeds_under_load_and_not_without() {
        let before = || is_classed_rightly(Ending::Finished, ClassBy::Clock);
        Sim::new().check(before);
        let report = Sim::new().load(LOAD).sweep(before).unwrap();
        println!("{report}");
        assert_eq!(
            report.failure().unwrap().message,
            "Finished was classed as TimedOut"
        );
    }

    #[test]
    fn classing_by_the_wait_tells_all_three_endings_apart() {
        for event in [Ending::Finished, Ending::Cancelled, Ending::TimedOut] {
            Sim::new()
                .load(LOAD)
                .seeds(1000)
                .check(move || is_classed_rightly(event, ClassBy::Wait));
        }
    }
}
