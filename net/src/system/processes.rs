//! `kill`, `waitpid`, and a child process's `println!` and `std::io::stdin`.

use std::task::Poll;
use std::time::Duration;

use dejasim::ext;
use libc::*;

use super::{Answer, Arguments, buffers, fail, gather, scatter};
use crate::process::table::{self, Selector};
use crate::process::{Stream, raise};

fn selector(pid: c_int) -> Selector {
    match pid {
        1.. => Selector::Process(pid as u32),
        0 | -1 => Selector::Any,
        _ => Selector::Group(pid.unsigned_abs()),
    }
}

/// No signal reaches a real process.
pub(super) fn kill([pid, signal, ..]: Arguments) -> Option<Answer> {
    let (pid, signal) = (pid as c_int, signal as c_int);
    if !(0..=table::LAST_SIGNAL).contains(&signal) {
        return Some(fail(EINVAL));
    }
    if pid == 0 || pid as u32 == std::process::id() {
        raise(signal);
    } else if !table::signal_all(selector(pid), signal) {
        return Some(fail(ESRCH));
    }
    Some(Ok(0))
}

/// # Safety
/// The arguments must be those of `wait4`.
pub(super) unsafe fn wait([pid, out, flags, ..]: Arguments) -> Option<Answer> {
    let limit = (flags as c_int & WNOHANG != 0).then_some(Duration::ZERO);
    let reaped = ext::block_thread_on("a child process, with its thread blocked", limit, |cx| {
        table::reap_any(selector(pid as c_int), cx)
    });
    Some(match reaped {
        None => Ok(0),
        Some(None) => fail(ECHILD),
        Some(Some((pid, status))) => {
            // SAFETY: the caller gave null, or a place for the status.
            unsafe { (out as *mut c_int).as_mut() }
                .into_iter()
                .for_each(|out| *out = status);
            Ok(pid as usize)
        }
    })
}

/// # Safety
/// The arguments must be those of a `read`, `write` or `writev` on a standard stream.
pub(super) unsafe fn transfer(number: i64, arguments: Arguments) -> Option<Answer> {
    let stream = Stream::current(arguments[0]);
    // Nothing may be allocated before this: the engine writes here too, when it keeps a trace.
    stream.is_redirected().then_some(())?;
    let blocked = "a standard stream, with its thread blocked";
    // SAFETY: as the caller promised.
    unsafe {
        let buffers = buffers(number == SYS_writev, arguments);
        if number == SYS_read {
            let mut bytes = vec![0; arguments[2]];
            let length =
                ext::block_thread_on(blocked, None, |cx| stream.poll_read(cx, &mut bytes))?;
            return Some(length.map(|length| scatter(&bytes[..length], &buffers)));
        }
        let bytes = gather(&buffers);
        ext::block_thread_on(blocked, None, |cx| match stream.poll_write(cx, &bytes) {
            // `println!` would panic, where a real process has been ended by SIGPIPE or its parent.
            Poll::Ready(Err(_)) => Poll::Ready(Ok(bytes.len())),
            other => other,
        })
    }
}

/// A path to a standard stream would give the real process's. Code that tries one, as rmcp's
/// `stdio_pipes` does, falls back to the descriptor.
///
/// # Safety
/// `path` must be null or a C string.
pub(super) unsafe fn reopen(path: usize) -> Option<Answer> {
    // SAFETY: as the caller promised.
    match unsafe { std::ffi::CStr::from_ptr((path as *const c_char).as_ref()?) }
        .to_bytes()
        .strip_prefix(b"/proc/self/fd/")?
    {
        &[digit @ b'0'..=b'2'] => Stream::current((digit - b'0').into())
            .is_redirected()
            .then(|| fail(ENOENT)),
        _ => None,
    }
}
