//! Listening, connecting and accepting.

use std::collections::VecDeque;
use std::net::SocketAddr;

use dejasim::Node;

use super::errno::{Errno, Result};
use super::settings::USUAL_BUFFER;
use super::stream::{Medium, Phase};
use super::transit::Signal;
use super::{Family, Id, Kernel, Kind, Owner, Role, Setting};
use crate::Address;
use crate::mix::Fault;
use crate::trace::{note, report};

/// About what Linux takes on loopback before a writer has to wait.
const TCP_CAPACITY: usize = 2560 << 10;
/// Linux's `somaxconn`.
const LONGEST_BACKLOG: usize = 4096;

impl Kernel {
    pub fn listen(&mut self, id: Id, backlog: usize) -> Result<()> {
        let (entry, backlog) = (&mut self.sockets[id], backlog.min(LONGEST_BACKLOG));
        match &mut entry.role {
            Role::Idle => {}
            Role::Listener { backlog: old, .. } => {
                *old = backlog;
                return Ok(());
            }
            Role::Stream(_) => return Err(Errno::Invalid),
            Role::Mailbox(_) => return Err(Errno::NotSupported),
        }
        match (entry.local.clone(), entry.no_address()) {
            (None, Address::Unnamed) => return Err(Errno::Invalid),
            (None, any) => self.bind(id, &any)?,
            (Some(Address::Ip(local)), _) if self.clashes(id, local) => {
                return Err(Errno::AddressInUse);
            }
            _ => {}
        }
        let entry = &mut self.sockets[id];
        entry.role = Role::Listener {
            backlog,
            queue: VecDeque::new(),
        };
        if let Some(local) = &entry.local {
            note(format_args!("listens on {local}"));
        }
        Ok(())
    }

    pub fn accept(&mut self, id: Id) -> Result<(Id, Address)> {
        let entry = &mut self.sockets[id];
        let Role::Listener { queue, .. } = &mut entry.role else {
            return Err(Errno::Invalid);
        };
        let accepted = queue.pop_front().ok_or(Errno::WouldBlock)?;
        let peer = self.sockets[accepted]
            .peer
            .clone()
            .unwrap_or(Address::Unnamed);
        note(format_args!("accepts a connection from {peer}"));
        Ok((accepted, peer))
    }

    /// Starts to connect. [`Kernel::connected`] tells how it went.
    pub fn connect(&mut self, id: Id, address: &Address) -> Result<()> {
        match (&self.sockets[id].role, self.sockets[id].family) {
            (Role::Mailbox(_), _) => return self.connect_mailbox(id, address),
            (Role::Stream(_) | Role::Listener { .. }, _) => return Err(Errno::AlreadyConnected),
            (Role::Idle, _) => note(format_args!("connects to {address}")),
        }
        match self.sockets[id].family {
            Family::Unix => self.connect_unix(id, address),
            Family::V4 | Family::V6 => self.connect_tcp(id, address),
        }
    }

    pub fn connected(&mut self, id: Id) -> Result<()> {
        let entry = &mut self.sockets[id];
        match &entry.role {
            Role::Stream(stream) if stream.phase == Phase::Connecting => Err(Errno::WouldBlock),
            _ => entry.error.take().map_or(Ok(()), Err),
        }
    }

    pub fn peer_address(&self, id: Id) -> Result<Address> {
        let entry = &self.sockets[id];
        match &entry.role {
            Role::Stream(stream)
                if matches!(stream.medium, Medium::Tcp) && stream.phase != Phase::Open =>
            {
                None
            }
            _ => entry.peer.clone(),
        }
        .ok_or(Errno::NotConnected)
    }

    fn connect_tcp(&mut self, id: Id, address: &Address) -> Result<()> {
        let to = self.sockets[id].destination(address)?;
        let from = self.source(id, to)?;
        let entry = &mut self.sockets[id];
        (entry.local, entry.peer) = (Some(entry.view(from)), Some(entry.view(to)));
        let (own, family) = (entry.owner.node, entry.family);
        let node = self.hosts.node_at(own, to.ip());
        if node.is_none() {
            report(format_args!(
                "gets no answer, since no simulated node has the address {}",
                to.ip()
            ));
        }
        // The far end exists from the start, with no handle until a listener takes it.
        let far = self.open(family, Kind::Stream, node.unwrap_or(own));
        let entry = &mut self.sockets[far];
        (entry.handles, entry.local, entry.peer) = (0, Some(to.into()), Some(from.into()));
        let listener = self.listener_for(far).map_or(far, |(listener, _)| listener);
        let capacities = [
            self.capacity(listener, id, TCP_CAPACITY),
            self.capacity(id, listener, TCP_CAPACITY),
        ];
        self.join([id, far], Medium::Tcp, Phase::Connecting, capacities);
        self.transmit(id, Signal::Connect);
        Ok(())
    }

    /// The answer to a connect was lost with the node that gave it, so the client asks once more.
    pub(super) fn connect_again(&mut self, id: Id) {
        let far = self.sockets[id].stream().other;
        match self.sockets[id].peer.clone() {
            Some(to) if self.sockets[far].handles == 0 => {
                self.sockets.remove(far);
                self.connect_tcp(id, &to)
                    .expect("the socket has connected to this address before");
            }
            _ => self.break_stream(id, Errno::Refused),
        }
    }

