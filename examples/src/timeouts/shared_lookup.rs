//! The stall that appears only in the full suite.
//!
//! Each worker starts a server that looks up its own host name, in a blocking call. The machine's
//! resolver is slow and serves one request at a time. One worker or four never notice, and sixteen
//! pass the start-up limit. The mend is to skip the lookup, whose result nobody needs.

use dejasim::load::Resource;
use dejasim::task::Builder;
use dejasim::time::{Duration, Elapsed, timeout};
use futures::future::try_join_all;

const START_UP_LIMIT: Duration = Duration::from_secs(30);
const LOOKUP: Duration = Duration::from_millis(2500);

/// How a worker's server learns its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostName {
    /// Before: it asks the resolver.
    LookedUp,
    /// After: it uses the address that it was given.
    Given,
}

/// Starts a server in each of `workers` workers at once.
pub async fn suite(workers: usize, name: HostName) -> Result<(), Elapsed> {
    let resolver = Resource::new("the name resolver", 1);
    let start_ups = (1..=workers).map(|worker| {
        let started = Builder::new()
            .name(format!("worker {worker}"))
            .spawn_blocking(move || {
                if name == HostName::LookedUp {
                    resolver.work_blocking(LOOKUP);
                }
            });
        timeout(START_UP_LIMIT, started)
    });
    try_join_all(start_ups).await.map(drop)
}
