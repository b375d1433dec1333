//! `cargo dejasim margins`

use std::sync::LazyLock;

use dejasim_tests::Project;
use serde_json::json;

static PROJECT: LazyLock<Project> =
    LazyLock::new(|| Project::new("margins", include_str!("../fixtures/margins.rs")));

#[test]
fn each_timeout_of_a_tokio_project_has_one_line_and_the_tightest_is_first() {
    let lines = PROJECT
        .dejasim("margins sound --seeds 10 --format json")
        .exits(0)
        .lines();
    let fields = ["site", "limit_ms", "worst_ms", "fired", "set", "test"];
    let rows: Vec<_> = lines
        .iter()
        .map(|line| json!(fields.map(|field| &line[field])))
        .collect();
    assert_eq!(
        rows,
        [
            json!(["src/lib.rs:23:9", 20, 20, 10, 10, "sound::gives_up"]),
            json!(["src/lib.rs:6:5", 50, 45, 0, 20, "sound::slow_answer"]),
            json!([
                "src/lib.rs:31:13",
                2000,
                100,
                0,
                10,
                "sound::builds_its_own_runtime"
            ]),
        ]
    );
    assert_eq!(lines[0]["fires_at_load_ms"], 0);
    assert!(
        (3.0..=100.0).contains(&lines[1]["fires_at_load_ms"].as_f64().unwrap()),
        "{}",
        lines[1]
    );
    assert!(lines.iter().all(|line| line["suggested_ms"].is_null()));
}

#[test]
fn it_carries_on_past_failing_seeds_and_the_tightest_case_replays() {
    let run = PROJECT
        .dejasim("margins slow_answer --load 30ms --format json")
        .exits(1);
    let line = run.line("sound::slow_answer");
    assert_eq!(line["set"], 100);
    assert!(
        (2..100).contains(&line["fired"].as_u64().unwrap()),
        "{line}"
    );
    PROJECT
        .shell(line["replay"].as_str().unwrap())
        .exits(1)
        .says("Elapsed");
}

#[test]
fn the_table_suggests_a_limit_under_a_stated_load() {
    let run = PROJECT.dejasim("margins quick_answer --load 1ms").exits(0);
    run.says("src/lib.rs:6:5")
        .says("the tightest case:")
        .never_says("only under a stated load");
    let run = PROJECT.dejasim("margins quick_answer --load 1ms --format json");
    let line = run.line("sound::quick_answer");
    assert!(
        line["suggested_ms"].as_f64() >= line["worst_ms"].as_f64().map(|worst| worst * 2.0),
        "{line}"
    );
}

#[test]
fn a_loop_that_polls_a_fixed_number_of_times_is_named() {
    let line = PROJECT
        .dejasim("margins polls --seeds 30 --format json")
        .exits(0)
        .line("polls");
    assert_eq!(
        (&line["kind"], &line["limit_ms"]),
        (&json!("polling"), &json!(100)),
        "{line}"
    );
}

#[test]
fn an_idle_timer_is_a_timeout_and_an_interval_is_not() {
    let run = PROJECT.dejasim("margins closes_when_idle --seeds 10 --format json");
    let lines = run.exits(0).lines();
    let fields = ["kind", "limit_ms", "median_ms", "fired", "set"];
    let rows = lines.iter().map(|line| fields.map(|field| &line[field]));
    assert_eq!(
        json!(Vec::from_iter(rows)),
        json!([["timeout", 80, 30, 10, 40]])
    );
}
