//! The simulated network, through its public API.

mod channels;
mod faults;
mod links;
mod nodes;
mod pipes;
#[cfg(unix)]
mod processes;
#[cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
mod std_sockets;

use std::time::Duration;

const MS: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);

fn trace_of<F: Future<Output = ()> + 'static>(
    sim: &dejasim::Sim,
    seed: u64,
    test: fn() -> F,
) -> Vec<dejasim::Event> {
    sim.run_seed(seed, test).trace
}

/// A node that sends every byte back, on port 7, and does so again after a restart.
async fn echo_node(name: &str) -> dejasim::Node {
    let node = dejasim::Node::new(name);
    node.start(|| async {
        let listener = dejasim_net::TcpListener::bind("[::]:7").unwrap();
        while let Ok((stream, _)) = listener.accept().await {
            dejasim::spawn(async move { futures::io::copy(&stream, &mut &stream).await });
        }
    });
    dejasim::time::sleep(MS).await;
    node
}

async fn echo(mut stream: &dejasim_net::TcpStream) -> std::io::Result<()> {
    use futures::{AsyncReadExt, AsyncWriteExt};
    stream.write_all(b"x").await?;
    stream.read_exact(&mut [0]).await
}
