//! Replay files, and the verbs that take one.

use std::fs;
use std::sync::LazyLock;

use dejasim_tests::{Project, Run};
use serde_json::Value;

const RACE: &str = include_str!("../fixtures/race.rs");
const TEST: &str = "cancel_follows_request";

fn mended() -> String {
    RACE.replace("// MEND", "request.await.unwrap();")
}

/// Fails `test`, and copies its replay file into the project as `<test>.json`.
fn record(project: &Project, test: &str, options: &str) -> Value {
    let run = project.dejasim(&format!("test --format json {test} {options}"));
    let line = run.exits(1).line(test);
    let path = line["replay_file"].as_str().unwrap();
    assert!(path.contains("/target/dejasim/"), "{path}");
    let text = fs::read_to_string(path).unwrap();
    project.write(&format!("{test}.json"), &text);
    serde_json::from_str(&text).unwrap()
}

fn replay(project: &Project) -> Run {
    project.dejasim(&format!("replay {TEST}.json --format json"))
}

static RECORDED: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::new("replay_recorded", RACE);
    record(&project, TEST, "");
    project
});

#[test]
fn a_file_replays_in_another_folder_and_follows_the_code_as_it_changes() {
    let first = Project::new("replay_moved", RACE);
    let file = record(&first, TEST, "--load 5ms --first-seed 0xffffffffffff0000");

    let other = Project::empty("replay_moved/to another/and much longer path");
    for name in ["Cargo.toml", "src/lib.rs", &format!("{TEST}.json")] {
        other.write(name, &first.read(name));
    }
    let mut command = other.command(&format!("replay {TEST}.json --format json"));
    command.envs([
        ("DEJASIM_SEED", "7"),
        ("DEJASIM_STRATEGY", "fifo"),
        ("RUST_LOG", "trace"),
    ]);
    command
        .env("TZ", "Asia/Tokyo")
        .env("PADDING", "x".repeat(9000));
    let line = Run::of(&mut command)
        .exits(1)
        .says("bit for bit")
        .line(TEST);
    assert_eq!(
        (&line["fingerprint"], &line["seed"]),
        (&file["fingerprint"], &file["seed"])
    );
    assert_eq!(
        (&line["outcome"], &line["verdict"]),
        (&"failed".into(), &"reproduced".into())
    );
    other
        .shell(line["replay"].as_str().unwrap())
        .exits(1)
        .says("bit for bit");

    let logged = RACE.replace("// LOG", "println!(\"sending {frame}\");");
    other.write(
        "src/lib.rs",
        &format!("\n\n\nfn _moves_the_rest() {{}}\n{logged}"),
    );
    let line = replay(&other).exits(1).line(TEST);
    assert_eq!(
        (&line["fingerprint"], &line["verdict"]),
        (&file["fingerprint"], &"reproduced".into())
    );
    assert_ne!(line["site"], file["failure"]["site"]);

    other.write(
        "src/lib.rs",
        &RACE.replace("// SPAWN", "tokio::spawn(async {});"),
    );
    let line = replay(&other)
        .exits(1)
        .says("left the recording")
        .line(TEST);
    assert_eq!(line["message"], "the cancellation came first");

    other.write("src/lib.rs", &mended());
    let line = replay(&other).exits(0).says("mended: ").line(TEST);
    assert_eq!(
        (&line["outcome"], &line["verdict"]),
        (&"passed".into(), &"mended".into())
    );
}

#[test]
fn hangs_crashes_and_unshrunk_failures_replay_and_have_pages() {
    for (test, kind) in [("hangs", "deadlock"), ("crashes", "crash")] {
        let file = record(&RECORDED, test, "--no-shrink");
        let run = RECORDED.dejasim(&format!("replay {test}.json --format json"));
        let line = run.exits(1).says("bit for bit").line(test);
        assert_eq!(
            (&line["fingerprint"], &line["kind"]),
            (&file["fingerprint"], &kind.into())
        );
        RECORDED
            .dejasim(&format!("view {test}.json --out {test}.html"))
            .exits(0);
        assert!(
            RECORDED
                .read(&format!("{test}.html"))
                .contains("No schedule that was tried passes")
        );
    }
}

#[test]
fn a_bad_file_is_a_usage_error_that_names_the_cause_and_does_nothing() {
    let good = RECORDED.read(&format!("{TEST}.json"));
    let named = |name: &str| good.replace(TEST, name);
    for (text, cause) in [
        (good[..good.len() / 2].to_owned(), "truncated"),
        (good.replace("\"version\": 1", "\"version\": 2"), "newer"),
        (format!("{good}{}", " ".repeat(5 << 20)), "size limit"),
        (
            named("cancel_follows"),
            "if it is now `cancel_follows_request`",
        ),
        (named("x; touch marker $(touch marker)"), "unknown test"),
        (named("../marker"), "unknown test"),
        (good.replace("replay_recorded", "another"), "no such target"),
    ] {
        RECORDED.write("bad.json", &text);
        for verb in ["replay", "keep"] {
            RECORDED
                .dejasim(&format!("{verb} bad.json"))
                .exits(2)
                .says(cause);
        }
    }
    assert!(!RECORDED.path("marker").exists() && !RECORDED.path("dejasim-regressions").exists());
    RECORDED
        .dejasim("view absent.json")
        .exits(2)
        .says("No such file");

    RECORDED.write(
        "windows.json",
        &format!("\u{feff}{}", good.replace('\n', "\r\n")),
    );
    RECORDED
        .dejasim("replay windows.json")
        .exits(1)
        .says("bit for bit");
    RECORDED
        .dejasim("view windows.json --out windows.json")
        .exits(2)
        .says("the replay file itself");
}

