use crate::ms;
use dejasim::time::{Instant, sleep, timeout};
use dejasim::{EventKind, Sim};
use dejasim_mcp::*;
use futures::{AsyncReadExt, AsyncWriteExt};

async fn connected(wire: &Wire) -> (Peer, Peer) {
    let (client, server) = wire.pipe();
    let (mut client, mut server) = (Peer::new(client), Peer::new(server));
    futures::join!(
        client.initialize(SESSION_REVISION),
        server.accept_handshake()
    );
    (client, server)
}

async fn answer(server: &mut Peer, method: &str) {
    let request = server.expect(method).await;
    server.send(request.answer(json!({})));
}

#[dejasim::test(seeds = 20)]
async fn a_delayed_request_keeps_those_behind_it_waiting() {
    let wire = Wire::new();
    let (mut client, mut server) = connected(&wire).await;
    let fault = wire.inject(Frames::method("tools/list").nth(1), Fault::Delay(ms(70)));
    for method in ["tools/list", "tools/list", "ping"] {
        client.request(method, json!({}));
    }
    for (id, at) in [(2, 0), (3, 70), (4, 70)] {
        assert_eq!(server.receive().await.unwrap()["id"], id);
        assert_eq!(Instant::START.elapsed(), ms(at));
    }
    assert_eq!(fault.strikes(), 1);
}

#[dejasim::test(seeds = 20)]
async fn a_held_answer_is_overtaken_and_crosses_its_cancellation_without_alarm() {
    let wire = Wire::with_monitor(Monitor::new().strict());
    let (mut client, mut server) = connected(&wire).await;
    let hold = wire.inject(Frames::answers_to("tools/list"), Fault::Hold);
    let held = client.request("tools/list", json!({}));
    answer(&mut server, "tools/list").await;
    let (pong, ()) = futures::join!(client.call("ping", json!({})), answer(&mut server, "ping"));
    assert!(pong.is_some());
    assert!(timeout(ms(500), client.answer_to(&held)).await.is_err());
    client.send(Message::cancellation(&held));
    hold.release();
    assert!(client.answer_to(&held).await.is_some());
    wire.verdict().assert_clean();
}

#[test]
fn an_answer_at_the_deadline_wins_on_some_seeds_and_loses_on_others() {
    let in_time = |seed| {
        let run = Sim::new().run_seed(seed, || async {
            let wire = Wire::new();
            let (mut client, mut server) = connected(&wire).await;
            wire.inject(Frames::all(), Fault::AtDeadline(ms(50)));
            let call = timeout(ms(50), client.call("ping", json!({})));
            let slowly = async {
                sleep(ms(20)).await;
                answer(&mut server, "ping").await
            };
            let (outcome, ()) = futures::join!(call, slowly);
            assert_eq!(Instant::START.elapsed(), ms(50));
            assert!(outcome.is_ok(), "timed out");
        });
        run.failure
            .inspect(|failure| assert!(failure.message.contains("timed out")))
            .is_none()
    };
    let outcomes: Vec<_> = (0..200).map(in_time).collect();
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}

#[dejasim::test(seeds = 20)]
async fn a_split_frame_comes_in_two_reads_and_a_cut_one_never_ends() {
    let wire = Wire::new();
    let (client, mut server) = wire.pipe();
    let client = Peer::new(client);
    wire.inject(Frames::method("a"), Fault::Split(ms(5)));
    wire.inject(Frames::method("b"), Fault::CloseMidFrame);
    client.send(json!({"method": "a"}));
    client.send(json!({"method": "b"}));
    let mut bytes = vec![0; 64];
    let first = server.read(&mut bytes).await.unwrap();
    assert!((1..14).contains(&first) && Instant::START.elapsed().is_zero());
    bytes.truncate(first);
    server.read_to_end(&mut bytes).await.unwrap();
    let rest = bytes.strip_prefix(b"{\"method\":\"a\"}\n").unwrap();
    assert!(!rest.is_empty() && !rest.contains(&b'}'));
    assert_eq!(Instant::START.elapsed(), ms(5));
}

#[dejasim::test(seeds = 20)]
async fn a_writer_blocks_while_the_wire_stops_reading() {
    let wire = Wire::new().buffer(64);
    let (mut client, _server) = wire.pipe();
    wire.inject(
        Frames::all().from(Side::Client).once(),
        Fault::StopReading(ms(300)),
    );
    client
        .write_all(&b"{\"method\":\"a\"}\n".repeat(20))
        .await
        .unwrap();
    assert_eq!(Instant::START.elapsed(), ms(300));
}

#[dejasim::test(seeds = 20)]
async fn half_a_line_passes_as_it_was_written() {
    let (client, mut server) = Wire::new().pipe();
    let client = Peer::new(client);
    client.send_bytes("{\"half");
    server.read_exact(&mut [0; 6]).await.unwrap();
}

#[dejasim::test(seeds = 20)]
async fn garbage_and_oversized_frames_are_violations_and_the_conversation_goes_on() {
    let wire = Wire::with_monitor(Monitor::new().frame_limit(300));
    let (mut client, mut server) = connected(&wire).await;
    server.send_bytes(b"listening on stdio \xff\n".to_vec());
    server.send(Message::notification(
        "big",
        json!({"text": "x".repeat(5000)}),
    ));
    let (pong, ()) = futures::join!(client.call("ping", json!({})), answer(&mut server, "ping"));
    assert!(pong.is_some());
    let broken: Vec<_> = wire
        .verdict()
        .failures
        .iter()
        .map(|v| (v.rule, v.by))
        .collect();
    assert_eq!(
        broken,
        [
            (Rule::WellFormed, Side::Server),
            (Rule::FrameSize, Side::Server)
        ]
    );
}

#[test]
fn frames_are_messages_in_the_trace() {
    let run = Sim::new()
        .run_seed(0, || async { drop(connected(&Wire::new()).await) })
        .unwrap();
    let find = |kind| {
        run.trace
            .iter()
            .find(|e| e.kind == kind && e.text.contains("initialize #1"))
    };
    let (sent, received) = (
        find(EventKind::Send).unwrap(),
        find(EventKind::Receive).unwrap(),
    );
    assert_eq!(sent.link, received.link);
    assert_ne!(sent.task, received.task);
}
