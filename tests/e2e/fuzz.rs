//! `cargo dejasim fuzz`

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::LazyLock;

use dejasim_tests::Project;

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

#[test]
fn failures_are_grouped_by_cause_and_replay() {
    let run = PROJECT.dejasim("fuzz two_bugs takes_any native_passes --for 3s --strategy uniform --first-seed 0 --format json").exits(1);
    assert_eq!(
        run.tests(),
        ["native_passes", "takes_any_order", "two_bugs", "two_bugs"]
    );
    assert_eq!(run.line("native_passes")["seeds_run"], 1);
    let sound = run.line("takes_any_order");
    assert_eq!(sound["outcome"], "passed");
    assert!(sound["distinct_schedules"].as_u64() > Some(1), "{sound}");

    let finding = run.line("two_bugs");
    let replayed = PROJECT.shell(finding["replay"].as_str().unwrap());
    replayed
        .exits(1)
        .says(finding["fingerprint"].as_str().unwrap());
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
fn an_interrupt_keeps_what_was_found() {
    let mut command = PROJECT.command("fuzz always_fails takes_any --format json");
    let mut cli = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut messages = BufReader::new(cli.stderr.take().unwrap()).lines();
    assert!(messages.any(|line| line.unwrap().contains("FAIL")));
    PROJECT.shell(&format!("kill -s INT {}", cli.id())).exits(0);
    assert!(messages.any(|line| line.unwrap().contains("Summary")));

    let output = cli.wait_with_output().unwrap();
    let lines = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(lines.matches(r#""outcome":"failed""#).count(), 1, "{lines}");
    assert!(lines.contains("wrong in any order"), "{lines}");
}
