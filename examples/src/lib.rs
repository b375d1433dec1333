//! Code to read and copy.
//!
//! | Module | Job |
//! |---|---|
//! | [`mcp`] | an MCP-style client and server, with bugs that can be switched on |

pub mod mcp;
