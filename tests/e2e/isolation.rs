//! Seeds replay through the CLI, also where address randomisation cannot be turned off.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;

use dejasim_tests::{Project, Run, repository};

const LEAKS: &str = r#"
    #![cfg(test)]
    mod sources;

    macro_rules! tests {
        ($group:ident: $($source:ident),*) => {
            mod $group {$(
                #[tokio::test]
                async fn $source() {
                    let millis = 1 + crate::sources::$source().await % 1_000_000_007;
                    tokio::time::sleep(std::time::Duration::from_millis(millis)).await;
                }
            )*}
        };
    }
    sources::all!(tests);
"#;

/// The library's list of leaks, as tokio tests, with the dependencies that the library tests it with.
static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::new("leaks", LEAKS);
    let manifest = include_str!("../../sim/Cargo.toml");
    let (_, dependencies) = manifest.split_once("[dev-dependencies]").unwrap();
    for line in dependencies
        .lines()
        .take_while(|line| !line.starts_with('['))
        .filter(|line| !line.starts_with("mimalloc"))
    {
        project.append("Cargo.toml", line);
    }
    project.write(
        "src/sources.rs",
        include_str!("../../sim/tests/leaks/sources.rs"),
    );
    project
});

/// Forbids `personality`, as container runtimes do.
fn with_random_addresses(mut command: Command) -> Run {
    let instruction = |code: u32, jf, k| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let filter = [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(
            libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K,
            1,
            libc::SYS_personality as u32,
        ),
        instruction(
            libc::BPF_RET | libc::BPF_K,
            0,
            libc::SECCOMP_RET_ERRNO | libc::EPERM as u32,
        ),
        instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    // SAFETY: between fork and exec this makes two system calls, whose pointers outlive them.
    unsafe {
        command.pre_exec(move || {
            let program = libc::sock_fprog {
                len: filter.len() as u16,
                filter: filter.as_ptr().cast_mut(),
            };
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            match libc::prctl(
                libc::PR_SET_SECCOMP,
                libc::SECCOMP_MODE_FILTER,
                &raw const program,
            ) {
                0 => Ok(()),
                _ => Err(std::io::Error::last_os_error()),
            }
        });
    }
    Run::of(&mut command)
}

fn fingerprints(run: &Run, test: &str) -> Vec<serde_json::Value> {
    run.line(test)["fingerprints"].as_array().unwrap().clone()
}

#[test]
fn every_source_behaves_the_same_alone_and_mid_sweep_with_random_addresses() {
    let sweep = |options: &str| {
        with_random_addresses(
            PROJECT.command(&format!("test --format json --fingerprints {options}")),
        )
    };
    let forked = sweep("--seeds 1000 --isolation fork").exits(0);
    let rewound =
        [1, 2].map(|workers| sweep(&format!("--seeds 1000 --workers {workers}")).exits(0));
    let (alone, leaky) = (
        sweep("--seed 999").exits(0),
        sweep("--seeds 20 --isolation off left_over"),
    );
    assert_eq!(forked.tests().len(), 26);
    for test in forked.tests() {
        let reference = fingerprints(&forked, &test);
        assert!(
            rewound
                .iter()
                .all(|run| fingerprints(run, &test) == reference),
            "{test}"
        );
        assert_eq!(fingerprints(&alone, &test), reference[999..], "{test}");
        assert!(
            !test.starts_with("left_over") || fingerprints(&leaky, &test) != reference[..20],
            "{test}"
        );
    }
}

const LIBRARY_TESTS: &str = r#"
    #[cfg(test)]
    fn worth_a_breakpoint() -> u64 {
        std::hint::black_box(dejasim::random::range(1..1000))
    }

    #[dejasim::test]
    async fn depends_on_an_address() {
        let address = worth_a_breakpoint as *const () as u64;
        dejasim::time::sleep(std::time::Duration::from_nanos(address)).await;
    }

    #[dejasim::test]
    async fn fails() {
        println!("printed by the test");
        assert_eq!(worth_a_breakpoint(), 0);
    }

    #[dejasim::test(max_poll_time = "1h")]
    async fn spins() {
        std::fs::write("spinning", std::fs::read_link("/proc/self").unwrap().to_str().unwrap()).unwrap();
        loop {}
    }
"#;

/// A project that uses the library under plain `cargo test`, and its test binary.
static LIBRARY: LazyLock<(Project, String)> = LazyLock::new(|| {
    let project = Project::plain("library_user", LIBRARY_TESTS);
    project.append(
        "Cargo.toml",
        &format!("dejasim = {{ path = {:?} }}", repository().join("sim")),
    );
    let built = project
        .shell("cargo test --lib --no-run --message-format json")
        .exits(0)
        .lines();
    let binary = built
        .iter()
        .find_map(|message| message["executable"].as_str())
        .unwrap()
        .to_owned();
    (project, binary)
});

fn library_test(name: &str) -> Command {
    let mut command = LIBRARY.0.program(&LIBRARY.1);
    command.args(["--exact", name]);
    command
}

#[test]
fn the_library_reports_a_test_that_depends_on_random_addresses() {
    with_random_addresses(library_test("depends_on_an_address"))
        .exits(101)
        .says("is non-deterministic")
        .says("a memory address");
}

#[test]
fn a_library_failure_shows_output_a_backtrace_and_a_command_that_replays_it() {
    let run = Run::of(
        library_test("fails")
            .env("RUST_BACKTRACE", "1")
            .env("CARGO_PKG_NAME", "library_user"),
    );
    let run = run
        .exits(101)
        .says("printed by the test")
        .says("stack backtrace")
        .never_says("run_loop");
    let fingerprint = run.stdout.split_once("fingerprint ").unwrap().1[..16].to_owned();
    let command = run
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("replay: "))
        .unwrap();
    LIBRARY.0.shell(command).exits(101).says(&fingerprint);
}

#[test]
fn a_replay_stops_at_a_breakpoint_under_a_gdb_that_is_slow() {
    let mut rustc = LIBRARY.0.program("rustc");
    rustc.args(["--edition=2024", "--crate-type=cdylib", "-oslow_ptrace.so"]);
    Run::of(rustc.arg(repository().join("tests/fixtures/slow_ptrace.rs"))).exits(0);
    let mut gdb = LIBRARY.0.program("gdb");
    gdb.env("LD_PRELOAD", "./slow_ptrace.so").args([
        "-nx",
        "-batch",
        "-ex",
        "unset environment LD_PRELOAD",
        "-ex",
        "break library_user::worth_a_breakpoint",
        "-ex",
        "run",
        "-ex",
        "backtrace 2",
        "-ex",
        "continue",
    ]);
    let run = Run::of(
        gdb.args(["--args", &LIBRARY.1, "--exact", "fails"])
            .env("DEJASIM_SEED", "5")
            .env("DEBUGINFOD_URLS", ""),
    );
    run.says("Breakpoint 1, library_user::worth_a_breakpoint")
        .says("seed 5 failed")
        .says("exited with code 0145");
}

#[test]
fn no_worker_outlives_a_test_binary_that_is_killed() {
    let mut test = library_test("spins")
        .env("DEJASIM_SEEDS", "1")
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let until = |done: &dyn Fn() -> bool| {
        while !done() {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    };
    let runner = || std::fs::read_to_string(LIBRARY.0.path("spinning")).unwrap_or_default();
    until(&|| !runner().is_empty());
    let is_running = || std::fs::read_link(format!("/proc/{}/exe", runner())).is_ok();
    assert!(is_running());
    test.kill().unwrap();
    test.wait().unwrap();
    until(&|| !is_running());
}
