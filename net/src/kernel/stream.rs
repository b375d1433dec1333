//! One end of a byte stream. Pipes, TCP, Unix streams and a child's stdio are all made of these.

use std::collections::VecDeque;
use std::fmt;
use std::net::Shutdown;

use super::errno::{Errno, Result};
use super::transit::{Signal, Transit};
use super::{Entry, Family, Id, Kernel, Kind, Readiness, Role, Setting};
use crate::Latency;
use crate::trace::note;

#[derive(Clone, Copy)]
pub(crate) enum Medium {
    Tcp,
    Unix,
    Pipe {
        name: &'static str,
        latency: Latency,
        split: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Connecting,
    Open,
    /// Reset, refused or timed out.
    Broken,
    /// No handle is left. The entry stays until the other end is closed too.
    Closed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stall {
    None,
    Stalled,
    /// The read that follows a stall goes through.
    Over,
}

pub(super) struct Stream {
    pub medium: Medium,
    pub other: Id,
    pub phase: Phase,
    pub write_shut: bool,
    pub read_shut: bool,
    /// The other end has finished writing, and word of it has arrived.
    pub ended: bool,
    /// What the other end wrote and this one has not read. The first `arrived` can be read.
    pub bytes: VecDeque<u8>,
    pub arrived: usize,
    pub capacity: usize,
    /// The writes that the arrived bytes came from, for the trace.
    pub unread: VecDeque<Write>,
    pub incoming: Transit,
    pub stall: Stall,
}

#[derive(Clone, Copy)]
pub(super) struct Write {
    pub link: u64,
    pub length: usize,
    pub left: usize,
}

impl Stream {
    /// Gives back empty buffers, so that the next stream to be written gets them still in the cache.
    pub fn free_if_idle(&mut self) {
        if self.bytes.is_empty() && self.incoming.is_empty() {
            (self.bytes, self.unread) = Default::default();
            self.incoming = Transit::default();
        }
    }
}

impl Entry {
    #[inline(always)]
    pub(super) fn stream(&mut self) -> &mut Stream {
        match &mut self.role {
            Role::Stream(stream) => stream,
            _ => unreachable!("the two ends of a stream are made and removed together"),
        }
    }
}

/// Names the far side of a stream in the trace.
pub(super) struct Far<'a>(pub &'static str, pub &'a Entry);

impl fmt::Display for Far<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.1.role, &self.1.peer) {
            (
                Role::Stream(Stream {
                    medium: Medium::Pipe { name, .. },
                    ..
                }),
                _,
            ) => write!(f, "on {name}"),
            (_, Some(peer)) => write!(f, "{} {peer}", self.0),
            (_, None) => Ok(()),
        }
    }
}

impl Kernel {
    /// Makes two idle sockets the ends of one stream. `capacities` are those of their inboxes.
    pub(super) fn join(
        &mut self,
        ends: [Id; 2],
        medium: Medium,
        phase: Phase,
        capacities: [usize; 2],
    ) {
        for side in 0..2 {
            self.sockets[ends[side]].role = Role::Stream(Stream {
                medium,
                other: ends[1 - side],
                phase,
                write_shut: false,
                read_shut: false,
                ended: false,
                bytes: VecDeque::new(),
                arrived: 0,
                capacity: capacities[side],
                unread: VecDeque::new(),
                incoming: Transit::default(),
                stall: Stall::None,
            });
        }
    }

    pub fn open_pipe(&mut self, medium: Medium, capacity: usize) -> [Id; 2] {
        // A pipe's ends go wherever they are moved, so they belong to the node that never crashes.
        let main = super::main_node();
        let ends = [(); 2].map(|()| self.open(Family::Unix, Kind::Stream, main));
        self.join(ends, medium, Phase::Open, [capacity; 2]);
        ends
    }

