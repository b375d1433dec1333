//! Linux's system calls for sockets and processes, answered from the simulation. This is how std's
//! and socket2's sockets, `getaddrinfo`, `kill` and `waitpid` come to be simulated.
//!
//! Throughout, a pointer among the arguments is used only as the kernel would use it.
#![allow(unsafe_code, non_upper_case_globals)]

mod addresses;
mod options;
mod processes;
mod sockets;
mod transfers;
mod waits;

use std::io;
use std::os::fd::RawFd;
use std::slice;

use dejasim::ext;
use libc::*;

use crate::descriptors;

type Arguments = [usize; 6];
type Answer = io::Result<usize>;

/// Runs before `main`, since a test may bind a std socket before it touches anything of ours.
#[used]
#[unsafe(link_section = ".init_array")]
static INSTALL: extern "C" fn() = {
    extern "C" fn install() {
        ext::intercept_system_calls(answer);
    }
    install
};

fn answer(number: i64, arguments: Arguments) -> Option<isize> {
    let fd = arguments[0] as RawFd;
    // SAFETY: the engine passes the arguments that the program gave to this call.
    let answer = unsafe {
        match number {
            ext::NAME_LOOKUP => return Some(addresses::look_up(arguments) as isize),
            SYS_socket | SYS_socketpair => sockets::open(number, arguments),
            SYS_poll => waits::poll(arguments),
            SYS_open => processes::reopen(arguments[0]),
            SYS_openat => processes::reopen(arguments[1]),
            SYS_kill => processes::kill(arguments),
            SYS_wait4 => processes::wait(arguments),
            SYS_epoll_ctl if arguments[2] as RawFd >= descriptors::FIRST => ext::unsupported(
                "a socket was given to a real epoll, where no seed decides when it is ready; use tokio::net or dejasim_net",
            ),
            SYS_read | SYS_write | SYS_writev if (0..=2).contains(&fd) => {
                processes::transfer(number, arguments)
            }
            _ if fd >= descriptors::FIRST => sockets::operate(number, arguments),
            _ => None,
        }?
    };
    Some(answer.map_or_else(
        |error| -error.raw_os_error().unwrap_or(EBADF) as isize,
        |value| value as isize,
    ))
}

fn fail<T>(code: c_int) -> io::Result<T> {
    Err(io::Error::from_raw_os_error(code))
}

/// # Safety
/// There must be `count` items at `address`, which may be null if there are none.
unsafe fn items<'a, T>(address: usize, count: usize) -> &'a mut [T] {
    if count == 0 {
        &mut []
    } else {
        // SAFETY: as the caller promised.
        unsafe { slice::from_raw_parts_mut(address as *mut T, count) }
    }
}

/// The buffers of a call whose second and third arguments are one buffer, or a list of them.
///
/// # Safety
/// They must be.
unsafe fn buffers(listed: bool, [_, address, count, ..]: Arguments) -> Vec<iovec> {
    match listed {
        // SAFETY: as the caller promised.
        true => unsafe { items(address, count as c_uint as usize).to_vec() },
        false => vec![iovec {
            iov_base: address as *mut c_void,
            iov_len: count,
        }],
    }
}

/// # Safety
/// The buffers must be readable.
unsafe fn gather(buffers: &[iovec]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for part in buffers.iter().filter(|part| part.iov_len > 0) {
        // SAFETY: as the caller promised.
        bytes.extend(unsafe { slice::from_raw_parts(part.iov_base.cast::<u8>(), part.iov_len) });
    }
    bytes
}

/// Copies as much of `bytes` as fits, and returns how much that is.
///
/// # Safety
/// The buffers must be writable.
unsafe fn scatter(bytes: &[u8], buffers: &[iovec]) -> usize {
    buffers.iter().fold(0, |done, part| {
        let length = part.iov_len.min(bytes.len() - done);
        // SAFETY: as the caller promised. The memory may be uninitialised, so no slice is made of it.
        unsafe {
            part.iov_base
                .cast::<u8>()
                .copy_from(bytes[done..].as_ptr(), length)
        };
        done + length
    })
}

/// Fills a buffer whose size is at `size`, and puts the whole length of `bytes` there.
///
/// # Safety
/// Both must be null or valid.
unsafe fn give(bytes: &[u8], address: usize, size: usize) {
    // SAFETY: as the caller promised.
    unsafe {
        if let Some(size) = (size as *mut socklen_t).as_mut().filter(|_| address != 0) {
            scatter(
                bytes,
                &[iovec {
                    iov_base: address as *mut c_void,
                    iov_len: *size as usize,
                }],
            );
            *size = bytes.len() as socklen_t;
        }
    }
}
