//! Blocking on sockets, in virtual time.

use std::io;
use std::task::{Context, Poll};
use std::time::Duration;

use dejasim::ext;
use libc::*;

use super::sockets::{is_blocking, refuse_stranger};
use super::{Answer, Arguments, fail, items};
use crate::descriptors;
use crate::socket::{Descriptor, Direction, Setting, Socket, Wait, at_once};

pub(super) fn waiting<T>(
    socket: &Socket,
    direction: Direction,
    flags: usize,
    mut attempt: impl FnMut(Wait<'_, '_>) -> Poll<io::Result<T>>,
) -> io::Result<T> {
    if flags as c_int & MSG_DONTWAIT != 0 || !is_blocking(socket) {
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
