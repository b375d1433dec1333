//! The operating system as a simulation sees it: clocks, sleeps, futexes, entropy and identity.
//! What would escape the simulation ends the run as `unsupported`.
#![allow(non_upper_case_globals)]

use std::cell::RefCell;
use std::ffi::{CStr, c_int, c_long};
use std::slice;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use libc::*;

use super::{backtrace_lock, image, kernel, mailbox, startup};
use crate::ext;
use crate::report::hash::mix;
use crate::report::{EventKind, Failure, FailureKind};
use crate::world::clock::nanos;
use crate::world::{EPOCH, World, blocking, current};

pub const CPU_COUNT: usize = 4;
pub const HOST_NAME: &str = "dejasim";
/// The monotonic clock does not start at zero, since programs subtract from it.
const UPTIME: u64 = 1_000_000 * 1_000_000_000;
/// Simulated process ids are above any real one, so that signalling one can do no harm.
const FIRST_PID: u64 = 5_000_000;

const THREAD: &str = "a real thread was started, and no seed decides when it runs; use spawn_blocking or a task for its work";
const CHILD: &str = "a real child process was started, and no seed decides what it does; use tokio::process with a registered program";
const CONNECTION: &str =
    "a real socket was used, and no seed decides what arrives on it; use tokio::net or dejasim_net";

fn error(code: c_int) -> Option<isize> {
    Some(-code as isize)
}

/// Whether the caller is a simulation's own code, and the world is free to answer it.
pub fn is_simulated() -> bool {
    current::try_with(|world| !world.sees_real_system) == Some(true)
}

fn world<R>(f: impl FnOnce(&mut World) -> R) -> R {
    current::with("a system call", f)
}

pub fn process_id() -> u64 {
    world(|world| FIRST_PID + mix(world.test_key, world.seed) % (i32::MAX as u64 - FIRST_PID))
}

pub fn ask_layer(number: c_long, arguments: [usize; 6]) -> Option<isize> {
    crate::world::SYSTEM_CALL_HOOK
        .get()
        .filter(|_| is_simulated())?(number, arguments)
}

/// Answers a system call with its result or a negated `errno`, or leaves it to the kernel.
///
/// # Safety
/// The arguments must be valid for that system call.
pub unsafe fn emulate(number: c_long, arguments: [usize; 6]) -> Option<isize> {
    let [a, b, c, ..] = arguments;
    if let Some(answer) = ask_layer(number, arguments) {
        return Some(answer);
    }
    // SAFETY: each pointer is used as the kernel would use it.
    unsafe {
        if number == SYS_futex && backtrace_lock::lend_to_probe(a, c as u32) {
            return Some(0);
        }
        if matches!(number, SYS_write | SYS_writev | SYS_ioctl)
            && matches!(a as c_int, 1 | 2)
            && startup::captures_output()
        {
            return match number {
                SYS_write => Some(capture(a, b, c)),
                SYS_writev => Some(
                    slice::from_raw_parts(b as *const iovec, c as u32 as usize)
                        .iter()
                        .map(|part| capture(a, part.iov_base as usize, part.iov_len))
                        .sum(),
                ),
                _ => error(ENOTTY),
            };
        }
        is_simulated().then_some(())?;
        match number {
            SYS_clock_gettime => *(b as *mut timespec) = to_timespec(read_clock(a as c_int)),
            SYS_gettimeofday if a != 0 => {
                let now = to_timespec(read_clock(CLOCK_REALTIME));
                *(a as *mut timeval) = timeval {
                    tv_sec: now.tv_sec,
                    tv_usec: now.tv_nsec / 1000,
                };
            }
            SYS_time => {
                let now = to_timespec(read_clock(CLOCK_REALTIME)).tv_sec;
                (a as *mut time_t)
                    .as_mut()
                    .into_iter()
                    .for_each(|out| *out = now);
                return Some(now as isize);
            }
            SYS_nanosleep => sleep_until(deadline(a, None)?),
            SYS_clock_nanosleep => sleep_until(deadline(
                c,
                (b as c_int & TIMER_ABSTIME != 0).then_some(a as c_int),
            )?),
            SYS_sched_yield => sleep_until(0),
            SYS_futex => return futex(arguments),
            SYS_getrandom => return Some(fill_with_entropy(a, b)),
            SYS_read if is_entropy_device(a, false) => return Some(fill_with_entropy(b, c)),
            SYS_close if is_entropy_device(a, true) => return None,
            SYS_open => return open(a),
            SYS_openat => return open(b),
            SYS_sched_getaffinity if b >= 8 => {
                bytes_mut(c, b).fill(0);
                *(c as *mut u8) = (1 << CPU_COUNT) - 1;
                return Some(8);
            }
            SYS_uname => {
                let names = ["Linux", HOST_NAME, "6.1.0", "#1", "x86_64", "(none)"];
                for (field, name) in bytes_mut(a, size_of::<utsname>())
                    .chunks_mut(size_of::<utsname>() / names.len())
                    .zip(names)
                {
                    field.fill(0);
                    field[..name.len()].copy_from_slice(name.as_bytes());
                }
            }
            SYS_kill if a as u32 as u64 == process_id() => ext::unsupported(
                "a real signal was sent to the simulated process; signal it through dejasim_net",
            ),
            SYS_clone if a as c_int & CLONE_THREAD != 0 => start_thread(),
            SYS_clone3 if *(a as *const c_int) & CLONE_THREAD != 0 => start_thread(),
            SYS_clone | SYS_clone3 | SYS_fork | SYS_vfork | SYS_execve | SYS_execveat => {
                start_child()
            }
            // glibc asks this daemon before it reads /etc/passwd, and does without.
            SYS_connect
                if bytes_mut(b, c as u32 as usize)
                    .windows(6)
                    .any(|part| part == b"/nscd/") =>
            {
                return error(ENOENT);
            }
            SYS_connect | SYS_accept | SYS_accept4 | SYS_sendmmsg => ext::unsupported(CONNECTION),
            SYS_sendto if is_internet_address(arguments[4]) => ext::unsupported(CONNECTION),
            SYS_sendmsg if is_internet_address((*(b as *const msghdr)).msg_name as usize) => {
                ext::unsupported(CONNECTION)
            }
            SYS_exit | SYS_exit_group => exit_process(a as c_int),
            _ => return None,
        }
    }
    Some(0)
}

