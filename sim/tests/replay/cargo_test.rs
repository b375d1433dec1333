//! Replay files under plain `cargo test`. Each test here runs this binary again, for [`subject`].

use std::path::Path;
use std::process::Command;

use dejasim::replay::{KEPT_FOLDER, ReplayFile};

use crate::{Edit, race};

/// Only when this is set does the subject have its bug.
const BUGGY: &str = "SUBJECT_IS_BUGGY";

#[dejasim::test]
async fn subject() {
    let is_buggy = std::env::var_os(BUGGY).is_some_and(|value| !value.is_empty());
    race(if is_buggy {
        Edit::None
    } else {
        Edit::AwaitsInTurn
    })
    .await;
}

/// Whether the subject passes, and what it prints.
fn run_subject(variables: &[(&str, &str)]) -> (bool, String) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "cargo_test::subject", "--nocapture"]);
    let output = command
        .env(BUGGY, "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), text)
}

fn written_file() -> String {
    let (passed, text) = run_subject(&[]);
    let path = text
        .lines()
        .find_map(|line| line.strip_prefix("replay file: "));
    path.filter(|_| !passed)
        .unwrap_or_else(|| panic!("{text}"))
        .into()
}

#[track_caller]
fn assert_says((passed, text): (bool, String), should_pass: bool, words: &str) {
    assert!(passed == should_pass && text.contains(words), "{text}");
}

#[test]
fn a_failing_test_writes_a_file_that_the_variable_replays() {
    let file = written_file();
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    assert!(
        Path::new(&file).starts_with(target.join("dejasim")),
        "{file}"
    );
    assert_says(
        run_subject(&[("DEJASIM_REPLAY", &file)]),
        false,
        "bit for bit",
    );
    assert_says(
        run_subject(&[("DEJASIM_REPLAY", &file), (BUGGY, "")]),
        true,
        "mended: ",
    );
}

#[test]
fn the_file_of_another_test_is_refused() {
    let file = crate::file_with(crate::VERSION_1);
    let run = run_subject(&[("DEJASIM_REPLAY", file.to_str().unwrap()), (BUGGY, "")]);
    assert_says(run, false, "is for the test \"race\"");
}

#[test]
fn a_kept_failure_runs_before_seeds_that_would_pass() {
    let package = Path::new(env!("CARGO_TARGET_TMPDIR")).join("kept package");
    _ = std::fs::remove_dir_all(&package);
    let calm = [
        ("DEJASIM_STRATEGY", "fifo"),
        ("CARGO_MANIFEST_DIR", package.to_str().unwrap()),
    ];
    assert_says(run_subject(&calm), true, "1 passed");

    let file = ReplayFile::read(written_file().as_ref()).unwrap();
    let kept = file.save_in(&package.join(KEPT_FOLDER)).unwrap();
    assert_says(
        run_subject(&calm),
        false,
        "kept package/dejasim-regressions",
    );
    std::fs::write(kept, "{").unwrap();
    assert_says(run_subject(&calm), false, "truncated");
}

#[dejasim::test(seeds = 1, trace = true)]
async fn traced_subject() {}

#[test]
fn the_option_trace_prints_the_trace_when_it_is_set_in_code() {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "cargo_test::traced_subject", "--nocapture"]);
    let text = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(text.contains("task 1 (test) ends"), "{text}");
}
