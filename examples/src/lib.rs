//! Code to read and copy.
//!
//! | Module | Job |
//! |---|---|
//! | [`mcp`] | an MCP-style client and server, with bugs that can be switched on |
//! | [`timeouts`] | four flaky timeouts, before and after |
//! | [`election`] | three nodes that elect a leader through partitions and crashes |

pub mod election;
pub mod mcp;
pub mod timeouts;

#[cfg(doctest)]
#[doc = include_str!("../../docs/mcp.md")]
struct McpManual;
