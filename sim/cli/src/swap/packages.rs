//! Writes the packages that the swap adds to a build: ours, a hooked copy of the project's tokio,
//! and the stand-in named `tokio`.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result};
use cargo_metadata::camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::semver::Version;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::tree::Tree;
use super::{bundle, digest, hooks, manifest, this_program};

/// The package name of the hooked copy. A patch cannot depend on the package that it replaces.
pub const TOKIO_COPY: &str = "dejasim-tokio-real";

/// What the tokio layer calls that copy.
const TOKIO_COPY_ALIAS: &str = "tokio_real";

/// The project's own tokio.
#[derive(Serialize, Deserialize)]
pub struct Tokio {
    pub version: Version,
    pub folder: Utf8PathBuf,
}

/// All that decides the generated packages.
#[derive(Serialize, Deserialize)]
pub struct Packages {
    pub tokio: Option<Tokio>,
    /// Those of our crates that the project takes by path. Cargo cannot patch such a dependency,
    /// so the generated packages use it too, and there is one world.
    pub by_path: BTreeMap<String, Utf8PathBuf>,
}

impl Packages {
    /// Where one of our libraries is to be found.
    pub fn library(&self, sources: &Utf8Path, name: &str) -> Utf8PathBuf {
        let generated = || self.root(sources).join(name);
        self.by_path.get(name).cloned().unwrap_or_else(generated)
    }

    /// Where the stand-in named `tokio` is to be found.
    pub fn stand_in(&self, sources: &Utf8Path, tokio: &Tokio) -> Utf8PathBuf {
        self.root(sources).join(format!("tokio-{}", tokio.version))
    }

    /// Projects that share a target folder share these packages, and their build, where they can.
    fn root(&self, sources: &Utf8Path) -> Utf8PathBuf {
        if self.by_path.is_empty() {
            sources.join("carried")
        } else {
            sources.join(digest(&self.by_path))
        }
    }

    /// Brings the generated packages under `sources` up to date.
    pub fn write(&self, sources: &Utf8Path) -> Result<()> {
        for name in bundle::libraries().filter(|name| !self.by_path.contains_key(*name)) {
            let folder = self.library(sources, name);
            self.write_carried(sources, name, bundle::manifest(name)?, &folder)?;
        }
        if let Some(tokio) = &self.tokio {
            let original = read_manifest(&tokio.folder)?;
            let copy = sources.join(format!("real/tokio-{}", tokio.version));
            write_copy(tokio, &original, &copy)?;
            let manifest = stand_in_manifest(tokio, &original, &copy)?;
            let folder = self.stand_in(sources, tokio);
            self.write_carried(sources, bundle::TOKIO_LAYER, manifest, &folder)?;
        }
        Ok(())
    }

    fn write_carried(
        &self,
        sources: &Utf8Path,
        name: &str,
        mut manifest: Table,
        folder: &Utf8Path,
    ) -> Result<()> {
        for (needed, dependency) in manifest::dependencies(&mut manifest) {
            if bundle::libraries().any(|library| library == needed) {
                dependency.insert("path".into(), self.library(sources, needed).as_str().into());
            }
        }
        let mut tree = bundle::sources(name)?;
        tree.add("Cargo.toml", manifest.to_string());
        tree.write(folder.as_ref())
    }
}

fn read_manifest(folder: &Utf8Path) -> Result<Table> {
    let path = folder.join("Cargo.toml");
    let text = fs::read_to_string(&path).with_context(|| format!("could not read {path}"))?;
    Ok(text.parse()?)
}

fn write_copy(tokio: &Tokio, original: &Table, copy: &Utf8Path) -> Result<()> {
    let mut tree = Tree::read(tokio.folder.as_ref(), "src")?;
    let mut manifest = original.clone();
    manifest::keep_library_only(&mut manifest);
    let package = manifest::section(&mut manifest, "package");
    package.insert("name".into(), TOKIO_COPY.into());
    manifest::section(&mut manifest, "lib").insert("name".into(), "tokio".into());
    for (_, dependency) in manifest::dependencies(&mut manifest) {
        // A checkout of tokio's repository names its siblings by path as well as by version.
        dependency.remove("path");
    }
    tree.add("Cargo.toml", manifest.to_string());

    // Written last, so that a copy cut short is made again.
    let marker = copy.join("made-from");
    let made_from = digest(&(&tree, this_program()?));
    if fs::read_to_string(&marker).is_ok_and(|present| present == made_from) {
        return Ok(());
    }
    // Hooking in place would touch the hooked files, and rebuild everything above tokio.
    let staging = tempfile::tempdir()?;
    tree.write(staging.path())?;
    hooks::apply(staging.path(), &tokio.version)?;
    Tree::read(staging.path(), "")?.write(copy.as_ref())?;
    Ok(fs::write(marker, made_from)?)
}

/// The tokio layer's manifest, under the name, version and feature names of the project's tokio.
fn stand_in_manifest(tokio: &Tokio, original: &Table, copy: &Utf8Path) -> Result<Table> {
    let mut manifest = bundle::manifest(bundle::TOKIO_LAYER)?;
    let package = manifest::section(&mut manifest, "package");
    package.insert("name".into(), "tokio".into());
    package.insert("version".into(), tokio.version.to_string().into());
    manifest::section(&mut manifest, "lib").insert("name".into(), "tokio".into());

    let features = feature_names(original.clone());
    for (name, dependency) in manifest::dependencies(&mut manifest) {
        if name == TOKIO_COPY_ALIAS {
            dependency.remove("version");
            dependency.insert("package".into(), TOKIO_COPY.into());
            dependency.insert("path".into(), copy.as_str().into());
            if let Some(Value::Array(wanted)) = dependency.get_mut("features") {
                wanted.retain(|name| {
                    name.as_str()
                        .is_some_and(|name| features.contains_key(name))
                });
            }
        }
    }
    let own = manifest::section(&mut manifest, "features");
    for (name, implied) in features {
        own.entry(name).or_insert(implied.into());
    }
    Ok(manifest)
}

/// Each feature that a dependent may ask of tokio, with the other features that it turns on.
fn feature_names(mut original: Table) -> BTreeMap<String, Vec<String>> {
    let declared = manifest::section(&mut original, "features").clone();
    let mut features: BTreeMap<_, _> = manifest::dependencies(&mut original)
        .into_iter()
        .filter(|(_, dependency)| dependency.contains_key("optional"))
        .map(|(name, _)| (name.to_owned(), Vec::new()))
        .collect();
    for (name, implied) in &declared {
        let implied = implied.as_array().into_iter().flatten();
        let implied = implied.filter_map(Value::as_str);
        let implied = implied.filter(|name| declared.contains_key(*name));
        features.insert(name.clone(), implied.map(String::from).collect());
    }
    features
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stand_in_offers_declared_features_and_those_of_optional_dependencies() {
        let features = feature_names(toml::toml! {
            [features]
            full = ["net"]
            net = ["mio/net", "dep:windows-link"]
            [dependencies]
            pin-project-lite = "0.2"
            [target."cfg(unix)".dependencies]
            mio = { version = "1", optional = true }
        });
        assert_eq!(features.keys().collect::<Vec<_>>(), ["full", "mio", "net"]);
        assert_eq!(features["full"], ["net"]);
        assert!(features["net"].is_empty());
    }
}
