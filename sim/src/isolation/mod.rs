//! The platform boundary: stacks, stand-ins for the operating system, and worker processes.
//!
//! `sealed` is for x86-64 Linux with glibc. Everywhere else `portable` runs seeds on threads of the
//! test's own process, and intercepts nothing.

#[cfg(not(sealed))]
mod portable;
#[cfg(sealed)]
mod sealed;

#[cfg(not(sealed))]
pub(crate) use portable::*;
#[cfg(sealed)]
pub(crate) use sealed::*;

/// Where a worker process takes over from the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    /// At the call that started the sweep.
    Sweep,
    /// Before `main`, all of which is then the test.
    Main,
}

/// For the tasks and the blocking jobs that were given no pool of their own.
pub(crate) static WORKERS: Pool = Pool::new();
pub(crate) static JOBS: Pool = Pool::new();

/// As much as a main thread has, so that no test runs out here that does not natively.
const STACK_SIZE: usize = 8 << 20;
