//! Starting worker processes, and talking to them, from the test's own process.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;

use super::mailbox::{Envelope, MAX_PLAN_SIZE};
use super::worker::Greeting;
use super::{debugger, startup, trap};
use crate::isolation::Entry;
use crate::report::Run;
use crate::report::read::read_run;
use crate::sweep::job::{Job, Plan};
use crate::sweep::runner::Runner;
use crate::sweep::{Error, Isolation, Options};

/// How much of what a worker printed is shown when it could not start.
const SHOWN_OUTPUT: u64 = 4096;

/// How to start a worker for one sweep.
#[derive(Clone)]
pub(crate) struct Launch {
    role: &'static str,
    arguments: Vec<OsString>,
    greeting: Greeting,
    /// Takes what workers print before they serve, and is the file that they lock.
    output: Arc<File>,
}

impl Launch {
    /// The same for runs with another `max_memory`, since a worker maps its heap once.
    pub fn with_heap(&self, heap_size: u64) -> Launch {
        let mut launch = self.clone();
        launch.greeting.heap_size = heap_size;
        launch
    }

    /// Without the trap, seeds that use real files could not be made to take turns.
    pub fn allows_parallel_seeds(&self) -> bool {
        !self.greeting.under_debugger && trap::is_available()
    }
}

fn failed(doing: &str) -> impl Fn(io::Error) -> Error {
    move |error| Error::Worker(format!("cannot {doing}: {error}"))
}

fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and a descriptor that is returned is new and so ours.
    match unsafe { libc::memfd_create(c"dejasim".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: as above.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

pub(crate) fn launch(
    entry: Entry,
    options: &Options,
    test: Option<String>,
    journal: Vec<String>,
) -> Result<Option<Launch>, Error> {
    if entry == Entry::Sweep && matches!(options.isolation, Isolation::Thread | Isolation::Off) {
        return Ok(None);
    }
    let own_arguments = || std::env::args_os().skip(1).collect();
    let only = |test: &str| {
        [
            "--exact",
            "--nocapture",
            "--include-ignored",
            "--test-threads=1",
            test,
        ]
        .map(OsString::from)
        .to_vec()
    };
    let (role, arguments) = match (entry, &test) {
        (Entry::Main, Some(test)) if std::env::args_os().any(|argument| argument == **test) => {
            (startup::AROUND_MAIN, only(test))
        }
        (Entry::Main, _) => (startup::AROUND_MAIN, own_arguments()),
        (Entry::Sweep, Some(test)) => (startup::IN_TEST, only(test)),
        (Entry::Sweep, None) if std::thread::current().name().is_some() => {
            (startup::IN_PROGRAM, own_arguments())
        }
        (Entry::Sweep, None) => {
            return Err(Error::Worker("a worker process cannot reach a sweep on a spawned thread; start it on the test's own thread, or choose Isolation::Thread".into()));
        }
    };
    let greeting = Greeting {
        journal,
        thread_name: test,
        heap_size: options.settings.max_memory,
        always_fork: options.isolation == Isolation::Fork,
        under_debugger: options.seed.is_some() && debugger::is_attached(),
    };
    Ok(Some(Launch {
        role,
        arguments,
        greeting,
        output: Arc::new(memory_file().map_err(failed("make a file for the workers' output"))?),
    }))
}

impl Launch {
    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .args(&self.arguments)
            .arg0(std::env::args_os().next().unwrap_or_default());
        // Options travel with each job, so that a replay's process looks just like a sweep's.
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_bytes().starts_with(b"DEJASIM_"))
        {
            command.env_remove(name);
        }
        if self.role == startup::AROUND_MAIN {
            // libtest would read the terminal's files in each seed, and seeds with files take turns.
            command.env_remove("TERM");
        }
        command.env(
            OsStr::from_bytes(startup::WORKER_VARIABLE.to_bytes()),
            self.role,
        );
        command
    }

    fn greet(&self, mut channel: impl Write) -> io::Result<()> {
        let json = serde_json::to_vec(&self.greeting)?;
        channel.write_all(&json.len().to_le_bytes())?;
        channel.write_all(&json)
    }

    fn spawn(&self) -> io::Result<WorkerProcess> {
        let (ours, theirs) = UnixStream::pair()?;
        // This name still leads to the running binary after a rebuild has replaced its file.
        let mut command = self.command(Path::new("/proc/self/exe"));
        command
            .stdin(OwnedFd::from(theirs))
            .stdout(self.output.try_clone()?)
            .stderr(self.output.try_clone()?);
        let child = without_address_randomisation(|| command.spawn())?;
        drop(command);
        let worker = WorkerProcess {
            child,
            channel: BufReader::with_capacity(64 << 10, ours),
            output: self.output.try_clone()?,
            forks: false,
        };
        // A worker that has gone is reported by its first job.
        _ = self.greet(worker.channel.get_ref());
        Ok(worker)
    }
}

