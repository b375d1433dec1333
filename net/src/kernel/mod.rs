//! One run's sockets, hosts and routes, in one plain struct.
//!
//! Public handles are only indexes into it, which is why they are `Send + Sync` without a lock.
//! Nothing here wakes a task: wakers gather in `woken` until the borrow has ended.

mod binding;
mod connect;
mod datagram;
pub(crate) mod errno;
pub(crate) mod hosts;
pub(crate) mod routes;
mod settings;
mod socket_files;
pub(crate) mod stream;
mod transfer;
mod transit;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use dejasim::{Node, ext};
use slab::Slab;

pub use self::settings::Setting;
use crate::Address;
use crate::mix::Mix;
use crate::waiters::Waiters;

pub(crate) type Id = usize;

/// The kind of address that a socket has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// IPv4.
    V4,
    /// IPv6, which also reaches IPv4 by mapped addresses.
    V6,
    /// Paths and abstract names on one node.
    Unix,
}

/// What a socket carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A reliable, ordered stream of bytes.
    Stream,
    /// Separate messages.
    Datagram,
}

/// What a socket could do now without waiting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Readiness {
    /// A read or an accept would return, if only with an error or the end of the stream.
    pub readable: bool,
    /// A write would return, if only with an error.
    pub writable: bool,
    /// Nothing more will arrive.
    pub read_closed: bool,
    /// The connection is over in both directions.
    pub write_closed: bool,
    /// An error waits to be taken.
    pub error: bool,
}

/// One life of a node, from a start to a crash.
#[derive(Clone, Copy)]
pub(crate) struct Owner {
    pub node: Node,
    restarts: u32,
}

impl Owner {
    pub fn of(node: Node) -> Owner {
        Owner {
            node,
            restarts: node.restarts(),
        }
    }

    #[inline]
    pub fn is_alive(self) -> bool {
        self.node.index() == 0 || (self.node.is_up() && self.node.restarts() == self.restarts)
    }
}

pub(crate) struct Entry {
    pub handles: u32,
    pub family: Family,
    pub kind: Kind,
    pub owner: Owner,
    pub local: Option<Address>,
    pub peer: Option<Address>,
    /// The name under which its host lists it. An accepted socket has none.
    claim: Option<hosts::Claim>,
    settings: Vec<(Setting, i32)>,
    pub error: Option<errno::Errno>,
    pub readers: Waiters,
    pub writers: Waiters,
    role: Role,
}

enum Role {
    Idle,
    Listener { backlog: usize, queue: VecDeque<Id> },
    Stream(stream::Stream),
    Mailbox(datagram::Mailbox),
}

pub(crate) struct Kernel {
    pub run_id: u32,
    pub sockets: Slab<Entry>,
    pub hosts: hosts::Hosts,
    pub routes: routes::Routes,
    pub mix: Mix,
    socket_files: socket_files::SocketFiles,
    /// Tells an alarm that is still wanted from one that is not, since `call_at` cannot be undone.
    alarms: u64,
    /// The processes that a signal is killing.
    pub silenced: Vec<ext::Group>,
    woken: Waiters,
}

impl Default for Kernel {
    fn default() -> Kernel {
        Kernel {
            run_id: ext::run_id().unwrap_or(0),
            sockets: Slab::new(),
            hosts: Default::default(),
            routes: Default::default(),
            mix: Mix::new(ext::settings().faults),
            socket_files: Default::default(),
            alarms: 0,
            silenced: Vec::new(),
            woken: Waiters::default(),
        }
    }
}

/// Calls `f` with this run's kernel, unless there is no run or the kernel is in use.
#[inline(always)]
pub(crate) fn try_with<R>(f: impl FnOnce(&mut Kernel) -> R) -> Option<R> {
    let cell = ext::world_local::<RefCell<Kernel>>()?;
    let Ok(mut kernel) = cell.try_borrow_mut() else {
        return None;
    };
    let result = f(&mut kernel);
    if !kernel.woken.is_empty() {
        let woken = std::mem::take(&mut kernel.woken);
        drop(kernel);
        woken.wake();
    }
    Some(result)
}

#[inline(always)]
#[track_caller]
pub(crate) fn with<R>(f: impl FnOnce(&mut Kernel) -> R) -> R {
    try_with(f).expect(
        "the simulated network was used outside a simulation; use it from a #[dejasim::test], or \
         from the future given to dejasim::Sim",
    )
}

#[track_caller]
pub(crate) fn main_node() -> Node {
    Node::from_index(0).expect("every run has the node \"main\"")
}

/// Calls `f` with the kernel once the world's clock reads `time`.
fn at(time: Duration, f: impl FnOnce(&mut Kernel) + 'static) {
    ext::call_at(time, move || with(f));
}

impl Kernel {
    pub fn open(&mut self, family: Family, kind: Kind, node: Node) -> Id {
        self.sockets.insert(Entry {
            handles: 1,
            family,
            kind,
            owner: Owner::of(node),
            local: None,
            peer: None,
            claim: None,
            settings: Vec::new(),
            error: None,
            readers: Waiters::default(),
            writers: Waiters::default(),
            role: match kind {
                Kind::Stream => Role::Idle,
                Kind::Datagram => Role::Mailbox(Default::default()),
            },
        })
    }

    /// Gives up one handle, and closes the socket if it was the last.
    pub fn release(&mut self, id: Id) {
        let entry = &mut self.sockets[id];
        entry.handles -= 1;
        if entry.handles > 0 {
            return;
        }
        self.wake(id);
        self.unbind(id);
        match &mut self.sockets[id].role {
            Role::Stream(_) => return self.close_stream(id),
            Role::Listener { queue, .. } => {
                for unaccepted in std::mem::take(queue) {
                    self.abort(unaccepted);
                    self.release(unaccepted);
                }
            }
            Role::Mailbox(_) => self.close_mailbox(id),
            Role::Idle => {}
        }
        self.sockets.remove(id);
    }

    pub fn readiness(&self, id: Id) -> Readiness {
        let entry = &self.sockets[id];
        let mut ready = match &entry.role {
            Role::Idle => Readiness {
                readable: true,
                writable: true,
                read_closed: true,
                write_closed: true,
                error: false,
            },
            Role::Listener { queue, .. } => Readiness {
                readable: !queue.is_empty(),
                ..Readiness::default()
            },
            Role::Stream(stream) => self.stream_readiness(stream),
            Role::Mailbox(mailbox) => self.mailbox_readiness(mailbox),
        };
        ready.error = entry.error.is_some();
        ready.readable = (ready.readable || ready.error) && !entry.readers.muted;
        ready.writable &= !entry.writers.muted;
        ready
    }

    /// Whether what the running code sends goes nowhere.
    #[inline]
    pub fn is_silenced(&self) -> bool {
        !self.silenced.is_empty() && self.silenced.contains(&ext::Group::outermost())
    }

    pub fn is_listening(&self, id: Id) -> bool {
        matches!(self.sockets[id].role, Role::Listener { .. })
    }

    fn wake(&mut self, id: Id) {
        let entry = &mut self.sockets[id];
        entry.readers.move_to(&mut self.woken);
        entry.writers.move_to(&mut self.woken);
    }
}