    fn capacity(&mut self, writer: Id, reader: Id, usual: usize) -> usize {
        let (writer, reader) = (&self.sockets[writer], &self.sockets[reader]);
        match (
            writer.chosen(Setting::SendBuffer),
            reader.chosen(Setting::ReceiveBuffer),
        ) {
            (None, None) => self.mix.buffer(usual),
            _ => (writer.get(Setting::SendBuffer) + reader.get(Setting::ReceiveBuffer)) as usize,
        }
    }

    /// The addresses of a connection's far end, which are plain until a listener has taken it.
    fn addresses(&self, far: Id) -> Option<(SocketAddr, SocketAddr)> {
        let entry = &self.sockets[far];
        Some((
            entry.local.as_ref()?.as_ip()?,
            entry.peer.as_ref()?.as_ip()?,
        ))
    }

    /// The listener that a connection goes to, and whether its backlog is full.
    fn listener_for(&self, far: Id) -> Option<(Id, bool)> {
        let (to, from) = self.addresses(far)?;
        let listeners = || {
            self.takers(self.sockets[far].owner.node, Kind::Stream, to)
                .filter(|&(id, _)| self.is_listening(id))
        };
        let exact = listeners().map(|(_, exact)| exact).max()?;
        let best = || listeners().filter(|listener| listener.1 == exact);
        let (listener, _) = best().nth(from.port() as usize % best().count())?;
        Some((listener, self.is_full(listener)))
    }

    fn is_full(&self, listener: Id) -> bool {
        matches!(&self.sockets[listener].role, Role::Listener { backlog, queue } if queue.len() > *backlog)
    }

    /// Whether the address belongs to no node, or the backlog is full.
    pub(super) fn ignores_connect(&self, far: Id) -> bool {
        let node = self.sockets[far].owner.node;
        self.addresses(far)
            .is_none_or(|(to, _)| self.hosts.node_at(node, to.ip()) != Some(node))
            || self.listener_for(far).is_some_and(|(_, full)| full)
    }

    pub(super) fn answer_connect(&mut self, far: Id) {
        let listener = self.listener_for(far);
        let listener = listener.filter(|_| !self.refuses());
        let (Some((listener, _)), Some((to, from))) = (listener, self.addresses(far)) else {
            self.sockets[far].stream().phase = Phase::Closed;
            return self.answer_with_reset(far);
        };
        let addresses = [to, from].map(|address| Some(self.sockets[listener].view(address)));
        let entry = &mut self.sockets[far];
        [entry.local, entry.peer] = addresses;
        entry.stream().phase = Phase::Open;
        self.enqueue(listener, far);
        self.transmit(far, Signal::Accept);
    }

    fn refuses(&mut self) -> bool {
        let refuses = self.mix.strikes(Fault::Refusal);
        if refuses {
            report(format_args!("has its connection refused"));
        }
        refuses
    }

    fn enqueue(&mut self, listener: Id, far: Id) {
        let entry = &mut self.sockets[listener];
        if let Role::Listener { queue, .. } = &mut entry.role {
            queue.push_back(far);
        }
        entry.readers.move_to(&mut self.woken);
        let (family, node, mut settings) = (entry.family, entry.owner.node, entry.settings.clone());
        settings.retain(|&(setting, _)| setting != Setting::NonBlocking);
        let entry = &mut self.sockets[far];
        (entry.handles, entry.family, entry.owner, entry.settings) =
            (1, family, Owner::of(node), settings);
    }

    fn connect_unix(&mut self, id: Id, address: &Address) -> Result<()> {
        let listener = self.named(id, address)?;
        if !self.is_listening(listener) || self.refuses() {
            return Err(Errno::Refused);
        }
        if self.is_full(listener) {
            return Err(Errno::WouldBlock);
        }
        let far = self.open(Family::Unix, Kind::Stream, self.sockets[id].owner.node);
        self.sockets[far].local = self.sockets[listener].local.clone();
        self.join_unix([id, far]);
        self.enqueue(listener, far);
        Ok(())
    }

    fn join_unix(&mut self, ends: [Id; 2]) {
        let [near, far] = ends;
        let capacities = [(far, near), (near, far)].map(|(writer, reader)| {
            self.sockets[reader].peer = Some(
                self.sockets[writer]
                    .local
                    .clone()
                    .unwrap_or(Address::Unnamed),
            );
            self.capacity(writer, reader, USUAL_BUFFER as usize)
        });
        self.join(ends, Medium::Unix, Phase::Open, capacities);
    }

    pub fn open_pair(&mut self, kind: Kind) -> [Id; 2] {
        let ends = [(); 2].map(|()| self.open(Family::Unix, kind, Node::current()));
        match kind {
            Kind::Stream => self.join_unix(ends),
            Kind::Datagram => {
                self.pair_mailbox(ends[0], ends[1]);
                self.pair_mailbox(ends[1], ends[0]);
            }
        }
        ends
    }
}