/// The setting belongs to this thread, and a child inherits it. Containers may forbid the change.
fn without_address_randomisation<R>(start: impl FnOnce() -> R) -> R {
    const QUERY: libc::c_ulong = 0xffff_ffff;
    // SAFETY: these take no pointers.
    unsafe {
        let before = libc::personality(QUERY);
        let changed =
            before != -1 && libc::personality((before | libc::ADDR_NO_RANDOMIZE) as _) != -1;
        let result = start();
        if changed {
            libc::personality(before as _);
        }
        result
    }
}

pub(crate) fn start_worker(launch: &Launch) -> Result<Box<dyn Runner>, Error> {
    if launch.greeting.under_debugger {
        let channel = memory_file()
            .and_then(|file| launch.greet(&file).map(|()| file))
            .map_err(failed("prepare the run"))?;
        return Ok(Box::new(Debuggee {
            command: launch.command(&std::env::current_exe().map_err(failed("find this binary"))?),
            channel,
        }));
    }
    Ok(Box::new(
        launch.spawn().map_err(failed("start a worker process"))?,
    ))
}

fn send_job(mut channel: impl Write, descriptor: i32, job: &Job, plan: &Plan) -> io::Result<()> {
    let plan = if *plan == Plan::default() {
        Vec::new()
    } else {
        serde_json::to_vec(plan)?
    };
    if plan.len() > MAX_PLAN_SIZE {
        return Err(io::Error::other(
            "the run has too many deviations to replay",
        ));
    }
    if !(Envelope {
        job: *job,
        plan_size: plan.len(),
    })
    .send(descriptor)
    {
        return Err(io::ErrorKind::BrokenPipe.into());
    }
    channel.write_all(&plan)
}

struct WorkerProcess {
    child: Child,
    channel: BufReader<UnixStream>,
    output: File,
    forks: bool,
}

impl WorkerProcess {
    fn exchange(&mut self, job: &Job, plan: &Plan, each: &mut dyn FnMut(Run)) -> io::Result<()> {
        send_job(
            self.channel.get_ref(),
            self.channel.get_ref().as_raw_fd(),
            job,
            plan,
        )?;
        for _ in 0..job.seeds {
            let run = read_run(&mut self.channel)?;
            let last = job.stop_at_failure && run.failure.is_some();
            each(run);
            if last {
                break;
            }
        }
        let mut forks = [0];
        self.channel.read_exact(&mut forks)?;
        self.forks = forks[0] != 0;
        Ok(())
    }

    fn last_output(&self) -> io::Result<String> {
        let length = self.output.metadata()?.len();
        let mut tail = vec![0; length.min(SHOWN_OUTPUT) as usize];
        self.output
            .read_exact_at(&mut tail, length.saturating_sub(SHOWN_OUTPUT))?;
        Ok(String::from_utf8_lossy(&tail).into_owned())
    }
}

impl Runner for WorkerProcess {
    fn run_each(&mut self, job: &Job, plan: &Plan, each: &mut dyn FnMut(Run)) -> Result<(), Error> {
        self.exchange(job, plan, each).map_err(|error| {
            let output = self.last_output().unwrap_or_default();
            Error::Worker(format!("a worker process stopped answering ({error}). A worker runs the test again up to its sweep, so the code before that must do the same each time. It printed:\n{output}"))
        })
    }

    fn isolation(&self) -> Isolation {
        if self.forks {
            Isolation::Fork
        } else {
            Isolation::Rewind
        }
    }

    fn canceller(&self) -> Box<dyn Fn() + Send> {
        let worker = self.child.id() as libc::pid_t;
        // SAFETY: it takes no pointer, and the id stays our child's until the drop waits for it.
        Box::new(move || _ = unsafe { libc::kill(worker, libc::SIGTERM) })
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        _ = self.channel.get_ref().shutdown(std::net::Shutdown::Both);
        self.canceller()();
        _ = self.child.wait();
    }
}

/// Becomes the worker, since a debugger follows an exec but not a fork.
struct Debuggee {
    command: Command,
    channel: File,
}

impl Runner for Debuggee {
    fn run_each(&mut self, job: &Job, plan: &Plan, _: &mut dyn FnMut(Run)) -> Result<(), Error> {
        let sent = send_job(&self.channel, self.channel.as_raw_fd(), job, plan)
            .and_then(|()| self.channel.rewind());
        debugger::await_other_threads();
        let error = sent
            .and_then(|()| self.channel.try_clone())
            .map(|channel| self.command.stdin(channel).exec());
        Err(failed("start the run under the debugger")(
            error.unwrap_or_else(|error| error),
        ))
    }

    fn isolation(&self) -> Isolation {
        Isolation::Fork
    }
}
