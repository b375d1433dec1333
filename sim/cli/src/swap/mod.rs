//! Swaps tokio for the simulator across the whole dependency graph, without touching the project.
//!
//! - [`locate`] finds the project's tokio, and [`bundle`] holds our own sources.
//! - [`packages`] generates packages from both, using [`manifest`] and [`tree`]. Among them are
//!   edited [`copies`] of published crates, such as tokio with our [`hooks`].
//! - [`lock`] resolves them into a private copy of the lock file.

mod bundle;
mod copies;
mod hooks;
mod locate;
mod lock;
mod manifest;
mod packages;
mod tree;

use std::fs::{self, File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cargo_metadata::camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use toml::Value;

use self::lock::{LockCopy, Locked};
use self::packages::Packages;
use crate::cargo::{self, Cargo};
use crate::project::Project;
use crate::shell;

/// Generated packages and a lock file, ready to build with. Other runs wait while it lives.
pub struct Swap {
    /// The folder that holds every generated package.
    pub sources: Utf8PathBuf,
    lock: LockCopy,
    resolution: Resolution,
    _turn: File,
}

/// What resolving found. It is kept on disk, so a run with nothing to rebuild resolves nothing.
#[derive(Serialize, Deserialize)]
struct Resolution {
    /// A digest of all that went in, and of the lock file that came out.
    valid_for: String,
    packages: Packages,
    /// The cargo arguments that put `packages` in place.
    patches: Vec<String>,
}

impl Swap {
    pub fn prepare(project: &Project) -> Result<Self> {
        let sources = project.folder.join("sources");
        let state = project.folder.join("locks").join(digest(project.root()));
        fs::create_dir_all(&state).with_context(|| format!("could not create {state}"))?;
        let turn = take_turn(&project.folder)?;
        let lock = LockCopy {
            path: state.join("Cargo.lock"),
        };

        let saved = state.join("resolution.json");
        let valid_for = fingerprint(project, &lock)?;
        let kept = fs::read(&saved)
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Resolution>(&bytes).ok())
            .filter(|kept| kept.valid_for == valid_for && kept.packages.write(&sources).is_ok());
        let resolution = match kept {
            Some(kept) => kept,
            None => {
                let resolution = resolve(project, &lock, &sources)?;
                fs::write(saved, serde_json::to_vec(&resolution)?)?;
                resolution
            }
        };
        Ok(Self {
            sources,
            lock,
            resolution,
            _turn: turn,
        })
    }

    /// A cargo command that sees the simulator wherever the project asks for tokio.
    pub fn command(&self, cargo: &Cargo, verb: &str) -> Command {
        let mut command = self.lock.command(cargo, verb);
        command.args(&self.resolution.patches);
        command
    }

    /// Whether a build left the resolution as it was. It does not when the manifest of a path
    /// dependency outside the workspace has changed, and may then have brought in the real tokio.
    pub fn is_current(&self, project: &Project) -> Result<bool> {
        Ok(self.resolution.valid_for == fingerprint(project, &self.lock)?)
    }
}

/// Whether a package is part of the simulator, wherever its source is.
pub fn is_simulator(package: &str) -> bool {
    ["tokio", copies::TOKIO.package, copies::JSON.package].contains(&package)
        || bundle::libraries().any(|name| name == package)
}

