//! What any socket has: its type, descriptor, addresses and options.

use std::io::Result;

use dejasim_net::Address;

/// An address as one family of sockets gives it.
pub(crate) trait FromAddress: Sized {
    fn from_address(address: Address) -> Result<Self>;
}

impl FromAddress for std::net::SocketAddr {
    fn from_address(address: Address) -> Result<Self> {
        address.into_ip()
    }
}

/// An option's value, to and from the integer that the socket keeps.
pub(crate) trait OptionValue {
    fn to_raw(self) -> i32;
    fn from_raw(raw: i32) -> Self;
}

impl OptionValue for bool {
    fn to_raw(self) -> i32 {
        self.into()
    }

    fn from_raw(raw: i32) -> bool {
        raw != 0
    }
}

impl OptionValue for u32 {
    fn to_raw(self) -> i32 {
        self.try_into().unwrap_or(i32::MAX)
    }

    fn from_raw(raw: i32) -> u32 {
        raw.unsigned_abs()
    }
}

impl OptionValue for Option<std::time::Duration> {
    fn to_raw(self) -> i32 {
        self.map_or(-1, |time| time.as_secs().try_into().unwrap_or(i32::MAX))
    }

    fn from_raw(raw: i32) -> Self {
        raw.try_into().ok().map(std::time::Duration::from_secs)
    }
}

macro_rules! socket_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name(pub(crate) Source);

        impl $name {
            #[inline(always)]
            pub(crate) fn source(&self) -> &Source {
                &self.0
            }
        }

        #[cfg(unix)]
        impl AsFd for $name {
            fn as_fd(&self) -> BorrowedFd<'_> {
                self.source().as_fd()
            }
        }

        #[cfg(unix)]
        impl AsRawFd for $name {
            fn as_raw_fd(&self) -> RawFd {
                self.as_fd().as_raw_fd()
            }
        }
    };
}

macro_rules! std_conversions {
    ($name:ident, $std:ty) => {
        impl $name {
            /// Takes over std's socket, which must have been made inside the simulation.
            #[cfg(unix)]
            #[track_caller]
            pub fn from_std(socket: $std) -> Result<$name> {
                Source::from_std(socket).map($name)
            }

            /// Turns it into std's socket, which is not blocking and is still simulated.
            #[cfg(unix)]
            pub fn into_std(self) -> Result<$std> {
                Ok(self.0.into_std())
            }

            /// Takes the error that waits, if one does.
            pub fn take_error(&self) -> Result<Option<Error>> {
                self.0.socket.take_error()
            }
        }

        #[cfg(unix)]
        impl TryFrom<$std> for $name {
            type Error = Error;

            #[track_caller]
            fn try_from(socket: $std) -> Result<$name> {
                $name::from_std(socket)
            }
        }
    };
}

macro_rules! raw_socket {
    ($name:ident) => {
        #[cfg(unix)]
        #[allow(unsafe_code, reason = "the trait's signature")]
        impl FromRawFd for $name {
            unsafe fn from_raw_fd(fd: RawFd) -> $name {
                // SAFETY: the caller gives the descriptor up.
                $name(Source::adopt(unsafe { OwnedFd::from_raw_fd(fd) }))
            }
        }

        #[cfg(unix)]
        impl IntoRawFd for $name {
            fn into_raw_fd(self) -> RawFd {
                self.0.into_std::<OwnedFd>().into_raw_fd()
            }
        }
    };
}

macro_rules! addresses {
    ($name:ty, $address:ty: $($method:ident => $which:ident),*) => {
        impl $name {$(
            #[doc = concat!("The socket's `", stringify!($which), "`.")]
            pub fn $method(&self) -> Result<$address> {
                FromAddress::from_address(self.source().socket.$which()?)
            }
        )*}
    };
    ($name:ty, $address:ty) => {
        addresses!($name, $address: local_addr => local_address, peer_addr => peer_address);
    };
}

macro_rules! options {
    ($name:ident: $($get:ident, $set:ident: $value:ty = $setting:ident;)*) => {
        impl $name {$(
            #[doc = concat!("Reads [`Setting::", stringify!($setting), "`].")]
            pub fn $get(&self) -> Result<$value> {
                self.0.socket.get(Setting::$setting).map(OptionValue::from_raw)
            }

            #[doc = concat!("Sets [`Setting::", stringify!($setting), "`].")]
            pub fn $set(&self, value: $value) -> Result<()> {
                self.0.socket.set(Setting::$setting, value.to_raw())
            }
        )*}
    };
}

/// The options of both `UdpSocket` and `TcpSocket`.
macro_rules! ip_options {
    ($name:ident) => {
        options! {
            $name:
            tos, set_tos: u32 = TypeOfService;
            tos_v4, set_tos_v4: u32 = TypeOfService;
            tclass_v6, set_tclass_v6: u32 = TrafficClass;
        }

        impl $name {
            /// The interface that it is tied to, which is none.
            pub fn device(&self) -> Result<Option<Vec<u8>>> {
                Ok(None)
            }

            /// Unties it from any interface. Simulated nodes have none to tie it to.
            #[track_caller]
            pub fn bind_device(&self, interface: Option<&[u8]>) -> Result<()> {
                if interface.is_some() {
                    dejasim::ext::unsupported("a socket was tied to a network interface, and simulated nodes have none; bind it to an address instead");
                }
                Ok(())
            }
        }
    };
}

pub(crate) use {addresses, ip_options, options, raw_socket, socket_type, std_conversions};
