use std::io::ErrorKind;

use dejasim::time::{Instant, sleep, timeout};
use dejasim::{Node, spawn};
use dejasim_net::faults::Outages;
use dejasim_net::*;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};

use crate::{MS, SECOND, echo, echo_node};

/// A socket here, and one on a new node.
async fn udp_pair() -> (UdpSocket, Node, UdpSocket) {
    let far = Node::new("far");
    let socket = far
        .spawn(async { UdpSocket::bind("0.0.0.0:9").unwrap() })
        .await
        .unwrap();
    (UdpSocket::bind("0.0.0.0:9").unwrap(), far, socket)
}

async fn received(socket: &UdpSocket) -> Vec<u8> {
    let (mut all, mut byte) = (Vec::new(), [0]);
    while timeout(SECOND, socket.recv_from(&mut byte)).await.is_ok() {
        all.extend(byte);
    }
    all
}

#[dejasim::test]
async fn a_connect_and_an_echo_each_take_one_round_trip() {
    echo_node("server").await;
    set_default_link(Link::new().latency(10 * MS));
    let start = Instant::now();
    let stream = TcpStream::connect("server:7").await.unwrap();
    assert_eq!(start.elapsed(), 20 * MS);
    echo(&stream).await.unwrap();
    assert_eq!(start.elapsed(), 40 * MS);
}

#[dejasim::test]
async fn bandwidth_is_shared_by_the_connections_of_a_link() {
    let server = echo_node("server").await;
    set_link_one_way(Node::current(), server, Link::new().bandwidth(1000));
    let transfer = || async {
        let mut stream = TcpStream::connect("server:7").await.unwrap();
        stream.write_all(&[0; 1500]).await.unwrap();
        stream.read_exact(&mut [0; 1500]).await.unwrap();
    };
    let start = Instant::now();
    futures::join!(transfer(), transfer());
    assert_eq!(start.elapsed(), 3 * SECOND);
}

#[dejasim::test]
async fn tcp_is_whole_and_in_order_under_every_trouble_of_a_link() {
    let (main, server) = (Node::current(), echo_node("server").await);
    let stream = TcpStream::connect("server:7").await.unwrap();
    set_default_link(
        Link::new()
            .latency(Latency::tail(MS, 2 * MS, 50 * MS, SECOND))
            .loss(0.2)
            .duplication(0.5)
            .bandwidth(500),
    );
    Outages::among([main, server]).partitions().start();
    let mut writer = stream.clone();
    spawn(async move {
        for byte in 0..100 {
            writer.write_all(&[byte]).await.unwrap();
            if byte % 2 == 0 {
                hold(main, server)
            } else {
                release(main, server)
            }
            sleep(40 * MS).await;
        }
        writer.close().await.unwrap();
    });
    let mut echoed = Vec::new();
    (&stream).read_to_end(&mut echoed).await.unwrap();
    assert!(echoed.into_iter().eq(0..100));
}

#[dejasim::test]
async fn a_connect_across_a_partition_times_out_as_on_linux() {
    partition(Node::current(), echo_node("server").await);
    for address in ["10.0.0.2:7", "10.9.9.9:7"] {
        let start = Instant::now();
        assert_eq!(
            TcpStream::connect(address).await.unwrap_err().kind(),
            ErrorKind::TimedOut
        );
        assert_eq!(start.elapsed(), 127 * SECOND);
    }
}

#[dejasim::test]
async fn a_partition_one_way_loses_only_that_ways_datagrams() {
    let (near, node, far) = udp_pair().await;
    partition_one_way(Node::current(), node);
    near.send_to(&[1], "far:9").await.unwrap();
    far.send_to(&[2], "main:9").await.unwrap();
    repair(Node::current(), node);
    near.send_to(&[3], "far:9").await.unwrap();
    assert_eq!(
        (received(&near).await, received(&far).await),
        (vec![2], vec![3])
    );
}

#[dejasim::test]
async fn a_partition_loses_datagrams_that_are_under_way() {
    let (near, node, far) = udp_pair().await;
    set_default_link(Link::new().latency(10 * MS));
    near.send_to(&[1], "far:9").await.unwrap();
    partition(Node::current(), node);
    assert!(received(&far).await.is_empty());
}

#[dejasim::test]
async fn held_datagrams_arrive_in_order_at_the_release() {
    let (near, node, far) = udp_pair().await;
    hold(Node::current(), node);
    for byte in 0..3 {
        near.send_to(&[byte], "far:9").await.unwrap();
    }
    assert!(far.recv_from(&mut [0]).now_or_never().is_none());
    release(Node::current(), node);
    assert_eq!(received(&far).await, [0, 1, 2]);
}

// The default strategy aims delays at deadlines, and so may give many the same one.
#[dejasim::test(strategy = "uniform")]
async fn datagrams_are_lost_and_overtaken_on_a_poor_link() {
    let (near, _, far) = udp_pair().await;
    set_default_link(Link::new().latency(MS..=9 * MS).loss(0.5));
    for byte in 0..200 {
        near.send_to(&[byte], "far:9").await.unwrap();
    }
    let received = received(&far).await;
    assert!((60..140).contains(&received.len()) && !received.is_sorted());
}

#[test]
#[should_panic(expected = "loss is a probability from 0 to 1, not 5")]
fn a_percentage_is_refused_as_a_probability() {
    _ = Link::new().loss(5.0);
}

#[dejasim::test]
async fn a_connect_whose_answer_is_cut_off_times_out_whether_it_was_accepted_or_refused() {
    let server = echo_node("server").await;
    partition_one_way(server, Node::current());
    for address in ["10.0.0.2:7", "10.0.0.2:8"] {
        let start = Instant::now();
        let error = TcpStream::connect(address).await.unwrap_err();
        assert_eq!(
            (error.kind(), start.elapsed()),
            (ErrorKind::TimedOut, 127 * SECOND)
        );
    }
}

#[dejasim::test]
async fn a_connect_whose_answer_was_lost_reaches_the_server_once_that_has_restarted() {
    let (main, server) = (Node::current(), echo_node("server").await);
    partition_one_way(server, main);
    let connecting = spawn(TcpStream::connect("10.0.0.2:7"));
    sleep(MS).await;
    server.restart();
    sleep(MS).await;
    repair(main, server);
    echo(&connecting.await.unwrap().unwrap()).await.unwrap();
}

/// So many that idle streams give back their buffers, and most timers wait in line.
#[dejasim::test(seeds = 8)]
async fn hundreds_of_connections_keep_their_bytes_and_their_times() {
    set_default_link(Link::new().latency(MS..=10 * MS));
    let server = echo_node("server").await;
    let client = |number: u16| async move {
        sleep(MS * number.into()).await;
        let mut stream = TcpStream::connect((server, 7)).await.unwrap();
        for round in 0..5 {
            let (start, sent) = (Instant::now(), (number * 5 + round).to_le_bytes());
            for byte in sent {
                stream.write_all(&[byte]).await.unwrap();
            }
            for byte in sent {
                let mut echoed = [0];
                stream.read_exact(&mut echoed).await.unwrap();
                assert_eq!(echoed, [byte]);
            }
            let took = start.elapsed();
            assert!((2 * MS..=20 * MS).contains(&took), "{took:?}");
            sleep(SECOND).await;
            assert_eq!(start.elapsed(), took + SECOND);
        }
    };
    for client in (0..600).map(client).map(spawn).collect::<Vec<_>>() {
        client.await.unwrap();
    }
}
