//! Workloads that need only tasks, time and tokio's channels. Every contender runs this source,
//! with `rt` naming its own spawn, yield and clock. `count` is the number of operations in a seed.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, broadcast, mpsc, oneshot};

use crate::rt::{Instant, sleep, spawn, timeout, yield_now};

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// The workload and its size, as the driver asks for them.
pub fn asked() -> (String, u64) {
    let read = |name| std::env::var(name).expect("run this through the benchmark's driver");
    (read("WORKLOAD"), read("OPERATIONS").parse().unwrap())
}

pub async fn run(name: &str, count: u64) {
    match name {
        "session" => session().await,
        "idle_hour" => idle_hour().await,
        "yield" => {
            in_parallel(100, |_| async move {
                for _ in 0..count / 100 {
                    yield_now().await
                }
            })
            .await
        }
        "spawn_join" => spawn_join(count).await,
        "sleep" => {
            in_parallel(count / 10, |task| async move {
                for turn in 0..10 {
                    sleep(ms(1 + (task * 7 + turn) % 50)).await
                }
            })
            .await
        }
        "channel_timeout" => channel_timeout(count).await,
        "select" => select(count).await,
        "broadcast" => fan_out(count).await,
        "semaphore" => semaphore(count).await,
        "sleep_reset" => sleep_reset(count).await,
        _ => panic!("there is no workload {name}"),
    }
}

async fn in_parallel<F: Future<Output = ()> + Send + 'static>(
    tasks: u64,
    work: impl FnMut(u64) -> F,
) {
    for task in (0..tasks).map(work).map(spawn).collect::<Vec<_>>() {
        task.await.unwrap();
    }
}

/// A handshake, then 16 concurrent calls of which 3 time out.
async fn session() {
    let (requests, mut inbox) = mpsc::channel::<(u64, oneshot::Sender<u64>)>(8);
    spawn(async move {
        while let Some((id, reply)) = inbox.recv().await {
            spawn(async move {
                sleep(ms(if id % 5 == 1 && id > 1 { 200 } else { 1 + id })).await;
                _ = reply.send(id);
            });
        }
    });
    let call = |id| {
        let requests = requests.clone();
        async move {
            let (reply, answer) = oneshot::channel();
            requests.send((id, reply)).await.unwrap();
            timeout(ms(50), answer).await.is_ok()
        }
    };
    assert!(call(0).await);
    let mut answered = 0;
    for call in (1..=16).map(call).map(spawn).collect::<Vec<_>>() {
        answered += call.await.unwrap() as u32;
    }
    assert_eq!(answered, 13);
}

async fn idle_hour() {
    let (beats, mut heard) = mpsc::channel(1);
    spawn(async move {
        for _ in 0..120 {
            sleep(Duration::from_secs(30)).await;
            beats.send(()).await.unwrap();
        }
    });
    while heard.recv().await.is_some() {}
}

async fn spawn_join(count: u64) {
    for number in 0..count {
        assert_eq!(spawn(async move { number }).await.unwrap(), number);
    }
}

async fn channel_timeout(count: u64) {
    let ((ask, mut asked), (answer, mut answers)) = (mpsc::channel(1), mpsc::channel(1));
    spawn(async move {
        while let Some(number) = asked.recv().await {
            answer.send(number).await.unwrap();
        }
    });
    for number in 0..count {
        ask.send(number).await.unwrap();
        assert_eq!(
            timeout(Duration::from_secs(30), answers.recv())
                .await
                .unwrap(),
            Some(number)
        );
    }
}

/// Three producers, and a consumer with an idle timeout.
async fn select(count: u64) {
    let [mut a, mut b, mut c] = [(); 3].map(|()| {
        let (sender, receiver) = mpsc::channel(1);
        spawn(async move { while sender.send(()).await.is_ok() {} });
        receiver
    });
    for _ in 0..count {
        tokio::select! {
            _ = a.recv() => {}
            _ = b.recv() => {}
            _ = c.recv() => {}
            () = sleep(Duration::from_secs(30)) => panic!("idle"),
        }
    }
}

/// One operation is one delivery, to one of 20 subscribers.
async fn fan_out(count: u64) {
    let (sender, _) = broadcast::channel(16);
    let mut receivers: Vec<_> = (0..20).map(|_| sender.subscribe()).collect();
    spawn(async move {
        for number in 0..count / 20 {
            sender.send(number).unwrap();
            sleep(ms(1)).await;
        }
    });
    in_parallel(20, |_| {
        let mut receiver = receivers.pop().unwrap();
        async move {
            for number in 0..count / 20 {
                assert_eq!(receiver.recv().await, Ok(number));
            }
        }
    })
    .await;
}

/// 50 tasks share 4 permits, and yield while they hold one.
async fn semaphore(count: u64) {
    let permits = Arc::new(Semaphore::new(4));
    in_parallel(50, |_| {
        let permits = permits.clone();
        async move {
            for _ in 0..count / 50 {
                let _permit = permits.acquire().await.unwrap();
                yield_now().await;
            }
        }
    })
    .await;
}

/// An idle timer that every message pushes back.
async fn sleep_reset(count: u64) {
    let (sender, mut receiver) = mpsc::channel(1);
    spawn(async move {
        for _ in 0..count {
            sender.send(()).await.unwrap();
        }
    });
    let mut idle = pin!(sleep(Duration::from_secs(30)));
    loop {
        tokio::select! {
            message = receiver.recv() => match message {
                Some(()) => idle.as_mut().reset(Instant::now() + Duration::from_secs(30)),
                None => break,
            },
            () = &mut idle => panic!("idle"),
        }
    }
}
