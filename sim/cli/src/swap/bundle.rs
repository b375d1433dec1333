//! The sources of dejasim's own crates, carried inside this binary.
//!
//! `bundle/` holds symbolic links to them, which `cargo package` turns into files. Its manifests
//! have another name because cargo leaves any folder with a `Cargo.toml` out of a package.

use anyhow::{Context, Result};
use include_dir::{Dir, DirEntry, include_dir};
use toml::{Table, Value};

use super::manifest;
use super::tree::Tree;

static BUNDLE: Dir = include_dir!("$CARGO_MANIFEST_DIR/bundle");

const MANIFEST: &str = "manifest.toml";

/// The crate whose source becomes the generated `tokio` package.
pub const TOKIO_LAYER: &str = "dejasim-tokio";

/// The carried crates that keep their own name.
pub fn libraries() -> impl Iterator<Item = &'static str> {
    BUNDLE
        .dirs()
        .filter_map(|folder| folder.path().to_str())
        .filter(|name| *name != TOKIO_LAYER)
}

/// Every file of a carried crate but its manifest.
pub fn sources(name: &str) -> Result<Tree> {
    let root = BUNDLE
        .get_dir(name)
        .with_context(|| format!("this build of cargo-dejasim does not carry {name}"))?;
    let mut tree = Tree::default();
    let mut entries: Vec<_> = root.entries().iter().collect();
    while let Some(entry) = entries.pop() {
        match entry {
            DirEntry::Dir(folder) => entries.extend(folder.entries()),
            DirEntry::File(file) if file.path().ends_with(MANIFEST) => {}
            DirEntry::File(file) => tree.add(file.path().strip_prefix(name)?, file.contents()),
        }
    }
    Ok(tree)
}

/// The manifest of a carried crate, with what it inherits from our workspace written out.
pub fn manifest(name: &str) -> Result<Table> {
    let workspace = &parse("workspace.toml")?["workspace"];
    let mut manifest = parse(&format!("{name}/{MANIFEST}"))?;
    manifest::keep_library_only(&mut manifest);
    if let Some(Value::Table(package)) = manifest.get_mut("package") {
        for (key, value) in package.iter_mut() {
            if value.get("workspace").is_some() {
                *value = workspace["package"][key].clone();
            }
        }
    }
    for (name, dependency) in manifest::dependencies(&mut manifest) {
        if dependency.remove("workspace").is_some() {
            let mut inherited = workspace["dependencies"][name].clone();
            for (key, value) in manifest::detailed(&mut inherited).clone() {
                match (dependency.get_mut(&key), value) {
                    (Some(Value::Array(own)), Value::Array(shared)) => own.extend(shared),
                    (Some(_), _) => {}
                    (None, value) => drop(dependency.insert(key, value)),
                }
            }
        }
    }
    Ok(manifest)
}

fn parse(path: &str) -> Result<Table> {
    let text = BUNDLE
        .get_file(path)
        .and_then(|file| file.contents_utf8())
        .with_context(|| format!("this build of cargo-dejasim does not carry {path}"))?;
    Ok(text.parse()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn carried_manifests_inherit_nothing_and_name_only_carried_crates() {
        for name in libraries().chain([TOKIO_LAYER]) {
            let mut manifest = manifest(name).unwrap();
            assert!(!manifest.to_string().contains("workspace = true"), "{name}");
            for (needed, dependency) in manifest::dependencies(&mut manifest) {
                let carried = libraries().any(|library| library == needed);
                assert_eq!(dependency.contains_key("path"), carried, "{name}: {needed}");
            }
        }
    }

    #[test]
    fn a_build_script_beside_carried_sources_is_carried_too() {
        let bundle = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("bundle");
        for name in libraries().chain([TOKIO_LAYER]) {
            let carried = bundle.join(name);
            let source = carried.join("src").canonicalize().unwrap();
            let has_script = source.with_file_name("build.rs").exists();
            assert_eq!(carried.join("build.rs").exists(), has_script, "{name}");
        }
    }
}
