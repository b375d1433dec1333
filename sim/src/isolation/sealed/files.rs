//! Real files. Seeds that use them take turns, and the trace says which they opened.

use std::cell::Cell;
use std::ffi::{CStr, c_long};
use std::sync::atomic::Ordering::Relaxed;

use super::startup::SHARED_FILE;
use super::{kernel, mailbox};
use crate::report::{EventKind, backtrace};
use crate::world::current;

/// No test is expected to write here, so reading needs no turn.
const SYSTEM_FOLDERS: &[&[u8]] = &[
    b"/proc/",
    b"/sys/",
    b"/dev/null",
    b"/etc/",
    b"/usr/lib",
    b"/usr/share/",
    b"/lib",
];
/// A source line costs a backtrace, so only this many uses get one.
const MAX_LOCATED: u32 = 100;

thread_local! {
    static LOCATED: Cell<u32> = const { Cell::new(0) };
}

/// Which argument is a path, and what the call does with it.
fn use_of(number: c_long) -> Option<(usize, &'static str)> {
    use libc::*;
    #[allow(non_upper_case_globals)]
    Some(match number {
        SYS_open | SYS_creat => (0, "opens"),
        SYS_openat | SYS_openat2 => (1, "opens"),
        SYS_stat | SYS_lstat | SYS_access | SYS_readlink => (0, "looks at"),
        SYS_newfstatat | SYS_statx | SYS_faccessat | SYS_faccessat2 | SYS_readlinkat => {
            (1, "looks at")
        }
        SYS_mkdir | SYS_rmdir | SYS_unlink | SYS_rename | SYS_link | SYS_symlink | SYS_truncate
        | SYS_chmod | SYS_mknod => (0, "changes"),
        SYS_mkdirat | SYS_unlinkat | SYS_renameat | SYS_renameat2 | SYS_linkat | SYS_fchmodat
        | SYS_mknodat => (1, "changes"),
        SYS_symlinkat => (2, "changes"),
        _ => return None,
    })
}

/// # Safety
/// The arguments must be valid for that system call.
pub unsafe fn before_system_call(number: c_long, arguments: [usize; 6]) {
    if current::try_with(|world| world.sees_real_system) != Some(false)
        || super::startup::is_libtest_starting()
    {
        return;
    }
    // A real port or socket file can collide just as a path can.
    if number == libc::SYS_bind {
        return take_turn();
    }
    let Some((index, verb)) = use_of(number).filter(|&(index, _)| arguments[index] != 0) else {
        return;
    };
    // SAFETY: that argument is a C string.
    let path = unsafe { CStr::from_ptr(arguments[index] as *const _) }.to_bytes();
    if path.is_empty() {
        return;
    }
    if !SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder)) {
        take_turn();
    }
    if let Some((true, details)) = current::try_with(|world| {
        (
            world.recorder.wants(EventKind::System),
            world.recorder.wants_details(),
        )
    }) {
        backtrace::outside_the_world(|| {
            let site = (details && LOCATED.replace(LOCATED.get() + 1) < MAX_LOCATED)
                .then(backtrace::user_site)
                .flatten();
            let path = String::from_utf8_lossy(path);
            current::try_with(|world| {
                world.trace_at(
                    EventKind::System,
                    &site.unwrap_or_default(),
                    0,
                    0,
                    format_args!("{verb} the real file {path}"),
                )
            });
        });
    }
}

/// Waits until no other worker's seed uses files. The lock goes when this process ends, which it
/// does after this seed, as that is tainted.
fn take_turn() {
    let Some(mailbox) = mailbox::get().filter(|mailbox| !mailbox.uses_files.get()) else {
        return;
    };
    let lock = libc::flock {
        l_type: libc::F_WRLCK as _,
        l_whence: 0,
        l_start: 0,
        l_len: 0,
        l_pid: 0,
    };
    mailbox.waits_for_files.set(true);
    // SAFETY: `lock` outlives the call.
    unsafe {
        kernel::call(
            libc::SYS_fcntl,
            [
                SHARED_FILE.load(Relaxed) as usize,
                libc::F_SETLKW as usize,
                &raw const lock as usize,
            ],
        )
    };
    mailbox.waits_for_files.set(false);
    mailbox.uses_files.set(true);
}
