use std::path::Path;

use super::{SocketAddr, gid_t, pid_t, uid_t};
use crate::net::shared::prelude::*;
use crate::runtime::context;

socket_type! {
    /// One end of a Unix stream.
    UnixStream
}
stream!(UnixStream, std::os::unix::net::UnixStream, SocketAddr);

impl UnixStream {
    /// Connects to the listener at `path`.
    pub async fn connect<P: AsRef<Path>>(path: P) -> Result<UnixStream> {
        UnixStream::connect_to(path.as_ref().into()).await
    }

    /// Connects to the listener at `socket_addr`.
    pub async fn connect_addr(socket_addr: &SocketAddr) -> Result<UnixStream> {
        UnixStream::connect_to(socket_addr.to_address()).await
    }

    async fn connect_to(address: Address) -> Result<UnixStream> {
        context::require_io();
        Source::new(Socket::connected(&address).await?).map(UnixStream)
    }

    /// Makes two ends that are connected to each other.
    #[track_caller]
    pub fn pair() -> Result<(UnixStream, UnixStream)> {
        Source::pair(Kind::Stream, UnixStream)
    }

    /// Who is at the other end, which is always the test's own user and process.
    pub fn peer_cred(&self) -> Result<UCred> {
        let (uid, gid) = dejasim_net::process::user_and_group();
        Ok(UCred {
            uid,
            gid,
            pid: std::process::id() as pid_t,
        })
    }
}

/// The credentials of a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UCred {
    uid: uid_t,
    gid: gid_t,
    pid: pid_t,
}

impl UCred {
    /// Its user.
    pub fn uid(&self) -> uid_t {
        self.uid
    }

    /// Its group.
    pub fn gid(&self) -> gid_t {
        self.gid
    }

    /// Its id.
    pub fn pid(&self) -> Option<pid_t> {
        Some(self.pid)
    }
}
