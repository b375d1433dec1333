use std::io::ErrorKind;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use dejasim::Node;
use dejasim::time::{Instant, sleep, timeout};
use dejasim_net::*;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};

use crate::{MS, SECOND, echo, echo_node};

#[dejasim::test]
async fn a_node_is_reached_by_its_name_and_by_each_address() {
    let server = echo_node("Server").await;
    let added = IpAddr::from([192, 168, 1, 5]);
    add_address(server, added);
    set_name("api.example.com", [added]);
    for name in [
        "server",
        "SERVER.",
        "10.0.0.2",
        "[fd00::2]",
        "api.example.com",
    ] {
        echo(&TcpStream::connect(format!("{name}:7")).await.unwrap())
            .await
            .unwrap();
    }
    assert!(
        lookup("elsewhere.example.com")
            .unwrap_err()
            .to_string()
            .contains("no simulated node")
    );
}

#[dejasim::test]
async fn each_node_has_its_own_loopback_and_ports() {
    let server = echo_node("server").await;
    assert_eq!(
        TcpStream::connect("localhost:7").await.unwrap_err().kind(),
        ErrorKind::ConnectionRefused
    );
    assert_eq!(
        TcpListener::bind((server, 8)).unwrap_err().kind(),
        ErrorKind::AddrNotAvailable
    );
    let _local = TcpListener::bind("127.0.0.1:7").unwrap();
    let outsider = server.spawn(TcpStream::connect("main:7")).await.unwrap();
    assert_eq!(outsider.unwrap_err().kind(), ErrorKind::ConnectionRefused);
}

#[dejasim::test]
async fn a_crash_says_no_goodbye_even_from_a_destructor() {
    struct Polite(TcpStream);
    impl Drop for Polite {
        fn drop(&mut self) {
            self.0.write_all(b"bye").now_or_never();
        }
    }
    let (listener, client) = (TcpListener::bind("0.0.0.0:7").unwrap(), Node::new("client"));
    client.spawn(async {
        let _polite = Polite(TcpStream::connect("main:7").await.unwrap());
        std::future::pending::<()>().await
    });
    let (mut stream, peer) = listener.accept().await.unwrap();
    assert_eq!(peer.ip(), ipv4_of(client));
    sleep(MS).await;
    client.crash();
    assert!(timeout(3600 * SECOND, stream.read(&mut [0])).await.is_err());
}

#[dejasim::test]
async fn a_restarted_node_resets_old_connections_and_takes_new_ones() {
    let server = echo_node("server").await;
    let old = TcpStream::connect("server:7").await.unwrap();
    server.crash();
    let (echoed, ()) = futures::join!(echo(&old), sleep(SECOND).map(|()| server.restart()));
    assert_eq!(echoed.unwrap_err().kind(), ErrorKind::ConnectionReset);
    echo(&TcpStream::connect("server:7").await.unwrap())
        .await
        .unwrap();
}

#[dejasim::test]
async fn writing_to_a_node_that_stays_down_times_out_after_a_quarter_of_an_hour() {
    let server = echo_node("server").await;
    let (stream, start) = (
        TcpStream::connect("server:7").await.unwrap(),
        Instant::now(),
    );
    server.crash();
    assert_eq!(echo(&stream).await.unwrap_err().kind(), ErrorKind::TimedOut);
    assert_eq!(start.elapsed().as_secs(), 924);
}

#[dejasim::test]
async fn a_paused_node_still_completes_handshakes_and_answers_later() {
    let server = echo_node("server").await;
    server.pause();
    let mut stream = TcpStream::connect("server:7").await.unwrap();
    assert!(timeout(SECOND, echo(&stream)).await.is_err());
    server.resume();
    stream.read_exact(&mut [0]).await.unwrap();
}

#[dejasim::test]
async fn a_unix_path_on_another_node_touches_no_file() {
    let served = Node::new("box").spawn(async {
        let listener = UnixListener::bind("/no/such/folder/app.sock").unwrap();
        let mut client = UnixStream::connect("/no/such/folder/app.sock")
            .await
            .unwrap();
        client.write_all(b"x").await.unwrap();
        listener
            .accept()
            .await
            .unwrap()
            .0
            .read(&mut [0])
            .await
            .unwrap()
    });
    assert_eq!(served.await.unwrap(), 1);
}

#[dejasim::test(seeds = 1)]
async fn closed_connections_give_their_ports_back() {
    let listener = TcpListener::bind("127.0.0.1:7").unwrap();
    for _ in 0..30_000 {
        let _client = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        listener.accept().await.unwrap();
    }
}

#[dejasim::test]
async fn what_a_partition_kept_back_is_lost_if_its_sender_crashes() {
    let (listener, client) = (TcpListener::bind("0.0.0.0:7").unwrap(), Node::new("client"));
    let mut sender = client
        .spawn(TcpStream::connect("main:7"))
        .await
        .unwrap()
        .unwrap();
    partition(Node::current(), client);
    sender.write_all(b"x").await.unwrap();
    client.crash();
    repair(Node::current(), client);
    let (mut stream, _) = listener.accept().await.unwrap();
    assert!(timeout(3600 * SECOND, stream.read(&mut [0])).await.is_err());
}

#[dejasim::test]
async fn a_task_that_was_preempted_does_nothing_more_once_its_node_has_crashed() {
    let (node, writes) = (Node::new("db"), std::rc::Rc::new(std::cell::Cell::new(0)));
    let disk = writes.clone();
    let task = dejasim::task::Builder::new()
        .group(node.group())
        .preemptible(true)
        .spawn(async move {
            for _ in 0..5 {
                dejasim::ext::preemption_point();
                disk.update(|writes| writes + 1);
            }
            std::future::pending::<()>().await
        });
    dejasim::yield_now().await;
    node.restart();
    let before = writes.get();
    assert!(task.await.unwrap_err().is_cancelled());
    assert_eq!(writes.get(), before);
}

/// Crashes a node whose task passes awaits under a std lock, as h2's do.
async fn crash_a_holder_of_a_std_lock(afterwards: impl FnOnce()) {
    let (node, disk) = (Node::new("db"), Arc::new(Mutex::new(0)));
    let shared = disk.clone();
    dejasim::task::Builder::new()
        .group(node.group())
        .preemptible(true)
        .spawn(async move {
            loop {
                for _ in 0..4 {
                    let mut writes = shared.lock().unwrap();
                    dejasim::ext::preemption_point();
                    *writes += 1;
                }
                dejasim::yield_now().await;
            }
        });
    dejasim::yield_now().await;
    let before = dejasim::ext::world_time();
    node.crash();
    assert_eq!(dejasim::ext::world_time(), before);
    afterwards();
    sleep(SECOND).await;
    assert_eq!(*disk.lock().unwrap() % 4, 0);
}

#[dejasim::test]
async fn a_crash_poisons_no_lock() {
    crash_a_holder_of_a_std_lock(|| ()).await;
}

#[dejasim::test]
async fn a_crash_does_not_wait_for_a_thread_that_spins() {
    let stop = Arc::new(AtomicBool::new(false));
    let stopped = stop.clone();
    let spinner = dejasim::task::spawn_blocking(move || {
        while !stopped.load(SeqCst) {
            std::thread::yield_now();
        }
    });
    crash_a_holder_of_a_std_lock(|| stop.store(true, SeqCst)).await;
    spinner.await.unwrap();
}

#[dejasim::test(load = "5ms")]
async fn a_crash_poisons_no_lock_and_waits_for_no_stall() {
    crash_a_holder_of_a_std_lock(|| ()).await;
}
