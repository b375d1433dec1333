//! Finds the sources of the project's tokio, and of any of our crates that it takes by path.

use std::fs;

use anyhow::{Context, Result, ensure};
use cargo_metadata::camino::Utf8PathBuf;
use cargo_metadata::semver::Version;
use cargo_metadata::{Metadata, Package};

use super::bundle;
use super::lock::{LockCopy, Locked};
use super::packages::{Packages, Tokio};
use crate::cargo::{self, Cargo};

const OLDEST_TOKIO: Version = Version::new(1, 38, 0);

pub fn is_tokio(locked: &Locked) -> bool {
    locked.name == "tokio" && locked.version.major == 1
}

pub fn is_ours(locked: &Locked) -> bool {
    bundle::libraries().any(|library| library == locked.name)
}

pub fn packages(cargo: &Cargo, lock: &LockCopy, locked: &[Locked]) -> Result<Packages> {
    let tokio = locked.iter().find(|locked| is_tokio(locked));
    if let Some(Locked { version, .. }) = tokio {
        ensure!(
            *version >= OLDEST_TOKIO,
            "this project locks tokio {version}, and the simulator needs {OLDEST_TOKIO} or newer; \
             run `cargo update -p tokio@{version}`"
        );
    }
    let by_path: Vec<_> = locked
        .iter()
        .filter(|locked| is_ours(locked) && locked.source.is_none())
        .collect();

    let known = match tokio {
        None if by_path.is_empty() => Vec::new(),
        Some(tokio) if tokio.is_from_crates_io() && by_path.is_empty() => {
            tokio_alone(cargo, lock, &tokio.version)?
        }
        _ => whole_graph(cargo, lock)?,
    };
    let folder = |locked: &Locked| -> Result<Utf8PathBuf> {
        let mut candidates = known.iter().filter(|package| package.name == locked.name);
        let package = candidates.find(|package| package.version == locked.version);
        let folder = package.and_then(|package| package.manifest_path.parent());
        let missing = || {
            format!(
                "cargo gave no source for {} {}",
                locked.name, locked.version
            )
        };
        Ok(folder.with_context(missing)?.to_owned())
    };

    let mut packages = Packages {
        tokio: None,
        by_path: Default::default(),
    };
    for library in by_path {
        packages
            .by_path
            .insert(library.name.clone(), folder(library)?);
    }
    if let Some(tokio) = tokio {
        packages.tokio = Some(Tokio {
            version: tokio.version.clone(),
            folder: folder(tokio)?,
        });
    }
    Ok(packages)
}

/// Asks about a package that depends on nothing but tokio. Asking about the project would download
/// the dependencies of every member and feature, which an offline user may never have fetched.
fn tokio_alone(cargo: &Cargo, lock: &LockCopy, version: &Version) -> Result<Vec<Package>> {
    let probe = tempfile::tempdir()?;
    let requirement = format!("={version}");
    let manifest = toml::toml! {
        [workspace]
        [package]
        name = "dejasim-probe"
        edition = "2021"
        [lib]
        path = "lib.rs"
        [dependencies]
        tokio = requirement
    };
    let manifest_path = probe.path().join("Cargo.toml");
    fs::write(&manifest_path, manifest.to_string())?;
    // With the project's lock file, even a release that has since been yanked resolves.
    fs::copy(&lock.path, probe.path().join("Cargo.lock"))?;
    let mut command = cargo.command("metadata");
    command.arg("--manifest-path").arg(manifest_path);
    read(cargo, command)
}

fn whole_graph(cargo: &Cargo, lock: &LockCopy) -> Result<Vec<Package>> {
    let mut command = lock.command(cargo, "metadata");
    command.arg("--all-features");
    read(cargo, command)
}

fn read(cargo: &Cargo, mut command: std::process::Command) -> Result<Vec<Package>> {
    command.args(["--format-version=1", "--filter-platform", &cargo.platform]);
    let metadata: Metadata = serde_json::from_str(&cargo::capture(&mut command)?)?;
    Ok(metadata.packages)
}
