//! The three-node example, with its planted bug and without.

use dejasim::Sim;
use dejasim_examples::election::{Votes, survive_outages};

#[dejasim::test(seeds = 300)]
async fn no_term_has_two_leaders_and_one_is_elected_after_healing() {
    survive_outages(Votes::OnDisk).await;
}

#[test]
fn a_vote_that_a_crash_loses_gives_a_term_two_leaders() {
    let report = Sim::new()
        .seeds(2000)
        .option("no_shrink", true)
        .sweep(|| survive_outages(Votes::InMemory))
        .unwrap();
    println!("{report}");
    assert!(
        report
            .failure()
            .unwrap()
            .message
            .contains("has two leaders")
    );
}