pub fn start_thread() -> ! {
    ext::unsupported(THREAD)
}

pub fn start_child() -> ! {
    ext::unsupported(CHILD)
}

pub fn exit_process(status: c_int) -> ! {
    let mut failure = Failure::new(
        FailureKind::Exit,
        format!("the test ended its process, with status {status}"),
    );
    if startup::sweeps_main() && status == 101 {
        // That is how libtest ends when its test has failed.
        failure = match world(|world| world.panics.latest.take()) {
            Some((message, site)) => Failure {
                site: Some(site),
                ..Failure::new(FailureKind::Panic, message)
            },
            None => Failure::new(
                FailureKind::Error,
                "the test returned an error, or did not panic as it should",
            ),
        };
    } else {
        blocking::locate(&mut failure);
    }
    blocking::fail_and_halt(failure)
}

unsafe fn bytes_mut<'a>(address: usize, length: usize) -> &'a mut [u8] {
    if length == 0 {
        return &mut [];
    }
    // SAFETY: the caller passes a system call's buffer, which may be null only if it is empty.
    unsafe { slice::from_raw_parts_mut(address as *mut u8, length) }
}

unsafe fn is_internet_address(address: usize) -> bool {
    // SAFETY: the caller passes null or a socket address, which begins with its family.
    address != 0
        && matches!(
            unsafe { (address as *const sa_family_t).read_unaligned() } as c_int,
            AF_INET | AF_INET6
        )
}

/// Output goes into the trace if that is being kept, and otherwise nowhere.
unsafe fn capture(descriptor: usize, address: usize, length: usize) -> isize {
    current::try_with(|world| {
        if world.recorder.wants(EventKind::Output) && length > 0 {
            // SAFETY: the caller passes the buffer of a write.
            let bytes = unsafe { slice::from_raw_parts(address as *const u8, length) };
            for chunk in bytes
                .utf8_chunks()
                .filter(|_| !startup::is_libtest_talking(bytes))
            {
                let broken = if chunk.invalid().is_empty() {
                    ""
                } else {
                    "\u{fffd}"
                };
                world.trace(
                    EventKind::Output,
                    None,
                    0,
                    descriptor as u32 as u64,
                    format_args!("{}{broken}", chunk.valid()),
                );
            }
        }
    });
    length as isize
}

fn to_timespec(nanos: u64) -> timespec {
    timespec {
        tv_sec: (nanos / 1_000_000_000) as i64,
        tv_nsec: (nanos % 1_000_000_000) as i64,
    }
}

fn is_wall_clock(clock: c_int) -> bool {
    matches!(clock, CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_TAI)
}

fn read_clock(clock: c_int) -> u64 {
    world(|world| {
        if is_wall_clock(clock) {
            world.read_wall_clock()
        } else {
            UPTIME + world.read_clock()
        }
    })
}

/// The node's reading at which a `timespec` ends: a moment on the given clock, or else a length.
unsafe fn deadline(address: usize, clock: Option<c_int>) -> Option<u64> {
    // SAFETY: the caller passes null or a `timespec`.
    let time = unsafe { (address as *const timespec).as_ref()? };
    let time = nanos(Duration::new(
        time.tv_sec.max(0) as u64,
        time.tv_nsec.clamp(0, 999_999_999) as u32,
    ));
    Some(world(|world| match clock {
        None => world.local_now().saturating_add(time),
        Some(clock) if is_wall_clock(clock) => {
            time.saturating_sub(nanos(EPOCH).saturating_add_signed(world.node().clock.wall_offset))
        }
        Some(_) => time.saturating_sub(UPTIME),
    }))
}

