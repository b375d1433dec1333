//! The stored form is exact: whatever a strategy did, its recorded deviations do it again.

use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};

use super::StrategyName;
use super::shrink::as_rushes;
use crate::report::record::Recording;
use crate::sweep::job::{Job, Plan, Test};
use crate::sweep::reduce::run_script;
use crate::sweep::runner::{InProcess, Runner};
use crate::time::{Instant, sleep, timeout};
use crate::{Isolation, Node, Settings, ext, random, task};

/// A task that does a random series of everything that draws or schedules.
fn wander(
    depth: u32,
    mail: UnboundedSender<u64>,
    total: Rc<Cell<u64>>,
) -> Pin<Box<dyn Future<Output = ()>>> {
    let millis = |max| Duration::from_millis(random::range(0..max));
    Box::pin(async move {
        for _ in 0..random::range(1..12) {
            total.set(total.get().wrapping_mul(31).wrapping_add(depth.into()));
            ext::fingerprint(&total.get().to_le_bytes());
            let child = || {
                let builder = task::Builder::new().preemptible(true);
                builder.spawn(wander(depth + 1, mail.clone(), total.clone()))
            };
            match random::range(0..if depth < 3 { 12 } else { 8 }) {
                0 if depth == 0 && random::range(0..4) == 0 => _ = ext::set_driver(true),
                0 if depth <= 1 => {
                    let mut yielded = false;
                    std::future::poll_fn(|cx| match std::mem::replace(&mut yielded, true) {
                        true => std::task::Poll::Ready(()),
                        false => {
                            ext::defer(cx.waker());
                            std::task::Poll::Pending
                        }
                    })
                    .await
                }
                0 => task::yield_now().await,
                1 | 2 => ext::preemption_point(),
                3 => sleep(millis(3)).await,
                4 => _ = mail.unbounded_send(ext::choose(3)),
                5 => ext::fingerprint(&[ext::choose_branch(3) as u8]),
                6 => {
                    let delay =
                        ext::draw_delay(millis(2), Duration::from_millis(4), |rng| rng.below(9999));
                    ext::call_at(ext::world_time() + delay, || _ = ext::chance(0.5));
                }
                7 => ext::fingerprint(format!("{:?}", Instant::now()).as_bytes()),
                8 => drop(child()),
                9 => _ = timeout(millis(4), child()).await,
                10 => {
                    let child = child();
                    ext::preemption_point();
                    child.abort();
                }
                _ => {
                    let node = Node::new(&format!("node {}", ext::new_link()));
                    let victim = task::Builder::new().group(node.group()).preemptible(true);
                    let (guard, work) = (
                        BlocksWhenDropped,
                        wander(depth + 1, mail.clone(), total.clone()),
                    );
                    victim.spawn(async move {
                        let _guard = guard;
                        work.await
                    });
                    task::yield_now().await;
                    node.crash();
                }
            }
        }
    })
}

struct BlocksWhenDropped;

impl Drop for BlocksWhenDropped {
    fn drop(&mut self) {
        // A stack that is abandoned while it unwinds would leave this thread panicking for good.
        if !std::thread::panicking() {
            ext::block_thread_on("a moment", Some(Duration::from_millis(1)), |_| {
                std::task::Poll::<()>::Pending
            });
        }
    }
}

async fn wandering_tasks() {
    let (mail, letters) = unbounded();
    let total = Rc::default();
    for _ in 0..3 {
        let wanderer = wander(0, mail.clone(), Rc::clone(&total));
        task::Builder::new().preemptible(true).spawn(wanderer);
    }
    drop(mail);
    ext::set_driver(random::range(0..2) == 0);
    // Some runs end while tasks are still ready.
    letters.take(random::range(1..8) as usize).count().await;
}

#[test]
fn recorded_deviations_replay_to_the_same_fingerprint_under_every_strategy() {
    let test = Test {
        name: "wander".into(),
        site: std::panic::Location::caller(),
        body: Test::body(wandering_tasks),
        should_panic: None,
        strategy: None,
    };
    let isolation = Isolation::Off;
    let mut runner = InProcess { test, isolation };
    let mut deviations = 0;
    for &(name, strategy) in StrategyName::ALL {
        for seed in 0..160 {
            let load = Duration::from_millis(if seed < 80 { 0 } else { 3 });
            let settings = Settings {
                strategy,
                load,
                ..Settings::default()
            };
            let job = Job::one(seed, settings, Recording::choices(true));
            let run = runner.run(&job, &Plan::default()).unwrap().unwrap();
            deviations += run.deviations.len();
            for (form, script) in [
                ("holds", run.deviations.clone()),
                ("rushes", as_rushes(&run)),
            ] {
                let replay = run_script(&mut runner, seed, settings, &script, Recording::default());
                assert_eq!(
                    replay.unwrap().fingerprint,
                    run.fingerprint,
                    "{name}, seed {seed}, as {form}"
                );
            }
        }
    }
    assert!(deviations > 1000, "only {deviations} deviations were tried");
}
