//! The way from a verb's arguments to tests that are ready to run.
//!
//! A verb checks its arguments ([`SweepArgs::request`]), builds ([`Session::build`]), and picks
//! tests ([`Session::plan`] or [`Session::case`]). It then runs one with [`Case::run`], or all with
//! [`crate::schedule::run_all`].

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Args;

use crate::build::{self, Binary};
use crate::cargo::CargoArgs;
use crate::config::{Config, Skip};
use crate::options::Overrides;
use crate::output::Format;
use crate::project::Project;
use crate::run::Case;
use crate::select::{self, Filter, FilterArgs, Test};
use crate::shell;

/// The arguments of every verb that sweeps tests.
#[derive(Args)]
pub struct SweepArgs {
    /// With `json`, one object a line on stdout, and all text on stderr
    #[arg(
        long,
        value_enum,
        default_value_t,
        ignore_case = true,
        overrides_with = "format"
    )]
    pub format: Format,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    options: Overrides,
    #[command(flatten)]
    pub cargo: CargoArgs,
}

impl SweepArgs {
    /// Checks what clap could not, so that a mistake costs no build.
    pub fn request(&self) -> Result<Request> {
        let mut filter = self.filter.parse();
        filter.quiet |= self.cargo.quiet;
        Ok(Request {
            filter,
            options: Overrides::from_environment()?.under(&self.options),
        })
    }
}

/// Which tests to run, and with which options.
pub struct Request {
    pub filter: Filter,
    /// From the flags and the environment. They beat those in manifests.
    pub options: Overrides,
}

impl Request {
    /// How many seeds may run at once, over all tests.
    pub fn workers(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.options.resolve().workers.unwrap_or_else(cores)
    }

    /// How many tests may run at once.
    pub fn lanes(&self) -> usize {
        self.workers().min(
            self.filter
                .test_threads
                .map_or(usize::MAX, NonZeroUsize::get),
        )
    }
}

/// A project with its tests built.
pub struct Session {
    pub project: Project,
    pub binaries: Vec<Binary>,
    config: Config,
}

/// The tests that a request picked.
pub struct Plan<'a> {
    pub session: &'a Session,
    /// Every test that was built, picked or not.
    pub listed: Vec<Test<'a>>,
    pub cases: Vec<Case<'a>>,
    /// Those that matched but will not run, each with the reason.
    pub skipped: Vec<(Test<'a>, String)>,
    pub filtered_out: usize,
}

impl Session {
    pub fn build(args: CargoArgs) -> Result<Self> {
        let project = Project::open(args)?;
        let config = Config::read(&project.metadata)?;
        let binaries = build::build(&project)?;
        Ok(Self {
            project,
            binaries,
            config,
        })
    }

    pub fn plan(&self, request: &Request) -> Result<Plan<'_>> {
        let listed = select::list(&self.binaries)?;
        let selection = request.filter.select(&listed)?;
        let ignored = selection
            .ignored
            .into_iter()
            .map(|test| (test, "ignored".to_owned()));
        let mut plan = Plan {
            session: self,
            listed,
            cases: Vec::new(),
            skipped: ignored.collect(),
            filtered_out: selection.filtered_out,
        };
        for test in selection.tests {
            let skip = self.config.entries(&test).skip;
            match skip.or(self.config.defaults(&test).skip) {
                Some(Skip::Yes(reason)) if reason.is_empty() => {
                    plan.skipped.push((test, "skipped in Cargo.toml".into()))
                }
                Some(Skip::Yes(reason)) => plan.skipped.push((test, reason)),
                Some(Skip::No) | None => plan.cases.push(self.case(test, &request.options)),
            }
        }
        Ok(plan)
    }

    /// A test with the options of its manifests, and `given` on top.
    pub fn case<'a>(&'a self, test: Test<'a>, given: &Overrides) -> Case<'a> {
        Case {
            defaults: self.config.defaults(&test).options,
            options: self.config.entries(&test).options.under(given),
            given: given.clone(),
            measures_margins: false,
            session: self,
            test,
        }
    }

    /// The shell command that runs `test` again, with the options that manifests do not supply.
    pub fn replay_command(&self, test: &Test, seeds: &[(&str, u64)], given: &Overrides) -> String {
        let (args, binary) = (&self.project.cargo.args, test.binary);
        // Narrowing several packages to one could change which features are on, and so the code.
        let mut words = args.package_arguments();
        if words.is_empty()
            && self
                .binaries
                .iter()
                .all(|other| other.package == binary.package)
        {
            words = vec!["-p".into(), binary.package.clone()];
        }
        words.push(format!("--{}", binary.kind));
        words.extend((binary.kind != "lib").then(|| binary.target.clone()));
        words.extend(args.compile_arguments());
        words.extend(args.setup_arguments());
        for (name, number) in seeds {
            words.extend([format!("--{}", name.replace('_', "-")), number.to_string()]);
        }
        if !seeds.is_empty() {
            words.extend(given.replay_flags());
        }
        words.extend(["--".into(), "--exact".into(), test.name.clone()]);
        words.extend(test.is_ignored.then(|| "--include-ignored".into()));
        shell::command("test", &words)
    }
}