    pub fn shutdown(&mut self, id: Id, how: Shutdown) -> Result<()> {
        let stream = match &mut self.sockets[id].role {
            Role::Stream(stream)
                if stream.phase == Phase::Open || !matches!(stream.medium, Medium::Tcp) =>
            {
                stream
            }
            Role::Mailbox(_) => return self.shut_mailbox(id, how),
            _ => return Err(Errno::NotConnected),
        };
        let other = stream.other;
        stream.read_shut |= how != Shutdown::Write;
        if how != Shutdown::Read && !std::mem::replace(&mut stream.write_shut, true) {
            self.note(id, "finishes writing");
            self.transmit(id, Signal::End);
        }
        self.sockets[other].writers.move_to(&mut self.woken);
        self.wake(id);
        Ok(())
    }

    /// Resets the stream from this end.
    pub fn abort(&mut self, id: Id) {
        if matches!(
            &self.sockets[id].role,
            Role::Stream(Stream {
                phase: Phase::Open,
                ..
            })
        ) {
            self.note(id, "resets the stream");
            self.break_stream(id, Errno::Reset);
            self.transmit(id, Signal::Reset);
        }
    }

    /// What has arrived can still be read, as on Linux. What is on its way is lost.
    pub(super) fn break_stream(&mut self, id: Id, error: Errno) {
        let entry = &mut self.sockets[id];
        let stream = entry.stream();
        if matches!(stream.phase, Phase::Connecting | Phase::Open) {
            stream.phase = Phase::Broken;
            stream.bytes.truncate(stream.arrived);
            stream.incoming = Transit::default();
            entry.error = Some(error);
            self.wake(id);
        }
    }

    pub(super) fn close_stream(&mut self, id: Id) {
        let entry = &mut self.sockets[id];
        let abrupt = entry.get(Setting::Linger) == 0;
        let stream = entry.stream();
        let (other, was) = (
            stream.other,
            std::mem::replace(&mut stream.phase, Phase::Closed),
        );
        let unread = stream.arrived > 0 && !matches!(stream.medium, Medium::Pipe { .. });
        let said_goodbye = stream.write_shut;
        stream.bytes.drain(..std::mem::take(&mut stream.arrived));
        let far = self.sockets[other].stream();
        if matches!(far.phase, Phase::Closed | Phase::Connecting)
            && self.sockets[other].handles == 0
        {
            self.sockets.remove(id);
            self.sockets.remove(other);
            return;
        }
        self.sockets[other].writers.move_to(&mut self.woken);
        if was == Phase::Broken || !self.sockets[id].owner.is_alive() {
            return;
        }
        if unread || abrupt || was == Phase::Connecting {
            self.note(
                id,
                if unread {
                    "closes with bytes unread, which resets the stream"
                } else {
                    "resets the stream"
                },
            );
            self.transmit(id, Signal::Reset);
        } else if !said_goodbye {
            self.note(id, "closes the stream");
            self.transmit(id, Signal::End);
        }
    }

    pub(super) fn note(&self, id: Id, words: &str) {
        note(format_args!("{words} {}", Far("to", &self.sockets[id])));
    }

    pub(super) fn stream_readiness(&self, stream: &Stream) -> Readiness {
        let Role::Stream(far) = &self.sockets[stream.other].role else {
            return Readiness::default();
        };
        let broken = stream.phase == Phase::Broken;
        let refused = !matches!(stream.medium, Medium::Tcp) && far.phase != Phase::Open;
        let read_closed =
            (stream.ended || stream.read_shut || broken) && stream.stall != Stall::Stalled;
        let has_room = stream.phase == Phase::Open && far.bytes.len() < far.capacity;
        Readiness {
            readable: read_closed || (stream.arrived > 0 && stream.stall != Stall::Stalled),
            writable: has_room || broken || refused || stream.write_shut,
            read_closed,
            write_closed: broken || refused || (read_closed && stream.write_shut),
            error: false,
        }
    }

    /// How many bytes the next read could return.
    pub fn available(&self, id: Id) -> usize {
        match &self.sockets[id].role {
            Role::Stream(stream) => stream.arrived,
            Role::Mailbox(mailbox) => mailbox.next_length(),
            _ => 0,
        }
    }
}
