//! UDP and Unix datagrams.

use std::collections::VecDeque;
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr};

use dejasim::Node;
use dejasim::ext::{self, EventKind};

use super::errno::{Errno, Result};
use super::routes::{Passage, Waiting};
use super::settings::USUAL_BUFFER;
use super::{Entry, Family, Id, Kernel, Kind, Readiness, Role, Setting};
use crate::Address;
use crate::mix::Fault;
use crate::trace::report;

const LONGEST_V4: usize = 65_507;
const LONGEST_V6: usize = 65_527;

#[derive(Default)]
pub(super) struct Mailbox {
    queue: VecDeque<(Address, Letter)>,
    /// How much of the receive buffer the queue takes.
    filled: usize,
    groups: Vec<IpAddr>,
    /// The Unix socket that this one is connected to, while that is open.
    partner: Option<Id>,
    /// Unix sockets that are connected to this one, or that wait for room in it.
    senders: Vec<Id>,
    read_shut: bool,
    write_shut: bool,
}

#[derive(Clone)]
struct Letter {
    bytes: Box<[u8]>,
    link: u64,
}

#[derive(Clone)]
pub(super) struct Packet {
    from: (Node, SocketAddr),
    to: (Node, SocketAddr),
    letter: Letter,
}

impl Mailbox {
    pub fn next_length(&self) -> usize {
        self.queue
            .front()
            .map_or(0, |(_, letter)| letter.bytes.len())
    }
}

impl Entry {
    fn mailbox(&mut self) -> Result<&mut Mailbox> {
        match &mut self.role {
            Role::Mailbox(mailbox) => Ok(mailbox),
            _ => Err(Errno::NotSupported),
        }
    }

    fn is_full(&self) -> bool {
        matches!(&self.role, Role::Mailbox(mailbox) if mailbox.filled >= self.get(Setting::ReceiveBuffer) as usize)
    }

    fn hears(&self, from: SocketAddr, to: IpAddr) -> bool {
        self.peer
            .as_ref()
            .is_none_or(|peer| *peer == self.view(from))
            && (!to.is_multicast()
                || matches!(&self.role, Role::Mailbox(mailbox) if mailbox.groups.contains(&to)))
    }
}

fn is_for_many(ip: IpAddr) -> bool {
    ip.is_multicast() || ip == Ipv4Addr::BROADCAST
}

fn post(bytes: &[u8], to: &Address) -> Letter {
    let (link, length) = (ext::new_link(), bytes.len());
    ext::fingerprint(bytes);
    let parts = [bytes];
    let start = ext::excerpt(&parts, length);
    let words = format_args!("sends a datagram of {length} bytes to {to}{start}");
    ext::trace(EventKind::Send, None, link, length as u64, words);
    Letter {
        bytes: bytes.into(),
        link,
    }
}

impl Kernel {
    pub(super) fn connect_mailbox(&mut self, id: Id, address: &Address) -> Result<()> {
        if self.sockets[id].family == Family::Unix {
            let partner = self.named(id, address)?;
            self.pair_mailbox(id, partner);
            return Ok(());
        }
        let to = self.sockets[id].destination(address)?;
        let from = self.source(id, to)?;
        let entry = &mut self.sockets[id];
        (entry.local, entry.peer) = (Some(entry.view(from)), Some(entry.view(to)));
        Ok(())
    }

    pub(super) fn pair_mailbox(&mut self, id: Id, partner: Id) {
        self.sockets[id].peer = Some(
            self.sockets[partner]
                .local
                .clone()
                .unwrap_or(Address::Unnamed),
        );
        if let Ok(mailbox) = self.sockets[id].mailbox() {
            mailbox.partner = Some(partner);
        }
        self.add_sender(partner, id);
    }

    fn add_sender(&mut self, receiver: Id, sender: Id) {
        if let Ok(mailbox) = self.sockets[receiver].mailbox()
            && !mailbox.senders.contains(&sender)
        {
            mailbox.senders.push(sender);
        }
    }

    pub fn send(&mut self, id: Id, bytes: &[u8], to: Option<&Address>) -> Result<usize> {
        let is_silenced = self.is_silenced();
        let entry = &mut self.sockets[id];
        if let Some(error) = entry.error.take() {
            return Err(error);
        }
        if entry.mailbox()?.write_shut {
            return Err(Errno::BrokenPipe);
        }
        match entry.family {
            _ if is_silenced || !entry.owner.is_alive() => {}
            Family::Unix => self.send_unix(id, bytes, to)?,
            Family::V4 | Family::V6 => self.send_udp(id, bytes, to)?,
        }
        Ok(bytes.len())
    }

