//! libc's functions, defined again so that a simulation's calls reach `system` without a trap.
//!
//! They also cover what never enters the kernel, such as reading the clock, and runs where there
//! is no trap. Outside a simulation each one calls libc's own.

use std::ffi::{c_int, c_long};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::kernel::{self, export};
use super::system::{self, is_simulated};
use super::{startup, thread_locals};

/// Every function here takes at most seven integers or pointers. In this calling convention it
/// does no harm to pass more than a function reads, so one signature serves them all.
pub type Arguments = [usize; 7];
type Function =
    unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize, usize) -> isize;

/// libc's definition of a function that we define too.
pub struct Original {
    name: &'static str,
    address: AtomicUsize,
}

impl Original {
    /// `name` ends with a NUL.
    pub const fn new(name: &'static str) -> Original {
        Original {
            name,
            address: AtomicUsize::new(0),
        }
    }

    fn address(&self) -> usize {
        if self.address.load(Relaxed) == 0 {
            // SAFETY: the name is a C string.
            self.address.store(
                unsafe { libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr().cast()) } as usize,
                Relaxed,
            );
        }
        self.address.load(Relaxed)
    }

    /// # Safety
    /// As for that function.
    pub unsafe fn call(&self, [a, b, c, d, e, f, g]: Arguments) -> isize {
        // SAFETY: see `Arguments`. glibc has had each of these functions since 2.25.
        unsafe { std::mem::transmute::<usize, Function>(self.address())(a, b, c, d, e, f, g) }
    }
}

/// Answers as the wrapper of a system call does: with -1 and `errno` for an error.
unsafe fn wrapper(number: c_long, [a, b, c, d, e, f, _]: Arguments) -> Option<isize> {
    // SAFETY: the caller passes that system call's arguments, and `errno` is this thread's.
    unsafe {
        let arguments = [a, b, c, d, e, f];
        let result =
            system::emulate(number, arguments).or_else(|| startup::emulate(number, arguments))?;
        if result < 0 {
            *libc::__errno_location() = -result as c_int;
        }
        Some(result.max(-1))
    }
}

/// For a function that takes fewer arguments than its system call, whose others are then zero.
fn first(count: usize, mut arguments: Arguments) -> Arguments {
    arguments[count..].fill(0);
    arguments
}

macro_rules! stand_ins {
    ($arguments:ident; $($name:ident => $answer:expr,)*) => {
        $(mod $name {
            use super::*;

            pub static ORIGINAL: Original = Original::new(concat!(stringify!($name), "\0"));

            pub unsafe extern "C-unwind" fn stand_in(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize) -> isize {
                let $arguments = [a, b, c, d, e, f, g];
                // SAFETY: the caller passed what libc's function takes.
                unsafe {
                    let answer: Option<isize> = $answer;
                    answer.unwrap_or_else(|| ORIGINAL.call($arguments))
                }
            }
        })*

        export! { dejasim_stand_ins; $($name => $name::stand_in,)* }

        /// Looks every original up now, so that no seed has to.
        pub fn resolve_all() {
            $($name::ORIGINAL.address();)*
        }
    };
}

