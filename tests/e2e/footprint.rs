//! The command leaves the project as it was, and nothing running.

use std::collections::BTreeMap;
use std::io::Read;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::SystemTime;
use std::{fs, thread};

use dejasim_tests::{Project, Run};

use crate::SLEEPS_FOR_A_YEAR;

/// Every file of the project outside `target/dejasim`, with its contents and time stamp.
fn snapshot(project: &Project) -> BTreeMap<PathBuf, (Vec<u8>, SystemTime)> {
    let entries = walkdir::WalkDir::new(project.path("")).into_iter();
    let entries = entries.filter_entry(|entry| !entry.path().ends_with("target/dejasim"));
    let files = entries
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file());
    let state = |file: walkdir::DirEntry| {
        let modified = file.metadata().unwrap().modified().unwrap();
        (
            file.path().to_owned(),
            (fs::read(file.path()).unwrap(), modified),
        )
    };
    files.map(state).collect()
}

#[test]
fn two_runs_at_once_leave_manifest_and_lock_file_alone() {
    let project = Project::new("side-by-side", SLEEPS_FOR_A_YEAR);
    let before = snapshot(&project);
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| project.dejasim("test").exits(0));
        }
    });
    assert!(snapshot(&project) == before);
}

#[test]
fn the_normal_build_cache_is_left_alone() {
    let project = Project::plain("own-cache", "#[test] fn works() {}");
    project
        .shell("env -u CARGO_TARGET_DIR cargo test --lib")
        .exits(0);
    let before = snapshot(&project);
    Run::of(project.command("test").env_remove("CARGO_TARGET_DIR")).exits(0);
    assert!(project.path("target/dejasim/build").exists());
    assert!(snapshot(&project) == before);
}

#[test]
fn a_project_without_a_lock_file_is_not_given_one() {
    let project = Project::plain("unlocked", "#[test] fn works() {}");
    fs::remove_file(project.path("Cargo.lock")).unwrap();
    project.dejasim("test").exits(0);
    project.dejasim("test --locked").exits(2).says("--locked");
    assert!(!project.path("Cargo.lock").exists());
}

#[test]
fn locked_refuses_a_stale_lock_file_and_takes_a_fresh_one_offline() {
    let project = Project::new("locked", SLEEPS_FOR_A_YEAR);
    project.dejasim("test").exits(0);
    project.dejasim("test --locked").exits(2).says("--locked");
    project.shell("cargo update --workspace").exits(0);
    project
        .dejasim("test --frozen")
        .exits(0)
        .never_says("Compiling");
}

#[test]
fn nothing_outlives_a_killed_command_and_the_next_run_works() {
    // The test hands its end of a socket to a child, so the socket closes only once both are dead.
    let source = r#"
        #[test]
        fn waits() {
            let Ok(address) = std::env::var("SOCKET") else { return };
            let mut socket = std::os::unix::net::UnixStream::connect(address).unwrap();
            let shared = std::os::fd::OwnedFd::from(socket.try_clone().unwrap());
            let mut child = std::process::Command::new("cat").stdin(shared).spawn().unwrap();
            std::io::Write::write_all(&mut socket, b"!").unwrap();
            child.wait().unwrap();
        }"#;
    let project = Project::plain("killed", source);
    let before = snapshot(&project);
    let folder = tempfile::tempdir().unwrap();
    for signal in ["INT", "KILL"] {
        let address = folder.path().join(signal);
        let listener = UnixListener::bind(&address).unwrap();
        let mut command = project.command("test");
        let mut cli = command
            .env("SOCKET", address)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (mut socket, _) = listener.accept().unwrap();
        socket.read_exact(&mut [0]).unwrap();

        project
            .shell(&format!("kill -s {signal} {}", cli.id()))
            .exits(0);
        assert!(!cli.wait().unwrap().success());
        socket
            .set_read_timeout(Some(std::time::Duration::from_secs(120)))
            .unwrap();
        assert_eq!(
            socket.read(&mut [0]).expect("the test and its child end"),
            0
        );
    }
    assert!(snapshot(&project) == before);
    project.dejasim("test").exits(0);
}
