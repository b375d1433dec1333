//! Which test a replay file belongs to, and what built it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

use serde::{Deserialize, Serialize};

use crate::report::Escaped;

/// Names one sweep of one test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TestId {
    /// libtest's name for the test, or the sweep's own name where there is no libtest.
    pub name: String,
    /// How many sweeps the test had made before this one.
    pub sweep: usize,
    /// The cargo package, if cargo started the test.
    pub package: Option<String>,
    /// The cargo target, with `_` for `-`.
    pub target: Option<String>,
    /// How `cargo dejasim` built it. `None` under plain `cargo test`.
    pub build: Option<Build>,
}

/// The arguments to cargo that change what a test does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    /// The target's kind: `lib`, `test`, `bin`, `example` or `bench`.
    pub kind: String,
    /// The packages whose tests were built together, and so share features.
    pub packages: Vec<String>,
    /// The profile, unless it is the default.
    pub profile: Option<String>,
    /// `--features`.
    pub features: Vec<String>,
    /// `--all-features`.
    pub all_features: bool,
    /// `--no-default-features`.
    pub no_default_features: bool,
}

/// What built a run. A replay only shows these.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Versions {
    /// The version of this library.
    pub dejasim: String,
    /// The compiler's version.
    pub rustc: String,
    /// The package's version and its git commit, as far as they are known.
    pub code: String,
}

impl TestId {
    pub(crate) fn current(name: String, sweep: usize) -> TestId {
        let program = env::current_exe().ok();
        let stem = program.as_deref().and_then(Path::file_stem);
        TestId {
            name,
            sweep,
            package: env::var("CARGO_PKG_NAME").ok(),
            target: stem.map(|stem| target_name(&stem.to_string_lossy())),
            build: None,
        }
    }

    /// Names from a file become arguments to cargo, so they must be no more than names.
    pub(super) fn check(&self) -> Result<(), String> {
        let build = self.build.iter();
        let of_build = build.flat_map(|build| build.profile.iter().chain(&build.features));
        let is_name = |name: &&String| {
            name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
                && name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-+./?".contains(c))
        };
        match self
            .package
            .iter()
            .chain(of_build)
            .find(|name| !is_name(name))
        {
            Some(bad) => Err(format!(
                "it is damaged: {bad:?} is not the name of a package, profile or feature"
            )),
            None => Ok(()),
        }
    }
}

/// Cargo names a test's program after its target and a hash.
fn target_name(stem: &str) -> String {
    let is_hash = |text: &str| text.len() == 16 && text.chars().all(|c| c.is_ascii_hexdigit());
    let hashed = stem.rsplit_once('-').filter(|(_, hash)| is_hash(hash));
    hashed.map_or(stem, |(name, _)| name).replace('-', "_")
}

impl Versions {
    pub(super) fn current() -> Versions {
        let package = env::var("CARGO_PKG_VERSION").ok();
        let code: Vec<_> = package.into_iter().chain(git_commit()).collect();
        Versions {
            dejasim: env!("CARGO_PKG_VERSION").into(),
            rustc: env!("DEJASIM_RUSTC_VERSION").into(),
            code: code.join(" "),
        }
    }
}

impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [dejasim, rustc, code] = [&self.dejasim, &self.rustc, &self.code].map(|it| Escaped(it));
        write!(f, "dejasim {dejasim}, {rustc}, and the code at {code}")
    }
}

/// Where a test that cargo built writes its replay files.
pub(crate) fn replays_folder() -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    // Above the profile's folder lies the target folder, or with `--target` the platform's.
    let profile = program.ancestors().find(|it| it.join("deps").is_dir())?;
    let above = profile.parent()?;
    let is_target = |folder: &&Path| folder.join(".rustc_info.json").exists();
    let target = above.ancestors().take(2).find(is_target).unwrap_or(above);
    Some(target.join("dejasim").join("replays"))
}

fn git_commit() -> Option<String> {
    let folder = env::var_os("CARGO_MANIFEST_DIR")?;
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        // Without this, `status` rewrites the user's index.
        git.arg("--no-optional-locks").args(arguments);
        let output = git.current_dir(&folder).output().ok()?;
        let text = String::from_utf8(output.stdout).ok();
        text.filter(|_| output.status.success())
    };
    let commit = git(&["rev-parse", "--short=12", "HEAD"])?;
    let changes = git(&["status", "--porcelain", "--untracked-files=no"])?;
    let edited = if changes.is_empty() { "" } else { ", edited" };
    Some(format!("(git {}{edited})", commit.trim()))
}
