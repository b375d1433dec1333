//! Any signal, by its number.

use std::ffi::c_int;
use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};

use dejasim_net::process::Signals;

use crate::net::source::spending;
use crate::runtime::context;

/// A signal's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SignalKind(c_int);

macro_rules! kinds {
    ($($method:ident = $constant:ident,)*) => {$(
        #[doc = concat!("`", stringify!($constant), "`.")]
        pub const fn $method() -> Self {
            Self(libc::$constant)
        }
    )*};
}

impl SignalKind {
    /// From the system's number.
    pub const fn from_raw(signum: c_int) -> Self {
        Self(signum)
    }

    /// The system's number.
    pub const fn as_raw_value(&self) -> c_int {
        self.0
    }

    kinds! {
        alarm = SIGALRM,
        child = SIGCHLD,
        hangup = SIGHUP,
        interrupt = SIGINT,
        io = SIGIO,
        pipe = SIGPIPE,
        quit = SIGQUIT,
        terminate = SIGTERM,
        user_defined1 = SIGUSR1,
        user_defined2 = SIGUSR2,
        window_change = SIGWINCH,
    }
}

impl From<c_int> for SignalKind {
    fn from(signum: c_int) -> Self {
        Self(signum)
    }
}

impl From<SignalKind> for c_int {
    fn from(kind: SignalKind) -> c_int {
        kind.0
    }
}

/// Hears one kind of signal.
#[derive(Debug)]
#[must_use = "it hears nothing unless it is polled"]
pub struct Signal(Signals);

/// Starts to listen for `kind`, whose default action is off from then on.
#[track_caller]
pub fn signal(kind: SignalKind) -> io::Result<Signal> {
    let has_driver = context::or_missing(context::with_runtime(|runtime| runtime.0.config.io));
    assert!(
        has_driver,
        "there is no signal driver running, must be called from the context of Tokio runtime"
    );
    Signals::new(kind.0).map(Signal)
}

impl Signal {
    /// Waits for the signal. Several that come before this returns count as one.
    pub async fn recv(&mut self) -> Option<()> {
        poll_fn(|cx| self.poll_recv(cx)).await
    }

    /// The poll behind [`recv`](Self::recv).
    pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
        spending(cx, |cx| self.0.poll_next(cx)).map(Some)
    }
}
