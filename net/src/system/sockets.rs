//! The calls that make a socket or take its descriptor.

use std::io::{self, IoSlice};
use std::net::Shutdown;
use std::task::{Context, Poll};
use std::time::Duration;

use dejasim::ext;
use libc::*;

use super::addresses::{decode, encode};
use super::{Answer, Arguments, buffers, fail, gather, give, items, options, scatter};
use crate::socket::{Descriptor, Direction, Family, Kind, Setting, Socket, Wait, at_once};
use crate::{Address, descriptors};

/// # Safety
/// The arguments must be those of `socket` or `socketpair`.
pub(super) unsafe fn open(number: i64, [family, flags, _, out, ..]: Arguments) -> Option<Answer> {
    let family = match family as c_int {
        AF_INET => Family::V4,
        AF_INET6 => Family::V6,
        AF_UNIX => Family::Unix,
        _ => return None,
    };
    let kind = match flags as c_int & !(SOCK_NONBLOCK | SOCK_CLOEXEC) {
        SOCK_STREAM => Kind::Stream,
        SOCK_DGRAM => Kind::Datagram,
        _ => return None,
    };
    if number == SYS_socket {
        return Some(descriptor(Socket::new(family, kind), flags));
    }
    let (near, far) = Socket::pair(kind);
    Some(descriptor(near, flags).and_then(|near| {
        // SAFETY: the caller gave room for two descriptors.
        unsafe {
            (out as *mut [c_int; 2]).write([near as c_int, descriptor(far, flags)? as c_int])
        };
        Ok(0)
    }))
}

fn descriptor(socket: Socket, flags: usize) -> Answer {
    socket.set(
        Setting::NonBlocking,
        (flags as c_int & SOCK_NONBLOCK != 0).into(),
    )?;
    Ok(descriptors::open(socket) as usize)
}

/// # Safety
/// The arguments must be valid for that call.
pub(super) unsafe fn operate(number: i64, arguments: Arguments) -> Option<Answer> {
    let fd = arguments[0] as c_int;
    match (number, Descriptor::socket_of(fd)) {
        // std checks a descriptor as it closes it, and one in a static may be from an earlier run.
        (SYS_fcntl, _) if matches!(arguments[1] as c_int, F_GETFD | F_SETFD) => {
            Some(Ok(FD_CLOEXEC as usize))
        }
        (SYS_close, _) => Some(if descriptors::close(fd) {
            Ok(0)
        } else {
            fail(EBADF)
        }),
        // SAFETY: as the caller promised.
        (_, Some(socket)) => unsafe { operate_on(&socket, number, arguments) }.transpose(),
        (_, None) => None,
    }
}

