//! The tokio layer: it keeps tokio's promises on every seed, and finds what one thread hides.

use dejasim_tests::{Project, Run, repository};

const CONTRACT: &str = include_str!("../fixtures/tokio_contract.rs");
const THREADS: &str = include_str!("../fixtures/tokio_threads.rs");
const ORDER: &str = include_str!("../fixtures/tokio_order.rs");
const RACES: &str = include_str!("../fixtures/tokio_races.rs");

fn contract(name: &str, tokio: &str) -> Project {
    let project = Project::plain(name, CONTRACT);
    let tokio = format!(r#"tokio = {{ version = "{tokio}", features = ["full", "test-util"] }}"#);
    project
        .append("Cargo.toml", &tokio)
        .append("Cargo.toml", r#"futures = "0.3""#);
    project
}

fn assert_every_test_is_swept(run: &Run, seeds: u64) {
    let tests = CONTRACT.matches("#[tokio::test").count() + CONTRACT.matches("#[test]").count();
    assert_eq!(run.lines().len(), tests, "{run}");
    assert!(
        run.lines().iter().all(|line| line["seeds_run"] == seeds),
        "{run}"
    );
}

#[test]
fn what_holds_on_real_tokio_holds_on_every_seed() {
    let project = contract("tokio-contract", "1");
    Run::of(project.program("cargo").args(["test", "--lib"])).exits(0);
    assert_every_test_is_swept(
        &project.dejasim("test --seeds 200 --format json").exits(0),
        200,
    );
    project.dejasim("test --strategy fifo --seeds 1").exits(0);
}

#[test]
fn fifo_keeps_the_order_of_a_single_thread_and_is_offered_to_a_test_that_assumes_it() {
    let project = contract("tokio-order", "1");
    project.write("src/lib.rs", ORDER);
    Run::of(project.program("cargo").args(["test", "--lib"])).exits(0);
    project.dejasim("test --strategy fifo --seeds 1").exits(0);
    project
        .dejasim("test tasks_that_woke_later")
        .exits(1)
        .says(r#"strategy = "fifo""#);
}

#[test]
fn threads_start_stop_and_drop_as_on_real_tokio() {
    let project = contract("tokio-threads", "1");
    project.write("src/lib.rs", THREADS);
    Run::of(project.program("cargo").args(["test", "--lib"])).exits(0);
    for options in ["--seeds 300", "--strategy fifo --seeds 1", "--load 5ms"] {
        project.dejasim(&format!("test {options}")).exits(0);
    }
}

#[test]
fn the_oldest_tokio_keeps_the_contract_and_shows_the_races() {
    let project = contract("tokio-oldest", "=1.38.0");
    project.write("tests/races.rs", RACES);
    assert_every_test_is_swept(
        &project
            .dejasim("test --lib --seeds 20 --format json")
            .exits(0),
        20,
    );
    let run = project.dejasim("test --test races --no-shrink --format json");
    assert!(
        run.lines().iter().all(|line| line["outcome"] == "failed"),
        "{run}"
    );
    run.exits(1);
}

#[test]
fn races_that_fifo_hides_are_caught_within_20_seeds() {
    let project = Project::new("tokio-races", RACES);
    project.dejasim("test --strategy fifo --seeds 20").exits(0);
    let run = project.dejasim("test --seeds 20 --format json").exits(1);
    for (test, kind) in [
        ("checks_then_locks_again_to_act", "panic"),
        ("checks_before_it_signs_up_to_be_woken", "deadlock"),
        ("locks_twice_around_a_try_lock", "panic"),
        ("trusts_the_order_of_a_select", "panic"),
        ("trusts_a_yield_in_its_own_runtime", "panic"),
    ] {
        assert_eq!(run.line(test)["kind"], kind, "{run}");
    }
}

#[test]
fn both_apis_see_one_world() {
    let project = Project::new(
        "tokio-and-dejasim",
        include_str!("../fixtures/tokio_and_dejasim.rs"),
    );
    let engine = repository().join("sim");
    project.append("Cargo.toml", &format!("dejasim = {{ path = {engine:?} }}"));
    project.dejasim("test").exits(0).says("3 passed");
}

#[test]
fn a_test_that_starts_a_tokio_program_is_unsupported() {
    let project = Project::new("tokio_program", "");
    project.write(
        "src/main.rs",
        "#[tokio::main] async fn main() { println!(\"hello\") }",
    );
    project.write(
        "tests/starts.rs",
        r#"#[test] fn greets() {
            let output = std::process::Command::new(env!("CARGO_BIN_EXE_tokio_program")).output();
            assert_eq!(output.unwrap().stdout, b"hello\n");
        }"#,
    );
    project
        .dejasim("test --test starts")
        .exits(3)
        .says("started the program `tokio_program`");
}

#[test]
fn long_work_takes_no_time_on_a_paused_clock() {
    let source = "#[tokio::test(start_paused = true)] async fn works() {
        let work = async { for _ in 0..150_000 { tokio::task::yield_now().await } };
        tokio::time::timeout(std::time::Duration::from_millis(5), work).await.unwrap();
    }";
    let project = contract("tokio-paused-work", "1");
    project.write("src/lib.rs", source);
    project.dejasim("test --seeds 1").exits(0);
}
