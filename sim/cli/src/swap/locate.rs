//! Finds the sources that are to be copied, and any of our crates that the project takes by path.

use std::fs;

use anyhow::{Context, Result, bail};
use cargo_metadata::semver::Version;
use cargo_metadata::{Metadata, Package};

use super::bundle;
use super::copies::{self, Original};
use super::lock::{LockCopy, Locked};
use super::packages::Packages;
use crate::cargo::{self, Cargo};

const OLDEST_TOKIO: Version = Version::new(1, 38, 0);

pub fn is_tokio(locked: &Locked) -> bool {
    locked.name == "tokio" && locked.version.major == 1
}

pub fn is_ours(locked: &Locked) -> bool {
    bundle::libraries().any(|library| library == locked.name)
}

/// Moves a tokio that is too old to a newer release, in the copy of the lock file.
pub fn raise_tokio(cargo: &Cargo, lock: &LockCopy) -> Result<()> {
    let too_old = || -> Result<_> {
        let tokio = lock.packages()?.into_iter().find(is_tokio);
        Ok(tokio.map(|it| it.version).filter(|it| *it < OLDEST_TOKIO))
    };
    // Cargo moves it only as far as its locked dependencies allow, unless those may move too.
    for reach in [None, Some("--recursive")] {
        if let Some(version) = too_old()? {
            let mut update = lock.command(cargo, "update");
            cargo::capture(update.arg(format!("tokio@{version}")).args(reach))?;
        }
    }
    match too_old()? {
        None => Ok(()),
        Some(version) => bail!(
            "the simulator needs tokio {OLDEST_TOKIO} or newer, and cargo finds none past {version} \
             that suits this project; `cargo tree --invert tokio@{version}` shows what asks for it"
        ),
    }
}

pub fn packages(cargo: &Cargo, lock: &LockCopy, locked: &[Locked]) -> Result<Packages> {
    let tokio = locked.iter().find(|locked| is_tokio(locked));
    let by_path: Vec<_> = locked
        .iter()
        .filter(|locked| is_ours(locked) && locked.source.is_none())
        .collect();

    let known = match tokio {
        None if by_path.is_empty() => Vec::new(),
        Some(tokio) if tokio.is_from_crates_io() && by_path.is_empty() => {
            alone(cargo, lock, tokio)?
        }
        _ => whole_graph(cargo, lock)?,
    };
    let mut packages = Packages::default();
    for library in by_path {
        packages
            .by_path
            .insert(library.name.clone(), find(&known, library)?.folder);
    }
    packages.tokio = tokio.map(|tokio| find(&known, tokio)).transpose()?;
    Ok(packages)
}

/// The release of the engine's JSON library that `lock` has, unless the project has its own fork.
pub fn json(cargo: &Cargo, lock: &LockCopy) -> Result<Option<Original>> {
    let locked = lock.packages()?;
    let json = locked.iter().find(|locked| {
        locked.name == copies::JSON.of && locked.version.major == 1 && locked.is_from_crates_io()
    });
    json.map(|json| find(&alone(cargo, lock, json)?, json))
        .transpose()
}

fn find(known: &[Package], Locked { name, version, .. }: &Locked) -> Result<Original> {
    let package = known
        .iter()
        .find(|package| package.name == *name && package.version == *version);
    let folder = package.and_then(|package| package.manifest_path.parent());
    let folder = folder.with_context(|| format!("cargo gave no source for {name} {version}"))?;
    Ok(Original {
        version: version.clone(),
        folder: folder.to_owned(),
    })
}

/// Asks about a package that depends on nothing but `wanted`. Asking about the project would download
/// the dependencies of every member and feature, which an offline user may never have fetched.
fn alone(cargo: &Cargo, lock: &LockCopy, wanted: &Locked) -> Result<Vec<Package>> {
    let probe = tempfile::tempdir()?;
    let (name, requirement) = (&*wanted.name, format!("={}", wanted.version));
    let manifest = toml::toml! {
        [workspace]
        [package]
        name = "dejasim-probe"
        edition = "2021"
        [lib]
        path = "lib.rs"
        [dependencies]
        wanted = { package = name, version = requirement }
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
