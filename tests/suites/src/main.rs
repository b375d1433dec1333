//! Checks dejasim against published crates. Sources come from the registry when a check runs.
//!
//! | Module | Job |
//! |---|---|
//! | `api` | lists the public items of tokio that `dejasim-tokio` lacks |
//! | `compare` | runs a project's tests on real tokio and on the simulator |
//! | `network` | makes the projects that need sockets and child processes |
//! | `published` | makes projects of published crates and their tests |
//! | `rmcp` | finds known bugs in published releases of rmcp |
//! | `scratch` | the projects, under `target/suites` |

mod api;
mod compare;
mod network;
mod published;
mod rmcp;
mod scratch;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(about)]
enum Suite {
    /// Runs tokio's own tests on real tokio and through `cargo dejasim test`.
    TokioTests {
        /// How the names of the test files begin.
        #[arg(default_values = ["time_", "task_", "sync_", "macros_", "io_"])]
        groups: Vec<String>,
        /// A requirement on tokio's version, such as `=1.38.0`.
        #[arg(long, default_value = "1")]
        tokio: String,
        #[command(flatten)]
        run: compare::Run,
    },
    /// Runs a published crate's tests on real tokio and through `cargo dejasim test`.
    CrateTests {
        /// The crate, such as `tokio-util`.
        name: String,
        /// The features to turn on, separated by commas.
        #[arg(long, default_value = "")]
        features: String,
        /// Development dependencies that the published manifest leaves out, as lines of TOML.
        #[arg(long)]
        with: Vec<String>,
        #[command(flatten)]
        run: compare::Run,
    },
    /// Lists the public items of tokio that `dejasim-tokio` lacks.
    TokioApi {
        /// A requirement on tokio's version, such as `=1.38.0`.
        #[arg(long, default_value = "1")]
        tokio: String,
    },
    /// Builds rmcp, hyper, axum, reqwest, tonic and their kin on the simulator.
    Ecosystem,
    /// Sweeps axum with reqwest, a tonic pair, and rmcp over HTTP and a child process.
    Web {
        /// Seeds for each test.
        #[arg(long, default_value = "1000")]
        seeds: String,
    },
    /// Runs rmcp's own tests on real tokio and through `cargo dejasim test`.
    RmcpTests {
        #[command(flatten)]
        run: compare::Run,
    },
    /// Finds known bugs in releases of rmcp, and passes the releases that fixed them.
    RmcpBugs {
        /// Another file of tests for the same bugs, in place of `cases/rmcp_bugs.rs`.
        tests: Option<PathBuf>,
    },
}

fn main() -> anyhow::Result<ExitCode> {
    let holds = match Suite::parse() {
        Suite::TokioTests { groups, tokio, run } => {
            run.compare(&published::tokio_tests(&tokio, &groups)?)?
        }
        Suite::CrateTests {
            name,
            features,
            with,
            run,
        } => run.compare(&published::crate_tests(&name, &features, &with)?)?,
        Suite::Web { seeds } => network::web()?
            .simulate()?
            .args(["--seeds", &seeds])
            .status()?
            .success(),
        Suite::RmcpTests { run } => run.compare(&network::rmcp_tests()?)?,
        Suite::TokioApi { tokio } => api::check(&tokio)?,
        Suite::RmcpBugs { tests: None } => rmcp::check(include_str!("../cases/rmcp_bugs.rs"))?,
        Suite::RmcpBugs { tests: Some(file) } => rmcp::check(&std::fs::read_to_string(file)?)?,
        Suite::Ecosystem => published::ecosystem()?.simulate()?.status()?.success(),
    };
    Ok(if holds {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
