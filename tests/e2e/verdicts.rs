//! Outcomes, JSON lines and exit statuses.

use std::path::Path;
use std::sync::LazyLock;

use dejasim_tests::Project;

static PROJECT: LazyLock<Project> = LazyLock::new(|| Project::new("verdicts", crate::VERDICTS));

#[test]
fn every_test_gets_a_line_though_some_fail() {
    let run = PROJECT.dejasim("test --format json").exits(1);
    let expected = [
        ("always_fails", "failed", Some(1)),
        ("assumes_an_order", "failed", None),
        ("builds_its_own_runtime", "passed", Some(100)),
        ("loses_a_detached_task", "failed", Some(1)),
        ("native_exits_early", "failed", Some(1)),
        ("native_fails", "failed", Some(1)),
        ("native_passes", "passed", Some(1)),
        ("panics_as_it_should", "passed", Some(100)),
        ("starts_a_thread", "unsupported", Some(1)),
        ("takes_any_order", "passed", Some(100)),
    ];
    assert_eq!(run.tests(), expected.map(|(test, ..)| test));
    for (test, outcome, seeds_run) in expected {
        let line = run.line(test);
        assert_eq!(
            (&line["package"], &line["target"]),
            (&"verdicts".into(), &"verdicts".into())
        );
        assert_eq!(line["outcome"], outcome, "{line}");
        assert!(
            seeds_run.is_none_or(|seeds| line["seeds_run"] == seeds),
            "{line}"
        );
    }
    let message = run.line("native_fails")["message"].to_string();
    assert!(message.contains("bad arithmetic"), "{message}");
}

#[test]
fn the_exit_status_tells_passed_from_unsupported_from_failed() {
    PROJECT
        .dejasim("test takes_any_order")
        .exits(0)
        .says("1 passed");
    PROJECT
        .dejasim("test takes_any_order starts_a_thread")
        .exits(3);
    PROJECT
        .dejasim("test starts_a_thread always_fails")
        .exits(1);
}

