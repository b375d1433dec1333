//! A worker process at work: it forks a runner, and another whenever that one ends.
//!
//! The worker itself allocates nothing once it serves, so every runner starts from the same state.

use std::ffi::c_int;
use std::io::Write as _;
use std::rc::Rc;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::mailbox::{self, Mailbox};
use super::{
    crash, debugger, heap, image, kernel, stacks, stand_ins, startup, thread_locals, trap,
};
use crate::report::record::{Verdict, pad};
use crate::report::site::START_OF_MAIN;
use crate::report::{EventKind, Failure, FailureKind, Fingerprint, logs};
use crate::sweep::job::{Job, Plan, Test, run_seed};
use crate::sweep::runner::run_here;
use crate::world::panics;

/// The first thing that a worker is sent, as JSON after its length.
#[derive(Clone, Serialize, Deserialize)]
pub struct Greeting {
    /// The results of the sweeps that the test makes before this one.
    pub journal: Vec<String>,
    pub thread_name: Option<String>,
    pub heap_size: u64,
    pub always_fork: bool,
    pub under_debugger: bool,
}

/// As text, like all the engine's JSON: reading bytes would compile each parser a second time.
fn parse<T: DeserializeOwned>(json: &[u8]) -> T {
    serde_json::from_str(&String::from_utf8_lossy(json)).expect("it comes from the same binary")
}

fn greeting() -> &'static Greeting {
    static GREETING: OnceLock<Greeting> = OnceLock::new();
    GREETING.get_or_init(|| {
        let read = |length: usize| {
            let mut bytes = vec![0_u8; length];
            // SAFETY: the buffer has that length.
            if !unsafe {
                kernel::transfer(
                    libc::SYS_read,
                    startup::CHANNEL.load(Relaxed),
                    bytes.as_mut_ptr().cast(),
                    length,
                )
            } {
                kernel::exit(1);
            }
            bytes
        };
        let length = usize::from_le_bytes(read(8).try_into().expect("eight bytes were read"));
        parse(&read(length))
    })
}

/// In a worker, returns the result of an earlier sweep, or serves this one and never returns.
pub(crate) fn serve_or_recall(test: &Test, earlier_sweeps: usize) -> Option<String> {
    startup::is_worker().then(|| {
        greeting()
            .journal
            .get(earlier_sweeps)
            .cloned()
            .unwrap_or_else(|| serve(test.clone()))
    })
}

pub fn serve_whole_program(main: fn()) -> ! {
    let name = greeting().thread_name.clone().unwrap_or_default();
    serve(Test {
        name,
        site: START_OF_MAIN,
        body: Test::body(move || async move {
            // Synchronous code has no poll that would refill a budget.
            crate::ext::with_budget(|budget| *budget = u32::MAX);
            main()
        }),
        should_panic: None,
        strategy: None,
    })
}

/// Moves to a new thread, whose locals (std's hash keys among them) have never been used.
fn serve(test: Test) -> ! {
    panics::install_hook();
    startup::HOLD_NEXT_THREAD.store(true, Relaxed);
    let thread = std::thread::Builder::new().name(
        greeting()
            .thread_name
            .clone()
            .unwrap_or_else(|| "main".into()),
    );
    let started = thread.spawn(move || {
        _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| supervise(&test)));
        kernel::exit(1)
    });
    started.expect("a worker cannot start its thread");
    loop {
        std::thread::park();
    }
}

fn supervise(test: &Test) -> ! {
    let greeting = greeting();
    stand_ins::resolve_all();
    stacks::forget_spare();
    thread_locals::forget_spare();
    // The instruction behind this traps in a virtual machine, and costs more than a whole seed.
    _ = std::arch::is_x86_feature_detected!("avx2");
    _ = std::io::stdout().flush();
    startup::UNDER_DEBUGGER.store(greeting.under_debugger, Relaxed);
    if !greeting.under_debugger {
        let spare_stack = crash::prepare().expect("a worker cannot map its spare stack");
        kernel::handle_signal(libc::SIGTERM, Some(on_cancel), false);
        image::survey(&[spare_stack]);
    }
    assert!(
        heap::reserve(greeting.heap_size as usize),
        "a worker cannot map its heap; lower the option `max_memory`"
    );
    let mailbox = mailbox::create().expect("a worker cannot map its mailbox");
    if greeting.under_debugger {
        run_for_debugger(test, mailbox);
    }
    while !mailbox.cancelled.get() {
        let mut status: c_int = 0;
        // SAFETY: every other thread is parked, and glibc's own fork would run handlers that make
        // the child differ from the image. `status` outlives the wait.
        unsafe {
            let worker = kernel::call(libc::SYS_getpid, []);
            let runner = kernel::call(libc::SYS_fork, []);
            if runner == 0 {
                kernel::die_with_parent();
                if kernel::call(libc::SYS_getppid, []) == worker {
                    run_seeds(test, mailbox, greeting.always_fork);
                }
                kernel::exit(0);
            }
            assert!(runner > 0, "a worker cannot fork");
            mailbox.runner.store(runner as i32, Relaxed);
            if mailbox.cancelled.get() {
                stop_runner(mailbox);
            }
            kernel::call(
                libc::SYS_wait4,
                [runner as usize, &raw mut status as usize, 0, 0],
            );
            mailbox.runner.store(0, Relaxed);
        }
        if mailbox.running.get() && !mailbox.cancelled.get() {
            report_silent_death(mailbox, status);
        } else if status != 0 {
            break;
        }
    }
    kernel::exit(0)
}

