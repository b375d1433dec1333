//! Failures that a project keeps, and that run before a test's seeds.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::file::name_prefix;
use super::{ReplayFile, TestId};
use crate::sweep::{Error, libtest_name};

/// The folder, beside a package's `Cargo.toml`, that holds its kept failures.
pub const KEPT_FOLDER: &str = "dejasim-regressions";

/// The files in a package's [`KEPT_FOLDER`], in the order of their names.
pub fn kept_files(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let listing = folder
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = match listing {
        Ok(paths) => paths,
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Err(error) => {
            let folder = folder.display();
            return Err(Error::Replay(format!("cannot list {folder}: {error}")));
        }
    };
    paths.retain(|path| {
        path.extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("json"))
    });
    paths.sort();
    Ok(paths)
}

/// The kept failures of `test`.
pub(super) fn kept_for(test: &TestId) -> Result<Vec<(PathBuf, ReplayFile)>, Error> {
    let Some(package) = std::env::var_os("CARGO_MANIFEST_DIR") else {
        return Ok(Vec::new());
    };
    let mut kept = Vec::new();
    for path in kept_files(&Path::new(&package).join(KEPT_FOLDER))? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match ReplayFile::read(&path) {
            Ok(file) if file.test.names(test) => kept.push((path, file)),
            // A damaged file stops the test that it is named after, and not the whole package.
            Err(error) if name.starts_with(&name_prefix(&test.name)) => return Err(error),
            _ => {}
        }
    }
    Ok(kept)
}

impl TestId {
    fn names(&self, other: &TestId) -> bool {
        // `cargo dejasim` takes a target without libtest for one test, and names it after the target.
        let is_whole_target = self.build.is_some() && libtest_name().is_none();
        (self.sweep, &self.target) == (other.sweep, &other.target)
            && (self.name == other.name || is_whole_target)
    }
}
