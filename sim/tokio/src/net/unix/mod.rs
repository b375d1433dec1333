//! What Unix sockets need besides the sockets themselves.

mod address;
pub(super) mod datagram;
pub(super) mod listener;
pub mod pipe;
pub(super) mod socket;
pub(super) mod stream;

pub use address::SocketAddr;
pub use socket::Permissions;
pub use stream::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, ReuniteError, UCred, WriteHalf};

/// A user's id.
#[allow(non_camel_case_types)]
pub type uid_t = u32;
/// A group's id.
#[allow(non_camel_case_types)]
pub type gid_t = u32;
/// A process's id.
#[allow(non_camel_case_types)]
pub type pid_t = i32;
/// A file's mode.
#[allow(non_camel_case_types)]
pub type mode_t = u32;
