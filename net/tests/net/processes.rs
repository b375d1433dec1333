use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use dejasim::time::{Instant, sleep};
use dejasim::{FailureKind, Sim};
use dejasim_net::process::{self, Child, Process, Program, Signals};
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};
use libc::{SIGINT, SIGKILL, SIGTERM};

use crate::{MS, SECOND};

fn start(command: &mut Command) -> Child {
    process::spawn(
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped()),
    )
    .unwrap()
}

async fn text(pipe: &mut Option<dejasim_net::Pipe>) -> String {
    let mut text = String::new();
    pipe.take()
        .unwrap()
        .read_to_string(&mut text)
        .await
        .unwrap();
    text
}

#[dejasim::test]
async fn a_program_gets_its_arguments_variables_and_input_after_its_start_up() {
    Program::new("tag")
        .startup(2 * SECOND)
        .register(|process: Process| async move {
            let tag = format!(
                "{:?} {:?} {:?} ",
                process.args(),
                process.var("MODE"),
                process.var("PATH")
            );
            process::stdout().write_all(tag.as_bytes()).await?;
            futures::io::copy(process::stdin(), &mut process::stdout())
                .await
                .map(|_| 3)
        });
    let (begun, mut child) = (
        Instant::now(),
        start(
            Command::new("/bin/tag")
                .arg("-v")
                .env_clear()
                .env("MODE", "fast"),
        ),
    );
    child
        .stdin
        .take()
        .unwrap()
        .write_all(b"input")
        .await
        .unwrap();
    assert_eq!(
        text(&mut child.stdout).await,
        r#"["-v"] Some("fast") None input"#
    );
    assert_eq!(child.wait().await.unwrap().code(), Some(3));
    assert_eq!((begun.elapsed(), child.id()), (2 * SECOND, None));
}

#[dejasim::test]
async fn an_error_from_main_is_code_1_and_goes_to_stderr() {
    process::register("fail", |_| async { Err::<(), _>("no config") });
    let mut child = start(&mut Command::new("fail"));
    assert_eq!(text(&mut child.stderr).await, "Error: \"no config\"\n");
    assert_eq!(child.wait().await.unwrap().code(), Some(1));
}

fn start_panicking() -> Child {
    process::register("broken", |_| async { panic!("oops") as () });
    start(&mut Command::new("broken"))
}

#[dejasim::test]
async fn a_panic_is_code_101_to_a_parent_that_waits() {
    assert_eq!(start_panicking().wait().await.unwrap().code(), Some(101));
}

#[dejasim::test]
#[should_panic(expected = "oops")]
async fn a_panic_fails_a_test_that_never_looks() {
    start_panicking();
    sleep(SECOND).await;
}

#[dejasim::test]
async fn a_kill_drops_every_task_and_lets_none_write() {
    struct Polite;
    impl Drop for Polite {
        fn drop(&mut self) {
            process::stdout().write_all(b"bye").now_or_never();
        }
    }
    process::register("daemon", |_| {
        dejasim::spawn(async {
            let _held = (
                Polite,
                dejasim_net::TcpListener::bind("127.0.0.1:80").unwrap(),
            );
            std::future::pending::<()>().await
        })
    });
    let mut child = start(&mut Command::new("daemon"));
    sleep(MS).await;
    child.kill();
    assert_eq!(child.wait().await.unwrap().signal(), Some(SIGKILL));
    assert_eq!(text(&mut child.stdout).await, "");
    dejasim_net::TcpListener::bind("127.0.0.1:80").unwrap();
}

#[dejasim::test]
async fn a_signal_ends_a_child_unless_its_handler_is_in_place() {
    Program::new("server")
        .startup(SECOND)
        .register(|_| async { Signals::new(SIGTERM).unwrap().next().await });
    let (mut early, mut late) = (
        start(&mut Command::new("server")),
        start(&mut Command::new("server")),
    );
    early.signal(SIGTERM);
    sleep(2 * SECOND).await;
    assert!(late.try_wait().unwrap().is_none());
    late.signal(SIGTERM);
    assert_eq!(early.wait().await.unwrap().signal(), Some(SIGTERM));
    assert!(late.wait().await.unwrap().success());
}

#[test]
fn a_signal_that_the_test_does_not_handle_fails_it() {
    let run = Sim::new().run_seed(1, || async {
        process::raise(SIGINT);
        sleep(MS).await;
    });
    assert!(run.failure.unwrap().message.contains("ended by signal 2"));
}

#[test]
fn a_program_that_is_not_registered_is_unsupported() {
    let failure = Sim::new()
        .run_seed(1, || async {
            _ = start(&mut Command::new("not-registered"))
        })
        .failure
        .unwrap();
    assert_eq!(failure.kind, FailureKind::Unsupported);
    assert!(
        failure
            .message
            .contains("\"not-registered\" is not registered")
    );
}

#[cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
#[dejasim::test]
async fn what_a_child_writes_through_std_goes_into_its_pipe() {
    process::register("chatty", |_| async {
        std::io::Write::write_all(&mut std::io::stdout(), b"debug\n")
    });
    assert_eq!(
        text(&mut start(&mut Command::new("chatty")).stdout).await,
        "debug\n"
    );
}

#[test]
fn the_end_of_a_child_wakes_only_those_who_wait_for_it() {
    const CHILDREN: u32 = 200;
    let run = dejasim::Sim::new().run_seed(0, || async {
        process::register("nap", |process: Process| {
            sleep(MS * process.args()[0].parse().unwrap())
        });
        let waits = (1..=CHILDREN).map(|length| {
            let mut child = process::spawn(Command::new("nap").arg(length.to_string())).unwrap();
            dejasim::spawn(async move { child.wait().await.unwrap() })
        });
        futures::future::try_join_all(waits).await.map(drop)
    });
    let steps = run.unwrap().steps;
    assert!(steps < 10 * CHILDREN as u64, "{steps} steps");
}

#[dejasim::test]
async fn others_are_heard_while_the_destructor_of_a_killed_child_blocks() {
    struct Slow;
    impl Drop for Slow {
        fn drop(&mut self) {
            dejasim::ext::block_on(sleep(10 * MS));
        }
    }
    process::register("slow", |_| async {
        let _slow = Slow;
        std::future::pending::<()>().await
    });
    let child = start(&mut Command::new("slow"));
    sleep(SECOND).await;
    let (mut near, mut far) = dejasim_net::pipe(8);
    dejasim::spawn(async move {
        sleep(MS).await;
        near.write_all(b"x").await.unwrap();
    });
    child.signal(SIGKILL);
    far.read_exact(&mut [0]).await.unwrap();
}
