//! The calls that make a socket, set it up and connect it.

use std::net::Shutdown;
use std::{io, mem};

use dejasim::ext;
use libc::*;

use super::addresses::{encode, read_address};
use super::waits::waiting;
use super::{Answer, Arguments, fail, give, items, options, transfers};
use crate::socket::{Descriptor, Direction, Family, Kind, Setting, Socket};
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

/// `None` unless this is a call that takes a descriptor first.
///
/// # Safety
/// The arguments must be valid for that call.
pub(super) unsafe fn operate(number: i64, arguments: Arguments) -> Option<Answer> {
    let fd = arguments[0] as c_int;
    let operation: unsafe fn(&Socket, i64, Arguments) -> Answer = match number {
        SYS_close if descriptors::close(fd) => return Some(Ok(0)),
        // std checks a descriptor as it closes it, and one in a static may be from an earlier run.
        SYS_fcntl if matches!(arguments[1] as c_int, F_GETFD | F_SETFD) => {
            return Some(Ok(FD_CLOEXEC as usize));
        }
        SYS_fcntl | SYS_ioctl | SYS_dup => control,
        SYS_bind | SYS_listen | SYS_connect | SYS_getsockname | SYS_getpeername
        | SYS_getsockopt | SYS_setsockopt | SYS_fchmod | SYS_shutdown => set_up,
        SYS_accept | SYS_accept4 => accept,
        SYS_fstat | SYS_newfstatat | SYS_statx => describe,
        SYS_write | SYS_writev | SYS_sendto | SYS_sendmsg => transfers::write,
        SYS_read | SYS_readv | SYS_recvfrom | SYS_recvmsg => transfers::read,
        // Callers of these fall back to the plain ones.
        SYS_sendmmsg | SYS_recvmmsg | SYS_sendfile | SYS_splice => return Some(fail(ENOSYS)),
        _ => return None,
    };
    // SAFETY: as the caller promised.
    Some(unsafe { operation(&Descriptor::socket_of(fd)?, number, arguments) })
}

unsafe fn set_up(socket: &Socket, number: i64, [_, a, b, c, d, _]: Arguments) -> Answer {
    // SAFETY: the caller passes that call's arguments.
    unsafe {
        match (number, a as c_int) {
            (SYS_bind, _) => socket.bind(&read_address(a, b)?)?,
            (SYS_listen, backlog) => socket.listen(backlog as u32)?,
            (SYS_connect, _) => connect(socket, &read_address(a, b)?)?,
            (SYS_getsockname, _) => give(&encode(&socket.local_address()?), a, b),
            (SYS_getpeername, _) => give(&encode(&socket.peer_address()?), a, b),
            (SYS_getsockopt, level) => give(&options::get(socket, level, b as c_int)?, c, d),
            (SYS_setsockopt, level) => {
                let value = items(c, d as socklen_t as usize);
                options::set(socket, level, b as c_int, value)?;
            }
            (SYS_fchmod, mode) => socket.set(Setting::FileMode, mode)?,
            (SYS_shutdown, SHUT_RD) => socket.shutdown(Shutdown::Read)?,
            (SYS_shutdown, SHUT_WR) => socket.shutdown(Shutdown::Write)?,
            (SYS_shutdown, SHUT_RDWR) => socket.shutdown(Shutdown::Both)?,
            _ => return fail(EINVAL),
        }
    }
    Ok(0)
}

unsafe fn control(socket: &Socket, number: i64, [_, command, value, ..]: Arguments) -> Answer {
    let set_non_blocking = |on: bool| socket.set(Setting::NonBlocking, on.into()).map(|()| 0);
    match (number, command as c_int, command as c_uint as Ioctl) {
        (SYS_dup, ..) | (SYS_fcntl, F_DUPFD | F_DUPFD_CLOEXEC, _) => {
            Ok(descriptors::open(socket.clone()) as usize)
        }
        (SYS_fcntl, F_GETFL, _) if is_blocking(socket) => Ok(O_RDWR as usize),
        (SYS_fcntl, F_GETFL, _) => Ok((O_RDWR | O_NONBLOCK) as usize),
        (SYS_fcntl, F_SETFL, _) => set_non_blocking(value as c_int & O_NONBLOCK != 0),
        (SYS_fcntl, ..) => fail(EINVAL),
        (.., FIOCLEX) => Ok(0),
        // SAFETY: this request takes an integer's address.
        (.., FIONBIO) => set_non_blocking(unsafe { *(value as *const c_int) } != 0),
        (.., FIONREAD) => {
            let available = socket.with(|kernel, id| Ok(kernel.available(id)))?;
            // SAFETY: so does this one.
            unsafe { *(value as *mut c_int) = available as c_int };
            Ok(0)
        }
        _ => fail(ENOTTY),
    }
}

unsafe fn describe(_: &Socket, number: i64, [_, a, b, _, c, _]: Arguments) -> Answer {
    const MODE: mode_t = S_IFSOCK | 0o777;
    // SAFETY: the caller passes room for the structure, for which zeroes are valid.
    unsafe {
        if number == SYS_statx {
            let mut status: statx = mem::zeroed();
            (status.stx_mask, status.stx_mode) = (STATX_BASIC_STATS, MODE as u16);
            (c as *mut statx).write(status);
        } else {
            let mut status: stat = mem::zeroed();
            status.st_mode = MODE;
            (if number == SYS_fstat { a } else { b } as *mut stat).write(status);
        }
    }
    Ok(0)
}

unsafe fn accept(socket: &Socket, number: i64, [_, name, size, flags, ..]: Arguments) -> Answer {
    let (accepted, peer) = waiting(socket, Direction::Read, 0, |wait| socket.accept(wait))?;
    // SAFETY: the caller passes null, or room for an address.
    unsafe { give(&encode(&peer), name, size) };
    descriptor(accepted, if number == SYS_accept4 { flags } else { 0 })
}

pub(super) fn is_blocking(socket: &Socket) -> bool {
    matches!(socket.get(Setting::NonBlocking), Ok(0))
}

/// Code that uses std's sockets for an address that nothing here has means a real server.
pub(super) fn refuse_stranger(socket: &Socket, to: &Address) {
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
    let (blocking, (family, kind)) = (is_blocking(socket), socket.family_and_kind()?);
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
