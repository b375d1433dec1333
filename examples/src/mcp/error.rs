//! One error for each way in which a call or a session fails.

use std::io;
use std::time::Duration;

use super::RpcError;

/// Why a call or a session failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No answer came in time. The session is still usable, unless this was the handshake.
    #[error("no answer to {method} came within {limit:?}")]
    TimedOut {
        /// The request's method.
        method: &'static str,
        /// Its own timeout, or else the session's.
        limit: Duration,
    },
    /// Progress kept the call alive until its hard maximum.
    #[error("the call was still running at its maximum of {0:?}")]
    MaximumReached(Duration),
    /// The peer answered with a JSON-RPC error.
    #[error("the request was rejected: {0}")]
    Rejected(#[from] RpcError),
    /// The tool ran, and reported a failure.
    #[error("the tool failed: {0}")]
    ToolFailed(String),
    /// The server offered a revision of the protocol that this client does not speak.
    #[error("the server speaks only the protocol revision {0}")]
    UnsupportedVersion(String),
    /// An answer did not have the shape that its method calls for.
    #[error("the answer to {method} is malformed: {why}")]
    MalformedAnswer {
        /// The request's method.
        method: &'static str,
        /// What is wrong with it.
        why: String,
    },
    /// The peer sent a line longer than this many bytes.
    #[error("the peer sent a message of more than {0} bytes")]
    MessageTooLong(u64),
    /// The peer ended the session.
    #[error("the peer closed the connection")]
    Closed,
    /// The peer did not take our last messages, or close its side, within this time.
    #[error("the peer did not complete the shutdown within {0:?}")]
    ShutdownTimedOut(Duration),
    /// Reading or writing failed.
    #[error("the connection failed: {0}")]
    Transport(io::ErrorKind),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Error::Closed,
            kind => Error::Transport(kind),
        }
    }
}