#[test]
fn tests_that_one_thread_stops_are_reported_once_with_the_entries_that_skip_them() {
    let source = "
        fn helper() { std::thread::spawn(|| ()); }
        #[tokio::test] async fn first() { helper() }
        #[tokio::test] async fn second() { helper() }
        #[tokio::test] async fn third() { std::thread::spawn(|| ()); }
        #[tokio::test] async fn sound() {}";
    let project = Project::new("one-thread", source);
    let run = project
        .dejasim("test")
        .exits(3)
        .says("2 more tests")
        .says(r#""third" = { skip = true } # at src/lib.rs:5"#);
    assert_eq!(run.stdout.matches("--- UNSUPPORTED").count(), 1, "{run}");
    let (_, advice) = run.stdout.split_once("Cargo.toml of one-thread:").unwrap();
    project.append("Cargo.toml", advice.split("---").next().unwrap());
    project.dejasim("test").exits(0).says("1 passed, 3 skipped");
}

#[test]
fn a_hang_inside_a_dependency_names_the_await_in_the_project() {
    let source = "
        #[tokio::test] async fn hangs() {
            let (_sender, receiver) = async_channel::unbounded::<()>();
            _ = receiver.recv().await;
        }";
    let project = Project::new("waits-in-a-dependency", source);
    project.append("Cargo.toml", r#"async-channel = "1""#);
    let run = project.dejasim("test").exits(1);
    run.says("at src/lib.rs:4:").says(", in event-listener-");
}

#[test]
fn the_lowest_failing_seed_is_reported_whatever_the_worker_count() {
    let sweep =
        |options: &str| PROJECT.dejasim(&format!("test assumes_an_order --format json {options}"));
    let [alone, shared] = ["--workers 1", "--workers 4"]
        .map(|workers| sweep(workers).exits(1).line("assumes_an_order"));
    for field in ["seed", "seeds_run", "fingerprint", "kind", "message"] {
        assert!(!alone[field].is_null(), "{field} is missing from {alone}");
        assert_eq!(alone[field], shared[field], "{field}");
    }
    let below = alone["seeds_run"].as_u64().unwrap() - 1;
    if below > 0 {
        sweep(&format!("--seeds {below}")).exits(0);
    }
}

#[test]
fn the_replay_command_gives_the_same_run() {
    let options = "--first-seed 0xff00 --strategy uniform --load 2ms --format json";
    let found = PROJECT
        .dejasim(&format!("test assumes {options}"))
        .exits(1)
        .line("assumes_an_order");
    let replay = found["replay"]
        .as_str()
        .unwrap()
        .replacen(" test ", " test --format json ", 1);
    let again = PROJECT.shell(&replay).exits(1);
    assert_eq!(again.tests(), ["assumes_an_order"]);
    let again = again.line("assumes_an_order");
    assert_eq!(again["seeds_run"], 1);
    assert_eq!(
        (&again["seed"], &again["fingerprint"]),
        (&found["seed"], &found["fingerprint"])
    );
}

#[test]
fn a_failure_names_its_replay_file_and_its_decisions() {
    let line = PROJECT
        .dejasim("test assumes --first-seed 7000 --format json")
        .line("assumes_an_order");
    let file = Path::new(line["replay_file"].as_str().unwrap());
    assert!(
        file.is_file() && file.to_string_lossy().contains("target/dejasim/"),
        "{line}"
    );
    assert!(
        (1..=5).contains(&line["decisions"].as_u64().unwrap()),
        "{line}"
    );
}

#[test]
fn the_fifo_override_is_offered_only_where_it_would_pass() {
    let offer = r#"[package.metadata.dejasim.tests."assumes_an_order"]"#;
    let run = PROJECT.dejasim("test assumes_an_order").exits(1);
    run.says("the tasks ran backwards")
        .says(offer)
        .says("cargo dejasim test");
    PROJECT
        .dejasim("test assumes_an_order --strategy fifo")
        .exits(0);
    PROJECT
        .dejasim("test always_fails")
        .exits(1)
        .never_says("metadata.dejasim");
}

#[test]
fn filters_mean_what_they_mean_to_libtest() {
    let ran = |filter: &str| {
        PROJECT
            .dejasim(&format!("test --seeds 1 --format json {filter}"))
            .tests()
    };
    assert_eq!(ran("order"), ["assumes_an_order", "takes_any_order"]);
    assert_eq!(ran("order -- --skip assumes"), ["takes_any_order"]);
    assert_eq!(ran("-- --exact native_passes"), ["native_passes"]);
    assert_eq!(ran("-- --ignored"), ["is_ignored"]);
    assert_eq!(
        ran("is_ig takes -- --include-ignored"),
        ["is_ignored", "takes_any_order"]
    );
}

#[test]
fn listing_names_the_tests_and_runs_none() {
    let run = PROJECT
        .dejasim("test fails --format json -- --list")
        .exits(0);
    assert_eq!(run.tests(), ["always_fails", "native_fails"]);
}

#[test]
fn a_filter_that_matches_nothing_is_an_error() {
    PROJECT
        .dejasim("test no_such_test")
        .exits(2)
        .says("no test matches `no_such_test`");
    PROJECT
        .dejasim("test -- --exact takes_any")
        .exits(2)
        .says("`takes_any_order`");
    PROJECT
        .dejasim("test takes -- --skip order")
        .exits(2)
        .says("no test matches");
}

#[test]
fn colour_is_left_out_when_asked() {
    let run = |no_colour| {
        let mut command = PROJECT.command("test always_fails");
        dejasim_tests::Run::of(
            command
                .env("CLICOLOR_FORCE", "1")
                .env("NO_COLOR", no_colour),
        )
    };
    run("").says("\x1b[");
    run("1").never_says("\x1b[");
}
