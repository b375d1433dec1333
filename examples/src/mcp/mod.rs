//! A client and a server for the Model Context Protocol (revision 2025-11-25), over any stream of
//! bytes.
//!
//! ```
//! use dejasim_examples::mcp::{Client, ClientConfig, Server};
//! use serde_json::json;
//!
//! dejasim::Sim::new().run_seed(1, || async {
//!     let (near, far) = dejasim_net::pipe(4096);
//!     let server = dejasim::spawn(Server::with_sample_tools().serve(far));
//!     let client = Client::connect(near, ClientConfig::default()).await?;
//!     assert_eq!(client.call_tool("echo", json!({ "text": "hello" })).await?, "hello");
//!     client.shutdown().await?;
//!     server.await.unwrap().map(drop)
//! }).unwrap();
//! ```
//!
//! | File | Job |
//! |---|---|
//! | `message` | JSON-RPC 2.0 messages |
//! | `connection` | one message a line, in each direction |
//! | `client`, `calls` | the handshake, timeouts and cancellation; the table of unanswered calls |
//! | `server`, `session`, `activity` | configuration and lifetime; dispatch; idle expiry |
//! | `tools` | what a tool is given, and some samples |
//! | `task` | tasks that end with their owner |
//! | `bug`, [`scenario`] | the planted bugs, and the test that finds them |

mod activity;
mod bug;
mod calls;
mod client;
mod connection;
mod error;
mod message;
pub mod scenario;
mod server;
mod session;
mod task;
mod tools;

pub use bug::Bug;
pub use calls::{Answers, Progress};
pub use client::{CallOptions, Client, ClientConfig};
pub use error::Error;
pub use message::RpcError;
pub use server::{Ending, Server};
pub use tools::ToolCall;

/// The protocol revisions that both sides speak, newest first.
const VERSIONS: [&str; 2] = ["2025-11-25", "2025-06-18"];
