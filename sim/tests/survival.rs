//! Whatever a test does, it gets a verdict with its seed, and the other tests go on.
#![cfg(sealed)]

use std::hint::black_box;
use std::sync::{Arc, Mutex};

use dejasim::time::{Duration, sleep};
use dejasim::{Failure, FailureKind, Outcome, Sim, spawn};

/// Does `harm` on about one seed in eight, and returns the failure, which must replay.
fn failure_of<F: Future<Output = ()> + 'static>(
    sim: Sim,
    outcome: Outcome,
    harm: fn() -> F,
) -> Failure {
    let sometimes = move || async move {
        if dejasim::random::range(0..8) == 0 {
            harm().await
        }
    };
    let report = sim.name("harm").sweep(sometimes).unwrap();
    assert_eq!(report.outcome, outcome, "{report}");
    assert!(
        report.seeds_run > 1 && report.failing_seed() == Some(report.seeds_run - 1),
        "{report}"
    );
    report.failure().unwrap().clone()
}

#[track_caller]
fn assert_fails<F: Future<Output = ()> + 'static>(
    sim: Sim,
    kind: FailureKind,
    words: &str,
    harm: fn() -> F,
) {
    let outcome = if kind == FailureKind::Unsupported {
        Outcome::Unsupported
    } else {
        Outcome::Failed
    };
    let failure = failure_of(sim, outcome, harm);
    assert_eq!(failure.kind, kind, "{failure}");
    assert!(failure.message.contains(words), "{failure}");
    assert!(
        failure
            .site
            .as_ref()
            .is_some_and(|site| site.contains("tests/survival.rs")),
        "{failure}"
    );
}

#[test]
fn an_abort_is_a_failure() {
    assert_fails(Sim::new(), FailureKind::Crash, "abort", || async {
        std::process::abort()
    });
}

#[test]
fn a_stack_overflow_is_a_failure() {
    fn recurse(depth: u64) -> u64 {
        if black_box(true) {
            black_box([recurse(depth + 1); 64])[0]
        } else {
            depth
        }
    }
    assert_fails(
        Sim::new(),
        FailureKind::Crash,
        "overflowed its stack",
        || async { _ = recurse(0) },
    );
}

#[test]
fn a_segfault_is_a_failure() {
    assert_fails(
        Sim::new(),
        FailureKind::Crash,
        "segmentation fault",
        || async {
            // SAFETY: it is not safe, which is the point.
            unsafe { (black_box(8) as *mut u8).write_volatile(1) }
        },
    );
}

#[test]
fn exiting_with_success_is_a_failure() {
    assert_fails(Sim::new(), FailureKind::Exit, "status 0", || async {
        std::process::exit(0)
    });
}

#[test]
fn a_panic_in_a_destructor_during_a_panic_is_a_failure() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("second");
        }
    }
    assert_fails(
        Sim::new(),
        FailureKind::Crash,
        "aborted on a panic",
        || async {
            let _bomb = Bomb;
            panic!("first");
        },
    );
}

#[test]
fn runaway_memory_is_a_failure() {
    assert_fails(
        Sim::new().option("max_memory", "64MB"),
        FailureKind::Memory,
        "64 MB",
        || async {
            loop {
                black_box(vec![1_u8; 1 << 20]).leak();
            }
        },
    );
}

#[test]
fn a_spin_inside_one_poll_is_a_failure_with_a_backtrace() {
    assert_fails(
        Sim::new().option("max_poll_time", "300ms"),
        FailureKind::Spin,
        "CPU time",
        || async { while black_box(true) {} },
    );
}

#[test]
fn a_kill_from_outside_is_a_failure() {
    let failure = failure_of(Sim::new(), Outcome::Failed, || async {
        // SAFETY: these take no pointers. `getpid` would give the simulated id.
        unsafe { libc::kill(libc::syscall(libc::SYS_gettid) as i32, libc::SIGKILL) };
    });
    assert_eq!(failure.message, "the process was killed by signal 9");
}

#[test]

fn a_std_lock_held_across_an_await_is_a_deadlock_that_names_the_line() {
    let failure = failure_of(Sim::new(), Outcome::Failed, || async {
        let lock = Arc::new(Mutex::new(()));
        let _guard = lock.lock();
        let lock = lock.clone();
        spawn(async move { drop(lock.lock()) });
        sleep(Duration::from_secs(1)).await;
    });
    assert!(
        failure.kind == FailureKind::Deadlock
            && failure.message.contains("std lock held across an await"),
        "{failure}"
    );
    assert!(
        failure.waiting[1].places[0].contains("tests/survival.rs"),
        "{failure}"
    );
}

#[test]
fn a_real_thread_is_unsupported() {
    assert_fails(
        Sim::new(),
        FailureKind::Unsupported,
        "real thread",
        || async { _ = std::thread::spawn(|| ()) },
    );
}

#[test]
fn a_real_child_process_is_unsupported() {
    assert_fails(
        Sim::new(),
        FailureKind::Unsupported,
        "real child",
        || async { _ = std::process::Command::new("true").status() },
    );
}

#[test]
fn a_real_connection_is_unsupported() {
    assert_fails(
        Sim::new(),
        FailureKind::Unsupported,
        "real socket",
        || async {
            let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
            _ = std::net::TcpStream::connect(server.local_addr().unwrap());
        },
    );
}

#[test]
fn blocking_in_the_kernel_is_unsupported() {
    assert_fails(
        Sim::new(),
        FailureKind::Unsupported,
        "real system call",
        || async {
            let (mut reader, _writer) = std::io::pipe().unwrap();
            _ = std::io::Read::read(&mut reader, &mut [0]);
        },
    );
}

/// A request to a thread that was started before the simulation.
fn ask_outside_thread() -> impl Fn() -> futures::channel::oneshot::Receiver<()> {
    let (requests, inbox) = std::sync::mpsc::channel::<futures::channel::oneshot::Sender<()>>();
    std::thread::spawn(move || inbox.iter().for_each(|reply| _ = reply.send(())));
    move || {
        let (reply, answer) = futures::channel::oneshot::channel();
        requests.send(reply).unwrap();
        answer
    }
}

#[test]
fn waiting_for_an_outside_thread_is_unsupported_and_not_a_deadlock() {
    let report = Sim::new().sweep(ask_outside_thread()).unwrap();
    assert_eq!(report.outcome, Outcome::Unsupported, "{report}");
}

#[test]
fn a_wake_up_from_outside_is_unsupported_and_not_a_pass() {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
    static WAKER: Mutex<Option<std::task::Waker>> = Mutex::new(None);
    static WOKEN: AtomicBool = AtomicBool::new(false);
    std::thread::spawn(|| {
        while WAKER
            .lock()
            .unwrap()
            .take()
            .map(std::task::Waker::wake)
            .is_none()
        {
            std::thread::yield_now();
        }
        WOKEN.store(true, SeqCst);
    });
    let run = Sim::new().run_seed(0, || {
        std::future::poll_fn(|cx| {
            *WAKER.lock().unwrap() = Some(cx.waker().clone());
            while !WOKEN.load(SeqCst) {
                std::hint::spin_loop();
            }
            std::task::Poll::Ready(())
        })
    });
    assert_eq!(run.failure.unwrap().kind, FailureKind::Unsupported);
}
