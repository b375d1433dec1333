//! File descriptors for simulated sockets, so that they can pass through std's and socket2's types.
//! No real descriptor is behind one.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};

use dejasim::ext;
use slab::Slab;

use crate::socket::Socket;

/// Above any number that Linux hands out.
pub(crate) const FIRST: RawFd = 0x7fff_0000 - (1 << 24);

#[derive(Default)]
struct Table(RefCell<Slab<Socket>>);

fn with_table<R>(fd: RawFd, f: impl FnOnce(&mut Slab<Socket>, usize) -> Option<R>) -> Option<R> {
    let index = usize::try_from(fd.checked_sub(FIRST)?).ok()?;
    f(&mut ext::world_local::<Table>()?.0.borrow_mut(), index)
}

pub(crate) fn open(socket: Socket) -> RawFd {
    let index = with_table(FIRST, |table, _| Some(table.insert(socket)));
    FIRST + index.expect("a simulated socket was used outside its simulation") as RawFd
}

pub(crate) fn close(fd: RawFd) -> bool {
    with_table(fd, |table, index| table.try_remove(index)).is_some()
}

/// A file descriptor that keeps a simulated socket open. Where the simulator intercepts system
/// calls, those made on it reach the socket.
#[derive(Debug)]
pub struct Descriptor(RawFd);

impl Descriptor {
    /// Makes a descriptor for `socket`.
    pub fn new(socket: Socket) -> Descriptor {
        Descriptor(open(socket))
    }

    /// The socket behind `fd`, unless that is a real descriptor.
    pub fn socket_of(fd: RawFd) -> Option<Socket> {
        with_table(fd, |table, index| table.get(index).cloned())
    }

    /// Takes a simulated socket's descriptor over. A real one is closed.
    pub fn adopt(fd: OwnedFd) -> Option<(Descriptor, Socket)> {
        let socket = Descriptor::socket_of(fd.as_raw_fd())?;
        Some((Descriptor(fd.into_raw_fd()), socket))
    }
}

impl From<Descriptor> for OwnedFd {
    fn from(descriptor: Descriptor) -> OwnedFd {
        // SAFETY: nothing else owns the number, and it is no real descriptor's.
        unsafe { OwnedFd::from_raw_fd(ManuallyDrop::new(descriptor).0) }
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: it stays open until `self` is dropped.
        unsafe { BorrowedFd::borrow_raw(self.0) }
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        close(self.0);
    }
}
