//! A fixed allowance runs out while one task gets no turn.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use tokio::sync::{mpsc, oneshot, watch};

use super::super::parts::{join_all, task, work};
use super::traffic::Backend;

#[derive(Default)]
struct Topic {
    recent: VecDeque<usize>,
    published: usize,
    total: usize,
}

/// A topic keeps its last few changes. A subscriber that falls further behind skips the rest,
/// where it should start again from the total.
pub async fn lagging_subscriber(mended: bool) {
    const KEPT: usize = 6;
    let topic = Arc::new(Mutex::new(Topic::default()));
    let (announce, announced) = watch::channel(());
    let subscribe = |_| {
        let (topic, mut announced) = (topic.clone(), announced.clone());
        tokio::spawn(async move {
            let (mut cursor, mut total, mut is_open) = (0, 0, true);
            while is_open {
                is_open = announced.changed().await.is_ok();
                let topic = topic.lock().unwrap();
                let unseen = topic.published - cursor;
                if mended && unseen > KEPT {
                    total = topic.total;
                } else {
                    total += topic.recent.iter().take(unseen).sum::<usize>();
                }
                cursor = topic.published;
            }
            total
        })
    };
    let subscribers: Vec<_> = (0..3).map(subscribe).collect();
    let source = Backend::start();
    for change in 1..=20 {
        source.calls(1).await;
        {
            let mut topic = topic.lock().unwrap();
            topic.recent.push_front(change);
            topic.recent.truncate(KEPT);
            topic.published += 1;
            topic.total += change;
        }
        announce.send_replace(());
    }
    drop(announce);
    assert_eq!(
        join_all(subscribers).await,
        [210; 3],
        "a subscriber missed a change"
    );
}

#[derive(Default)]
struct Streams {
    last_id: u8,
    open: BTreeMap<u8, oneshot::Sender<usize>>,
}

/// A multiplexer's stream ids wrap round, onto a call that is still in flight.
pub async fn wrapped_stream_id(mended: bool) {
    const IDS: u8 = 8;
    let streams = Arc::new(Mutex::new(Streams::default()));
    let (wire, mut requests) = mpsc::unbounded_channel::<(u8, usize)>();
    let (responses, mut responded) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Some(frame) = requests.recv().await {
            task!(responses => {
                work(1).await;
                _ = responses.send(frame);
            });
        }
    });
    task!(streams => while let Some((id, body)) = responded.recv().await {
        let caller = streams.lock().unwrap().open.remove(&id);
        if let Some(caller) = caller {
            _ = caller.send(body);
        }
    });
    let caller = |index: usize| {
        task!(streams, wire => for body in 10 * index..10 * index + 8 {
            let (answer, answered) = oneshot::channel();
            let (id, displaced) = {
                let mut streams = streams.lock().unwrap();
                let mut id = (streams.last_id + 1) % IDS;
                while mended && streams.open.contains_key(&id) {
                    id = (id + 1) % IDS;
                }
                streams.last_id = id;
                (id, streams.open.insert(id, answer))
            };
            drop(displaced);
            wire.send((id, body)).unwrap();
            assert_eq!(answered.await.ok(), Some(body), "two calls shared a stream");
        })
    };
    join_all((0..3).map(caller)).await;
}
