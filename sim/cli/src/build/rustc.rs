//! This program as cargo's `RUSTC_WRAPPER`.
//!
//! `RUSTFLAGS` would displace the user's own flags, and would reach every crate alike. A wrapper can
//! give each flag to just the crates that need it.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::swap;

/// The folder of generated packages. Its presence tells this program that cargo is calling back.
pub const SOURCES: &str = "CARGO_DEJASIM_SOURCES";

/// The wrapper that the user has set up, such as sccache, which runs in turn.
pub const USERS_WRAPPER: &str = "CARGO_DEJASIM_RUSTC_WRAPPER";

/// What binaries call the folder of generated packages, wherever it is.
const SOURCES_ALIAS: &str = "/dejasim";

/// Crates that the simulator calls on every step, and that are very slow unoptimised.
const HOT_DEPENDENCIES: [&str; 3] = ["rand_chacha", "ppv-lite86", "corosensei"];

/// Becomes the compiler that `arguments` name.
pub fn run(mut arguments: Vec<OsString>, sources: &Path) -> Result<()> {
    if let (Ok(package), Some(folder)) = (
        env::var("CARGO_PKG_NAME"),
        env::var_os("CARGO_MANIFEST_DIR"),
    ) {
        let unit = Unit {
            package,
            version: env::var("CARGO_PKG_VERSION")?,
            folder: folder.into(),
            is_under_test: env::var_os("CARGO_PRIMARY_PACKAGE").is_some(),
        };
        unit.adjust(&mut arguments, sources, &env::current_dir()?);
    }
    let mut words = env::var_os(USERS_WRAPPER).into_iter().chain(arguments);
    let program = words.next().context("cargo named no compiler")?;
    let error = Command::new(&program).args(words).exec();
    Err(error).with_context(|| format!("could not start {}", program.display()))
}

/// The crate being compiled.
struct Unit {
    package: String,
    version: String,
    folder: PathBuf,
    is_under_test: bool,
}

impl Unit {
    fn adjust(&self, arguments: &mut Vec<OsString>, sources: &Path, working_folder: &Path) {
        let given: Vec<_> = arguments
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
            .collect();
        let has = |prefix: &str| {
            let mut words = given.iter().map(|word| word.trim_start_matches("-C"));
            words.any(|word| word.starts_with(prefix))
        };
        // Cargo's questions about the compiler, and the probes of build scripts, come here too.
        if !has("--error-format=json") {
            return;
        }
        if let Some(index) = given.iter().position(|word| word.starts_with("metadata=")) {
            arguments[index] = format!("metadata={}", self.identity(&given)).into();
        }
        // Generated sources do not change, and incremental state makes their one build slower.
        let incremental = given
            .iter()
            .position(|word| word.starts_with("incremental="));
        if let Some(index) = incremental.filter(|_| self.folder.starts_with(sources)) {
            arguments.drain(index - 1..=index);
        }
        let mut add = |flag: String| arguments.push(flag.into());

        if self.folder.starts_with(sources) {
            // Cargo does this for published dependencies, but takes these for the user's own code.
            add("--cap-lints=allow".into());
            // The length of a path built into a binary moves its addresses, and so hash orders.
            let parent = self.folder.parent().unwrap_or(sources);
            let spellings = [Ok(parent), parent.strip_prefix(working_folder)];
            for spelling in spellings.into_iter().flatten() {
                add(format!(
                    "--remap-path-prefix={}={SOURCES_ALIAS}",
                    spelling.display()
                ));
            }
        }

        let is_optimised = has("opt-level=");
        let is_hot =
            swap::is_simulator(&self.package) || HOT_DEPENDENCIES.contains(&&*self.package);
        let runs_in_compiler = has("proc-macro") || has("build_script_");
        // One unit lets the executor be inlined across its modules.
        if is_hot && is_optimised && !runs_in_compiler && !has("codegen-units=") {
            add("-Ccodegen-units=1".into());
        }
        if is_hot && !is_optimised && !runs_in_compiler && !self.is_under_test {
            add("-Copt-level=2".into());
            // The hooks in tokio's copy then keep their code out of its callers.
            add("--cfg=unoptimised_callers".into());
            // Full debug information is slow to make for optimised code, and of little use there.
            add("-Cdebuginfo=line-tables-only".into());
        } else if !has("debuginfo=") && (is_optimised || self.is_under_test) {
            // Reports name source lines, in release builds too.
            add("-Cdebuginfo=line-tables-only".into());
        }

        let is_test = has("--test") || given.windows(2).any(|pair| pair == ["--cfg", "test"]);
        if is_test && cfg!(target_os = "linux") && !has("prefer-dynamic") {
            // Code at fixed addresses: some hashers mix them in, and randomising cannot always be
            // turned off.
            add("-Crelocation-model=static".into());
            add("-Cstrip=none".into());
        }
    }

    /// What tells this crate's symbols from those of any other in the same binary.
    ///
    /// Cargo's own value depends on where the generated packages are. That would give each checkout
    /// its own `TypeId`s and order of functions, and so its own hash orders.
    fn identity(&self, given: &[String]) -> String {
        let folder = self.folder.to_string_lossy();
        let git_source = folder
            .split_once("/git/checkouts/")
            .map(|(_, source)| source);
        let valued = given
            .windows(2)
            .filter(|pair| ["--cfg", "--crate-type"].contains(&&*pair[0]));
        // Cargo caps the lints of all but path dependencies.
        let marks = given
            .iter()
            .filter(|word| ["--test", "--cap-lints"].contains(&word.as_str()));
        let root_file = given
            .iter()
            .find(|word| word.ends_with(".rs"))
            .map(Path::new);
        swap::digest(&(
            (&self.package, &self.version, git_source),
            root_file.and_then(Path::file_name),
            valued.collect::<Vec<_>>(),
            marks.collect::<Vec<_>>(),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added(package: &str, folder: &str, given: &str) -> Vec<String> {
        let unit = Unit {
            package: package.into(),
            version: "1.0.0".into(),
            folder: folder.into(),
            is_under_test: folder == "/app",
        };
        let mut arguments: Vec<_> = given.split(' ').map(OsString::from).collect();
        arguments.push("--error-format=json".into());
        let count = arguments.len();
        unit.adjust(&mut arguments, Path::new("/app/sources"), Path::new("/app"));
        let added = arguments.drain(count..);
        added.map(|word| word.into_string().unwrap()).collect()
    }

    #[test]
    fn generated_packages_are_optimised_quiet_and_free_of_local_paths() {
        assert_eq!(
            added("dejasim", "/app/sources/carried/dejasim", "-C debuginfo=2"),
            [
                "--cap-lints=allow",
                "--remap-path-prefix=/app/sources/carried=/dejasim",
                "--remap-path-prefix=sources/carried=/dejasim",
                "-Copt-level=2",
                "--cfg=unoptimised_callers",
                "-Cdebuginfo=line-tables-only"
            ]
        );
    }

    #[test]
    fn other_crates_keep_their_flags_but_gain_line_tables_in_release() {
        assert!(added("hyper", "/hyper", "-C debuginfo=2").is_empty());
        assert!(added("hyper", "/hyper", "-C opt-level=3 -C debuginfo=2").is_empty());
        assert_eq!(
            added("hyper", "/hyper", "-C opt-level=3"),
            ["-Cdebuginfo=line-tables-only"]
        );
    }
}