#[test]
fn a_kept_failure_runs_first_until_it_is_mended() {
    let project = Project::new("replay_kept", RACE);
    record(&project, TEST, "");
    assert!(!project.path("dejasim-regressions").exists());
    let calm = format!("test {TEST} --strategy fifo");
    project.dejasim(&calm).exits(0);

    project.dejasim(&format!("keep {TEST}.json")).exits(0);
    project
        .dejasim(&calm)
        .exits(1)
        .says("cargo dejasim replay dejasim-regressions/cancel_");
    project.dejasim(&format!("{calm} --no-kept")).exits(0);
    project.write(
        "src/lib.rs",
        &RACE.replace("// SPAWN", "tokio::spawn(async {});"),
    );
    project.dejasim(&calm).exits(1).says("not fixed");
    project.write("src/lib.rs", &mended());
    project.dejasim(&calm).exits(0).says("100 seeds");
}

#[test]
fn a_kept_failure_that_no_test_runs_is_named() {
    let project = Project::new("replay_stray", "");
    project.write("tests/race.rs", RACE);
    record(&project, TEST, "");
    project.dejasim(&format!("keep {TEST}.json")).exits(0);
    let calm = |more| project.dejasim(&format!("test cancel --strategy fifo {more}"));
    calm("").exits(1).never_says("is not run");

    project.write("tests/race.rs", &RACE.replace(TEST, "cancel_comes_last"));
    calm("")
        .exits(0)
        .says("warning: the kept failure dejasim-regressions/cancel_")
        .says("if it is now `cancel_comes_last`");
    calm("--no-kept").exits(0).never_says("is not run");
    let unbuilt = project.dejasim("test --lib");
    unbuilt.exits(0).never_says("is not run");

    fs::rename(
        project.path("tests/race.rs"),
        project.path("tests/other.rs"),
    )
    .unwrap();
    calm("").exits(0).says("edit `test.target`");
}

#[test]
fn a_target_with_its_own_main_runs_its_kept_failures() {
    let project = Project::new("replay_kept_main", "");
    let source = "#[tokio::main] async fn main() {
        tokio::select! { () = async {} => {} () = async {} => panic!() }
    }";
    project
        .append("Cargo.toml", "[[test]]\nname = 'own'\nharness = false")
        .write("tests/own.rs", source);
    record(&project, "own", "");
    project.dejasim("test --strategy fifo").exits(0);
    project.dejasim("keep own.json").exits(0);
    let run = project.dejasim("test --strategy fifo");
    run.exits(1).never_says("is not run");
}

#[test]
fn the_timeline_command_works_from_where_the_test_was_run() {
    let project = Project::new("replay_elsewhere", RACE);
    let there = "cd .. && ";
    let manifest = "--manifest-path replay_elsewhere/Cargo.toml";
    let run = project.shell(&format!("{there}cargo dejasim test {TEST} {manifest}"));
    let view = (run.stdout.lines()).find_map(|line| line.strip_prefix("timeline: "));
    project.shell(&format!("{there}{}", view.unwrap())).exits(0);
}

#[test]
fn a_file_remembers_the_features_of_its_build() {
    let project = Project::new(
        "replay_features",
        &format!("#![cfg(feature = \"racy\")]\n{RACE}"),
    );
    project.append("Cargo.toml", "[features]\nracy = []");
    record(&project, TEST, "--features racy");
    replay(&project).exits(1).says("bit for bit");
}

#[test]
fn the_page_holds_both_runs_the_frames_and_the_source() {
    RECORDED
        .dejasim(&format!("view {TEST}.json --out pages/a.html"))
        .exits(0);
    let page = RECORDED.read("pages/a.html");
    for part in [
        "Nearest passing run",
        "sends ping #1",
        "receives notifications/cancelled",
        "assert!(first",
    ] {
        assert!(page.contains(part), "{part} is missing");
    }
    assert!(
        !page.contains("http://") && !page.contains("https://") && !page.contains("test projects")
    );
}

#[test]
fn the_trace_can_be_filtered_compared_and_exported() {
    let trace = |options: &str| RECORDED.dejasim(&format!("trace {TEST}.json {options}"));
    let events = trace("--task test --node TEST --to 0s --format json")
        .exits(0)
        .lines();
    assert!(!events.is_empty() && events.iter().all(|event| event["task"] == 1));
    assert!(
        trace("--from 1ms --format json")
            .exits(0)
            .lines()
            .is_empty()
    );
    trace("--task 99").exits(2).says("no task in the trace");
    trace("--passing").exits(0).says("passed");
    trace("--diff")
        .exits(0)
        .says("then the first, which fails")
        .says("then the second, which passes");
    trace(&format!("--diff {TEST}.json"))
        .exits(0)
        .says("the same events");

    trace("--chrome chrome.json").exits(0);
    let chrome: Value = serde_json::from_str(&RECORDED.read("chrome.json")).unwrap();
    let events = chrome["traceEvents"].as_array().unwrap();
    let count = |phase: &str| events.iter().filter(|event| event["ph"] == phase).count();
    assert!(
        count("X") > 5 && count("s") > 0 && count("s") == count("f") && count("b") == count("e")
    );
}

#[test]
fn a_file_from_plain_cargo_test_does_not_say_how_to_build_and_replays_all_the_same() {
    let mut file: Value = serde_json::from_str(&RECORDED.read(&format!("{TEST}.json"))).unwrap();
    file["test"]["build"].take();
    RECORDED.write("library.json", &file.to_string());
    RECORDED
        .dejasim("replay library.json")
        .exits(1)
        .says("bit for bit");
}
