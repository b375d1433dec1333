//! Edited copies of published crates, under package names of their own.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use cargo_metadata::camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::semver::Version;
use serde::{Deserialize, Serialize};
use toml::Table;

use super::tree::Tree;
use super::{digest, hooks, manifest, this_program};

/// Where cargo has a release's source.
#[derive(Serialize, Deserialize)]
pub struct Original {
    pub version: Version,
    pub folder: Utf8PathBuf,
}

impl Original {
    pub fn manifest(&self) -> Result<Table> {
        let path = self.folder.join("Cargo.toml");
        let text = fs::read_to_string(&path).with_context(|| format!("could not read {path}"))?;
        Ok(text.parse()?)
    }
}

pub struct Copy {
    /// The name of the original, which the copy keeps as its crate's name.
    pub of: &'static str,
    pub package: &'static str,
    edit: fn(&Path, &Version) -> Result<()>,
}

/// A patch cannot depend on the package that it replaces, but it can on a copy.
pub const TOKIO: Copy = Copy {
    of: "tokio",
    package: "dejasim-tokio-real",
    edit: hooks::apply,
};

/// The engine's JSON library, without its `impl PartialEq<Value> for u8` and the like. Every crate
/// above tokio would see those, and `assert_eq!(bytes, [])` would stop compiling there.
pub const JSON: Copy = Copy {
    of: "serde_json",
    package: "dejasim-json",
    edit: remove_comparisons,
};

fn remove_comparisons(copy: &Path, _: &Version) -> Result<()> {
    Ok(fs::write(copy.join("src/value/partial_eq.rs"), "")?)
}

impl Copy {
    fn folder(&self, original: &Original, sources: &Utf8Path) -> Utf8PathBuf {
        sources.join(format!("copies/{}-{}", self.of, original.version))
    }

    /// Makes a dependency on the original into one on the copy.
    pub fn redirect(&self, dependency: &mut Table, original: &Original, sources: &Utf8Path) {
        dependency.remove("version");
        dependency.insert("package".into(), self.package.into());
        dependency.insert(
            "path".into(),
            self.folder(original, sources).as_str().into(),
        );
    }

    /// `engine` is where to find `dejasim`, for a copy that calls it.
    pub fn write(
        &self,
        original: &Original,
        sources: &Utf8Path,
        engine: Option<&Utf8Path>,
    ) -> Result<()> {
        let mut tree = Tree::read(original.folder.as_ref(), "src")?;
        if let Ok(script) = fs::read(original.folder.join("build.rs")) {
            tree.add("build.rs", script);
        }
        let mut manifest = original.manifest()?;
        manifest::keep_library_only(&mut manifest);
        manifest::section(&mut manifest, "package").insert("name".into(), self.package.into());
        manifest::section(&mut manifest, "lib").insert("name".into(), self.of.into());
        for (_, dependency) in manifest::dependencies(&mut manifest) {
            // A checkout of a repository names its siblings by path as well as by version.
            dependency.remove("path");
        }
        if let Some(engine) = engine {
            let dependency = Table::from_iter([("path".into(), engine.as_str().into())]);
            manifest::section(&mut manifest, "dependencies")
                .insert("dejasim".into(), dependency.into());
        }
        tree.add("Cargo.toml", manifest.to_string());

        // Written last, so that a copy cut short is made again.
        let folder = self.folder(original, sources);
        let marker = folder.join("made-from");
        let made_from = digest(&(&tree, this_program()?));
        if fs::read_to_string(&marker).is_ok_and(|present| present == made_from) {
            return Ok(());
        }
        // Editing in place would touch the edited files, and rebuild everything above them.
        let staging = tempfile::tempdir()?;
        tree.write(staging.path())?;
        (self.edit)(staging.path(), &original.version)?;
        Tree::read(staging.path(), "")?.write(folder.as_ref())?;
        Ok(fs::write(marker, made_from)?)
    }
}
