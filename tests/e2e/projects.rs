//! The shapes that projects come in.

use dejasim_tests::{Project, Run, TOKIO, repository};

use crate::SLEEPS_FOR_A_YEAR;

#[test]
fn cargos_arguments_choose_packages_targets_and_features() {
    let project = Project::empty("members");
    let named = |name: &str| SLEEPS_FOR_A_YEAR.replace("sleeps", name);
    let manifest = |name| format!("{}{TOKIO}\n[features]\nextra = []", Project::manifest(name));
    project
        .write(
            "Cargo.toml",
            "[workspace]\nresolver = '3'\nmembers = ['left', 'right']",
        )
        .write("left/Cargo.toml", &manifest("member-left"))
        .write(
            "left/src/lib.rs",
            &format!(
                "/// ```\n/// panic!()\n/// ```\npub fn f() {{}} {}",
                named("unit")
            ),
        )
        .write("left/tests/outer.rs", &named("integration"))
        .write("right/Cargo.toml", &manifest("member-right"))
        .write(
            "right/src/lib.rs",
            &format!("#[cfg(feature = \"extra\")] {}", named("featured")),
        );

    let run = project.dejasim("test --format json").exits(0);
    assert_eq!(run.tests(), ["integration", "unit"]);
    let line = run.line("integration");
    assert_eq!(
        (&line["package"], &line["target"]),
        (&"member-left".into(), &"outer".into())
    );

    let ran = |arguments: &str| {
        project
            .dejasim(&format!("test --format json {arguments}"))
            .tests()
    };
    assert_eq!(ran("-p member-right --features extra"), ["featured"]);
    assert_eq!(ran("--test outer"), ["integration"]);
    assert_eq!(ran("--manifest-path left/Cargo.toml --lib"), ["unit"]);

    let mut below = project.command("test --all-features --format json");
    assert_eq!(
        Run::of(below.current_dir(project.path("right/src"))).tests(),
        ["featured"]
    );
}

#[test]
fn a_test_sees_what_cargo_test_would_give_it() {
    let source = r#"
        #[test]
        fn surroundings() {
            let variable = |name| std::env::var(name).ok();
            assert!(cfg!(from_rustflags));
            assert!(std::path::Path::new("src/lib.rs").exists());
            assert_eq!(variable("CARGO_MANIFEST_DIR").unwrap(), env!("CARGO_MANIFEST_DIR"));
            assert_eq!(variable("OUT_DIR").unwrap(), env!("OUT_DIR"));
            for name in ["FROM_SCRIPT", "FROM_CONFIG", "FROM_RUNNER"] {
                assert_eq!(variable(name).as_deref(), Some("yes"), "{name}");
            }
            assert_eq!(variable("RUSTC_BOOTSTRAP"), None);
            assert_eq!(variable("RUSTC_WRAPPER"), None);
            assert_eq!(option_env!("RUSTC_BOOTSTRAP").unwrap_or_default(), "");
            assert!((surroundings as fn() as usize) < 1 << 32, "the binary is position-independent");
        }"#;
    let project = Project::plain("surroundings", source);
    project
        .write(
            "build.rs",
            r#"fn main() { println!("cargo::rustc-env=FROM_SCRIPT=yes") }"#,
        )
        .write(
            ".cargo/config.toml",
            "env.FROM_CONFIG = 'yes'\ntarget.'cfg(unix)'.runner = 'env FROM_RUNNER=yes'",
        );
    let mut command = project.command("test");
    command
        .env("RUSTFLAGS", "--cfg from_rustflags")
        .env_remove("RUSTC_WRAPPER");
    Run::of(&mut command).exits(0).says("1 passed");
}

#[test]
fn a_target_with_its_own_main_is_one_test() {
    let project = Project::new("own-main", "");
    project
        .append("Cargo.toml", "[[test]]\nname = 'simulated'\nharness = false\n[[test]]\nname = 'broken'\nharness = false")
        .write("tests/simulated.rs", &SLEEPS_FOR_A_YEAR.replace("::test", "::main").replace("sleeps", "main"))
        .write("tests/broken.rs", "fn main() { std::process::exit(4) }");
    let run = project.dejasim("test --format json").exits(1);
    assert_eq!(run.line("simulated")["seeds_run"], 100);
    assert_eq!(run.line("broken")["outcome"], "failed");
}

#[test]
fn the_simulators_dependencies_do_not_upset_type_inference() {
    let source = "#[tokio::test] async fn infers() { assert_eq!(Vec::<u8>::new(), []) }";
    Project::new("inference", source).dejasim("test").exits(0);
}

