//! The wire between a client and a server, which records their frames and injects faults.

mod faults;
mod relay;
mod state;
mod stdio;
mod stream;

pub use faults::{Fault, Frames, Injected};
pub use stream::Stream;

use crate::{Conversation, Monitor, Side, Verdict, framing::Framing, tasks::Tasks};
use dejasim::ext;
use dejasim_net::{TcpListener, TcpStream};
use futures::{AsyncRead, AsyncWrite};
use state::{Lane, State};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, io, time::Duration};

pub(crate) const ANY_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
/// A frame passes a few dozen scheduling points, and `--load` stalls few of them for long.
const STALLS_IN_A_ROW_MAX: u32 = 16;
/// Far more than the delays and stalled reads of `--faults` add up to for one frame.
const FAULTS_SLACK: Duration = Duration::from_secs(30);

/// Carries a conversation, and knows what its frames mean. Clones share the record and the faults.
///
/// ```
/// use dejasim::time::{Duration, timeout};
/// use dejasim_mcp::{Fault, Frames, Peer, Wire, json};
///
/// dejasim::Sim::new().run_seed(0, || async {
///     let wire = Wire::new();
///     let (client, server) = wire.pipe();
///     let (mut client, mut server) = (Peer::new(client), Peer::new(server));
///     wire.inject(Frames::answers_to("initialize"), Fault::Delay(Duration::from_secs(2)));
///
///     dejasim::spawn(async move { server.accept_handshake().await });
///     let handshake = timeout(Duration::from_secs(1), client.initialize("2025-11-25")).await;
///     assert!(handshake.is_err());
///     wire.verdict().assert_clean();
/// })
/// .unwrap();
/// ```
#[derive(Clone)]
pub struct Wire {
    state: Arc<Mutex<State>>,
    monitor: Arc<Monitor>,
    tasks: Tasks,
    buffer: usize,
}

impl Default for Wire {
    fn default() -> Wire {
        Wire::new()
    }
}

impl fmt::Debug for Wire {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wire").finish_non_exhaustive()
    }
}

impl Wire {
    /// A wire that is judged by the default [`Monitor`].
    #[track_caller]
    pub fn new() -> Wire {
        Wire::with_monitor(Monitor::new())
    }

    /// A wire that is judged by this monitor. Its slack grows to cover the run's load and faults.
    #[track_caller]
    pub fn with_monitor(mut monitor: Monitor) -> Wire {
        let settings = ext::settings();
        let tail = settings.load_tail.map_or(Duration::ZERO, |tail| tail.max());
        let stalls = (settings.load.saturating_add(tail)).saturating_mul(STALLS_IN_A_ROW_MAX);
        let faults = FAULTS_SLACK * u32::from(settings.faults);
        monitor.slack = monitor.slack.saturating_add(stalls).saturating_add(faults);
        Wire {
            state: Arc::default(),
            monitor: Arc::new(monitor),
            tasks: Tasks::default(),
            buffer: 64 << 10,
        }
    }

    /// How many bytes its pipes hold before a writer blocks. The default is 64 KiB.
    pub fn buffer(mut self, bytes: usize) -> Wire {
        self.buffer = bytes;
        self
    }

    /// Makes a connection of lines, and returns the client's end and the server's.
    pub fn pipe(&self) -> (Stream, Stream) {
        let link = self.new_link();
        let [(client, to_client), (server, to_server)] =
            [Side::Client, Side::Server].map(|side| self.end(link, side));
        relay::start(self, Framing::Lines, link, to_client, to_server);
        (client, server)
    }

    /// Carries lines between two streams that are open already, one to each side.
    pub fn join(
        &self,
        to_client: impl AsyncRead + AsyncWrite + 'static,
        to_server: impl AsyncRead + AsyncWrite + 'static,
    ) {
        relay::start(self, Framing::Lines, self.new_link(), to_client, to_server);
    }

    /// Stands in front of an HTTP/1.1 server, and returns the address to give to the client.
    ///
    /// Requests without a session id are taken to come from one client.
    pub fn http(&self, server: SocketAddr) -> io::Result<SocketAddr> {
        let (listener, wire) = (TcpListener::bind(ANY_PORT)?, self.clone());
        let address = listener.local_addr()?;
        self.tasks.spawn("MCP wire", async move {
            while let Ok((to_client, _)) = listener.accept().await {
                if let Ok(to_server) = TcpStream::connect(server).await {
                    relay::start(&wire, Framing::Http, wire.new_link(), to_client, to_server);
                }
            }
        });
        Ok(address)
    }

    /// Strikes the selected frames with a fault, from now on.
    pub fn inject(&self, frames: Frames, fault: Fault) -> Injected {
        let (rule, injected) = faults::FaultRule::new(frames, fault);
        self.state().rules.push(rule);
        injected
    }

    /// The frames so far.
    pub fn conversation(&self) -> Conversation {
        let mut conversation = self.state().conversation.clone();
        conversation.end = ext::world_time();
        conversation
    }

    /// Judges the frames so far.
    pub fn verdict(&self) -> Verdict {
        self.monitor.check(self.conversation())
    }

    pub(crate) fn slack(&self) -> Duration {
        self.monitor.slack
    }

    pub(crate) fn tasks(&self) -> &Tasks {
        &self.tasks
    }

    /// The end for one side, and the wire's end of the same pipe.
    fn end(&self, link: usize, side: Side) -> (Stream, dejasim_net::Pipe) {
        let (outer, inner) = dejasim_net::pipe(self.buffer);
        let from = side.other();
        (Stream::new(outer, self, Lane { link, from }), inner)
    }

    fn new_link(&self) -> usize {
        let mut state = self.state();
        state.links += 1;
        state.links - 1
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
