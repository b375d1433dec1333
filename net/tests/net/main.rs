//! The simulated network, through its public API.

mod channels;
mod pipes;

use std::time::Duration;

const MS: Duration = Duration::from_millis(1);

/// The words of one seed's trace.
fn trace_of<F: Future<Output = ()> + 'static>(
    sim: &dejasim::Sim,
    seed: u64,
    test: fn() -> F,
) -> Vec<dejasim::Event> {
    sim.run_seed(seed, test).trace
}
