//! Faults that a test asks for in code: random outages, a dropped future, and then recovery.
//!
//! ```
//! use std::time::Duration;
//! use dejasim::{Node, time::sleep};
//! use dejasim_net::faults::{Outages, heal_and_finish_within};
//!
//! dejasim::Sim::new().run_seed(1, || async {
//!     let nodes = ["a", "b", "c"].map(Node::new);
//!     Outages::among(nodes).partitions().crashes().start();
//!     sleep(Duration::from_secs(60)).await;
//!     heal_and_finish_within(Duration::from_secs(5), async {
//!         assert!(nodes.iter().all(|node| node.is_up()));
//!     }).await;
//! }).unwrap();
//! ```

use std::cell::RefCell;
use std::future::poll_fn;
use std::panic::Location;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use dejasim::Node;
use dejasim::ext;
use dejasim::task::{AbortHandle, Builder};
use dejasim::time::{sleep, timeout};

use crate::trace::report_at;
use crate::{Latency, kernel, links};

#[derive(Clone, Copy, Debug)]
enum Outage {
    Isolate,
    Cut,
    CutOneWay,
    Crash,
    Pause,
}

/// Outages that the seed picks, one after another, until [`heal`] is called.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `start` is called"]
pub struct Outages {
    nodes: Vec<Node>,
    kinds: Vec<Outage>,
    every: Latency,
    lasting: Latency,
}

/// The tasks that cause and end outages.
#[derive(Default)]
struct Troublemakers(RefCell<Vec<AbortHandle>>);

impl Outages {
    /// Outages of these nodes. By default one begins every 0.1 to 2 seconds, and lasts up to 3.
    pub fn among(nodes: impl IntoIterator<Item = Node>) -> Outages {
        Outages {
            nodes: nodes.into_iter().collect(),
            kinds: Vec::new(),
            every: Latency::uniform(Duration::from_millis(100), Duration::from_secs(2)),
            lasting: Latency::uniform(Duration::from_millis(1), Duration::from_secs(3)),
        }
    }

    /// Includes partitions: a node from all the others, or one link, one way or both.
    pub fn partitions(mut self) -> Outages {
        self.kinds
            .extend([Outage::Isolate, Outage::Cut, Outage::CutOneWay]);
        self
    }

    /// Includes crashes, each followed by a restart.
    pub fn crashes(mut self) -> Outages {
        self.kinds.extend([Outage::Crash; 3]);
        self
    }

    /// Includes pauses.
    pub fn pauses(mut self) -> Outages {
        self.kinds.extend([Outage::Pause; 3]);
        self
    }

    /// Sets the time from the start of one outage to the start of the next.
    #[track_caller]
    pub fn every(self, time: impl Into<Latency>) -> Outages {
        let every = time.into();
        assert!(
            !every.shortest().is_zero(),
            "the time between outages must be above zero"
        );
        Outages { every, ..self }
    }

    /// Sets how long one lasts. Outages overlap if that is longer than the time between them.
    #[track_caller]
    pub fn lasting(self, time: impl Into<Latency>) -> Outages {
        Outages {
            lasting: time.into(),
            ..self
        }
    }

    /// Starts them.
    #[track_caller]
    pub fn start(self) {
        assert!(
            !self.kinds.is_empty(),
            "no kind of outage was chosen; call `partitions`, `crashes` or `pauses`"
        );
        let stops_nodes = self
            .kinds
            .iter()
            .any(|kind| matches!(kind, Outage::Crash | Outage::Pause));
        assert!(!self.nodes.is_empty(), "outages need at least one node");
        assert!(
            !(stops_nodes && self.nodes.contains(&kernel::main_node())),
            "the node \"main\" runs the test itself, and cannot be crashed or paused; leave it out"
        );
        make_trouble(async move {
            loop {
                sleep(self.every.sample()).await;
                self.strike();
            }
        });
    }

