//! `cargo dejasim fuzz`

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::sync::LazyLock;

use dejasim_tests::{Project, Run, repository};

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let more = r#"
        #[tokio::test]
        async fn two_bugs() {
            let order = order().await;
            assert_ne!(order[0], 3, "three came first, before {}", order[1]);
            assert_ne!(order[0], 2, "two came first, before {}", order[1]);
        }"#;
    Project::new("fuzzed", &format!("{}{more}", crate::VERDICTS))
});

/// Fuzzes until `findings` have been announced, and then presses Ctrl-C.
fn interrupted_after(findings: usize, filters: &str) -> Run {
    let mut command = PROJECT.command(&format!("fuzz {filters} --for 10m --format json"));
    let mut cli = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut messages = BufReader::new(cli.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    messages
        .by_ref()
        .filter(|line| line.contains("FAIL"))
        .take(findings)
        .for_each(drop);
    PROJECT.shell(&format!("kill -s INT {}", cli.id())).exits(0);
    let stderr = messages.collect::<Vec<_>>().join("\n");
    let output = cli.wait_with_output().unwrap();
    Run {
        status: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr,
    }
}

#[test]
fn an_interrupt_keeps_what_was_found_grouped_by_cause() {
    let run = interrupted_after(3, "two_bugs always_fails")
        .exits(1)
        .says("Summary");
    assert_eq!(run.tests(), ["always_fails", "two_bugs", "two_bugs"]);
    for finding in run.lines() {
        assert!(
            Path::new(finding["replay_file"].as_str().unwrap()).is_file(),
            "{finding}"
        );
        let replayed = PROJECT.shell(finding["replay"].as_str().unwrap());
        replayed
            .exits(1)
            .says(finding["fingerprint"].as_str().unwrap());
    }
}

#[test]
fn a_sound_test_passes_when_the_time_is_up_and_a_plain_one_runs_once() {
    let run = PROJECT
        .dejasim("fuzz takes_any native_passes --for 300ms --workers 2 --format json")
        .exits(0);
    assert_eq!(run.line("native_passes")["seeds_run"], 1);
    let sound = run.line("takes_any_order");
    assert_eq!(sound["outcome"], "passed");
    assert!(sound["distinct_schedules"].as_u64() > Some(1), "{sound}");
}

#[test]
fn seeds_are_fresh_each_time_and_a_test_that_cannot_be_simulated_is_retired() {
    let seed = || {
        PROJECT
            .dejasim("fuzz starts_a_thread --for 1m --format json")
            .exits(3)
            .line("starts_a_thread")["seed"]
            .clone()
    };
    assert_ne!(seed(), seed());
}

#[test]
fn a_sometimes_that_no_seed_reached_is_named() {
    let source = r#"
        #[dejasim::test]
        async fn hopes() {
            dejasim::sometimes!(true, "likely");
            dejasim::sometimes!(false, "hopeless");
        }"#;
    let project = Project::new("fuzzed-hopes", source);
    project.append(
        "Cargo.toml",
        &format!("dejasim.path = {:?}", repository().join("sim")),
    );
    let run = project.dejasim("fuzz --for 200ms").exits(0);
    run.says(r#"unreached: "hopeless""#).never_says("likely");
}
