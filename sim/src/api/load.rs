//! Declaring what work costs, so that a busy machine can be simulated.
//!
//! Computation takes no virtual time. Where its cost matters, a test or a fake declares it with
//! [`work`], as a fixed time or a measured [`Tail`], or queues for a slow [`Resource`]. The option
//! `slowdown` multiplies all such costs.
//!
//! ```
//! use dejasim::load::{self, Resource};
//! use dejasim::time::{Duration, Instant};
//!
//! dejasim::Sim::new().slowdown(2.0).run_seed(1, || async {
//!     load::work(Duration::from_secs(3)).await;
//!     assert_eq!(Instant::START.elapsed(), Duration::from_secs(6));
//!
//!     let disk = Resource::new("the disk", 1);
//!     let other = dejasim::spawn(disk.work(Duration::from_secs(1)));
//!     disk.work(Duration::from_secs(1)).await;
//!     other.await.unwrap();
//!     assert_eq!(Instant::START.elapsed(), Duration::from_secs(10));
//! }).unwrap();
//! ```

use std::future::poll_fn;
use std::panic::Location;
use std::time::Duration;

use super::ext;
use super::timer::Timer;
pub use crate::world::cost::{Slowdown, Tail};
use crate::world::{Site, blocking, current};

/// Takes as long as the work would, while other tasks run. `cost` is a `Duration` or a [`Tail`].
#[track_caller]
pub fn work<C: Into<Tail>>(cost: C) -> impl Future<Output = ()> + use<C> {
    wait(None, cost.into(), Location::caller())
}

/// Like [`work`], but keeps the caller's thread, as computation or a blocking call does.
#[track_caller]
pub fn work_blocking(cost: impl Into<Tail>) {
    block(None, cost.into(), Location::caller());
}

/// Something slow that tasks share, such as a disk or a name server. It serves requests in the
/// order in which they came, and one that was given up still takes its turn.
///
/// A failure's report lists the longest waits for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    run_id: u32,
    index: usize,
}

impl Resource {
    /// A resource that serves `capacity` requests at once.
    #[track_caller]
    pub fn new(name: &str, capacity: usize) -> Resource {
        assert!(
            capacity > 0,
            "the resource {name:?} needs a capacity of 1 or more"
        );
        current::with("Resource::new", |world| Resource {
            run_id: world.run_id,
            index: world.resources.add(name, capacity),
        })
    }

    /// Waits for its turn, and then for the work.
    #[track_caller]
    pub fn work<C: Into<Tail>>(self, cost: C) -> impl Future<Output = ()> + use<C> {
        wait(Some(self), cost.into(), Location::caller())
    }

    /// Like [`work`](Resource::work), but keeps the caller's thread.
    #[track_caller]
    pub fn work_blocking(self, cost: impl Into<Tail>) {
        block(Some(self), cost.into(), Location::caller());
    }
}

/// Begins the work, and returns when it ends by the world's clock.
#[track_caller]
fn begin(resource: Option<Resource>, cost: Tail, site: Site) -> u64 {
    let ours = resource.is_none_or(|resource| Some(resource.run_id) == ext::run_id());
    assert!(
        ours,
        "this Resource belongs to another run, or there is no simulation"
    );
    current::with("load::work", |world| {
        let length = world.draw_work(cost, site);
        match resource {
            Some(resource) => world.queue_for(resource.index, length, site),
            None => world.now.saturating_add(length),
        }
    })
}

async fn wait(resource: Option<Resource>, cost: Tail, site: Site) {
    let (end, mut timer) = (
        Duration::from_nanos(begin(resource, cost, site)),
        Timer::new(),
    );
    let what = if resource.is_some() {
        "a shared resource"
    } else {
        "declared work"
    };
    poll_fn(|cx| {
        let poll = timer.poll_until_world_time(cx, end);
        if poll.is_pending() {
            ext::waiting_for(what, Some(site));
        }
        poll
    })
    .await;
    poll_fn(ext::poll_budget).await;
}

#[track_caller]
fn block(resource: Option<Resource>, cost: Tail, site: Site) {
    let end = begin(resource, cost, site);
    let deadline = current::with("load::work", |world| {
        world.local_now().saturating_add(end - world.now)
    });
    blocking::block_thread(None, Some(deadline));
}
