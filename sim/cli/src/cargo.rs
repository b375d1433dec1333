//! cargo test's own arguments, and running cargo with them.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use cargo_config2::Config;
use clap::{ArgAction, Args};

use crate::children;

/// The first release that can be pointed at another lock file by configuration.
const OLDEST_CARGO_MINOR: u32 = 95;

/// The arguments that decide what is built. They mean what they mean to `cargo test`.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Cargo options")]
pub struct CargoArgs {
    /// Package to test
    #[arg(short, long, value_name = "SPEC")]
    pub package: Vec<String>,
    /// Test all packages in the workspace
    #[arg(long, alias = "all")]
    pub workspace: bool,
    /// Leave a package out of --workspace
    #[arg(long, value_name = "SPEC")]
    pub exclude: Vec<String>,

    /// Test the library
    #[arg(long)]
    pub lib: bool,
    /// Test all binaries
    #[arg(long)]
    pub bins: bool,
    /// Test the named binary
    #[arg(long, value_name = "NAME")]
    pub bin: Vec<String>,
    /// Test all targets that have `test = true` (the default)
    #[arg(long)]
    pub tests: bool,
    /// Test the named integration test
    #[arg(long, value_name = "NAME")]
    pub test: Vec<String>,
    /// Test all examples
    #[arg(long)]
    pub examples: bool,
    /// Test the named example
    #[arg(long, value_name = "NAME")]
    pub example: Vec<String>,
    /// Test all benchmark targets
    #[arg(long)]
    pub benches: bool,
    /// Test the named benchmark target
    #[arg(long, value_name = "NAME")]
    pub bench: Vec<String>,
    /// Test all targets
    #[arg(long)]
    pub all_targets: bool,

    /// Features to turn on, separated by spaces or commas
    #[arg(short = 'F', long)]
    pub features: Vec<String>,
    /// Turn on all features
    #[arg(long)]
    pub all_features: bool,
    /// Leave the `default` feature off
    #[arg(long)]
    pub no_default_features: bool,

    /// Build with optimisations
    #[arg(short, long)]
    pub release: bool,
    /// Build with the named profile
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Build for this platform
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// The target folder; dejasim builds in its `dejasim` subfolder
    #[arg(long, value_name = "DIR")]
    pub target_dir: Option<PathBuf>,
    /// Number of parallel build jobs
    #[arg(short, long, value_name = "N", allow_negative_numbers = true)]
    pub jobs: Option<String>,
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    /// Build whatever `rust-version` the packages ask for
    #[arg(long)]
    pub ignore_rust_version: bool,
    /// Refuse a Cargo.lock that is missing or out of date
    #[arg(long)]
    pub locked: bool,
    /// Do not use the network
    #[arg(long)]
    pub offline: bool,
    /// Both --locked and --offline
    #[arg(long)]
    pub frozen: bool,
    /// Override a value of cargo's configuration
    #[arg(long, value_name = "KEY=VALUE|PATH")]
    pub config: Vec<String>,
    /// Show the commands that cargo runs
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
    /// Show only failures and the summary
    #[arg(short, long, conflicts_with = "verbose")]
    pub quiet: bool,
}

