//! What is on its way to one end of a stream. It arrives in order, however long each part takes.

use std::collections::VecDeque;
use std::time::Duration;

use dejasim::ext;

use super::errno::Errno;
use super::routes::{Passage, Waiting};
use super::stream::{Medium, Phase, Write};
use super::{Entry, Id, Kernel, Role};
use crate::trace::report;

/// Linux's first wait before it sends data again. Each later one is twice as long, up to a limit.
const FIRST_RETRY: Duration = Duration::from_millis(200);
const LONGEST_RETRY: Duration = Duration::from_secs(120);
/// With these, data for a dead node fails after about 15 minutes, and a connect after 127 seconds.
const DATA_TRIES: u32 = 16;
const CONNECT_TRIES: u32 = 7;
const FIRST_CONNECT_RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(super) enum Signal {
    Connect,
    Accept,
    Data(Write),
    End,
    Reset,
}

#[derive(Default)]
pub(super) struct Transit {
    /// Each with the earliest time at which it can arrive.
    queue: VecDeque<(Duration, Signal)>,
    /// The one alarm that may move the queue on.
    alarm: u64,
    /// How often the first in the queue has gone unanswered.
    tries: u32,
    /// It was lost, so it arrives only if the sender lives to send it again.
    lost: bool,
}

impl Transit {
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Alarm {
    id: Id,
    serial: u64,
}

fn retry_wait(tries: u32) -> Duration {
    (FIRST_RETRY * (1 << tries.min(DATA_TRIES))).min(LONGEST_RETRY)
}

impl Kernel {
    /// Sends `signal` from the end `id` to the other.
    #[inline]
    pub(super) fn transmit(&mut self, id: Id, signal: Signal) {
        let entry = &mut self.sockets[id];
        let owner = entry.owner;
        let stream = entry.stream();
        let (to, tcp) = (stream.other, matches!(stream.medium, Medium::Tcp));
        let mut delay = match &stream.medium {
            Medium::Pipe { latency, .. } => latency.sample(),
            Medium::Unix => Duration::ZERO,
            Medium::Tcp if !owner.is_alive() => return,
            Medium::Tcp => self.wire_time(id, to, signal),
        };
        if self.mix.on {
            delay = delay.saturating_add(self.mix.delay());
        }
        let far = &mut self.sockets[to];
        let far_owner = far.owner;
        let queue = &mut far.stream().incoming.queue;
        let first = queue.is_empty();
        if first
            && delay.is_zero()
            && let Signal::Data(_) = signal
            && (!tcp
                || (far_owner.is_alive()
                    && self.routes.passage(owner.node, far_owner.node) == Passage::Open))
        {
            return self.land(to, signal);
        }
        queue.push_back((ext::world_time().saturating_add(delay), signal));
        far.readers.expect_wake();
        if first {
            self.advance(to);
        }
    }

    /// TCP hides a loss, at the price of waiting to send again.
    #[inline]
    fn wire_time(&mut self, from: Id, to: Id, signal: Signal) -> Duration {
        let (from, to) = (self.sockets[from].owner.node, self.sockets[to].owner.node);
        let Some(link) = self.routes.link(from, to) else {
            return Duration::ZERO;
        };
        let (loss, mut waited, mut tries) = (link.loss, Duration::ZERO, 0);
        while tries < DATA_TRIES && ext::chance(loss) {
            waited += retry_wait(tries);
            tries += 1;
        }
        if tries > 0 {
            report(format_args!(
                "has a TCP segment lost, and sent again for {waited:?}"
            ));
        }
        let length = if let Signal::Data(write) = signal {
            write.length
        } else {
            0
        };
        waited.saturating_add(self.routes.travel_time(from, to, length))
    }

    pub(super) fn ring(&mut self, alarm: Alarm) {
        if let Some(Entry {
            role: Role::Stream(stream),
            ..
        }) = self.sockets.get(alarm.id)
            && stream.incoming.alarm == alarm.serial
        {
            self.advance(alarm.id);
        }
    }

    fn new_alarm(&mut self, id: Id) -> Alarm {
        self.alarms += 1;
        self.sockets[id].stream().incoming.alarm = self.alarms;
        Alarm {
            id,
            serial: self.alarms,
        }
    }

    /// Lands everything that can arrive at `id` now, and sets an alarm for the rest.
    fn advance(&mut self, id: Id) {
        let now = ext::world_time();
        while let Some(&(due, signal)) = self.sockets[id].stream().incoming.queue.front() {
            if due > now {
                let alarm = self.new_alarm(id);
                return super::at(due, move |kernel| kernel.ring(alarm));
            }
            if self.is_blocked(id, signal, now) {
                return;
            }
            let incoming = &mut self.sockets[id].stream().incoming;
            incoming.queue.pop_front();
            (incoming.tries, incoming.lost) = (0, false);
            self.land(id, signal);
        }
    }