    /// Unix datagrams are never lost: a sender waits for room.
    fn send_unix(&mut self, id: Id, bytes: &[u8], to: Option<&Address>) -> Result<()> {
        let entry = &mut self.sockets[id];
        let from = entry.local.clone().unwrap_or(Address::Unnamed);
        let receiver = match (to, entry.mailbox()?.partner) {
            (Some(to), _) => self.named(id, to)?,
            (None, Some(partner)) => partner,
            (None, None) => {
                return Err(entry
                    .peer
                    .take()
                    .map_or(Errno::NotConnected, |_| Errno::Refused));
            }
        };
        let far = &mut self.sockets[receiver];
        let mailbox = far.mailbox()?;
        if bytes.len() > USUAL_BUFFER as usize {
            return Err(Errno::TooLong);
        } else if mailbox.partner.is_some_and(|partner| partner != id) {
            return Err(Errno::NotPermitted);
        } else if mailbox.read_shut {
            return Err(Errno::BrokenPipe);
        } else if far.is_full() {
            self.add_sender(receiver, id);
            self.sockets[id].writers.muted = true;
            return Err(Errno::WouldBlock);
        }
        let letter = post(bytes, far.local.as_ref().unwrap_or(&Address::Unnamed));
        self.deliver(receiver, from, letter);
        Ok(())
    }

    fn send_udp(&mut self, id: Id, bytes: &[u8], to: Option<&Address>) -> Result<()> {
        let entry = &self.sockets[id];
        ext::expect_use(entry, None);
        let to = entry.destination(to.or(entry.peer.as_ref()).ok_or(Errno::NoDestination)?)?;
        if to.port() == 0 {
            return Err(Errno::Invalid);
        } else if bytes.len() > if to.is_ipv4() { LONGEST_V4 } else { LONGEST_V6 } {
            return Err(Errno::TooLong);
        } else if to.ip() == Ipv4Addr::BROADCAST && !entry.has(Setting::Broadcast) {
            return Err(Errno::Denied);
        }
        let own = entry.owner.node;
        let (from, letter) = ((own, self.source(id, to)?), post(bytes, &to.into()));
        if is_for_many(to.ip()) {
            let echo = if to.is_ipv4() {
                Setting::MulticastLoopV4
            } else {
                Setting::MulticastLoopV6
            };
            let echo = !to.ip().is_multicast() || self.sockets[id].has(echo);
            for node in self.hosts.nodes().filter(|&node| echo || node != own) {
                self.launch(Packet {
                    from,
                    to: (node, to),
                    letter: letter.clone(),
                });
            }
        } else if let Some(node) = self.hosts.node_at(own, to.ip()) {
            self.launch(Packet {
                from,
                to: (node, to),
                letter,
            });
        } else {
            report(format_args!(
                "has its datagram lost, since no simulated node has the address {}",
                to.ip()
            ));
        }
        Ok(())
    }

    fn launch(&mut self, packet: Packet) {
        let (from, to) = (packet.from.0, packet.to.0);
        if self.routes.passage(from, to) == Passage::Cut {
            return report(format_args!(
                "has its datagram to {} lost in a partition",
                packet.to.1
            ));
        }
        let (loss, duplication) = self
            .routes
            .link(from, to)
            .map_or((0.0, 0.0), |link| (link.loss, link.duplication));
        if ext::chance(loss) || self.mix.strikes(Fault::Loss) {
            return report(format_args!("has its datagram to {} lost", packet.to.1));
        }
        if ext::chance(duplication) || self.mix.strikes(Fault::Repeat) {
            report(format_args!("has its datagram to {} repeated", packet.to.1));
            self.fly(packet.clone());
        }
        self.fly(packet);
    }

    fn fly(&mut self, packet: Packet) {
        let delay = self
            .routes
            .travel_time(packet.from.0, packet.to.0, packet.letter.bytes.len());
        let delay = delay.saturating_add(self.mix.delay());
        if delay.is_zero() {
            self.land_packet(packet);
        } else {
            super::at(ext::world_time().saturating_add(delay), move |kernel| {
                kernel.land_packet(packet)
            });
        }
    }

