//! Edits to the manifests of generated packages.

use toml::{Table, Value};

/// Drops what only a package's own development needs, and whose files we do not copy.
pub fn keep_library_only(manifest: &mut Table) {
    for key in [
        "test",
        "bench",
        "example",
        "bin",
        "lints",
        "dev-dependencies",
    ] {
        manifest.remove(key);
    }
    if let Some(Value::Table(package)) = manifest.get_mut("package") {
        package.remove("readme");
    }
    if let Some(Value::Table(platforms)) = manifest.get_mut("target") {
        for platform in tables(platforms) {
            platform.remove("dev-dependencies");
        }
    }
    // Without this, cargo would take the user's workspace, further up, for the package's own.
    manifest.insert("workspace".into(), Table::new().into());
}

/// Every dependency by name, on all platforms, each in table form.
pub fn dependencies(manifest: &mut Table) -> Vec<(&str, &mut Table)> {
    let mut found = Vec::new();
    for (key, value) in manifest.iter_mut() {
        match (key.as_str(), value) {
            ("dependencies" | "build-dependencies", Value::Table(section)) => {
                let entries = section.iter_mut();
                found.extend(entries.map(|(name, value)| (name.as_str(), detailed(value))));
            }
            ("target", Value::Table(platforms)) => {
                found.extend(tables(platforms).flat_map(dependencies));
            }
            _ => {}
        }
    }
    found
}

/// Turns `"1.2"` into `{ version = "1.2" }`, so that keys can be added.
pub fn detailed(dependency: &mut Value) -> &mut Table {
    if !dependency.is_table() {
        *dependency = Table::from_iter([("version".into(), dependency.clone())]).into();
    }
    dependency.as_table_mut().expect("made a table above")
}

/// The table under `key`, added if it is missing.
pub fn section<'a>(manifest: &'a mut Table, key: &str) -> &'a mut Table {
    detailed(manifest.entry(key).or_insert_with(|| Table::new().into()))
}

fn tables(parent: &mut Table) -> impl Iterator<Item = &mut Table> {
    parent
        .iter_mut()
        .filter_map(|(_, value)| value.as_table_mut())
}
