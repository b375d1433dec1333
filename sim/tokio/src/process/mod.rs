//! Child processes, which run the programs that the test gave to `dejasim_net::process::register`.

mod child;
mod command;

pub use child::{Child, ChildStderr, ChildStdin, ChildStdout};
pub use command::Command;