/// `None` for a call whose first argument only looks like a descriptor, or that is not modelled.
unsafe fn operate_on(
    socket: &Socket,
    number: i64,
    arguments: Arguments,
) -> io::Result<Option<usize>> {
    let [_, a, b, c, d, e] = arguments;
    // SAFETY: the caller passes that call's arguments.
    unsafe {
        let address = |at: usize, length: usize| decode(items(at, length as socklen_t as usize));
        let target = |at: usize, length: usize| (at != 0).then(|| address(at, length)).transpose();
        match number {
            SYS_bind => socket.bind(&address(a, b)?)?,
            SYS_listen => socket.listen(a as u32)?,
            SYS_connect => connect(socket, &address(a, b)?)?,
            SYS_getsockname => give(&encode(&socket.local_address()?), a, b),
            SYS_getpeername => give(&encode(&socket.peer_address()?), a, b),
            SYS_getsockopt => give(&options::get(socket, a as c_int, b as c_int)?, c, d),
            SYS_setsockopt => options::set(
                socket,
                a as c_int,
                b as c_int,
                items(c, d as socklen_t as usize),
            )?,
            SYS_fchmod => socket.set(Setting::FileMode, a as c_int)?,
            SYS_shutdown => socket.shutdown(match a as c_int {
                SHUT_RD => Shutdown::Read,
                SHUT_WR => Shutdown::Write,
                _ => Shutdown::Both,
            })?,
            SYS_ioctl if a as c_uint == FIONBIO as c_uint => {
                socket.set(Setting::NonBlocking, *(b as *const c_int))?
            }
            SYS_ioctl if a as c_uint == FIONREAD as c_uint => {
                *(b as *mut c_int) = socket.with(|kernel, id| Ok(kernel.available(id)))? as c_int;
            }
            SYS_ioctl if a as c_uint == FIOCLEX as c_uint => {}
            SYS_ioctl => return fail(ENOTTY),
            SYS_fcntl if a as c_int == F_SETFL => {
                socket.set(Setting::NonBlocking, (b as c_int & O_NONBLOCK != 0).into())?
            }
            _ => {
                return Ok(Some(match number {
                    SYS_fcntl
                        if a as c_int == F_GETFL && socket.get(Setting::NonBlocking)? != 0 =>
                    {
                        (O_RDWR | O_NONBLOCK) as usize
                    }
                    SYS_fcntl if a as c_int == F_GETFL => O_RDWR as usize,
                    SYS_fcntl if !matches!(a as c_int, F_DUPFD | F_DUPFD_CLOEXEC) => {
                        return fail(EINVAL);
                    }
                    SYS_fcntl | SYS_dup => descriptors::open(socket.clone()) as usize,
                    SYS_accept | SYS_accept4 => {
                        let (accepted, peer) =
                            waiting(socket, Direction::Read, 0, |wait| socket.accept(wait))?;
                        give(&encode(&peer), a, b);
                        descriptor(accepted, if number == SYS_accept4 { c } else { 0 })?
                    }
                    SYS_write | SYS_writev => send(
                        socket,
                        &gather(&buffers(number == SYS_writev, arguments)),
                        0,
                        None,
                    )?,
                    SYS_sendto => send(
                        socket,
                        &gather(&buffers(false, arguments)),
                        c,
                        target(d, e)?,
                    )?,
                    SYS_sendmsg => {
                        let message = &*(a as *const msghdr);
                        if message.msg_controllen != 0
                            && socket.family_and_kind()?.0 == Family::Unix
                        {
                            ext::unsupported(
                                "descriptors or credentials were sent over a Unix socket, which is not simulated",
                            );
                        }
                        let to = target(message.msg_name as usize, message.msg_namelen as usize)?;
                        send(
                            socket,
                            &gather(items(message.msg_iov as usize, message.msg_iovlen)),
                            b,
                            to,
                        )?
                    }
                    SYS_read | SYS_readv => {
                        receive(socket, &buffers(number == SYS_readv, arguments), 0, 0, 0)?.0
                    }
                    SYS_recvfrom => receive(socket, &buffers(false, arguments), c, d, e)?.0,
                    SYS_recvmsg => {
                        let message = &mut *(a as *mut msghdr);
                        let (name, size) = (
                            message.msg_name as usize,
                            &raw mut message.msg_namelen as usize,
                        );
                        let (length, cut) = receive(
                            socket,
                            items(message.msg_iov as usize, message.msg_iovlen),
                            b,
                            name,
                            size,
                        )?;
                        (message.msg_controllen, message.msg_flags) =
                            (0, if cut { MSG_TRUNC } else { 0 });
                        length
                    }
                    SYS_sendmmsg | SYS_recvmmsg | SYS_sendfile | SYS_splice => return fail(ENOSYS),
                    _ => return Ok(None),
                }));
            }
        }
    }
    Ok(Some(0))
}

fn waiting<T>(
    socket: &Socket,
    direction: Direction,
    flags: usize,
    mut attempt: impl FnMut(Wait<'_, '_>) -> Poll<io::Result<T>>,
) -> io::Result<T> {
    if flags as c_int & MSG_DONTWAIT != 0 || socket.get(Setting::NonBlocking)? != 0 {
        return at_once(attempt(None));
    }
    let limit = socket.get(if direction == Direction::Read {
        Setting::ReceiveTimeout
    } else {
        Setting::SendTimeout
    })?;
    let limit = (limit > 0).then(|| Duration::from_millis(limit as u64));
    ext::block_thread_on("a std socket, with its thread blocked", limit, |cx| {
        attempt(Some(cx))
    })
    .unwrap_or(fail(EAGAIN))
}

/// Code that uses std's sockets for an address that nothing here has means a real server.
fn refuse_stranger(socket: &Socket, to: &Address) {
    if socket
        .with(|kernel, id| Ok(kernel.is_stranger(id, to)))
        .unwrap_or(false)
    {
        ext::unsupported(format!(
            "a real socket was used to reach {to}, where nothing simulated has listened, and no seed decides what would answer; start that server in the test, with tokio::net or dejasim_net"
        ));
    }
}

