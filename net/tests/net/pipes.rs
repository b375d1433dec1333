use std::io::ErrorKind;

use dejasim::time::{Instant, timeout};
use dejasim::{EventKind, Sim, spawn};
use dejasim_net::{PipeOptions, pipe};
use futures::{AsyncReadExt, AsyncWriteExt};

use crate::{MS, trace_of};

#[dejasim::test]
async fn bytes_arrive_whole_and_in_order_under_latency_and_splits() {
    let (mut near, mut far) = PipeOptions::new()
        .capacity(50)
        .latency(MS..=9 * MS)
        .split(true)
        .open();
    let sent: Vec<u8> = (0..=255).collect();
    let copy = sent.clone();
    spawn(async move { near.write_all(&copy).await.unwrap() });
    let mut received = Vec::new();
    far.read_to_end(&mut received).await.unwrap();
    assert_eq!(received, sent);
}

#[dejasim::test]
async fn a_writer_waits_until_the_reader_makes_room() {
    let (mut near, mut far) = pipe(4);
    assert_eq!(near.write(b"abcdef").await.unwrap(), 4);
    assert!(timeout(MS, near.write(b"ef")).await.is_err());
    far.read_exact(&mut [0; 1]).await.unwrap();
    assert_eq!(near.write(b"ef").await.unwrap(), 1);
}

#[dejasim::test]
async fn closing_one_direction_leaves_the_other_open() {
    let (mut near, mut far) = pipe(8);
    near.close().await.unwrap();
    assert_eq!(far.read(&mut [0]).await.unwrap(), 0);
    assert_eq!(
        near.write(b"x").await.unwrap_err().kind(),
        ErrorKind::BrokenPipe
    );
    far.write_all(b"y").await.unwrap();
    assert_eq!(near.read(&mut [0; 4]).await.unwrap(), 1);
}

#[dejasim::test]
async fn dropping_the_last_clone_fails_a_waiting_writer() {
    let (mut near, far) = pipe(1);
    let clone = far.clone();
    drop(far);
    near.write_all(b"x").await.unwrap();
    spawn(async move { drop(clone) });
    assert_eq!(
        near.write(b"y").await.unwrap_err().kind(),
        ErrorKind::BrokenPipe
    );
}

#[dejasim::test]
async fn a_reset_reaches_the_reader_after_the_bytes_before_it() {
    let (mut near, mut far) = PipeOptions::new().latency(3 * MS).open();
    let start = Instant::now();
    near.write_all(b"ab").await.unwrap();
    near.reset();
    assert_eq!(far.read(&mut [0; 4]).await.unwrap(), 2);
    assert_eq!(
        far.read(&mut [0; 4]).await.unwrap_err().kind(),
        ErrorKind::ConnectionReset
    );
    assert_eq!(start.elapsed(), 3 * MS);
}

async fn send(bytes: &'static [u8]) {
    let (mut near, mut far) = pipe(64);
    near.write_all(bytes).await.unwrap();
    far.read_exact(&mut vec![0; bytes.len()]).await.unwrap();
}

#[test]
fn the_bytes_sent_are_in_the_fingerprint() {
    let fingerprint = |bytes| Sim::new().run_seed(1, move || send(bytes)).fingerprint;
    assert_eq!(fingerprint(b"ping"), fingerprint(b"ping"));
    assert_ne!(fingerprint(b"ping"), fingerprint(b"pong"));
}

#[test]
fn the_trace_joins_a_write_to_its_read() {
    let trace = trace_of(&Sim::new(), 1, || send(b"ping\n"));
    let find = |kind| trace.iter().find(|event| event.kind == kind).unwrap();
    let (sent, received) = (find(EventKind::Send), find(EventKind::Receive));
    assert_eq!(sent.text, "sends 5 bytes on a pipe: ping");
    assert_eq!(received.text, "receives 5 bytes on a pipe");
    assert_eq!(sent.link, received.link);
}

#[test]
#[should_panic(expected = "outside a simulation")]
fn a_pipe_outside_a_simulation_names_the_cause() {
    pipe(1);
}

#[test]
fn handles_can_be_shared_between_tasks_that_must_be_send() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(
        dejasim_net::Pipe,
        dejasim_net::Sender<u8>,
        dejasim_net::Receiver<u8>,
    )>();
}
