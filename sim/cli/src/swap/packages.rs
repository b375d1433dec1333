//! Writes the packages that the swap adds to a build: ours, the copies, and the stand-in named
//! `tokio`.

use std::collections::BTreeMap;

use anyhow::Result;
use cargo_metadata::camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::copies::{self, Original};
use super::{bundle, digest, manifest};

/// What the tokio layer calls the copy of tokio.
const TOKIO_COPY_ALIAS: &str = "tokio_real";

/// All that decides the generated packages.
#[derive(Default, Serialize, Deserialize)]
pub struct Packages {
    pub tokio: Option<Original>,
    /// Known only once a first resolution has picked a release that suits the project.
    pub json: Option<Original>,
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
    pub fn stand_in(&self, sources: &Utf8Path, tokio: &Original) -> Utf8PathBuf {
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
        if let Some(json) = &self.json {
            copies::JSON.write(json, sources, None)?;
        }
        if let Some(tokio) = &self.tokio {
            let (root, engine) = (self.root(sources), self.library(sources, "dejasim"));
            copies::TOKIO.write(tokio, &root, Some(&engine))?;
            let manifest = stand_in_manifest(tokio, &root)?;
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
            } else if let Some(json) = self.json.as_ref().filter(|_| needed == copies::JSON.of) {
                copies::JSON.redirect(dependency, json, sources);
            }
        }
        let mut tree = bundle::sources(name)?;
        tree.add("Cargo.toml", manifest.to_string());
        tree.write(folder.as_ref())
    }
}

/// The tokio layer's manifest, under the name, version and feature names of the project's tokio.
fn stand_in_manifest(tokio: &Original, sources: &Utf8Path) -> Result<Table> {
    let mut manifest = bundle::manifest(bundle::TOKIO_LAYER)?;
    let package = manifest::section(&mut manifest, "package");
    package.insert("name".into(), "tokio".into());
    package.insert("version".into(), tokio.version.to_string().into());
    manifest::section(&mut manifest, "lib").insert("name".into(), "tokio".into());

    let features = feature_names(tokio.manifest()?);
    for (name, dependency) in manifest::dependencies(&mut manifest) {
        if name == TOKIO_COPY_ALIAS {
            copies::TOKIO.redirect(dependency, tokio, sources);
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
