//! Bugs in published releases of rmcp: each must be found on the bad release, and replay, and must
//! not be reported on the fixed one.

use std::fmt::Write;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::scratch::{Project, json_lines};

const SEEDS: &str = "1000";

struct Bug {
    /// How the name of its test begins.
    test: &'static str,
    /// The name under which the test depends on rmcp.
    dependency: &'static str,
    bad: &'static str,
    fixed: Option<&'static str>,
}

const BUGS: [Bug; 3] = [
    Bug {
        test: "rmcp_753",
        dependency: "rmcp1",
        bad: "1.2.0",
        fixed: Some("1.3.0"),
    },
    Bug {
        test: "rmcp_947",
        dependency: "rmcp2",
        bad: "2.0.0",
        fixed: Some("2.2.0"),
    },
    Bug {
        test: "rmcp_cancel",
        dependency: "rmcp3",
        bad: "3.17.1",
        fixed: None,
    },
];

/// Prints a line for each bug, and returns whether all behave as they should.
pub fn check(tests: &str) -> Result<bool> {
    let bad = project("rmcp-bad", tests, |bug| bug.bad)?;
    let fixed = project("rmcp-fixed", tests, |bug| bug.fixed.unwrap_or(bug.bad))?;
    let mut holds = true;
    for bug in &BUGS {
        let found = run(&bad, bug, &["--seeds", SEEDS])?;
        let seed = found["seed"].as_str().unwrap_or("0");
        let replays = found["outcome"] == "failed"
            && run(&bad, bug, &["--seed", seed])?["fingerprint"] == found["fingerprint"];
        let calm = run(&bad, bug, &["--seeds", "1", "--strategy", "fifo"])?;
        print!(
            "{}: on {} {} within {} seeds, replays: {replays}, under fifo {}",
            bug.test, bug.bad, found["outcome"], found["seeds_run"], calm["outcome"]
        );
        holds &= replays;
        if let Some(version) = bug.fixed {
            let mended = run(&fixed, bug, &["--seeds", SEEDS])?;
            print!(
                "; on {version} {} {} seeds",
                mended["outcome"], mended["seeds_run"]
            );
            holds &= mended["outcome"] == "passed";
        }
        println!();
    }
    Ok(holds)
}

fn project(name: &str, tests: &str, release: fn(&Bug) -> &'static str) -> Result<Project> {
    let mut tables = String::from(
        "[dependencies]\nserde_json = \"1\"\ntokio = { version = \"1\", features = [\"full\"] }\n",
    );
    for bug in &BUGS {
        writeln!(
            tables,
            "{} = {{ package = \"rmcp\", version = \"={}\", default-features = false, \
             features = [\"client\", \"server\", \"transport-async-rw\"] }}",
            bug.dependency,
            release(bug)
        )?;
    }
    let project = Project::new(name, &tables)?;
    project.write(format!("tests/{name}.rs"), tests)?;
    Ok(project)
}

fn run(project: &Project, bug: &Bug, options: &[&str]) -> Result<Value> {
    let lines = json_lines(project, project.simulate()?.arg(bug.test).args(options))?;
    lines.into_iter().next().context("no test ran")
}