extern "C-unwind" fn on_cancel(_: c_int, _: &libc::siginfo_t, _: &mut libc::ucontext_t) {
    let Some(mailbox) = mailbox::get() else {
        kernel::exit(0)
    };
    mailbox.cancelled.set(true);
    stop_runner(mailbox);
}

/// A seed that uses real files is left to finish, so that it tidies them away.
fn stop_runner(mailbox: &Mailbox) {
    // Read once. The supervising thread clears it at any moment, and 0 means the whole process group.
    let runner = mailbox.runner.load(Relaxed);
    if runner != 0 && !(mailbox.running.get() && mailbox.uses_files.get()) {
        // SAFETY: it takes no pointer, and the id is that of our child.
        unsafe { kernel::call(libc::SYS_kill, [runner as usize, libc::SIGKILL as usize]) };
    }
}

fn report_silent_death(mailbox: &Mailbox, status: c_int) {
    let message = match libc::WIFSIGNALED(status) {
        true => format!(
            "the process was killed by signal {}",
            libc::WTERMSIG(status)
        ),
        false => format!(
            "the process ended with status {}",
            libc::WEXITSTATUS(status)
        ),
    };
    pad(&|bytes| mailbox.write(bytes));
    let failure = Some(Failure::new(FailureKind::Crash, message));
    mailbox.deliver(&Verdict {
        seed: mailbox.seed(),
        fingerprint: Fingerprint(status as u64),
        steps: 0,
        time: 0,
        failure,
    });
}

/// The runner. It returns when a seed cannot be rewound, or there is no more work.
fn run_seeds(test: &Test, mailbox: &'static Mailbox, always_fork: bool) {
    mailbox.stacks_mapped.set(0);
    mailbox.heap_touched_until.set(0);
    mailbox.watch.take();
    mailbox.uses_files.set(false);
    kernel::handle_signal(libc::SIGTERM, None, false);
    crash::start_watchdog();
    // Protecting memory is wasted on a test whose seeds mostly cannot be rewound.
    let worthwhile =
        !always_fork && mailbox.seeds_forked.get() * 2 <= mailbox.seeds_begun.get() + 4;
    mailbox.tainted.set(false);
    if !(trap::arm() && worthwhile && image::protect()) {
        image::taint();
    }
    while !mailbox.cancelled.get() {
        let Some(job) = mailbox.await_job() else {
            return mailbox.cancelled.set(true);
        };
        mailbox.seeds_begun.set(mailbox.seeds_begun.get() + 1);
        mailbox.running.set(true);
        run_one(test, &job, mailbox);
        if mailbox.tainted.get() {
            return;
        }
        mailbox
            .heap_touched_until
            .set(mailbox.heap_touched_until.get().max(heap::used_until()));
        // SAFETY: the seed is not tainted, and this frame holds nothing that it made.
        unsafe { image::rewind() };
    }
}

fn plan(mailbox: &Mailbox) -> Plan {
    match mailbox.plan() {
        [] => Plan::default(),
        json => parse(json),
    }
}

/// Never inlined, so that the compiler carries no value of a static across a rewind.
#[inline(never)]
fn run_one(test: &Test, job: &Job, mailbox: &'static Mailbox) {
    if job.recording.has(EventKind::Log) {
        _ = tracing_core::dispatcher::set_global_default(logs::dispatch());
    }
    heap::set_active(true);
    let mut verdict = run_seed(
        test,
        job,
        &plan(mailbox),
        mailbox.seed(),
        Rc::new(|bytes| mailbox.write(bytes)),
    );
    heap::set_active(false);
    if let Some(failure) = verdict
        .failure
        .as_mut()
        .filter(|_| startup::OTHER_THREADS.load(Relaxed) > 0)
    {
        blame_other_threads(failure);
    }
    mailbox.deliver(&verdict);
}

/// A thread from before the sweep is not in the runner, so whatever waits for it waits for ever.
fn blame_other_threads(failure: &mut Failure) {
    if matches!(
        failure.kind,
        FailureKind::Deadlock | FailureKind::StepLimit | FailureKind::TimeLimit
    ) {
        failure.kind = FailureKind::Unsupported;
        failure.message = "the test hangs, and may be waiting for a real thread that was started before the simulation and cannot wake it; do that thread's work in a task, or in spawn_blocking".into();
    }
}

/// Runs the first job's first seed in this very process, so that breakpoints are hit.
fn run_for_debugger(test: &Test, mailbox: &'static Mailbox) -> ! {
    let job = mailbox.await_job().expect("the job follows the greeting");
    let job = Job {
        recording: crate::report::record::Recording::of(&[EventKind::Output]),
        ..job
    };
    let run = run_here(|sink| {
        heap::set_active(true);
        let side_sink = Rc::new(move |bytes: &[u8]| heap::on_the_side_heap(|| sink(bytes)));
        let verdict = run_seed(test, &job, &plan(mailbox), job.first_seed, side_sink);
        heap::set_active(false);
        verdict
    });
    eprint!("{run}");
    debugger::await_other_threads();
    kernel::exit(if run.failure.is_some() { 101 } else { 0 })
}
