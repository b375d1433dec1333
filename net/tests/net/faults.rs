use std::collections::BTreeSet;

use dejasim::time::{sleep, timeout};
use dejasim::{EventKind, Node, Sim, spawn};
use dejasim_net::faults::{heal, heal_and_finish_within, maybe_drop};
use dejasim_net::*;
use futures::{AsyncReadExt, AsyncWriteExt, SinkExt, StreamExt};

use crate::{MS, SECOND, echo, echo_node, trace_of};

/// Survives every fault, and checks that what does arrive is right.
async fn traffic() {
    echo_node("server").await;
    let socket = UdpSocket::bind("127.0.0.1:9").unwrap();
    let Ok(mut stream) = TcpStream::connect("server:7").await else {
        return;
    };
    for round in 0..10 {
        socket.send_to(b"datagram", "127.0.0.1:9").await.unwrap();
        let mut echoed = [0; 20];
        if stream.write_all(&[round; 20]).await.is_err()
            || stream.read_exact(&mut echoed).await.is_err()
        {
            return;
        }
        assert_eq!(echoed, [round; 20]);
    }
}

fn faults_of<F: Future<Output = ()> + 'static>(
    sim: &Sim,
    seed: u64,
    test: fn() -> F,
) -> Vec<String> {
    let faults = trace_of(sim, seed, test)
        .into_iter()
        .filter(|event| event.kind == EventKind::Fault);
    faults.map(|event| event.text).collect()
}

#[test]
fn every_kind_of_fault_strikes_in_some_seeds_and_is_off_in_others() {
    let sim = Sim::new().faults(true);
    let runs: Vec<_> = (0..100)
        .map(|seed| faults_of(&sim, seed, traffic).join("\n"))
        .collect();
    for words in [
        "read cut",
        "write cut",
        "buffer of only",
        "delayed by",
        "read stalled",
        " reset",
        "refused",
        ":9 lost",
        "repeated",
    ] {
        let struck = runs.iter().filter(|faults| faults.contains(words)).count();
        assert!(
            (1..90).contains(&struck),
            "{words:?} is in {struck} of 100 seeds"
        );
    }
}

#[test]
fn nothing_strikes_unless_it_is_asked_for() {
    assert!((0..20).all(|seed| faults_of(&Sim::new(), seed, traffic).is_empty()));
}

#[test]
fn healing_ends_the_option_too() {
    let healed = || async {
        heal();
        traffic().await
    };
    assert!(
        (0..20)
            .all(|seed| faults_of(&Sim::new().faults(true), seed, healed) == ["heals everything"])
    );
}

async fn one_message(whole: bool) {
    let (mut near, mut far) = pipe(64);
    near.write_all(b"one whole message").await.unwrap();
    let mut message = [0; 17];
    if whole {
        far.read_exact(&mut message).await.unwrap();
    } else {
        _ = far.read(&mut message).await.unwrap();
    }
    assert_eq!(&message, b"one whole message");
}

#[test]
fn code_that_trusts_one_read_is_caught_and_shrinks_to_one_fault() {
    Sim::new().check(|| one_message(false));
    Sim::new().faults(true).check(|| one_message(true));
    assert_eq!(
        Sim::new()
            .faults(true)
            .sweep(|| one_message(false))
            .unwrap()
            .decisions,
        Some(1)
    );
}

#[test]
fn a_future_is_dropped_at_each_of_its_awaits_in_some_seed() {
    let run = |seed| {
        Sim::new().run_seed(seed, || async {
            let (mut sender, _receiver) = channel();
            let mut passed = 0;
            let work = async {
                for _ in 0..2 {
                    sleep(MS).await;
                    passed += 1;
                    sender.send(()).await.unwrap();
                    passed += 1;
                }
            };
            maybe_drop(work).await;
            panic!("{passed}") as ()
        })
    };
    let reached: BTreeSet<_> = (0..600)
        .map(|seed| run(seed).failure.unwrap().message)
        .collect();
    assert!(reached.iter().eq(["0", "1", "2", "3", "4"]), "{reached:?}");
}

#[dejasim::test]
async fn healing_repairs_releases_restarts_and_resumes() {
    let nodes = [
        echo_node("a").await,
        echo_node("b").await,
        echo_node("c").await,
        echo_node("d").await,
    ];
    partition(Node::current(), nodes[0]);
    hold(Node::current(), nodes[1]);
    nodes[2].crash();
    nodes[3].pause();
    heal_and_finish_within(SECOND, async {
        sleep(MS).await;
        for node in nodes {
            echo(&TcpStream::connect((node, 7)).await.unwrap())
                .await
                .unwrap();
        }
    })
    .await;
}

#[dejasim::test]
#[should_panic(expected = "everything was healed, yet the future at net/tests/net/faults.rs")]
async fn what_stays_stuck_after_healing_fails_the_test() {
    heal_and_finish_within(SECOND, std::future::pending::<()>()).await;
}

#[dejasim::test(faults = true)]
async fn a_channel_loses_nothing_under_the_option() {
    let (mut sender, receiver) = channel();
    spawn(async move {
        sender
            .send_all(&mut futures::stream::iter(0..20).map(Ok))
            .await
    });
    assert!(
        timeout(SECOND, receiver.collect::<Vec<_>>())
            .await
            .unwrap()
            .into_iter()
            .eq(0..20)
    );
}
