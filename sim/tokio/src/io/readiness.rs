//! What a task waits for on a socket, and what it finds.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use dejasim_net::socket::Readiness;

const NAMES: [&str; 6] = [
    "READABLE",
    "WRITABLE",
    "READ_CLOSED",
    "WRITE_CLOSED",
    "PRIORITY",
    "ERROR",
];

/// The events that a task waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Interest(Ready);

/// The events that have happened.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ready(u8);

impl Ready {
    /// None.
    pub const EMPTY: Ready = Ready(0);
    /// A read would not wait.
    pub const READABLE: Ready = Ready(1);
    /// A write would not wait.
    pub const WRITABLE: Ready = Ready(1 << 1);
    /// Nothing more will arrive.
    pub const READ_CLOSED: Ready = Ready(1 << 2);
    /// Nothing more can be sent.
    pub const WRITE_CLOSED: Ready = Ready(1 << 3);
    /// Urgent data has come, which it never does here.
    pub const PRIORITY: Ready = Ready(1 << 4);
    /// An error waits.
    pub const ERROR: Ready = Ready(1 << 5);
    /// All of them.
    pub const ALL: Ready = Ready((1 << NAMES.len()) - 1);

    const fn has(self, any: Ready) -> bool {
        self.0 & any.0 != 0
    }

    /// Whether it holds no event.
    pub fn is_empty(self) -> bool {
        self == Ready::EMPTY
    }

    /// Whether a read would return, if only with the end of the stream.
    pub fn is_readable(self) -> bool {
        self.has(Ready::READABLE | Ready::READ_CLOSED)
    }

    /// Whether a write would return, if only with an error.
    pub fn is_writable(self) -> bool {
        self.has(Ready::WRITABLE | Ready::WRITE_CLOSED)
    }

    /// Whether nothing more will arrive.
    pub fn is_read_closed(self) -> bool {
        self.has(Ready::READ_CLOSED)
    }

    /// Whether nothing more can be sent.
    pub fn is_write_closed(self) -> bool {
        self.has(Ready::WRITE_CLOSED)
    }

    /// Whether urgent data has come.
    pub fn is_priority(self) -> bool {
        self.has(Ready::PRIORITY)
    }

    /// Whether an error waits.
    pub fn is_error(self) -> bool {
        self.has(Ready::ERROR)
    }
}

impl Interest {
    /// Being able to read.
    pub const READABLE: Interest = Interest(Ready::READABLE);
    /// Being able to write.
    pub const WRITABLE: Interest = Interest(Ready::WRITABLE);
    /// An error.
    pub const ERROR: Interest = Interest(Ready::ERROR);
    /// Urgent data.
    pub const PRIORITY: Interest = Interest(Ready::PRIORITY);

    /// Whether it includes [`READABLE`](Interest::READABLE).
    pub const fn is_readable(self) -> bool {
        self.0.has(Ready::READABLE)
    }

    /// Whether it includes [`WRITABLE`](Interest::WRITABLE).
    pub const fn is_writable(self) -> bool {
        self.0.has(Ready::WRITABLE)
    }

    /// Whether it includes [`ERROR`](Interest::ERROR).
    pub const fn is_error(self) -> bool {
        self.0.has(Ready::ERROR)
    }

    /// Whether it includes [`PRIORITY`](Interest::PRIORITY).
    pub const fn is_priority(self) -> bool {
        self.0.has(Ready::PRIORITY)
    }

    /// Both.
    #[must_use]
    pub const fn add(self, other: Interest) -> Interest {
        Interest(Ready(self.0.0 | other.0.0))
    }

    /// This without `other`, unless nothing is left.
    #[must_use]
    pub fn remove(self, other: Interest) -> Option<Interest> {
        Some(Interest(self.0 - other.0)).filter(|left| !left.0.is_empty())
    }

    /// The part of a socket's state that is of interest.
    pub(crate) fn select(self, state: Readiness) -> Ready {
        let (read, write) = (self.is_readable(), self.is_writable());
        let events = [
            (read && state.readable, Ready::READABLE),
            (write && state.writable, Ready::WRITABLE),
            (
                (read || self.is_priority()) && state.read_closed,
                Ready::READ_CLOSED,
            ),
            (write && state.write_closed, Ready::WRITE_CLOSED),
            (self.is_error() && state.error, Ready::ERROR),
        ];
        events
            .into_iter()
            .filter(|event| event.0)
            .fold(Ready::EMPTY, |all, event| all | event.1)
    }
}

macro_rules! operators {
    ($($name:ident: $trait:ident, $method:ident, |$left:ident, $right:ident| $result:expr;)*) => {$(
        impl $trait<$name> for $name {
            type Output = $name;

            fn $method(self, $right: $name) -> $name {
                let $left = self.0;
                $name($result)
            }
        }
    )*};
}

operators! {
    Ready: BitOr, bitor, |left, right| left | right.0;
    Ready: BitAnd, bitand, |left, right| left & right.0;
    Ready: Sub, sub, |left, right| left & !right.0;
    Interest: BitOr, bitor, |left, right| left | right.0;
}

impl BitOrAssign<Ready> for Ready {
    fn bitor_assign(&mut self, other: Ready) {
        self.0 |= other.0;
    }
}

impl BitOrAssign for Interest {
    fn bitor_assign(&mut self, other: Interest) {
        self.0 |= other.0;
    }
}

impl fmt::Debug for Ready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = NAMES
            .iter()
            .enumerate()
            .filter(|(bit, _)| self.has(Ready(1 << bit)));
        f.write_str(&names.map(|(_, name)| *name).collect::<Vec<_>>().join(" | "))
    }
}

impl fmt::Debug for Interest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
