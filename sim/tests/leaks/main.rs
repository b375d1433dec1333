//! A seed behaves the same alone, mid-sweep and on any worker, whatever the test looks at.
#![cfg(sealed)]

mod sources;

use dejasim::time::{Duration, sleep};
use dejasim::{Fingerprint, Isolation, Outcome, Sim};

const SEEDS: u64 = 1000;

fn fingerprints<F: Future<Output = u64> + 'static>(
    sim: Sim,
    source: fn() -> F,
) -> (Outcome, Vec<Fingerprint>) {
    let behave = move || async move {
        sleep(Duration::from_nanos(source().await % 1_000_000_007 + 1)).await
    };
    let report = sim.option("fingerprints", true).sweep(behave).unwrap();
    assert_eq!(report.failure(), None, "{report}");
    (report.outcome, report.fingerprints)
}

/// Returns each seed's fingerprint, having seen that it does not depend on how the seed was run.
fn sealed<F: Future<Output = u64> + 'static>(source: fn() -> F) -> Vec<Fingerprint> {
    let alone = [999, 500].map(|seed| (seed, fingerprints(Sim::new().seed(seed), source).1[0]));
    let sim = Sim::new().seeds(SEEDS);
    let (outcome, forked) = fingerprints(sim.clone().isolation(Isolation::Fork), source);
    assert_eq!((outcome, forked.len() as u64), (Outcome::Passed, SEEDS));
    for workers in [1, 2] {
        assert!(
            fingerprints(sim.clone().workers(workers), source) == (Outcome::Passed, forked.clone())
        );
    }
    assert!(
        alone
            .iter()
            .all(|&(seed, fingerprint)| forked[seed as usize] == fingerprint)
    );
    forked
}

/// Outside a simulation the source gives the real thing, which is not what a run sees.
fn is_real_outside<F: Future<Output = u64> + 'static>(source: fn() -> F) {
    let real = futures::executor::block_on(source());
    let simulated = Sim::new().run_seed(0, move || async move { assert_ne!(source().await, real) });
    // The simulated machine has four CPUs, as the real one may.
    assert!(simulated.failure.is_none() || real == 4);
}

macro_rules! tests {
    (left_over: $($source:ident),*) => {$(
        #[test]
        fn $source() {
            let sealed = sealed(sources::$source);
            let (_, leaky) = fingerprints(Sim::new().seeds(20).isolation(Isolation::Off), sources::$source);
            assert_ne!(leaky, sealed[..20]);
        }
    )*};
    ($answered:ident: $($source:ident),*) => {$(
        #[test]
        fn $source() {
            sealed(sources::$source);
            is_real_outside(sources::$source);
        }
    )*};
}

sources::all!(tests);
