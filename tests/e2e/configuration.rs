//! `[package.metadata.dejasim]` and its workspace twin.

use dejasim_tests::{Project, Run, repository};

#[test]
fn the_most_particular_setting_wins() {
    let project = Project::new("configured", crate::VERDICTS);
    project.append(
        "Cargo.toml",
        r#"
        [workspace.metadata.dejasim]
        seeds = 5
        tests.always_fails.skip = "known to be wrong"

        [package.metadata.dejasim]
        seeds = 7

        [package.metadata.dejasim.tests]
        assumes_an_order = { strategy = "fifo", seeds = 200 }
        loses_a_detached_task = { allow-detached-panics = true }
        "native_*" = { skip = true }
        native_passes = { skip = false }
        starts_a_thread = { skip = true }
        "#,
    );
    let run = project
        .dejasim("test --format json")
        .exits(0)
        .says("known to be wrong");
    assert_eq!(run.line("takes_any_order")["seeds_run"], 7);
    assert_eq!(run.line("assumes_an_order")["seeds_run"], 200);
    assert_eq!(run.line("native_passes")["outcome"], "passed");
    assert_eq!(run.lines().len(), 6);

    let seeds_run = |arguments: &str| {
        let mut command = project.command(&format!("test assumes --format json {arguments}"));
        Run::of(command.env("DEJASIM_SEEDS", "3")).line("assumes_an_order")["seeds_run"].clone()
    };
    assert_eq!(seeds_run(""), 3);
    assert_eq!(seeds_run("--seeds 2"), 2);
}

#[test]
fn a_tests_code_beats_the_defaults_and_gives_way_to_its_entry() {
    let source = r#"
        #[dejasim::test(seeds = 100)] async fn states() {}
        #[dejasim::test(seeds = 100)] async fn has_an_entry() {}
        #[dejasim::test] async fn is_silent() {}
        #[dejasim::test(trace)] async fn traced() {}
        #[test] fn builds() {
            let idle = std::time::Duration::ZERO;
            let sim = dejasim::Sim::new().load(idle);
            sim.check(move || async move { assert_eq!(dejasim::ext::settings().load, idle) });
        }"#;
    let project = Project::plain("stated", source);
    let engine = repository().join("sim");
    project.append(
        "Cargo.toml",
        &format!(
            "dejasim.path = {engine:?}
            [package.metadata.dejasim]
            seeds = 7
            load = '1s'
            tests.has_an_entry.seeds = 3"
        ),
    );
    let run = project.dejasim("test --format json").exits(0);
    let tests = ["states", "has_an_entry", "is_silent", "builds"];
    let seeds_run = tests.map(|test| run.line(test)["seeds_run"].clone());
    assert_eq!(seeds_run, [100, 3, 7, 7]);
    assert_eq!(run.stderr.matches("task 1 (test) ends").count(), 1, "{run}");
}

#[test]
fn a_bad_key_or_value_is_named() {
    let project = Project::plain("misconfigured", "");
    let manifest = project.read("Cargo.toml");
    let bad = [
        ("[package.metadata.dejasim]\nseedz = 1", "seedz"),
        ("[workspace.metadata.dejasim]\nstratgy = 'fifo'", "stratgy"),
        ("[package.metadata.dejasim.tests.one]\nskp = true", "skp"),
        ("[package.metadata.dejasim]\nstrategy = 'best'", "best"),
        ("[package.metadata.dejasim]\nseeds = -1", "seeds"),
    ];
    for (table, cause) in bad {
        project.write("Cargo.toml", &format!("{manifest}{table}"));
        project
            .dejasim("test")
            .exits(2)
            .says(cause)
            .says("Cargo.toml");
    }
}
