use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs, UdpSocket};

use dejasim::time::Instant;
use dejasim::{FailureKind, Sim, spawn_blocking};

use crate::{SECOND, echo_node};

#[dejasim::test]
async fn blocking_sockets_reach_a_node_by_name() {
    echo_node("server").await;
    let job = spawn_blocking(|| {
        let mut stream = TcpStream::connect("server:7").unwrap();
        stream.try_clone().unwrap().write_all(b"hello").unwrap();
        let mut echoed = [0; 5];
        stream.read_exact(&mut echoed).unwrap();
        echoed
    });
    assert_eq!(&job.await.unwrap(), b"hello");
}

#[dejasim::test]
async fn a_read_timeout_passes_in_virtual_time() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut stream = TcpStream::connect_timeout(&listener.local_addr().unwrap(), SECOND).unwrap();
    stream.set_read_timeout(Some(60 * SECOND)).unwrap();
    let start = Instant::now();
    assert_eq!(
        stream.read(&mut [0]).unwrap_err().kind(),
        ErrorKind::WouldBlock
    );
    assert_eq!(start.elapsed(), 60 * SECOND);
}

#[dejasim::test]
async fn datagrams_and_lookups_are_simulated() {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket
        .send_to(b"ping", socket.local_addr().unwrap())
        .unwrap();
    assert_eq!(
        socket.recv_from(&mut [0; 2]).unwrap(),
        (2, socket.local_addr().unwrap())
    );
    assert_eq!(
        "main:1".to_socket_addrs().unwrap().next(),
        "10.0.0.1:1".parse().ok()
    );
}

#[test]
fn a_port_that_is_really_taken_is_free_inside() {
    let real = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = real.local_addr().unwrap();
    Sim::new()
        .run_seed(
            1,
            move || async move { TcpListener::bind(address).map(drop) },
        )
        .unwrap();
}

#[test]
fn a_real_server_is_never_reached() {
    let real = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = real.local_addr().unwrap();
    let through_std =
        Sim::new().run_seed(
            1,
            move || async move { TcpStream::connect(address).map(drop) },
        );
    assert_eq!(through_std.failure.unwrap().kind, FailureKind::Unsupported);
    let with_limit = Sim::new().run_seed(1, move || async move {
        TcpStream::connect_timeout(&address, SECOND).map(drop)
    });
    assert_eq!(with_limit.failure.unwrap().kind, FailureKind::Unsupported);
    let simulated = Sim::new().run_seed(1, move || async move {
        dejasim_net::TcpStream::connect(address).await.map(drop)
    });
    assert!(simulated.failure.unwrap().message.contains("refused"));
    real.set_nonblocking(true).unwrap();
    assert_eq!(real.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[dejasim::test]
async fn a_receive_that_waits_for_all_goes_on_until_the_end() {
    use std::os::fd::AsRawFd;
    let (near, mut far) = std::os::unix::net::UnixStream::pair().unwrap();
    let job = spawn_blocking(move || {
        let mut room = [0u8; 4];
        let (fd, start) = (near.as_raw_fd(), room.as_mut_ptr().cast());
        // SAFETY: the buffer has that length.
        [(); 2].map(|()| unsafe { libc::recv(fd, start, 4, libc::MSG_WAITALL) })
    });
    for _ in 0..3 {
        far.write_all(b"ab").unwrap();
        dejasim::time::sleep(SECOND).await;
    }
    drop(far);
    assert_eq!(job.await.unwrap(), [4, 2]);
}
