//! What a child process runs.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::process::ExitCode;
use std::rc::Rc;

use dejasim::ext::{self, Site};

use crate::Latency;

/// Makes `name` a program for the rest of this run. It is short for `Program::new(name).register(main)`.
#[track_caller]
pub fn register<F: Future<Output: Exit> + 'static>(
    name: &str,
    main: impl Fn(Process) -> F + 'static,
) {
    Program::new(name).register(main);
}

/// Describes a program.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until `register` is called"]
pub struct Program {
    name: String,
    startup: Latency,
}

/// The exit code, and the words of an error.
pub(super) type Ending = (u8, Option<String>);

type Running = Pin<Box<dyn Future<Output = Ending>>>;

pub(super) struct Registered {
    pub name: String,
    pub startup: Latency,
    pub site: Site,
    pub main: Box<dyn Fn(Process) -> Running>,
}

#[derive(Default)]
struct Registry(RefCell<BTreeMap<OsString, Rc<Registered>>>);

impl Program {
    /// A program that a command finds by this name, or by a path that ends in it.
    pub fn new(name: &str) -> Program {
        Program {
            name: name.into(),
            startup: Latency::ZERO,
        }
    }

    /// Sets the time from the spawn until `main` begins. A signal in that time finds no handler.
    #[track_caller]
    pub fn startup(self, time: impl Into<Latency>) -> Program {
        Program {
            startup: time.into(),
            ..self
        }
    }

    /// Gives it its `main`. When that returns, the process's other tasks are dropped. If it panics
    /// the exit code is 101, and the test fails unless the parent waits for that status.
    #[track_caller]
    pub fn register<F: Future<Output: Exit> + 'static>(
        self,
        main: impl Fn(Process) -> F + 'static,
    ) {
        let Program { name, startup } = self;
        let registry = ext::world_local::<Registry>()
            .expect("a program was registered outside a simulation; register it inside the test");
        let main = Box::new(move |process| {
            let running = main(process);
            Box::pin(async { running.await.into_exit() }) as Running
        });
        let program = Rc::new(Registered {
            name: name.clone(),
            startup,
            site: Location::caller(),
            main,
        });
        let _replaced = registry.0.borrow_mut().insert(name.into(), program);
    }
}

#[track_caller]
pub(super) fn find(program: &OsStr) -> Rc<Registered> {
    let names = [Some(program), Path::new(program).file_name()];
    let found = ext::world_local::<Registry>().and_then(|registry| {
        names
            .iter()
            .find_map(|name| registry.0.borrow().get((*name)?).cloned())
    });
    match found {
        Some(found) => found,
        None => ext::unsupported(format!(
            "the program {program:?} is not registered, and no seed decides what a real child process does; give it a body with dejasim_net::process::register"
        )),
    }
}

/// What a program's `main` may return: `()`, an exit code, or a `Result` of one.
pub trait Exit {
    /// The exit code, and what to write to stderr.
    fn into_exit(self) -> (u8, Option<String>);
}

impl Exit for () {
    fn into_exit(self) -> Ending {
        (0, None)
    }
}

impl Exit for i32 {
    fn into_exit(self) -> Ending {
        (self as u8, None)
    }
}

impl Exit for ExitCode {
    fn into_exit(self) -> Ending {
        (
            (0..=u8::MAX)
                .find(|&code| ExitCode::from(code) == self)
                .unwrap_or(1),
            None,
        )
    }
}

impl<T: Exit, E: fmt::Debug> Exit for Result<T, E> {
    fn into_exit(self) -> Ending {
        self.map_or_else(
            |error| (1, Some(format!("Error: {error:?}\n"))),
            T::into_exit,
        )
    }
}

/// What a program was started with. `std::env` still describes the test's own process.
#[derive(Clone, Debug)]
pub struct Process {
    pub(super) id: u32,
    pub(super) args: Vec<String>,
    pub(super) changed_variables: BTreeMap<OsString, Option<OsString>>,
    pub(super) inherits_variables: bool,
    pub(super) current_dir: Option<PathBuf>,
}

impl Process {
    /// The id that its parent sees.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Its arguments, without the program's name. What is not UTF-8 is replaced.
    pub fn args(&self) -> &[String] {
        &self.args
    }

    /// One of its environment variables.
    pub fn var(&self, name: &str) -> Option<String> {
        let value = match self.changed_variables.get(OsStr::new(name)) {
            Some(value) => value.clone(),
            None => std::env::var_os(name).filter(|_| self.inherits_variables),
        };
        Some(value?.to_string_lossy().into_owned())
    }

    /// The working directory that the command asked for, if it did.
    pub fn current_dir(&self) -> Option<&Path> {
        self.current_dir.as_deref()
    }
}