    pub(super) fn land_packet(&mut self, packet: Packet) {
        let ((sender, from), (node, to)) = (packet.from, packet.to);
        match self.routes.passage(sender, node) {
            Passage::Open => {}
            Passage::Held => {
                return self
                    .routes
                    .route(sender, node)
                    .waiting
                    .push(Waiting::Packet(packet));
            }
            Passage::Cut => {
                return report(format_args!(
                    "loses a datagram from {from} to {to} in a partition"
                ));
            }
        }
        let takers = self
            .takers(node, Kind::Datagram, to)
            .filter(|&(id, _)| self.sockets[id].hears(from, to.ip()));
        if is_for_many(to.ip()) {
            for (id, _) in takers.collect::<Vec<_>>() {
                self.deliver(id, self.sockets[id].view(from), packet.letter.clone());
            }
        } else if let Some((id, _)) =
            takers.max_by_key(|&(id, exact)| (self.sockets[id].peer.is_some(), exact))
        {
            self.deliver(id, self.sockets[id].view(from), packet.letter);
        } else if node.is_up() && self.routes.passage(node, sender) == Passage::Open {
            // Only a connected socket learns that the port is closed.
            let connected =
                |&(id, _): &(Id, bool)| self.sockets[id].peer == Some(self.sockets[id].view(to));
            let told = self.takers(sender, Kind::Datagram, from).find(connected);
            if let Some((id, _)) = told {
                self.sockets[id].error = Some(Errno::Refused);
                self.wake(id);
            }
        }
    }

    fn deliver(&mut self, id: Id, from: Address, letter: Letter) {
        let entry = &mut self.sockets[id];
        if entry.is_full() {
            return report(format_args!(
                "loses a datagram from {from}, since the receiver's buffer is full"
            ));
        }
        if let Ok(mailbox) = entry.mailbox() {
            mailbox.filled += letter.bytes.len() + 1;
            mailbox.queue.push_back((from, letter));
            entry.readers.move_to(&mut self.woken);
        }
    }

    /// Gives `sink` the next datagram, whole.
    pub fn receive(&mut self, id: Id, peek: bool, sink: &mut dyn FnMut(&[u8])) -> Result<Address> {
        let entry = &mut self.sockets[id];
        if let Some(error) = entry.error.take() {
            return Err(error);
        }
        let mailbox = entry.mailbox()?;
        let (from, letter) = mailbox.queue.pop_front().ok_or(Errno::WouldBlock)?;
        sink(&letter.bytes);
        if peek {
            mailbox.queue.push_front((from.clone(), letter));
            return Ok(from);
        }
        let length = letter.bytes.len();
        mailbox.filled -= length + 1;
        let words = format_args!("receives a datagram of {length} bytes from {from}");
        ext::trace(EventKind::Receive, None, letter.link, length as u64, words);
        for sender in mailbox.senders.clone() {
            if let Some(sender) = self.sockets.get_mut(sender) {
                sender.writers.move_to(&mut self.woken);
            }
        }
        Ok(from)
    }

    pub fn set_membership(&mut self, id: Id, group: IpAddr, member: bool) -> Result<()> {
        let groups = &mut self.sockets[id].mailbox()?.groups;
        match (groups.contains(&group), member) {
            _ if !group.is_multicast() => return Err(Errno::Invalid),
            (true, true) => return Err(Errno::AddressInUse),
            (false, false) => return Err(Errno::AddressNotAvailable),
            (false, true) => groups.push(group),
            (true, false) => groups.retain(|&other| other != group),
        }
        Ok(())
    }

    pub(super) fn shut_mailbox(&mut self, id: Id, how: Shutdown) -> Result<()> {
        let mailbox = self.sockets[id].mailbox()?;
        mailbox.read_shut |= how != Shutdown::Write;
        mailbox.write_shut |= how != Shutdown::Read;
        self.wake(id);
        Ok(())
    }

    pub(super) fn close_mailbox(&mut self, id: Id) {
        let senders = self.sockets[id]
            .mailbox()
            .map(|mailbox| std::mem::take(&mut mailbox.senders));
        for sender in senders.unwrap_or_default() {
            if let Some(Entry {
                role: Role::Mailbox(mailbox),
                writers,
                ..
            }) = self.sockets.get_mut(sender)
            {
                mailbox.partner.take_if(|partner| *partner == id);
                writers.move_to(&mut self.woken);
            }
        }
    }

    pub(super) fn mailbox_readiness(&self, mailbox: &Mailbox) -> Readiness {
        Readiness {
            readable: !mailbox.queue.is_empty(),
            writable: mailbox
                .partner
                .is_none_or(|partner| !self.sockets[partner].is_full()),
            read_closed: mailbox.read_shut,
            write_closed: mailbox.read_shut && mailbox.write_shut,
            error: false,
        }
    }
}