fn sleep_until(deadline: u64) {
    if world(|world| world.can_suspend()) {
        blocking::block_thread(None, Some(deadline));
    }
}

unsafe fn futex([address, operation, value, timeout, ..]: [usize; 6]) -> Option<isize> {
    let (operation, value) = (operation as c_int, value as u32);
    let clock = match operation & !(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME) {
        FUTEX_WAKE | FUTEX_WAKE_BITSET => {
            let woken = world(|world| world.wake_futex(address, value as usize));
            // In the test's own process, real threads may be waiting there too.
            return (mailbox::get().is_some() || (woken > 0 && woken == value as usize))
                .then_some(woken as isize);
        }
        FUTEX_WAIT => None,
        FUTEX_WAIT_BITSET if operation & FUTEX_CLOCK_REALTIME != 0 => Some(CLOCK_REALTIME),
        FUTEX_WAIT_BITSET => Some(CLOCK_MONOTONIC),
        _ => return None,
    };
    world(|world| world.can_suspend()).then_some(())?;
    // SAFETY: the caller passes a futex word, and null or a `timespec`.
    let (word, deadline) = unsafe {
        (
            AtomicU32::from_ptr(address as *mut u32),
            deadline(timeout, clock),
        )
    };
    // std's parker counts down from zero, and has room for one waiter.
    const PARKED: u32 = u32::MAX;
    if value == PARKED
        && word.load(Relaxed) == PARKED - 1
        && world(|world| world.futexes.has_waiter(address))
    {
        ext::unsupported(
            "two async tasks parked their thread at once, on a std channel perhaps; move one of the waits into spawn_blocking",
        );
    }
    if mailbox::get().is_none() && value != PARKED && deadline.is_none() {
        wait_for_real_threads(word, value);
    }
    if word.load(Relaxed) != value {
        return error(EAGAIN);
    }
    if clock.is_none() && value == 1 {
        super::thread_locals::retire_queue_node(address);
    }
    if blocking::block_thread(Some(address), deadline) {
        Some(0)
    } else {
        error(ETIMEDOUT)
    }
}

/// In the test's own process, a lock such as stdout's may be held by another test's thread.
fn wait_for_real_threads(word: &AtomicU32, value: u32) {
    let holder_may_be_ours = world(|world| {
        world
            .tasks
            .iter()
            .any(|(_, task)| task.is_job || task.suspension.is_some())
    });
    let patience = to_timespec(if holder_may_be_ours {
        20_000_000
    } else {
        2_000_000_000
    });
    // SAFETY: both pointers outlive the call.
    unsafe {
        kernel::call(
            SYS_futex,
            [
                word.as_ptr() as usize,
                (FUTEX_WAIT | FUTEX_PRIVATE_FLAG) as usize,
                value as usize,
                &raw const patience as usize,
            ],
        )
    };
}

pub unsafe fn fill_with_entropy(address: usize, length: usize) -> isize {
    // SAFETY: the caller passes a buffer to fill.
    world(|world| world.entropy().fill(unsafe { bytes_mut(address, length) }));
    length as isize
}

/// The open descriptors of `/dev/urandom` and `/dev/random`.
#[derive(Default)]
struct EntropyDevices(RefCell<Vec<c_int>>);

fn is_entropy_device(descriptor: usize, closing: bool) -> bool {
    let Some(devices) = ext::world_local::<EntropyDevices>() else {
        return false;
    };
    let mut devices = devices.0.borrow_mut();
    let found = devices.iter().position(|&open| open == descriptor as c_int);
    found
        .inspect(|&index| {
            if closing {
                devices.swap_remove(index);
            }
        })
        .is_some()
}

unsafe fn open(path: usize) -> Option<isize> {
    // SAFETY: the caller passes a C string.
    match unsafe { CStr::from_ptr((path as *const c_char).as_ref()?) }.to_bytes() {
        b"/dev/urandom" | b"/dev/random" => {
            image::taint();
            // SAFETY: as above.
            let descriptor =
                unsafe { kernel::call(SYS_open, [path, (O_RDONLY | O_CLOEXEC) as usize]) };
            ext::world_local::<EntropyDevices>()?
                .0
                .borrow_mut()
                .push(descriptor as c_int);
            Some(descriptor)
        }
        // std and num_cpus lower the CPU count to the container's quota, which they find from here.
        b"/proc/self/cgroup" => error(ENOENT),
        _ => None,
    }
}
