//! Projects on disk for the command line to work on.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};
use std::{env, fs};

use crate::Run;

/// The dependency line for tokio. Other features would mean another build of it.
pub const TOKIO: &str = r#"tokio = { version = "1", features = ["full", "test-util"] }"#;

/// The root of this repository.
pub fn repository() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().expect("this package is in a workspace")
}

/// The `cargo-dejasim` binary, built from the present sources.
pub fn cli() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let build = escargot::CargoBuild::new()
            .package("cargo-dejasim")
            .bin("cargo-dejasim");
        let built = build.manifest_path(repository().join("Cargo.toml")).run();
        built.expect("cargo-dejasim builds").path().to_owned()
    });
    &PATH
}

fn scratch() -> PathBuf {
    let target = cli().ancestors().nth(2);
    target
        .expect("the binary is in a target folder")
        .join("e2e")
}

/// A project of one test's own, in a folder with a space in its path.
pub struct Project {
    root: PathBuf,
}

impl Project {
    /// An empty folder, apart from this repository's lock file, which pins the dependencies.
    ///
    /// Package names must be unique across tests too: in a shared target folder, cargo takes two
    /// packages of one name for the same package.
    pub fn empty(name: &str) -> Self {
        static TAKEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        assert!(
            TAKEN.lock().unwrap().insert(name.into()),
            "two tests use the project `{name}`"
        );
        let root = scratch().join("test projects").join(name);
        drop(fs::remove_dir_all(&root));
        fs::create_dir_all(&root).unwrap();
        fs::copy(repository().join("Cargo.lock"), root.join("Cargo.lock")).unwrap();
        Self { root }
    }

    /// A package that depends on tokio, with `source` as its `src/lib.rs`.
    pub fn new(name: &str, source: &str) -> Self {
        let project = Self::plain(name, source);
        project.append("Cargo.toml", TOKIO);
        project
    }

    /// A package with `source` as its `src/lib.rs`. Its manifest ends in an empty `[dependencies]`.
    pub fn plain(name: &str, source: &str) -> Self {
        let project = Self::empty(name);
        project.write(
            "Cargo.toml",
            &format!("[workspace]\n{}", Self::manifest(name)),
        );
        project.write("src/lib.rs", source);
        project
    }

    /// The manifest of a package, ending in an empty `[dependencies]`.
    pub fn manifest(name: &str) -> String {
        format!(
            "[package]\nname = {name:?}\nversion = \"0.1.0\"\nedition = \"2024\"\n[dependencies]\n"
        )
    }

    /// A path inside the project.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    /// Reads one of the project's files.
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// Creates or replaces a file.
    pub fn write(&self, relative: &str, text: &str) -> &Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    /// Adds lines to a file.
    pub fn append(&self, relative: &str, lines: &str) -> &Self {
        self.write(relative, &format!("{}{lines}\n", self.read(relative)))
    }

    /// Runs `cargo dejasim` with `arguments`, which are split at spaces.
    pub fn dejasim(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// The command behind [`Self::dejasim`], to be adjusted and given to [`Run::of`].
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(cli());
        command.arg("dejasim").args(arguments.split_whitespace());
        command
    }

    /// Runs a shell command, such as a failure's `replay`.
    pub fn shell(&self, line: &str) -> Run {
        Run::of(self.program("sh").args(["-c", line]))
    }

    /// Any program, started in the project, with `cargo dejasim` on its path.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.root);
        // What steers the outer test run must not steer this one.
        let steering = [
            "DEJASIM_",
            "CARGO_TERM_",
            "GITHUB_",
            "CLICOLOR",
            "NO_COLOR",
            "RUST_LOG",
        ];
        for (name, _) in env::vars_os() {
            if steering
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
            {
                command.env_remove(name);
            }
        }
        let inherited = env::var_os("PATH").unwrap_or_default();
        // Cargo looks in its own folder first, unless that is on the path, and an installed
        // `cargo-dejasim` would win.
        let own = env::var_os("CARGO_HOME").map(|home| Path::new(&home).join("bin"));
        let built = cli().parent().map(Path::to_owned);
        let folders = built
            .into_iter()
            .chain(env::split_paths(&inherited))
            .chain(own);
        command.env("PATH", env::join_paths(folders).unwrap());
        command.env("CARGO_TARGET_DIR", scratch().join("target"));
        command.env(
            "RUSTC_WRAPPER",
            repository().join("tests/fixtures/unoptimised.sh"),
        );
        command
    }
}
