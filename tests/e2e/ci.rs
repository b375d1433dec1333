//! Shards and their merge, JUnit XML, and GitHub's outputs.

use std::sync::LazyLock;

use dejasim_tests::{Project, Run};

/// Each test fails on a different share of its seeds, and at one of two lines.
const SOURCE: &str = r#"
    use std::hash::{BuildHasher, RandomState};

    fn check(one_in: u64) {
        assert!(RandomState::new().hash_one(0) % one_in != 0, "unlucky <&>\n::error::forged");
    }
    #[tokio::test] async fn often() { check(3) }
    #[tokio::test] async fn seldom() { check(60) }
    #[tokio::test] async fn rarely() { check(150) }
    #[tokio::test] async fn very_rarely() { check(300) }
    #[tokio::test] async fn never() {}
    #[tokio::test] async fn always() { panic!("elsewhere") }
    #[test] fn plain() {}
"#;

static PROJECT: LazyLock<Project> = LazyLock::new(|| Project::new("ci_outputs", SOURCE));

#[test]
fn four_shards_merged_say_what_one_run_says() {
    let sweep = "test --seeds 203 --format json";
    for index in 1..=4 {
        let run = PROJECT
            .dejasim(&format!("{sweep} --shard {index}/4"))
            .exits(1);
        let text = format!("\u{feff}{}", run.stdout.replace('\n', "\r\n"));
        PROJECT.write(&format!("{index}.jsonl"), &text);
    }
    let whole = PROJECT.dejasim(sweep).exits(1);
    let merge = "merge 3.jsonl 1.jsonl 4.jsonl 2.jsonl --format json";
    let merged = PROJECT.dejasim(merge).exits(1).says("from 2 causes");
    assert_eq!(merged.tests(), whole.tests());
    let past_the_first_shard = |test: &String| {
        let line = whole.line(test);
        line["outcome"] == "failed" && line["seeds_run"].as_u64() > Some(51)
    };
    assert!(whole.tests().iter().any(past_the_first_shard), "{whole}");
    for test in whole.tests() {
        assert_eq!(merged.line(&test), whole.line(&test));
    }

    PROJECT
        .dejasim("merge 1.jsonl 2.jsonl 4.jsonl")
        .exits(2)
        .says("shard 3/4 is missing");
    PROJECT.write("cut.jsonl", &PROJECT.read("1.jsonl")[..40]);
    PROJECT
        .dejasim("merge cut.jsonl")
        .exits(2)
        .says("cut.jsonl: line 1");
}

#[test]
fn junit_and_github_get_each_failure_as_text() {
    let mut command = PROJECT.command("test often never --junit reports/junit.xml");
    command.env("GITHUB_ACTIONS", "true");
    command.env("GITHUB_WORKSPACE", PROJECT.path(".").parent().unwrap());
    command.env("GITHUB_STEP_SUMMARY", PROJECT.path("summary.md"));
    let run = Run::of(&mut command).exits(1);

    let (_, paused) = run.stdout.split_once("::stop-commands::").unwrap();
    let token = format!("\n::{}::\n", paused.lines().next().unwrap());
    let (_, obeyed) = paused.split_once(&token).unwrap();
    let [annotation] = obeyed.lines().collect::<Vec<_>>()[..] else {
        panic!("{run}");
    };
    assert!(
        annotation.starts_with("::error file=ci_outputs/src/lib.rs,line=5,"),
        "{run}"
    );
    assert!(PROJECT.read("summary.md").contains("unlucky &lt;&amp;&gt;"));

    let junit = PROJECT.read("reports/junit.xml");
    for part in [
        r#"tests="2""#,
        r#"failures="1""#,
        r#"message="unlucky &lt;&amp;&gt;""#,
    ] {
        assert!(junit.contains(part), "{part} is missing from {junit}");
    }
    PROJECT
        .dejasim("test often")
        .exits(1)
        .never_says("::stop-commands");
}
