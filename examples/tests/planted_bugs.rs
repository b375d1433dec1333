//! Each planted bug hides from the calm order, and is rare under a random one.

use dejasim::{Sim, StrategyName};
use dejasim_examples::mcp::Bug;
use dejasim_examples::mcp::scenario::session;

const SEEDS: u64 = 1000;

fn sim(strategy: StrategyName) -> Sim {
    Sim::new()
        .name("mcp_session")
        .seeds(SEEDS)
        .strategy(strategy)
}

fn is_rare_and_hides_from_fifo(bug: Bug, symptom: &str) {
    let body = move || session(Some(bug));
    let failures = sim(StrategyName::Uniform).count_failures(body).unwrap();
    let report = sim(StrategyName::Uniform)
        .option("no_shrink", true)
        .sweep(body)
        .unwrap();
    sim(StrategyName::Fifo).check(body);
    println!("{}: {failures:?}", bug.name());
    assert!(failures.share() < 0.05, "{failures:?}");
    assert!(
        report
            .failure()
            .is_some_and(|failure| failure.message.contains(symptom)),
        "{report}"
    );
}

#[test]
fn a_reused_id_hands_a_late_answer_to_the_wrong_call() {
    is_rare_and_hides_from_fifo(Bug::ReusedId, "the answer to another");
}

#[test]
fn a_second_look_at_the_clock_classes_a_finished_call_as_timed_out() {
    is_rare_and_hides_from_fifo(Bug::SecondLook, "classed as timed out");
}

#[test]
fn counting_a_request_late_lets_the_session_expire_under_it() {
    is_rare_and_hides_from_fifo(Bug::EarlyExpiry, "expired under a live request");
}

#[test]
fn the_mended_session_passes_the_seeds_on_which_the_bugs_show() {
    sim(StrategyName::Uniform).check(|| session(None));
}
