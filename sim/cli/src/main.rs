//! `cargo dejasim`: runs a project's tokio tests, unmodified, on the simulator.
//!
//! A verb goes through these modules from top to bottom:
//!
//! | Module | Job |
//! |---|---|
//! | [`verbs`] | the command line, one file for each verb |
//! | [`session`] | a built project, and the tests and options that a verb asked for |
//! | [`project`], [`cargo`] | the workspace, and cargo with the user's arguments |
//! | [`config`], [`options`] | the simulator's options, from manifests, environment and flags |
//! | [`swap`] | the packages and the lock file that put the simulator in tokio's place |
//! | [`build`] | test binaries, and how cargo would start them |
//! | [`select`] | the tests in them, filtered |
//! | [`schedule`], [`run`] | many tests on all cores, and one test's process |
//! | [`debugger`] | one test under gdb or the like |
//! | [`fuzz`] | slices of fresh seeds, shared among tests |
//! | [`output`], [`shell`] | results as text or JSON, and messages |
//! | [`replay`], [`timeline`] | replay files, and a run as a page or for Perfetto |
//! | [`kept`] | kept failures that no test runs any more |
//! | [`ci`] | JUnit XML, GitHub's annotations, and merging shards |
//! | [`children`] | processes that end when this one does |
//!
//! Each test's own process sweeps its seeds. It takes options from `DEJASIM_*` variables, and hands
//! back a [`dejasim::Report`].
#![forbid(unsafe_code)]

mod build;
mod cargo;
mod children;
mod ci;
mod config;
mod debugger;
mod fuzz;
mod kept;
mod options;
mod output;
mod project;
mod replay;
mod run;
mod schedule;
mod select;
mod session;
mod shell;
mod swap;
mod timeline;
mod verbs;

use std::process::ExitCode;

use verbs::Status;

fn main() -> ExitCode {
    let result = match build::answer_cargo() {
        Some(answered) => answered.map(|()| Status::Passed),
        None => verbs::run(),
    };
    children::kill_all();
    let status = result.unwrap_or_else(|error| {
        shell::error(&error);
        Status::Error
    });
    ExitCode::from(status as u8)
}
