//! The calls that read and write a socket.

use std::io::{self, IoSlice};

use dejasim::ext;
use libc::*;

use super::addresses::{encode, read_address};
use super::sockets::{is_blocking, refuse_stranger};
use super::waits::waiting;
use super::{Answer, Arguments, buffers, gather, give, items, scatter};
use crate::Address;
use crate::socket::{Direction, Family, Kind, Socket};

const CONTROL_MESSAGE: &str =
    "descriptors or credentials were sent over a Unix socket, which is not simulated";

/// # Safety
/// The arguments must be those of `write`, `writev`, `sendto` or `sendmsg`.
pub(super) unsafe fn write(socket: &Socket, number: i64, arguments: Arguments) -> Answer {
    let [_, a, b, c, d, e] = arguments;
    // SAFETY: as the caller promised.
    unsafe {
        let (parts, flags, name, size) = match number {
            SYS_sendto => (buffers(false, arguments), c, d, e),
            SYS_sendmsg => {
                let message = &*(a as *const msghdr);
                if message.msg_controllen != 0 && socket.family_and_kind()?.0 == Family::Unix {
                    ext::unsupported(CONTROL_MESSAGE);
                }
                let parts = items(message.msg_iov as usize, message.msg_iovlen).to_vec();
                (
                    parts,
                    b,
                    message.msg_name as usize,
                    message.msg_namelen as usize,
                )
            }
            _ => (buffers(number == SYS_writev, arguments), 0, 0, 0),
        };
        let to = (name != 0).then(|| read_address(name, size)).transpose()?;
        send(socket, &gather(&parts), flags, to)
    }
}

/// # Safety
/// The arguments must be those of `read`, `readv`, `recvfrom` or `recvmsg`.
pub(super) unsafe fn read(socket: &Socket, number: i64, arguments: Arguments) -> Answer {
    let [_, a, b, c, d, e] = arguments;
    // SAFETY: as the caller promised.
    unsafe {
        match number {
            SYS_recvfrom => Ok(receive(socket, &buffers(false, arguments), c, d, e)?.0),
            SYS_recvmsg => {
                let message = &mut *(a as *mut msghdr);
                let parts = items(message.msg_iov as usize, message.msg_iovlen);
                let size = &raw mut message.msg_namelen as usize;
                let (length, cut) = receive(socket, parts, b, message.msg_name as usize, size)?;
                message.msg_controllen = 0;
                message.msg_flags = if cut { MSG_TRUNC } else { 0 };
                Ok(length)
            }
            _ => Ok(receive(socket, &buffers(number == SYS_readv, arguments), 0, 0, 0)?.0),
        }
    }
}

fn send(socket: &Socket, bytes: &[u8], flags: usize, to: Option<Address>) -> Answer {
    if socket.family_and_kind()?.1 == Kind::Datagram {
        if is_blocking(socket)
            && let Some(to) = to.clone().or(socket.peer_address().ok())
        {
            refuse_stranger(socket, &to);
        }
        return waiting(socket, Direction::Write, flags, |wait| {
            socket.send(wait, bytes, to.as_ref())
        });
    }
    // A blocking write returns only once all of it is taken.
    let mut sent = 0;
    loop {
        match waiting(socket, Direction::Write, flags, |wait| {
            socket.write(wait, &[IoSlice::new(&bytes[sent..])])
        }) {
            Ok(length) if sent + length < bytes.len() => sent += length,
            Ok(_) => return Ok(bytes.len()),
            Err(error) if sent == 0 => return Err(error),
            Err(_) => return Ok(sent),
        }
    }
}

/// Returns the length, and whether a datagram was cut short.
unsafe fn receive(
    socket: &Socket,
    buffers: &[iovec],
    flags: usize,
    name: usize,
    size: usize,
) -> io::Result<(usize, bool)> {
    let (peek, mut bytes) = (flags as c_int & MSG_PEEK != 0, Vec::new());
    let from = match socket.family_and_kind()?.1 {
        Kind::Datagram => encode(&waiting(socket, Direction::Read, flags, |wait| {
            socket.receive(wait, peek, &mut |part| bytes.extend(part))
        })?),
        Kind::Stream => {
            let room: usize = buffers.iter().map(|part| part.iov_len).sum();
            let wants_all = flags as c_int & MSG_WAITALL != 0 && !peek;
            loop {
                let read = waiting(socket, Direction::Read, flags, |wait| {
                    socket.read(wait, peek, room - bytes.len(), &mut |part| {
                        bytes.extend(part)
                    })
                });
                match read {
                    Ok(1..) if wants_all && bytes.len() < room => {}
                    Err(error) if bytes.is_empty() => return Err(error),
                    _ => break,
                }
            }
            Vec::new()
        }
    };
    // SAFETY: the caller passes the buffers of a receive.
    let length = unsafe {
        give(&from, name, size);
        scatter(&bytes, buffers)
    };
    Ok((
        if flags as c_int & MSG_TRUNC != 0 {
            bytes.len()
        } else {
            length
        },
        length < bytes.len(),
    ))
}
