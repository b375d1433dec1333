//! The private copy of the project's lock file, which cargo reads and writes in its place.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, bail};
use cargo_metadata::camino::Utf8PathBuf;
use cargo_metadata::semver::Version;
use serde::Deserialize;
use toml::Value;

use crate::cargo::{self, Cargo};

const CRATES_IO: &str = "registry+https://github.com/rust-lang/crates.io-index";

/// One entry of a lock file.
#[derive(Deserialize)]
pub struct Locked {
    pub name: String,
    pub version: Version,
    /// Absent for a package taken by path.
    pub source: Option<String>,
}

impl Locked {
    pub fn is_from_crates_io(&self) -> bool {
        self.source.as_deref() == Some(CRATES_IO)
    }

    /// The name of this package's source in a `[patch]` table. A package that is locked with no
    /// source can only be replaced if it is itself the project's patch for crates.io.
    pub fn patch_key(&self) -> &str {
        match &self.source {
            Some(source) if source != CRATES_IO => {
                let url = source.split(['?', '#']).next().unwrap_or(source);
                url.trim_start_matches("git+")
                    .trim_start_matches("registry+")
            }
            _ => "crates-io",
        }
    }
}

pub struct LockCopy {
    pub path: Utf8PathBuf,
}

impl LockCopy {
    pub fn packages(&self) -> Result<Vec<Locked>> {
        #[derive(Deserialize)]
        struct File {
            package: Vec<Locked>,
        }
        let file: File = toml::from_str(&fs::read_to_string(&self.path)?)
            .with_context(|| format!("could not read {}", self.path))?;
        Ok(file.package)
    }

    /// A cargo command that leaves the project's own lock file alone.
    pub fn command(&self, cargo: &Cargo, verb: &str) -> Command {
        let mut command = cargo.in_project(verb);
        // The option is unstable in cargo 1.95, and is ignored unless unlocked like this. The
        // `env` entry keeps the unlocking from rustc, build scripts and tests.
        let bootstrap = std::env::var("RUSTC_BOOTSTRAP").unwrap_or_default();
        command.env("RUSTC_BOOTSTRAP", "1").arg("-Zlockfile-path");
        command.args(cargo::config("resolver.lockfile-path", self.path.as_str()));
        command.args(cargo::config("env.RUSTC_BOOTSTRAP.value", bootstrap));
        command.args(cargo::config(
            "env.RUSTC_BOOTSTRAP.force",
            Value::Boolean(true),
        ));
        command
    }

    /// Brings the copy in line with the project's manifests, as `cargo test` would, so `--locked`
    /// refuses a stale lock file here.
    pub fn complete(&self, cargo: &Cargo) -> Result<()> {
        let mut update = self.command(cargo, "update");
        cargo::capture(update.arg("--workspace").args(cargo.args.locked_flag())).map(drop)
    }

    /// Adds the packages behind `patches`. A locked version moves only if one of them needs a
    /// newer release.
    pub fn add(&self, cargo: &Cargo, patches: &[String]) -> Result<()> {
        let update = |arguments: &[String]| {
            cargo::capture(self.command(cargo, "update").args(patches).args(arguments))
        };
        // Installing this program fetched what our crates need, so the network is seldom wanted.
        if update(&["--workspace".into(), "--offline".into()]).is_ok() {
            return Ok(());
        }
        let mut raised = vec!["--workspace".to_owned()];
        loop {
            let Err(error) = update(&raised) else {
                return Ok(());
            };
            raised.retain(|argument| argument != "--workspace");
            match too_old(&error.to_string()) {
                Some(spec) if !raised.contains(&spec) => raised.push(spec),
                _ => bail!("could not add the simulator to this project's dependencies\n{error}"),
            }
        }
    }
}

/// The `name@version` that cargo blames for a conflict.
fn too_old(complaint: &str) -> Option<String> {
    let (_, rest) = complaint.split_once("previously selected package `")?;
    let mut words = rest.split([' ', '`']);
    let name = words.next()?;
    let version = words.next()?.strip_prefix('v')?;
    Some(format!("{name}@{version}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_is_patched_under_its_bare_address() {
        let key = |source: &str| {
            let locked = Locked {
                name: "dejasim".into(),
                version: Version::new(0, 1, 0),
                source: Some(source.into()),
            };
            locked.patch_key().to_owned()
        };
        assert_eq!(key(CRATES_IO), "crates-io");
        assert_eq!(key("git+file:///a/b?branch=main#0a1b"), "file:///a/b");
        assert_eq!(
            key("sparse+https://example.com/"),
            "sparse+https://example.com/"
        );
    }
}