stand_ins! {
    arguments;
    syscall => {
        let [number, a, b, c, d, e, f] = arguments;
        wrapper(number as c_long, [a, b, c, d, e, f, 0])
    },
    __libc_start_main => startup::before_main(&ORIGINAL, arguments),

    clock_gettime => wrapper(libc::SYS_clock_gettime, arguments),
    gettimeofday => wrapper(libc::SYS_gettimeofday, arguments),
    time => wrapper(libc::SYS_time, arguments),
    nanosleep => wrapper(libc::SYS_nanosleep, arguments),
    clock_nanosleep => wrapper(libc::SYS_clock_nanosleep, arguments),
    sched_yield => wrapper(libc::SYS_sched_yield, arguments),

    getrandom => wrapper(libc::SYS_getrandom, arguments),
    getentropy => wrapper(libc::SYS_getrandom, arguments).map(|_| 0),
    arc4random_buf => wrapper(libc::SYS_getrandom, arguments),
    getpid => is_simulated().then(|| system::process_id() as isize),
    // std prints this in a panic's message, which must be the same in every replay.
    gettid => Some(match crate::world::current::try_with(|_| ()) {
        Some(()) => system::process_id() as isize,
        None => kernel::call(libc::SYS_gettid, []),
    }),
    uname => wrapper(libc::SYS_uname, arguments),
    gethostname => (is_simulated() && arguments[1] > system::HOST_NAME.len()).then(|| {
        let name = std::slice::from_raw_parts_mut(arguments[0] as *mut u8, system::HOST_NAME.len() + 1);
        name.fill(0);
        name[..system::HOST_NAME.len()].copy_from_slice(system::HOST_NAME.as_bytes());
        0
    }),
    sched_getaffinity => wrapper(libc::SYS_sched_getaffinity, arguments).map(|_| 0),
    sysconf => {
        let counts_cpus = matches!(arguments[0] as c_int, libc::_SC_NPROCESSORS_ONLN | libc::_SC_NPROCESSORS_CONF);
        (counts_cpus && is_simulated()).then_some(system::CPU_COUNT as isize)
    },

    open => wrapper(libc::SYS_open, arguments),
    open64 => wrapper(libc::SYS_open, arguments),
    read => wrapper(libc::SYS_read, arguments),
    write => wrapper(libc::SYS_write, arguments),
    writev => wrapper(libc::SYS_writev, arguments),
    close => wrapper(libc::SYS_close, arguments),
    isatty => (matches!(arguments[0] as c_int, 1 | 2) && startup::captures_output()).then_some(0),

    socket => wrapper(libc::SYS_socket, arguments),
    bind => wrapper(libc::SYS_bind, arguments),
    listen => wrapper(libc::SYS_listen, arguments),
    getsockname => wrapper(libc::SYS_getsockname, arguments),
    getpeername => wrapper(libc::SYS_getpeername, arguments),
    connect => wrapper(libc::SYS_connect, arguments),
    accept => wrapper(libc::SYS_accept, arguments),
    accept4 => wrapper(libc::SYS_accept4, arguments),
    sendto => wrapper(libc::SYS_sendto, arguments),
    sendmsg => wrapper(libc::SYS_sendmsg, arguments),
    socketpair => wrapper(libc::SYS_socketpair, arguments),
    recvfrom => wrapper(libc::SYS_recvfrom, arguments),
    recvmsg => wrapper(libc::SYS_recvmsg, arguments),
    shutdown => wrapper(libc::SYS_shutdown, arguments),
    getsockopt => wrapper(libc::SYS_getsockopt, arguments),
    setsockopt => wrapper(libc::SYS_setsockopt, arguments),
    readv => wrapper(libc::SYS_readv, arguments),
    fcntl => wrapper(libc::SYS_fcntl, arguments),
    ioctl => wrapper(libc::SYS_ioctl, arguments),
    poll => wrapper(libc::SYS_poll, arguments),
    send => wrapper(libc::SYS_sendto, first(4, arguments)),
    recv => wrapper(libc::SYS_recvfrom, first(4, arguments)),
    getaddrinfo => {
        let [a, b, c, d, ..] = arguments;
        system::ask_layer(crate::world::NAME_LOOKUP, [a, b, c, d, 0, 0])
    },

    __cxa_thread_atexit_impl => {
        thread_locals::note_destructor(arguments[0], arguments[1]);
        None
    },
    pthread_create => match is_simulated() {
        // libtest then runs its test on the thread that it has.
        true if startup::is_libtest_starting_its_test() => Some(libc::EAGAIN as isize),
        true => system::start_thread(),
        false => startup::start_thread(&ORIGINAL, arguments),
    },
    fork => is_simulated().then(|| system::start_child()),
    posix_spawn => is_simulated().then(|| system::start_child()),
    posix_spawnp => is_simulated().then(|| system::start_child()),
    kill => wrapper(libc::SYS_kill, arguments),
    killpg => wrapper(libc::SYS_kill, [arguments[0].wrapping_neg(), arguments[1], 0, 0, 0, 0, 0]),
    raise => system::ask_layer(libc::SYS_kill, [0, arguments[0], 0, 0, 0, 0]),
    waitpid => wrapper(libc::SYS_wait4, first(3, arguments)),
    exit => is_simulated().then(|| system::exit_process(arguments[0] as c_int)),
}
