//! A worker process from its first instruction until it serves. All that it does in that time
//! becomes the state from which every seed starts, so it must be the same in every worker.

use std::ffi::{CStr, c_char, c_int, c_long, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64};

use super::stand_ins::{Arguments, Original};
use super::{kernel, mailbox, worker};
use crate::search::Rng;

/// Set for a worker, to one of the three words below.
pub const WORKER_VARIABLE: &CStr = c"DEJASIM_WORKER";
/// The sweep is called from a libtest test.
pub const IN_TEST: &str = "test";
/// The sweep is called from a program's main thread.
pub const IN_PROGRAM: &str = "program";
/// The whole of `main` is swept.
pub const AROUND_MAIN: &str = "main";

/// Our descriptors go at least this high, so that a test's own get the numbers that they do natively.
const FIRST_DESCRIPTOR: c_int = 200;

/// The connection to the test's process. Negative in any process but a worker.
pub static CHANNEL: AtomicI32 = AtomicI32::new(-1);
/// A file that all the test's workers have open, for them to lock.
pub static SHARED_FILE: AtomicI32 = AtomicI32::new(-1);
/// Under a debugger there is one process, and it prints for itself.
pub static UNDER_DEBUGGER: AtomicBool = AtomicBool::new(false);
/// How many threads the test started before its sweep. None of them exists in a runner.
pub static OTHER_THREADS: AtomicU32 = AtomicU32::new(0);

type Main = unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char) -> c_int;
/// The program's `main`, `argc` and `argv`, if that is what is swept.
static MAIN: OnceLock<(Main, c_int, usize)> = OnceLock::new();

pub fn is_worker() -> bool {
    CHANNEL.load(Relaxed) >= 0
}

pub fn captures_output() -> bool {
    mailbox::get().is_some() && !UNDER_DEBUGGER.load(Relaxed)
}

/// # Safety
/// The arguments must be those of `__libc_start_main`.
pub unsafe fn before_main(original: &Original, mut arguments: Arguments) -> Option<isize> {
    // SAFETY: the process has one thread, and the first three arguments are `main` and its own.
    unsafe {
        let role = CStr::from_ptr(libc::getenv(WORKER_VARIABLE.as_ptr()).as_ref()?).to_bytes();
        libc::unsetenv(WORKER_VARIABLE.as_ptr());
        CHANNEL.store(
            libc::fcntl(0, libc::F_DUPFD_CLOEXEC, FIRST_DESCRIPTOR),
            Relaxed,
        );
        SHARED_FILE.store(
            libc::fcntl(2, libc::F_DUPFD_CLOEXEC, FIRST_DESCRIPTOR),
            Relaxed,
        );
        libc::close(0);
        libc::open(c"/dev/null".as_ptr(), libc::O_RDONLY);
        kernel::die_with_parent();
        HOLD_NEXT_THREAD.store(role == IN_TEST.as_bytes(), Relaxed);
        if role == AROUND_MAIN.as_bytes() {
            _ = MAIN.set((
                std::mem::transmute::<usize, Main>(arguments[0]),
                arguments[1] as c_int,
                arguments[2],
            ));
            // A program with no harness is all test.
            let words = std::slice::from_raw_parts(
                arguments[2] as *const *const c_char,
                arguments[1] as c_int as usize,
            );
            TEST_BEGAN.store(
                !words.iter().any(|&word| CStr::from_ptr(word) == c"--exact"),
                Relaxed,
            );
            arguments[0] = serve_main as *const () as usize;
        }
        Some(original.call(arguments))
    }
}

extern "C" fn serve_main() -> c_int {
    worker::serve_whole_program(|| {
        let &(main, count, arguments) = MAIN.get().expect("`main` was kept");
        // SAFETY: the arguments are the process's own, and each seed has a process in which `main`
        // has not run yet.
        match unsafe { main(count, arguments as _, std::ptr::null()) } {
            0 => {}
            status => super::system::exit_process(status),
        }
    })
}

pub fn sweeps_main() -> bool {
    MAIN.get().is_some()
}

static TEST_BEGAN: AtomicBool = AtomicBool::new(false);
static TEST_ENDED: AtomicBool = AtomicBool::new(false);

pub fn is_libtest_starting() -> bool {
    sweeps_main() && !TEST_BEGAN.load(Relaxed)
}

/// True for the first thread that a swept `main` starts.
pub fn is_libtest_starting_its_test() -> bool {
    sweeps_main() && !TEST_BEGAN.swap(true, Relaxed)
}

/// Whether this write is from a swept `main`'s libtest, before its test or from its verdict on.
pub fn is_libtest_talking(bytes: &[u8]) -> bool {
    let is_verdict = bytes == b"ok" || bytes == b"FAILED";
    sweeps_main()
        && (!TEST_BEGAN.load(Relaxed) || TEST_ENDED.fetch_or(is_verdict, Relaxed) || is_verdict)
}

/// The next thread starts only once its parent waits, so that the two never race to allocate.
pub static HOLD_NEXT_THREAD: AtomicBool = AtomicBool::new(false);
static THREAD_HELD: AtomicU32 = AtomicU32::new(0);

type ThreadMain = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;

/// # Safety
/// The arguments must be those of `pthread_create`.
pub unsafe fn start_thread(original: &Original, mut arguments: Arguments) -> Option<isize> {
    unsafe extern "C-unwind" fn held(start: *mut c_void) -> *mut c_void {
        let patience = libc::timespec {
            tv_sec: 10,
            tv_nsec: 0,
        };
        // SAFETY: `start` is the pair leaked below, and the futex's pointers outlive the call.
        unsafe {
            kernel::call(
                libc::SYS_futex,
                [
                    THREAD_HELD.as_ptr() as usize,
                    libc::FUTEX_WAIT as usize,
                    1,
                    &raw const patience as usize,
                ],
            );
            let [main, argument] = *start.cast::<[usize; 2]>();
            std::mem::transmute::<usize, ThreadMain>(main)(argument as *mut c_void)
        }
    }
    is_worker().then_some(())?;
    if !HOLD_NEXT_THREAD.swap(false, Relaxed) {
        OTHER_THREADS.fetch_add(1, Relaxed);
        return None;
    }
    THREAD_HELD.store(1, SeqCst);
    arguments[3] = Box::into_raw(Box::new([arguments[2], arguments[3]])) as usize;
    arguments[2] = held as *const () as usize;
    // SAFETY: `held` calls the thread's own function with its own argument.
    Some(unsafe { original.call(arguments) })
}

/// Sees a worker's system calls outside a simulation.
///
/// # Safety
/// The arguments must be valid for that system call.
pub unsafe fn emulate(number: c_long, [buffer, length, ..]: [usize; 6]) -> Option<isize> {
    static DRAWS: AtomicU64 = AtomicU64::new(0);
    is_worker().then_some(())?;
    let waits = number == libc::SYS_futex
        && matches!(
            length as c_int & 0x7f,
            libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET
        );
    if waits && THREAD_HELD.swap(0, SeqCst) == 1 {
        // SAFETY: the word is a static.
        unsafe {
            kernel::call(
                libc::SYS_futex,
                [THREAD_HELD.as_ptr() as usize, libc::FUTEX_WAKE as usize, 1],
            )
        };
    }
    // Hash keys and allocators that are seeded before the sweep must agree between workers.
    (number == libc::SYS_getrandom && length > 0).then(|| {
        // SAFETY: that is the buffer to fill.
        Rng::for_entropy(DRAWS.fetch_add(1, Relaxed), 0)
            .fill(unsafe { std::slice::from_raw_parts_mut(buffer as *mut u8, length) });
        length as isize
    })
}
