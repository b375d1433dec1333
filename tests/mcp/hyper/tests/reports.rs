//! Each test is written from the trigger in a public report, and knows nothing of dejasim.

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use std::{convert::Infallible, time::Duration};
use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};
use tokio::time::{sleep, timeout};

/// hyperium/hyper 3828.
#[tokio::test]
async fn the_header_timeout_closes_a_connection_that_idles_after_a_request() {
    let (mut client, server) = duplex(4096);
    let greet =
        service_fn(async |_| Ok::<_, Infallible>(http::Response::new(String::from("hello"))));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(Duration::from_secs(30))
        .serve_connection(TokioIo::new(server), greet);
    tokio::spawn(connection);

    client
        .write_all(b"GET / HTTP/1.1\r\nhost: test\r\n\r\n")
        .await
        .unwrap();
    let mut response = String::new();
    let closed = timeout(
        Duration::from_secs(600),
        client.read_to_string(&mut response),
    )
    .await;
    assert!(response.ends_with("hello"));
    assert!(
        closed.is_ok(),
        "the idle connection was still open after ten minutes"
    );
}

/// hyperium/h2 791. The library itself resets the stream, because the server overflows its window.
#[tokio::test]
async fn resetting_a_stream_wakes_the_task_that_awaits_its_response() {
    const EMPTY_SETTINGS: [u8; 9] = [0, 0, 0, 4, 0, 0, 0, 0, 0];
    const HUGE_WINDOW_UPDATE: [u8; 13] = [0, 0, 4, 8, 0, 0, 0, 0, 1, 0x7f, 0xff, 0xff, 0xff];

    let (client, mut server) = duplex(4096);
    server.write_all(&EMPTY_SETTINGS).await.unwrap();
    let (mut client, connection) = h2::client::handshake(client).await.unwrap();
    tokio::spawn(connection);

    let request = http::Request::post("http://test/").body(()).unwrap();
    let (response, _body) = client.send_request(request, false).unwrap();
    let waiter = tokio::spawn(response);
    sleep(Duration::from_millis(10)).await;
    server.write_all(&HUGE_WINDOW_UPDATE).await.unwrap();

    let woken = timeout(Duration::from_secs(60), waiter).await;
    let outcome = woken.expect("the waiting task was never woken").unwrap();
    let reason = outcome.unwrap_err().reason();
    assert_eq!(reason, Some(h2::Reason::FLOW_CONTROL_ERROR));
}
