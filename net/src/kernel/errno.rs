//! The errors that Linux gives.

use std::io;

macro_rules! errnos {
    ($($name:ident = $constant:ident as $kind:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Errno {
            $($name,)*
            /// From the real file system.
            System(i32),
        }

        impl From<Errno> for io::Error {
            #[inline]
            fn from(errno: Errno) -> io::Error {
                #[cfg(target_os = "linux")]
                return io::Error::from_raw_os_error(match errno { $(Errno::$name => libc::$constant,)* Errno::System(code) => code });
                #[cfg(not(target_os = "linux"))]
                return match errno { $(Errno::$name => io::ErrorKind::$kind.into(),)* Errno::System(code) => io::Error::from_raw_os_error(code) };
            }
        }
    };
}

errnos! {
    AddressInUse = EADDRINUSE as AddrInUse,
    AddressNotAvailable = EADDRNOTAVAIL as AddrNotAvailable,
    AlreadyConnected = EISCONN as Other,
    BrokenPipe = EPIPE as BrokenPipe,
    Denied = EACCES as PermissionDenied,
    Invalid = EINVAL as InvalidInput,
    NoDestination = EDESTADDRREQ as Other,
    NotConnected = ENOTCONN as NotConnected,
    NotFound = ENOENT as NotFound,
    NotPermitted = EPERM as PermissionDenied,
    NotSupported = EOPNOTSUPP as Unsupported,
    Refused = ECONNREFUSED as ConnectionRefused,
    Reset = ECONNRESET as ConnectionReset,
    TimedOut = ETIMEDOUT as TimedOut,
    TooLong = EMSGSIZE as Other,
    WouldBlock = EAGAIN as WouldBlock,
    WrongFamily = EAFNOSUPPORT as Other,
    WrongType = EPROTOTYPE as Other,
}

pub(crate) type Result<T> = std::result::Result<T, Errno>;
