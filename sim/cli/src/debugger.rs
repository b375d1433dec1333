//! Runs one test under a debugger.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use dejasim::replay::REPLAY_VARIABLE;

use crate::run::Case;
use crate::{children, shell};

/// Becomes the debugger, which needs the terminal and its signals to itself.
pub fn exec<Never>(debugger: &str, cases: &[Case], file: Option<&Path>) -> Result<Never> {
    let [case] = cases else {
        bail!(
            "--debugger needs exactly one test, and has {}; choose one with -p, --test and `-- --exact NAME`",
            shell::count(cases.len(), "test")
        );
    };
    let words = shlex::split(debugger).filter(|words| !words.is_empty());
    let mut words = words.with_context(|| format!("--debugger {debugger:?} is not a command"))?;
    for (program, separator) in [("gdb", "--args"), ("lldb", "--")] {
        if words[0].ends_with(program) && !words.iter().any(|word| word == separator) {
            words.push(separator.into());
        }
    }
    let prefix: Vec<_> = words.iter().map(OsString::from).collect();
    let mut command = case.test.binary.launch.command_through(&prefix);
    case.steer(&mut command);
    command.envs(file.map(|file| (REPLAY_VARIABLE, file)));
    children::kill_all();
    Err(command.exec()).with_context(|| format!("could not start {}", words[0]))
}