fn connect(socket: &Socket, to: &Address) -> io::Result<()> {
    if to
        .as_path()
        .is_some_and(|path| path.iter().any(|part| part == "nscd"))
    {
        // glibc asks this daemon before it reads /etc/passwd, and does without.
        return fail(ENOENT);
    }
    let (blocking, (family, kind)) = (
        socket.get(Setting::NonBlocking)? == 0,
        socket.family_and_kind()?,
    );
    if blocking && kind == Kind::Stream {
        refuse_stranger(socket, to);
    }
    socket.start_connect(to)?;
    match blocking {
        _ if family == Family::Unix || kind == Kind::Datagram => Ok(()),
        true => waiting(socket, Direction::Write, 0, |wait| {
            socket.finish_connect(wait)
        }),
        false => fail(EINPROGRESS),
    }
}

fn send(socket: &Socket, bytes: &[u8], flags: usize, to: Option<Address>) -> Answer {
    if socket.family_and_kind()?.1 == Kind::Datagram {
        if let Some(to) = to
            .clone()
            .or(socket.peer_address().ok())
            .filter(|_| socket.get(Setting::NonBlocking).is_ok_and(|flag| flag == 0))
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
    let mut keep = |part: &[u8]| bytes.extend(part);
    let from = match socket.family_and_kind()?.1 {
        Kind::Datagram => encode(&waiting(socket, Direction::Read, flags, |wait| {
            socket.receive(wait, peek, &mut keep)
        })?),
        Kind::Stream => {
            let room = buffers.iter().map(|part| part.iov_len).sum();
            waiting(socket, Direction::Read, flags, |wait| {
                socket.read(wait, peek, room, &mut keep)
            })?;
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

/// # Safety
/// The arguments must be those of `poll`.
pub(super) unsafe fn poll([list, count, limit, ..]: Arguments) -> Option<Answer> {
    // SAFETY: as the caller promised.
    let list: &mut [pollfd] = unsafe { items(list, count) };
    list.iter()
        .any(|entry| entry.fd >= descriptors::FIRST)
        .then_some(())?;
    if list
        .iter()
        .any(|entry| (0..descriptors::FIRST).contains(&entry.fd))
    {
        ext::unsupported(
            "real files and simulated sockets were given to one `poll`; use tokio::net or dejasim_net",
        );
    }
    // This is how std's `connect_timeout` waits.
    for socket in list
        .iter()
        .filter_map(|entry| Descriptor::socket_of(entry.fd))
    {
        if let Ok(Some(to)) = socket.with(|kernel, id| {
            Ok(kernel.sockets[id]
                .peer
                .clone()
                .filter(|_| kernel.peer_address(id).is_err()))
        }) {
            refuse_stranger(&socket, &to);
        }
    }
    let limit = u64::try_from(limit as c_int)
        .ok()
        .map(Duration::from_millis);
    let ready = ext::block_thread_on("std sockets, with its thread blocked", limit, |cx| {
        list.iter_mut()
            .for_each(|entry| entry.revents = events(entry, cx));
        match list.iter().filter(|entry| entry.revents != 0).count() {
            0 => Poll::Pending,
            ready => Poll::Ready(ready),
        }
    });
    Some(Ok(ready.unwrap_or(0)))
}

fn events(entry: &pollfd, cx: &mut Context<'_>) -> c_short {
    let Some(socket) = Descriptor::socket_of(entry.fd) else {
        return if entry.fd < 0 { 0 } else { POLLNVAL };
    };
    let ready = socket.readiness().unwrap_or_default();
    socket.wake_on(cx, Direction::Read);
    socket.wake_on(cx, Direction::Write);
    let flags = [
        (ready.readable, POLLIN),
        (ready.writable, POLLOUT),
        (ready.read_closed, POLLRDHUP),
        (ready.write_closed, POLLHUP),
        (ready.error, POLLERR),
    ];
    let events = flags
        .into_iter()
        .filter(|flag| flag.0)
        .fold(0, |all, flag| all | flag.1);
    events & (entry.events | POLLHUP | POLLERR)
}
