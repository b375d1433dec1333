//! The demo, run as a user runs it, and what its seeds mean.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use dejasim_tests::{Run, repository};

static DEMO: LazyLock<PathBuf> = LazyLock::new(|| {
    let workspace = repository().join("Cargo.toml");
    let built = escargot::CargoBuild::new()
        .manifest_path(workspace)
        .example("mcp_session")
        .run();
    built.expect("the demo builds").path().to_owned()
});

fn demo(arguments: &[&str]) -> Command {
    let mut command = Command::new(&*DEMO);
    command.args(arguments).env_clear();
    command
}

fn stdout(command: &mut Command) -> String {
    Run::of(command).exits(0).stdout
}

#[test]
fn it_finds_each_bug_replays_it_and_passes_the_mended_version() {
    for bug in ["reused-id", "second-look", "early-expiry"] {
        let text = stdout(demo(&["--bug", bug]).env("DEJASIM_SEEDS", "400"));
        for expected in [
            " failed: panic at examples/src/mcp/scenario.rs",
            "the fingerprints are equal",
            "400 seeds passed",
        ] {
            assert!(
                text.contains(expected),
                "{expected:?} is missing from {text}"
            );
        }
    }
}

#[test]
fn three_seeds_run_three_times_give_exactly_three_traces() {
    let seeds = [
        "1",
        "1",
        "0x1",
        "42",
        "42",
        "0X2A",
        "18446744073709551615",
        "0xffffffffffffffff",
        " 0xFFFFFFFFFFFFFFFF ",
    ];
    let traces: BTreeSet<_> = seeds
        .map(|seed| stdout(&mut demo(&["--seed", seed])))
        .into();
    assert_eq!(traces.len(), 3);
    assert!(
        traces
            .iter()
            .all(|trace| trace.contains(r#""method":"initialize""#))
    );
}

#[test]
fn a_bad_seed_or_option_gets_an_error_that_names_it() {
    for (arguments, variable, cause) in [
        (&["--seed", "banana"][..], "", "unsigned 64-bit"),
        (&["--seed", "-1"], "", "unsigned 64-bit"),
        (&["--seed", "18446744073709551616"], "", "too large"),
        (&["--seed"], "", "a value is required"),
        (&["--bug", "other"], "", "reused-id"),
        (&["--sed", "1"], "", "--sed"),
        (&[], "many", "DEJASIM_SEEDS"),
    ] {
        Run::of(demo(arguments).env("DEJASIM_SEEDS", variable))
            .exits(2)
            .says(cause);
    }
}

/// A change here changes what users' seeds mean. If that is intended, run this test with
/// `INSTA_UPDATE=always`, and say so in the changelog.
#[test]
fn seeds_keep_their_fingerprints() {
    let mut pins = String::new();
    for strategy in ["fifo", "uniform"] {
        for seed in ["0", "1", "42", "0xffffffffffffffff"] {
            let trace =
                stdout(demo(&["--mended", "--seed", seed]).env("DEJASIM_STRATEGY", strategy));
            writeln!(pins, "{strategy}: {}", trace.lines().last().unwrap()).unwrap();
        }
    }
    insta::assert_snapshot!("fingerprints", pins);
}
