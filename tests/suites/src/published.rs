//! Projects made of published crates, whose sources are used as the registry has them.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::scratch::Project;

/// What tokio's test files use besides tokio.
const TOKIO_TEST_DEPENDENCIES: [&str; 13] = [
    "async-stream",
    "bytes",
    "futures",
    "futures-concurrency",
    "futures-test",
    "libc",
    "nix",
    "parking_lot",
    "pin-project-lite",
    "rand",
    "socket2",
    "tempfile",
    "tokio-stream",
];

/// tokio's test files, as modules of one binary for each group: linking is most of the cost.
pub fn tokio_tests(requirement: &str, groups: &[String]) -> Result<Project> {
    let tokio = fetch("tokio", requirement)?;
    let mut tables = format!(
        "[lints.rust]\nwarnings = \"allow\"\n[dependencies]\ntokio-test = \"0.4\"\n\
         tokio = {{ version = \"={}\", features = [\"full\", \"test-util\"] }}\n",
        tokio.version
    );
    for name in TOKIO_TEST_DEPENDENCIES {
        if let Some(dependency) = tokio.dependencies.iter().find(|used| used.name == name) {
            let (version, features) = (&dependency.req, &dependency.features);
            writeln!(
                tables,
                "{name} = {{ version = \"{version}\", features = {features:?} }}"
            )?;
        }
    }
    // The files are gated on tokio's features, which are now those of this package.
    let mut features = tokio.features["full"].clone();
    features.extend(["full".to_owned(), "test-util".to_owned()]);
    features.retain(|feature| feature != "parking_lot");
    writeln!(tables, "[features]\ndefault = {features:?}")?;
    for feature in features {
        writeln!(tables, "{feature} = []")?;
    }

    let mut project = Project::new(&format!("tokio-{}", tokio.version), &tables)?;
    let tests = tokio.manifest_path.with_file_name("tests");
    let mut files: Vec<_> = tests.read_dir_utf8()?.collect::<Result<_, _>>()?;
    files.sort_by(|a, b| a.file_name().cmp(b.file_name()));
    for group in groups {
        let mut source = String::new();
        for file in files
            .iter()
            .filter(|file| file.file_name().starts_with(group))
        {
            if let Some(module) = file.file_name().strip_suffix(".rs") {
                writeln!(source, "#[path = {:?}]\nmod {module};", file.path())?;
            }
        }
        ensure!(
            !source.is_empty(),
            "no file in {tests} begins with `{group}`"
        );
        // One file reaches its own import of this as `crate::time`.
        source.push_str("use tokio::time;\n");
        let target = group.trim_end_matches('_');
        project.write(format!("tests/{target}.rs"), source)?;
        project
            .test_args
            .extend(["--test".to_owned(), target.to_owned()]);
    }
    Ok(project)
}

/// The newest release of a crate, with its own unit and integration tests.
pub fn crate_tests(name: &str, features: &str, with: &[String]) -> Result<Project> {
    let package = fetch(name, "*")?;
    let mut project = copy_package(&package)?;
    let manifest = fs::read_to_string(&package.manifest_path)?;
    project.write_manifest(&format!(
        "{manifest}\n[dev-dependencies]\n{}",
        with.join("\n")
    ))?;
    project.test_args = ["--tests", "--features", features].map(String::from).into();
    Ok(project)
}

/// The crates that most tokio projects stand on.
pub fn ecosystem() -> Result<Project> {
    let project = Project::new(
        "ecosystem",
        r#"[dependencies]
axum = { version = "*", features = ["http2", "ws"] }
hyper = { version = "1", features = ["full"] }
hyper-util = { version = "*", features = ["full"] }
reqwest = { version = "*", default-features = false, features = ["blocking", "http2", "json", "stream"] }
rmcp = { version = "*", features = ["client", "server", "transport-child-process", "transport-io", "transport-streamable-http-server"] }
tokio = { version = "1", features = ["full", "test-util"] }
tokio-stream = { version = "*", features = ["fs", "io-util", "net", "signal", "sync", "time"] }
tokio-util = { version = "*", features = ["full"] }
tonic = "*"
tower = { version = "*", features = ["full"] }
"#,
    )?;
    project.write("tests/ecosystem.rs", include_str!("../cases/ecosystem.rs"))?;
    Ok(project)
}

pub fn fetch(name: &str, requirement: &str) -> Result<cargo_metadata::Package> {
    let tables = format!("[dependencies]\n{name} = \"{requirement}\"");
    Project::new(&format!("fetch-{name}-{requirement}"), &tables)?.dependency(name)
}

/// A project with the package's sources, and no manifest yet.
pub fn copy_package(package: &cargo_metadata::Package) -> Result<Project> {
    let project = Project::empty(&format!("{}-{}", package.name, package.version));
    let source = package
        .manifest_path
        .parent()
        .expect("a manifest is in a folder");
    copy_sources(source.as_std_path(), Path::new(""), &project)?;
    Ok(project)
}

fn copy_sources(package: &Path, folder: &Path, project: &Project) -> Result<()> {
    for entry in package.join(folder).read_dir()? {
        let entry = entry?;
        let path = folder.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_sources(package, &path, project)?;
        } else if path != Path::new("Cargo.toml") && path != Path::new("Cargo.lock") {
            project.write(path, fs::read(entry.path())?)?;
        }
    }
    Ok(())
}
