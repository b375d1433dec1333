use crate::ms;
use dejasim::time::sleep;
use dejasim_mcp::*;

async fn connected(wire: &Wire) -> (Peer, Peer) {
    let (mut server, address) = Peer::http_server("127.0.0.1:0".parse().unwrap()).unwrap();
    let mut client = Peer::http_client(wire.http(address).unwrap(), "/mcp");
    futures::join!(
        client.initialize(SESSION_REVISION),
        server.accept_handshake()
    );
    (client, server)
}

#[dejasim::test(seeds = 30)]
async fn a_cut_stream_is_resumed_and_every_event_arrives_once() {
    let wire = Wire::with_monitor(Monitor::new().strict());
    let (mut client, mut server) = connected(&wire).await;
    let reports = || Frames::method("notifications/progress");
    wire.inject(reports().nth(0), Fault::CutStream);
    wire.inject(reports().nth(2), Fault::CloseMidFrame);
    let id = client.request("tools/call", json!({"_meta": {"progressToken": 7}}));
    let request = server.expect("tools/call").await;
    for step in 1..=4 {
        server.send(request.progress(step).unwrap());
        sleep(ms(200)).await;
    }
    server.send(request.answer(json!({})));
    for step in 1..=4 {
        assert_eq!(client.receive().await.unwrap()["params"]["progress"], step);
    }
    assert!(client.receive().await.unwrap().answers(&id));
    client.finish().await;
    let verdict = wire.verdict();
    verdict.assert_clean();
    let diagram = verdict.to_string();
    assert_eq!(diagram.matches("] GET").count(), 2, "{diagram}");
    assert_eq!(diagram.matches("] DELETE").count(), 1, "{diagram}");
}

#[dejasim::test(seeds = 30)]
async fn an_expired_session_gets_404_until_the_client_opens_another() {
    let wire = Wire::with_monitor(Monitor::new().strict());
    let (mut client, mut server) = connected(&wire).await;
    wire.inject(Frames::method("tools/list").once(), Fault::ExpireSession);
    assert_eq!(client.call("tools/list", json!({})).await, None);
    wire.verdict().assert_clean();

    sleep(ms(1)).await;
    assert_eq!(client.call("ping", json!({})).await, None);
    assert!(wire.verdict().broke(Rule::NewSessionAfterNotFound));

    futures::join!(
        client.initialize(SESSION_REVISION),
        server.accept_handshake()
    );
    client.request("tools/list", json!({}));
    assert!(server.receive().await.unwrap().is_request());
}

#[dejasim::test(seeds = 10)]
async fn a_raw_connection_sends_what_no_client_would() {
    let wire = Wire::new();
    let (_server, address) = Peer::http_server("127.0.0.1:0".parse().unwrap()).unwrap();
    let mut connection = HttpConnection::open(wire.http(address).unwrap())
        .await
        .unwrap();
    connection
        .send("POST", "/mcp", Headers::default(), b"{")
        .await
        .unwrap();
    let (response, _) = connection.receive().await.unwrap();
    assert!(matches!(response, Envelope::Response { status: 400, .. }));
    let verdict = wire.verdict();
    assert!(verdict.broke(Rule::AcceptHeader) && verdict.broke(Rule::WellFormed));
}