    /// One choice says what happens to whom, so shrinking can take an outage away whole.
    fn strike(&self) {
        let (kinds, nodes) = (self.kinds.len(), self.nodes.len());
        let pairs = nodes * (nodes - 1).max(1);
        let most = (kinds * pairs) as u64;
        let Some(pick) = (ext::draw(most, |rng| 1 + rng.below(most)) as usize).checked_sub(1)
        else {
            return;
        };
        let (kind, pair) = (self.kinds[pick % kinds], pick / kinds);
        let (node, other) = (
            self.nodes[pair % nodes],
            self.nodes[(pair + 1 + pair / nodes) % nodes],
        );
        let mut others = match kind {
            Outage::Isolate => self.nodes.clone(),
            _ => vec![other],
        };
        others.retain(|&other| other != node);
        match kind {
            Outage::Isolate | Outage::Cut => others
                .iter()
                .for_each(|&other| links::partition(node, other)),
            Outage::CutOneWay => others
                .iter()
                .for_each(|&other| links::partition_one_way(node, other)),
            Outage::Crash if !node.is_up() => return,
            Outage::Crash => node.crash(),
            Outage::Pause => node.pause(),
        }
        let lasting = self.lasting.sample();
        make_trouble(async move {
            sleep(lasting).await;
            match kind {
                Outage::Crash if node.is_up() => {}
                Outage::Crash => node.restart(),
                Outage::Pause => node.resume(),
                Outage::CutOneWay => others
                    .iter()
                    .for_each(|&other| links::repair_one_way(node, other)),
                Outage::Isolate | Outage::Cut => {
                    others.iter().for_each(|&other| links::repair(node, other))
                }
            }
        });
    }
}

#[track_caller]
fn make_trouble(work: impl Future<Output = ()> + 'static) {
    let task = Builder::new()
        .name("outages")
        .group(kernel::main_node().group())
        .spawn(work);
    if let Some(troublemakers) = ext::world_local::<Troublemakers>() {
        let mut tasks = troublemakers.0.borrow_mut();
        tasks.retain(|task| !task.is_finished());
        tasks.push(task.abort_handle());
    }
}

/// Ends all trouble: outages, partitions, holds, links' loss and the option `faults`. Nodes that are
/// down restart, and paused ones resume. Latency and bandwidth stay.
#[track_caller]
pub fn heal() {
    report_at(Location::caller(), format_args!("heals everything"));
    kernel::with(|kernel| kernel.heal());
    let troublemakers = ext::world_local::<Troublemakers>().map(|tasks| tasks.0.take());
    troublemakers
        .into_iter()
        .flatten()
        .for_each(|task| task.abort());
    for node in (0..).map_while(Node::from_index) {
        if node.is_up() {
            node.group().resume()
        } else {
            node.restart()
        }
    }
}

/// Calls [`heal`], and fails the test unless `future` then finishes within `limit`.
#[track_caller]
pub fn heal_and_finish_within<F: IntoFuture>(
    limit: Duration,
    future: F,
) -> impl Future<Output = F::Output> {
    heal();
    let (site, limited) = (Location::caller(), timeout(limit, future));
    async move {
        match limited.await {
            Ok(output) => output,
            Err(_) => panic!(
                "everything was healed, yet the future at {site} did not finish within {limit:?}"
            ),
        }
    }
}

/// How many awaits that are ready at once a drop can come after, within one poll.
const READY_AWAITS: u64 = 8;

/// Runs `future`, and in many seeds drops it at one of its awaits, as a `select!` or a timeout
/// would. Then the result is `None`.
///
/// It may be dropped as it starts to wait, or once it has been woken, or at a channel or socket
/// that is ready, where tokio's budget could make it yield.
///
/// ```
/// use dejasim::time::{Duration, sleep};
///
/// let finishes = |seed| dejasim::Sim::new().run_seed(seed, || async {
///     dejasim_net::faults::maybe_drop(sleep(Duration::from_secs(1))).await.unwrap()
/// }).failure.is_none();
/// assert!((0..20).any(finishes) && !(0..20).all(finishes));
/// ```
#[track_caller]
pub fn maybe_drop<F: IntoFuture>(future: F) -> impl Future<Output = Option<F::Output>> {
    let (site, future) = (Location::caller(), future.into_future());
    async move {
        let (mut future, mut polls) = (pin!(future), 0);
        let output = poll_fn(|cx| {
            // The odds fall as it goes on, so that a late await is reached about as often as it can be.
            let sample = |rng: &mut ext::Rng| match (rng.below(polls + 3), rng.below(3)) {
                (1.., _) => 0,
                (0, 2) => 3 + rng.below(READY_AWAITS),
                (0, when) => 1 + when,
            };
            let choice = ext::draw(2 + READY_AWAITS, sample);
            if choice == 2 && polls > 0 {
                return Poll::Ready(None);
            }
            polls += 1;
            let shorten = |budget: &mut u32| std::mem::replace(budget, (choice - 3) as u32);
            let budget = if choice > 2 {
                ext::with_budget(shorten)
            } else {
                None
            };
            let poll = future.as_mut().poll(cx);
            budget.and_then(|budget| ext::with_budget(|left| *left = budget));
            if poll.is_pending() && choice != 0 {
                Poll::Ready(None)
            } else {
                poll.map(Some)
            }
        })
        .await;
        if output.is_none() {
            report_at(
                site,
                format_args!("drops a future after its poll number {polls}"),
            );
        }
        output
    }
}
