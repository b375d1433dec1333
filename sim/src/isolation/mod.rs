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

/// Those that take turns with the same sets of thread-locals.
#[derive(Clone, Copy)]
pub(crate) enum Pool {
    Jobs,
    Workers,
}

/// As much as a main thread has, so that no test runs out here that does not natively.
const STACK_SIZE: usize = 8 << 20;