impl CargoArgs {
    pub fn locked_flag(&self) -> Option<&'static str> {
        (self.locked || self.frozen).then_some("--locked")
    }

    pub fn feature_names(&self) -> impl Iterator<Item = &str> {
        let names = self.features.iter().flat_map(|list| list.split([' ', ',']));
        names.filter(|name| !name.is_empty())
    }

    /// The arguments that choose packages. Together they decide which features are unified.
    pub fn package_arguments(&self) -> Vec<String> {
        Arguments::default()
            .values("--package", &self.package)
            .flag("--workspace", self.workspace)
            .values("--exclude", &self.exclude)
            .0
    }

    /// The arguments that choose targets.
    pub fn target_arguments(&self) -> Vec<String> {
        let chosen = Arguments::default()
            .flag("--lib", self.lib)
            .flag("--bins", self.bins)
            .values("--bin", &self.bin)
            .values("--test", &self.test)
            .flag("--examples", self.examples)
            .values("--example", &self.example)
            .flag("--benches", self.benches)
            .values("--bench", &self.bench)
            .flag("--all-targets", self.all_targets);
        // `--tests` is cargo test's own default without the doctests.
        let tests = self.tests || chosen.0.is_empty();
        chosen.flag("--tests", tests).0
    }

    /// The arguments that change how the chosen code is compiled.
    pub fn compile_arguments(&self) -> Vec<String> {
        Arguments::default()
            .values("--features", &self.features)
            .flag("--all-features", self.all_features)
            .flag("--no-default-features", self.no_default_features)
            .flag("--release", self.release)
            .values("--profile", &self.profile)
            .values("--target", &self.target)
            .flag("--ignore-rust-version", self.ignore_rust_version)
            .0
    }

    /// The arguments that say where the project is and how cargo is set up.
    pub fn setup_arguments(&self) -> Vec<String> {
        let text = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        Arguments::default()
            .values("--manifest-path", &text(&self.manifest_path))
            .values("--target-dir", &text(&self.target_dir))
            .values("--config", &self.config)
            .flag("--offline", self.offline || self.frozen)
            .0
    }

    /// The arguments that change only how the build goes along.
    pub fn progress_arguments(&self) -> Vec<String> {
        Arguments::default()
            .values("--jobs", &self.jobs)
            .flag("--verbose", self.verbose > 0)
            .flag("--verbose", self.verbose > 1)
            .flag("--quiet", self.quiet)
            .0
    }
}

#[derive(Default)]
struct Arguments(Vec<String>);

impl Arguments {
    fn flag(mut self, name: &str, given: bool) -> Self {
        self.0.extend(given.then(|| name.to_owned()));
        self
    }

    fn values<'a>(mut self, name: &str, values: impl IntoIterator<Item = &'a String>) -> Self {
        for value in values {
            self.0.extend([name.to_owned(), value.clone()]);
        }
        self
    }
}

/// The user's cargo, with its configuration.
pub struct Cargo {
    pub args: CargoArgs,
    program: OsString,
    /// The user's own wrapper around rustc, such as sccache.
    pub rustc_wrapper: Option<PathBuf>,
    /// The user's own runner for test binaries, with its arguments. It is empty if there is none.
    pub runner: Vec<OsString>,
    /// The triple that tests are built for.
    pub platform: String,
}

impl Cargo {
    pub fn new(args: CargoArgs) -> Result<Self> {
        let config = Config::load().context("could not read cargo's configuration")?;
        let version = config.cargo_version()?;
        ensure!(
            version.minor >= OLDEST_CARGO_MINOR,
            "this project builds with cargo 1.{}, and the simulator needs 1.{OLDEST_CARGO_MINOR} \
             or newer; try `cargo +stable dejasim`",
            version.minor
        );
        let platforms = config.build_target_for_config(args.target.as_deref())?;
        let [platform] = &platforms[..] else {
            bail!("cargo is set to build for several platforms; choose one with --target");
        };
        let runner = config.runner(platform)?.into_iter();
        Ok(Self {
            args,
            program: config.cargo().to_owned(),
            rustc_wrapper: config.build.rustc_wrapper.clone(),
            runner: runner
                .flat_map(|runner| [runner.path.into()].into_iter().chain(runner.args))
                .collect(),
            platform: platform.triple().to_owned(),
        })
    }

    /// A cargo command with the user's configuration.
    pub fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.arg(verb);
        command.args(Arguments::default().values("--config", &self.args.config).0);
        if self.args.offline || self.args.frozen {
            command.arg("--offline");
        }
        command
    }

    /// A cargo command about the user's project.
    pub fn in_project(&self, verb: &str) -> Command {
        let mut command = self.command(verb);
        if let Some(path) = &self.args.manifest_path {
            command.arg("--manifest-path").arg(path);
        }
        command
    }
}

/// The two arguments that set one value of cargo's configuration.
pub fn config(key: &str, value: impl Into<toml::Value>) -> [String; 2] {
    ["--config".into(), format!("{key}={}", value.into())]
}

/// Runs cargo for its standard output. If it fails, the error is what cargo said.
pub fn capture(command: &mut Command) -> Result<String> {
    command.args(["--color", "never"]);
    // Cargo would otherwise note the compiler's version in the normal build cache.
    command.env("CARGO_CACHE_RUSTC_INFO", "0");
    let child = children::spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let output = child.wait_with_output()?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let complaint = said.split_once("error: ").map_or(&*said, |(_, rest)| rest);
        bail!("{}", complaint.trim_end());
    }
    Ok(String::from_utf8(output.stdout)?)
}