#[test]
fn type_ids_do_not_depend_on_where_a_path_dependency_lies() {
    let type_id = |folder: &str| {
        let project = Project::empty(folder);
        let manifest = format!(
            "[workspace]\n{}far.path = '../far'",
            Project::manifest("near")
        );
        project
            .write(
                "far/Cargo.toml",
                &format!("[workspace]\n{}", Project::manifest("far")),
            )
            .write("far/src/lib.rs", "pub struct Far;")
            .write("near/Cargo.toml", &manifest)
            .write(
                "near/src/lib.rs",
                r#"#[test] fn id() { panic!("{:?}", std::any::TypeId::of::<far::Far>()) }"#,
            );
        let run = project.dejasim("test --manifest-path near/Cargo.toml --format json");
        run.says("TypeId(0x").line("id")["message"].clone()
    };
    assert_eq!(type_id("one-checkout"), type_id("another-checkout"));
}

#[test]
fn a_build_error_shows_the_compilers_words_and_exits_with_2() {
    let run = Project::plain("broken-build", "fn f() -> u8 { 'x' }").dejasim("test --format json");
    assert!(run.exits(2).says("mismatched types").lines().is_empty());
}

#[test]
fn the_oldest_supported_tokio_works_and_an_older_one_moves_unless_it_is_pinned() {
    let project = Project::new("oldest-tokio", crate::VERDICTS);
    project
        .shell("cargo update -p tokio --precise 1.38.0")
        .exits(0);
    let run = project.dejasim("test order --format json").exits(1);
    assert_eq!(run.line("takes_any_order")["outcome"], "passed");
    assert_eq!(run.line("assumes_an_order")["outcome"], "failed");

    project
        .shell(
            "cargo update tokio --precise 1.29.0 && cargo update pin-project-lite --precise 0.2.9",
        )
        .exits(0);
    let locked = project.read("Cargo.lock");
    let run = project.dejasim("test takes_any_order --locked");
    run.exits(0).says("tokio 1.29.0 -> ");
    assert_eq!(project.read("Cargo.lock"), locked);

    let pinned = project.read("Cargo.toml").replace(r#""1""#, r#""=1.37.0""#);
    project.write("Cargo.toml", &pinned);
    project.dejasim("test").exits(2).says("needs tokio 1.38.0");
}

#[track_caller]
fn assert_swept(project: &Project, test: &str) {
    let run = project.dejasim("test --format json").exits(0);
    assert_eq!(run.line(test)["seeds_run"], 100);
}

const ONE_WORLD: &str = "
    #[tokio::test]
    async fn one_clock() {
        let start = tokio::time::Instant::now();
        dejasim::time::sleep(std::time::Duration::from_secs(60)).await;
        assert_eq!(start.elapsed().as_secs(), 60);
    }";

#[test]
fn dejasim_taken_by_path_shares_the_world_with_tokio() {
    let project = Project::new("world-by-path", ONE_WORLD);
    project.append(
        "Cargo.toml",
        &format!("dejasim = {{ path = {:?} }}", repository().join("sim")),
    );
    assert_swept(&project, "one_clock");
}

#[test]
fn dejasim_taken_from_git_is_replaced_by_the_carried_one() {
    // The repository holds an empty crate, so the test builds only if that is replaced.
    let upstream = Project::plain("dejasim", "");
    upstream.write(
        "Cargo.toml",
        &Project::manifest("dejasim").replace("0.1.0", env!("CARGO_PKG_VERSION")),
    );
    let identity = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false";
    upstream
        .shell(&format!(
            "git init -q && git add . && git {identity} commit -qm crate"
        ))
        .exits(0);

    let project = Project::new("world-by-git", ONE_WORLD);
    let address = format!("file://{}", upstream.path("").display()).replace(' ', "%20");
    project.append("Cargo.toml", &format!("dejasim = {{ git = {address:?} }}"));
    assert_swept(&project, "one_clock");
}

#[test]
fn tokio_is_swapped_when_a_dependency_outside_the_workspace_gains_it() {
    let helper = Project::plain("gains-tokio", "");
    let project = Project::plain("uses-gainer", "#[test] fn works() {}");
    project.append("Cargo.toml", "gains-tokio = { path = '../gains-tokio' }");
    project.dejasim("test").exits(0);

    helper.append("Cargo.toml", TOKIO);
    helper.write("src/lib.rs", "pub use tokio::runtime::Builder;");
    let source = "#[test] fn works() { gains_tokio::Builder::new_current_thread().build().unwrap().block_on(async {}) }";
    project.write("src/lib.rs", source);
    assert_swept(&project, "works");
}
