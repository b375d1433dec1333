//! The methods that several of tokio's socket types have in common.
//!
//! Each macro takes a type for which `self.source()` gives its `Source`.

mod datagram;
mod socket;
mod stream;
mod transfer;

/// What the macros' code uses. A module that calls them imports all of it.
pub(crate) mod prelude {
    pub(crate) use std::future::poll_fn;
    pub(crate) use std::io::{Error, IoSlice, IoSliceMut, Result};
    pub(crate) use std::net::Shutdown;
    #[cfg(unix)]
    pub(crate) use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
    pub(crate) use std::pin::Pin;
    pub(crate) use std::task::{Context, Poll, ready};

    pub(crate) use bytes::BufMut;
    pub(crate) use dejasim_net::Address;
    pub(crate) use dejasim_net::socket::{Direction, Family, Kind, Setting, Socket};

    pub(crate) use super::{datagram::*, socket::*, stream::*, transfer::*};
    pub(crate) use crate::io::{AsyncRead, AsyncWrite, Interest, ReadBuf, Ready};
    pub(crate) use crate::net::source::{Source, receive_buf};
}