    /// Whether `signal` cannot arrive yet. If so, its next try has been arranged.
    fn is_blocked(&mut self, id: Id, signal: Signal, now: Duration) -> bool {
        let stream = self.sockets[id].stream();
        let (Medium::Tcp, sender) = (stream.medium, stream.other) else {
            return false;
        };
        let (from, to) = (self.sockets[sender].owner.node, self.sockets[id].owner.node);
        let awaits_handshake = self.sockets[id].stream().phase == Phase::Connecting;
        if self.sockets[id].stream().incoming.lost && !self.sockets[sender].owner.is_alive() {
            self.sockets[id].stream().incoming = Transit::default();
            if awaits_handshake && !matches!(signal, Signal::Connect) {
                self.connect_again(id);
            }
            return true;
        }
        let passage = self.routes.passage(from, to);
        let connecting = awaits_handshake || matches!(signal, Signal::Connect | Signal::Accept);
        let unanswered =
            !to.is_up() || (matches!(signal, Signal::Connect) && self.ignores_connect(id));
        if passage == Passage::Open && !unanswered {
            return false;
        }
        self.sockets[id].stream().incoming.lost |= passage != Passage::Held;
        let alarm = self.new_alarm(id);
        if passage != Passage::Open {
            self.routes
                .route(from, to)
                .waiting
                .push(Waiting::Stream(alarm));
        }
        if passage == Passage::Open || (passage == Passage::Cut && connecting) {
            let tries = self.sockets[id].stream().incoming.tries;
            let (wait, limit) = match connecting {
                true => (FIRST_CONNECT_RETRY * (1 << tries), CONNECT_TRIES),
                false => (retry_wait(tries), DATA_TRIES),
            };
            super::at(now + wait, move |kernel| kernel.retry(alarm, limit));
        }
        true
    }

    fn retry(&mut self, alarm: Alarm, limit: u32) {
        let Some(Entry {
            role: Role::Stream(stream),
            ..
        }) = self.sockets.get_mut(alarm.id)
        else {
            return;
        };
        if stream.incoming.alarm != alarm.serial {
            return;
        }
        stream.incoming.tries += 1;
        if stream.incoming.tries < limit {
            return self.advance(alarm.id);
        }
        let sender = stream.other;
        stream.incoming = Transit::default();
        self.note(sender, "gives up on the connection");
        self.break_stream(sender, Errno::TimedOut);
        match self.sockets[alarm.id].handles {
            0 => self.sockets[alarm.id].stream().phase = Phase::Closed,
            _ => self.break_stream(alarm.id, Errno::TimedOut),
        }
    }

    #[inline]
    fn land(&mut self, id: Id, signal: Signal) {
        let entry = &mut self.sockets[id];
        let alive = entry.owner.is_alive();
        let stream = entry.stream();
        let tcp = matches!(stream.medium, Medium::Tcp);
        match (signal, stream.phase) {
            (Signal::Data(write), Phase::Open) if alive => {
                stream.arrived += write.length;
                stream.unread.push_back(write);
                entry.readers.move_to(&mut self.woken);
            }
            (Signal::Data(write), _) => {
                stream
                    .bytes
                    .truncate(stream.bytes.len().saturating_sub(write.length));
                if tcp {
                    self.answer_with_reset(id);
                }
            }
            (Signal::Connect, _) => self.answer_connect(id),
            (Signal::Accept, Phase::Connecting) => {
                stream.phase = Phase::Open;
                self.wake(id);
            }
            (Signal::Accept, _) => {}
            (Signal::End, _) => {
                stream.ended = true;
                self.wake(id);
            }
            (Signal::Reset, Phase::Connecting) => self.break_stream(id, Errno::Refused),
            (Signal::Reset, _) if tcp && stream.ended => self.break_stream(id, Errno::BrokenPipe),
            (Signal::Reset, _) => self.break_stream(id, Errno::Reset),
        }
    }

    /// The answer comes from the node as it is now, which may have restarted.
    pub(super) fn answer_with_reset(&mut self, id: Id) {
        let entry = &mut self.sockets[id];
        entry.owner = super::Owner::of(entry.owner.node);
        self.break_stream(id, Errno::Reset);
        self.transmit(id, Signal::Reset);
    }
}
