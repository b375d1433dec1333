//! Reading and writing a stream, and the faults that strike there.

use dejasim::Node;
use dejasim::ext::{self, EventKind};

use super::errno::{Errno, Result};
use super::stream::{Far, Medium, Phase, Stall, Write};
use super::transit::Signal;
use super::{Entry, Id, Kernel, Role};
use crate::mix::Fault;
use crate::trace::report;

/// Up to this many sockets stay in the processor's cache, with their buffers.
const CACHED_SOCKETS: usize = 512;

impl Kernel {
    #[inline]
    pub fn read(
        &mut self,
        id: Id,
        peek: bool,
        room: usize,
        sink: &mut dyn FnMut(&[u8]),
    ) -> Result<usize> {
        let entry = &mut self.sockets[id];
        let Role::Stream(stream) = &mut entry.role else {
            return Err(Errno::NotConnected);
        };
        if stream.arrived == 0 {
            let after_end = stream.ended && matches!(stream.medium, Medium::Tcp);
            return match entry.error {
                Some(error) if !after_end => {
                    entry.error = None;
                    Err(error)
                }
                _ if stream.ended || stream.read_shut || stream.phase == Phase::Broken => Ok(0),
                _ => Err(Errno::WouldBlock),
            };
        }
        let mut length = if room < stream.arrived {
            room
        } else {
            stream.arrived
        };
        let split = matches!(stream.medium, Medium::Pipe { split: true, .. });
        if self.mix.on || split || stream.stall != Stall::None {
            self.stall_reader(id)?;
            if self.mix.on || split {
                length = self.mix.cut(Fault::SplitRead, length, split);
            }
        }
        let stream = self.sockets[id].stream();
        let (front, back) = stream.bytes.as_slices();
        if length <= front.len() {
            sink(&front[..length]);
        } else {
            sink(front);
            sink(&back[..length - front.len()]);
        }
        if !peek {
            self.consume(id, length);
        }
        Ok(length)
    }

    fn stall_reader(&mut self, id: Id) -> Result<()> {
        let stream = self.sockets[id].stream();
        match stream.stall {
            Stall::Stalled => return Err(Errno::WouldBlock),
            Stall::Over => stream.stall = Stall::None,
            Stall::None => {
                let stall = self.mix.stall();
                if !stall.is_zero() {
                    stream.stall = Stall::Stalled;
                    super::at(ext::world_time() + stall, move |kernel| {
                        kernel.end_stall(id)
                    });
                    return Err(Errno::WouldBlock);
                }
            }
        }
        Ok(())
    }

    /// If the entry has been reused meanwhile, this at worst cuts another stall short.
    fn end_stall(&mut self, id: Id) {
        if let Some(Entry {
            role: Role::Stream(stream),
            readers,
            ..
        }) = self.sockets.get_mut(id)
            && stream.stall == Stall::Stalled
        {
            stream.stall = Stall::Over;
            readers.move_to(&mut self.woken);
        }
    }

    #[inline]
    fn consume(&mut self, id: Id, mut length: usize) {
        let stream = self.sockets[id].stream();
        let (other, tracing) = (stream.other, ext::is_tracing(EventKind::Receive));
        if length == stream.bytes.len() {
            stream.bytes.clear();
        } else {
            stream.bytes.drain(..length);
        }
        stream.arrived -= length;
        while length > 0 {
            let unread = &mut self.sockets[id].stream().unread;
            let write = &mut unread[0];
            if write.left > length {
                write.left -= length;
                break;
            }
            length -= write.left;
            let Write { link, length, .. } = *write;
            unread.pop_front();
            if tracing {
                let far = Far("from", &self.sockets[id]);
                ext::trace(
                    EventKind::Receive,
                    None,
                    link,
                    length as u64,
                    format_args!("receives {length} bytes {far}"),
                );
            }
        }
        if self.sockets.len() > CACHED_SOCKETS {
            self.sockets[id].stream().free_if_idle();
        }
        self.sockets[other].writers.move_to(&mut self.woken);
    }

    /// Writes as much of `parts` as fits, as one segment.
    #[inline]
    pub fn write(&mut self, id: Id, parts: &[std::io::IoSlice<'_>]) -> Result<usize> {
        let entry = &mut self.sockets[id];
        let Role::Stream(stream) = &entry.role else {
            return Err(Errno::NotConnected);
        };
        let (other, medium, owner) = (stream.other, stream.medium, entry.owner);
        let tcp = matches!(medium, Medium::Tcp);
        match stream.phase {
            Phase::Connecting => return Err(Errno::WouldBlock),
            Phase::Open if !stream.write_shut => {}
            _ => {
                return Err(entry
                    .error
                    .take_if(|_| !matches!(medium, Medium::Unix))
                    .unwrap_or(Errno::BrokenPipe));
            }
        }
        let far = self.sockets[other].stream();
        if !tcp && (far.phase != Phase::Open || far.read_shut) {
            return Err(Errno::BrokenPipe);
        }
        let (room, mut length) = (far.capacity.saturating_sub(far.bytes.len()), 0);
        for part in parts {
            length += part.len();
        }
        if length == 0
            || self.is_silenced()
            || !(if tcp {
                owner.is_alive()
            } else {
                Node::current().is_up()
            })
        {
            return Ok(length);
        }
        if room == 0 {
            return Err(Errno::WouldBlock);
        }
        if room < length {
            length = room;
        }
        let split = matches!(medium, Medium::Pipe { split: true, .. });
        if self.mix.on || split {
            if tcp && self.mix.strikes(Fault::Reset) {
                report(format_args!(
                    "has its connection {} reset",
                    Far("to", &self.sockets[id])
                ));
                self.break_stream(other, Errno::Reset);
                self.break_stream(id, Errno::Reset);
                return self.write(id, parts);
            }
            length = self.mix.cut(Fault::SplitWrite, length, split);
        }
        let (bytes, mut left) = (&mut self.sockets[other].stream().bytes, length);
        for part in parts {
            let part = if part.len() > left {
                &part[..left]
            } else {
                &**part
            };
            ext::fingerprint(part);
            bytes.extend(part);
            left -= part.len();
        }
        ext::expect_use(&self.sockets[id], Some(&self.sockets[other]));
        let link = ext::new_link();
        if ext::is_tracing(EventKind::Send) {
            let (far, start) = (Far("to", &self.sockets[id]), ext::excerpt(parts, length));
            ext::trace(
                EventKind::Send,
                None,
                link,
                length as u64,
                format_args!("sends {length} bytes {far}{start}"),
            );
        }
        self.transmit(
            id,
            Signal::Data(Write {
                link,
                length,
                left: length,
            }),
        );
        Ok(length)
    }
}