fn resolve(project: &Project, lock: &LockCopy, sources: &Utf8Path) -> Result<Resolution> {
    let cargo = &project.cargo;
    match fs::read(project.root().join("Cargo.lock")) {
        Ok(text) => fs::write(&lock.path, text)?,
        // With no lock file to copy, the last run's choices stand in for one, unless it must exist.
        Err(_) if cargo.args.locked_flag().is_some() => drop(fs::remove_file(&lock.path)),
        Err(_) => {
            let unpatched = lock.path.with_extension("unpatched");
            drop(fs::copy(unpatched, &lock.path).map_err(|_| fs::remove_file(&lock.path)));
        }
    }
    lock.complete(cargo)?;
    fs::copy(&lock.path, lock.path.with_extension("unpatched"))?;

    let original = lock.packages()?;
    locate::raise_tokio(cargo, lock)?;
    let locked = lock.packages()?;
    let mut packages = locate::packages(cargo, lock, &locked)?;
    packages.write(sources)?;

    let mut patches = Vec::new();
    let mut patch = |source: &str, name: &str, folder: &Utf8Path| {
        let key = format!("patch.{}.{name}.path", Value::from(source));
        patches.extend(cargo::config(&key, folder.as_str()));
    };
    for package in &locked {
        if locate::is_ours(package) && package.source.is_some() {
            let folder = packages.library(sources, &package.name);
            patch(package.patch_key(), &package.name, &folder);
        } else if let Some(tokio) = packages
            .tokio
            .as_ref()
            .filter(|_| locate::is_tokio(package))
        {
            let folder = packages.stand_in(sources, tokio);
            patch(package.patch_key(), "tokio", &folder);
            if package.patch_key() != "crates-io" {
                // The fork is most likely there as the project's own patch for crates.io.
                patch("crates-io", "tokio", &folder);
            }
        }
    }
    if !patches.is_empty() {
        lock.add(cargo, &patches)?;
        if !packages.by_path.contains_key("dejasim") {
            packages.json = locate::json(cargo, lock)?;
            packages.write(sources)?;
            lock.add(cargo, &patches)?;
        }
        let swapped = lock.packages()?;
        check_applied(&swapped, &packages)?;
        note_moved(&original, &swapped);
    }
    Ok(Resolution {
        valid_for: fingerprint(project, lock)?,
        packages,
        patches,
    })
}

/// Cargo only warns about a patch that it did not use, and tests would then pass unsimulated.
fn check_applied(locked: &[Locked], packages: &Packages) -> Result<()> {
    for package in locked.iter().filter(|package| package.source.is_some()) {
        ensure!(
            !locate::is_tokio(package) && !locate::is_ours(package),
            "{} {} from {} could not be replaced by the simulator's; depend on one release of it, \
             and for dejasim on the one that matches this cargo-dejasim ({})",
            package.name,
            package.version,
            package.patch_key(),
            env!("CARGO_PKG_VERSION"),
        );
    }
    if let Some(tokio) = &packages.tokio {
        ensure!(
            locked
                .iter()
                .any(|package| package.name == copies::TOKIO.package),
            "tokio is a path dependency ({}), which cargo cannot replace; depend on it by version, \
             and name the path under [patch.crates-io]",
            tokio.folder
        );
    }
    Ok(())
}

fn note_moved(before: &[Locked], after: &[Locked]) {
    let has = |list: &[Locked], wanted: &Locked| {
        list.iter()
            .any(|locked| locked.name == wanted.name && locked.version == wanted.version)
    };
    let moved = before
        .iter()
        .filter(|old| !has(after, old))
        .filter_map(|old| {
            let new = after.iter().find(|new| {
                new.name == old.name && new.version > old.version && !has(before, new)
            })?;
            Some(format!("{} {} -> {}", old.name, old.version, new.version))
        });
    let moved = moved.collect::<Vec<_>>().join(", ");
    if !moved.is_empty() {
        shell::note(format_args!(
            "the simulator needs newer releases than Cargo.lock has, and takes them for its own build only: {moved}"
        ));
    }
}

fn fingerprint(project: &Project, lock: &LockCopy) -> Result<String> {
    let own_files =
        ["Cargo.lock", "Cargo.toml"].map(|name| fs::read(project.root().join(name)).ok());
    Ok(digest(&(
        own_files,
        fs::read(&lock.path).ok(),
        &project.metadata.packages,
        &project.folder,
        project.cargo.args.locked_flag(),
        &project.cargo.args.config,
        this_program()?,
    )))
}

/// Waits for any other run that is generating or building in this target folder.
fn take_turn(folder: &Utf8Path) -> Result<File> {
    let file = File::create(folder.join("turn.lock"))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            shell::status(
                "Blocking",
                "waiting for another cargo dejasim to finish its build",
            );
            file.lock()?;
        }
        other => other?,
    }
    Ok(file)
}

/// Changes whenever this program is installed anew.
fn this_program() -> Result<impl Hash> {
    let file = fs::metadata(std::env::current_exe()?)?;
    Ok((file.len(), file.modified()?))
}

/// A short name for `value`, equal in every run of this program.
pub fn digest(value: &(impl Hash + ?Sized)) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
