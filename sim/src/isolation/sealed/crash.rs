//! Turning a runner's death into a verdict: fatal signals, a poll that never returns, and memory.

use std::ffi::c_int;
use std::ops::Range;
use std::time::Duration;

use super::{heap, image, kernel, mailbox, stacks};
use crate::report::hash::mix;
use crate::report::record::pad;
use crate::report::{Failure, FailureKind, Fingerprint, backtrace};
use crate::world::current;

/// Room for a backtrace to be resolved after the task's own stack has overflowed.
const SPARE_STACK: usize = 4 << 20;
const FATAL: [(c_int, &str); 6] = [
    (libc::SIGSEGV, "a segmentation fault"),
    (libc::SIGBUS, "a bus error"),
    (libc::SIGILL, "an illegal instruction"),
    (libc::SIGFPE, "an arithmetic fault"),
    (libc::SIGTRAP, "a breakpoint trap"),
    (libc::SIGABRT, "an abort"),
];

/// A real-time signal that programs are unlikely to use.
const TICK_SIGNAL: c_int = 61;
const TICK: Duration = Duration::from_millis(200);
/// How many ticks in a row may find the runner asleep in the kernel.
const MAX_BLOCKED_TICKS: u32 = 25;
/// How many ticks a dying runner gets to describe its failure.
const MAX_DYING_TICKS: u32 = 150;
/// The CPU time that a rerun gives a poll which is known not to return.
const KNOWN_SPIN: Duration = Duration::from_secs(1);

/// What the watchdog saw at its last tick. All zeros is valid.
#[derive(Clone, Copy, Default)]
pub struct Watch {
    /// The count of seeds begun, and of steps.
    progress: (u64, u64),
    /// The CPU time used when that progress was first seen, and at the last tick.
    cpu_nanos_then: u64,
    cpu_nanos_last: u64,
    blocked_ticks: u32,
    dying_ticks: u32,
}

/// Sets the handlers, which every runner inherits, and returns their stack.
pub fn prepare() -> Option<Range<usize>> {
    let start = kernel::map(0, SPARE_STACK, false)?;
    let stack = libc::stack_t {
        ss_sp: start as _,
        ss_flags: 0,
        ss_size: SPARE_STACK,
    };
    // SAFETY: the stack is mapped for good.
    unsafe { kernel::call(libc::SYS_sigaltstack, [&raw const stack as usize, 0]) };
    FATAL
        .iter()
        .for_each(|&(signal, _)| kernel::handle_signal(signal, Some(on_fatal_signal), true));
    kernel::handle_signal(TICK_SIGNAL, Some(on_tick), true);
    Some(start..start + SPARE_STACK)
}

pub fn start_watchdog() {
    let tick = libc::timespec {
        tv_sec: 0,
        tv_nsec: TICK.as_nanos() as i64,
    };
    let (times, mut timer) = ([tick, tick], 0 as c_int);
    // SAFETY: all zeros is a `sigevent` that asks for a signal, and the pointers outlive the calls.
    unsafe {
        let mut event: libc::sigevent = std::mem::zeroed();
        event.sigev_signo = TICK_SIGNAL;
        kernel::call(
            libc::SYS_timer_create,
            [
                libc::CLOCK_MONOTONIC as usize,
                &raw const event as usize,
                &raw mut timer as usize,
            ],
        );
        kernel::call(
            libc::SYS_timer_settime,
            [timer as usize, 0, times.as_ptr() as usize, 0],
        );
    }
}

extern "C-unwind" fn on_fatal_signal(
    signal: c_int,
    info: &libc::siginfo_t,
    _: &mut libc::ucontext_t,
) {
    // SAFETY: the field is there for every signal, and means an address for a fault.
    let address = unsafe { info.si_addr() } as usize;
    if signal == libc::SIGSEGV && image::save_page(address) {
        return;
    }
    let overflowed = signal == libc::SIGSEGV && stacks::is_guard(address);
    let name = FATAL
        .iter()
        .find(|&&(known, _)| known == signal)
        .map_or("a signal", |&(_, name)| name);
    die(FailureKind::Crash, true, |panic| match panic {
        _ if overflowed => "the task overflowed its stack".into(),
        Some(panic) if signal == libc::SIGABRT && std::thread::panicking() => {
            format!("the process aborted on a panic: {panic}")
        }
        _ => format!("the process was ended by {name}"),
    })
}

pub fn out_of_memory() -> ! {
    out_of_memory_seen(true)
}

fn out_of_memory_seen(exactly: bool) -> ! {
    let limit = mailbox::get()
        .and_then(|mailbox| mailbox.job())
        .map_or(0, |job| job.settings.max_memory >> 20);
    die(FailureKind::Memory, exactly, |_| {
        format!("the run needed more than {limit} MB of memory (the option `max_memory`)")
    })
}

