//! Many nodes on dejasim's own API.

use std::cell::Cell;
use std::rc::Rc;

use dejasim::Node;
use dejasim::time::{Duration, interval, sleep};
use dejasim_net::{Link, TcpListener, TcpStream, UdpSocket};
use futures::{AsyncReadExt, AsyncWriteExt};

const SECOND: Duration = Duration::from_secs(1);
const BEATS: u64 = 3600;
const PORT: u16 = 7000;

/// For one hour, each node sends a heartbeat a second to a monitor, over links of 1 to 10 ms.
pub async fn heartbeats(nodes: u64, over_tcp: bool) {
    dejasim_net::set_default_link(Link::new().latency(SECOND / 1000..=SECOND / 100));
    let (monitor, heard) = ((Node::current(), PORT), Rc::new(Cell::new(0)));
    if over_tcp {
        dejasim::spawn(count_streams(
            TcpListener::bind(monitor).unwrap(),
            heard.clone(),
        ));
    } else {
        dejasim::spawn(count_datagrams(
            UdpSocket::bind(monitor).unwrap(),
            heard.clone(),
        ));
    }
    for number in 0..nodes {
        Node::new(&format!("node-{number}")).spawn(async move {
            sleep(dejasim::random::duration(..SECOND)).await;
            let socket = UdpSocket::bind("0.0.0.0:0").unwrap();
            let mut stream = if over_tcp {
                Some(TcpStream::connect(monitor).await.unwrap())
            } else {
                None
            };
            let mut ticks = interval(SECOND);
            for beat in 0..BEATS {
                ticks.tick().await;
                match &mut stream {
                    Some(stream) => stream.write_all(&beat.to_le_bytes()).await.unwrap(),
                    None => _ = socket.send_to(&beat.to_le_bytes(), monitor).await.unwrap(),
                }
            }
        });
    }
    sleep(SECOND * (BEATS as u32 + 2)).await;
    assert_eq!(heard.get(), nodes * BEATS);
}

async fn count_datagrams(socket: UdpSocket, heard: Rc<Cell<u64>>) {
    while socket.recv_from(&mut [0; 8]).await.is_ok() {
        heard.set(heard.get() + 1);
    }
}

async fn count_streams(listener: TcpListener, heard: Rc<Cell<u64>>) {
    while let Ok((mut stream, _)) = listener.accept().await {
        let heard = heard.clone();
        dejasim::spawn(async move {
            while stream.read_exact(&mut [0; 8]).await.is_ok() {
                heard.set(heard.get() + 1);
            }
        });
    }
}
