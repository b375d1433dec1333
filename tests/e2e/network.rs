//! Sockets, child processes and signals through tokio's API.

use dejasim_tests::{Project, Run, repository};

const CONTRACT: &str = include_str!("../fixtures/socket_contract.rs");

#[test]
fn one_contract_holds_on_real_loopback_sockets_and_on_simulated_ones() {
    let project = Project::new("socket-contract", CONTRACT);
    let passed = format!("{} passed", CONTRACT.matches("test]\n").count());
    Run::of(project.program("cargo").args(["test", "--lib"]))
        .exits(0)
        .says(&passed);
    project.dejasim("test --seeds 30").exits(0).says(&passed);
}

#[test]
fn registered_programs_run_and_faults_reach_a_duplex() {
    let project = Project::new("programs", include_str!("../fixtures/programs.rs"));
    let net = repository().join("net");
    project.append(
        "Cargo.toml",
        &format!("libc = \"0.2\"\ndejasim-net = {{ path = {net:?} }}"),
    );

    let run = project
        .dejasim("test --format json")
        .exits(3)
        .says("6 passed");
    assert_eq!(
        run.line("runs_a_program_that_is_not_registered")["outcome"],
        "unsupported"
    );
    assert!(!project.path("left.sock").exists());

    project
        .dejasim("test --faults trusts_one_read")
        .exits(1)
        .says("cut to");
    project.dejasim("test --faults one_childs_output").exits(0);
}