extern "C-unwind" fn on_tick(_: c_int, _: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    let Some(mailbox) = mailbox::get() else {
        return;
    };
    let mut watch = mailbox.watch.get();
    if watch.dying_ticks > 0 {
        watch.dying_ticks += 1;
        mailbox.watch.set(watch);
        if watch.dying_ticks > MAX_DYING_TICKS {
            kernel::exit(1);
        }
        return;
    }
    // SAFETY: one number is read, and the world is left as it was.
    let steps = unsafe { current::seize(|world| world.steps) };
    let (Some(job), Some(steps), true) = (
        mailbox.job(),
        steps,
        mailbox.running.get() && !mailbox.is_sending.get(),
    ) else {
        return;
    };
    // SAFETY: all zeros is a valid `rusage`, which the call fills. The bytes around the interrupted
    // instruction are code that is mapped.
    let (usage, in_kernel) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        kernel::call(
            libc::SYS_getrusage,
            [libc::RUSAGE_SELF as usize, &raw mut usage as usize],
        );
        let next = context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize;
        let is_syscall = |address: usize| *(address as *const [u8; 2]) == [0x0f, 0x05];
        (
            usage,
            (2..kernel::PAGE - 1).contains(&(next % kernel::PAGE))
                && (is_syscall(next) || is_syscall(next - 2)),
        )
    };
    let cpu_nanos = [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000)
        .sum();
    let progress = (mailbox.seeds_begun.get(), steps);
    if watch.progress != progress {
        watch = Watch {
            progress,
            cpu_nanos_then: cpu_nanos,
            ..Watch::default()
        };
    }
    let spent = Duration::from_nanos(cpu_nanos - watch.cpu_nanos_then);
    // A runner that is merely starved of CPU is not found in the kernel, and one that makes many
    // system calls uses CPU time.
    let asleep = in_kernel && !mailbox.waits_for_files.get();
    let idle = Duration::from_nanos(cpu_nanos - watch.cpu_nanos_last) < TICK / 200;
    watch.cpu_nanos_last = cpu_nanos;
    watch.blocked_ticks = if asleep && idle {
        watch.blocked_ticks + 1
    } else {
        0
    };
    mailbox.watch.set(watch);

    let limit = job.settings.max_poll_time;
    if spent
        > if job.stuck_step == Some(steps) {
            limit.min(KNOWN_SPIN)
        } else {
            limit
        }
    {
        die(FailureKind::Spin, false, |_| {
            format!(
                "one poll used {limit:?} of CPU time without reaching an await (the option `max_poll_time`)"
            )
        });
    }
    if watch.blocked_ticks > MAX_BLOCKED_TICKS {
        die(FailureKind::Unsupported, false, |_| {
            "the task is blocked in a real system call, waiting for something outside the simulation; use a simulated transport or timer".into()
        });
    }
    // Another global allocator does not use our heap, and so is not stopped at the end of that.
    if (usage.ru_maxrss as u64) << 10 > job.settings.max_memory.saturating_add(1 << 30) {
        out_of_memory_seen(false);
    }
}

/// Gives the running seed its verdict and ends the runner. `message` is given the latest panic's.
/// Unless the death comes at `exactly` the same point in each run, the fingerprint says less.
fn die(kind: FailureKind, exactly: bool, message: impl FnOnce(Option<&str>) -> String) -> ! {
    let Some(mailbox) = mailbox::get()
        .filter(|mailbox| mailbox.running.get() && mailbox.watch.get().dying_ticks == 0)
    else {
        kernel::exit(1)
    };
    mailbox.watch.set(Watch {
        dying_ticks: 1,
        ..Watch::default()
    });
    image::taint();
    heap::set_active(false);
    pad(&|bytes| mailbox.write(bytes));
    // SAFETY: this function does not return, so whatever it interrupted never runs again.
    let verdict = unsafe {
        current::seize(|world| {
            world.sees_real_system = true;
            let mut failure = Failure::new(
                kind,
                message(
                    world
                        .panics
                        .latest
                        .as_ref()
                        .map(|(message, _)| message.as_str()),
                ),
            );
            if world.recorder.wants_details() {
                backtrace::attach(&mut failure);
            }
            world.fail(failure);
            let mut verdict = world.verdict();
            if !exactly
                && verdict
                    .failure
                    .as_ref()
                    .is_some_and(|failure| failure.kind == kind)
            {
                verdict.fingerprint = Fingerprint(mix(
                    kind as u64,
                    if kind == FailureKind::Memory {
                        0
                    } else {
                        verdict.steps
                    },
                ));
            }
            verdict
        })
    };
    if let Some(verdict) = verdict {
        mailbox.deliver(&verdict);
    }
    kernel::exit(0)
}
