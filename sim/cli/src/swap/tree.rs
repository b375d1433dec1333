//! A folder's files in memory, written so that cargo rebuilds only what changed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

/// File contents by relative path.
#[derive(Default, Hash)]
pub struct Tree(BTreeMap<PathBuf, Vec<u8>>);

impl Tree {
    /// Reads every file under `root.join(part)`, keeping `part` in its path.
    pub fn read(root: &Path, part: &str) -> Result<Self> {
        let mut tree = Self::default();
        for entry in WalkDir::new(root.join(part)).follow_links(true) {
            let entry = entry?;
            if entry.file_type().is_file() {
                tree.add(entry.path().strip_prefix(root)?, fs::read(entry.path())?);
            }
        }
        Ok(tree)
    }

    pub fn add(&mut self, path: impl Into<PathBuf>, contents: impl Into<Vec<u8>>) {
        self.0.insert(path.into(), contents.into());
    }

    /// Makes `root` hold exactly these files. One that is already right keeps its time stamp.
    pub fn write(&self, root: &Path) -> Result<()> {
        for (relative, contents) in &self.0 {
            let path = root.join(relative);
            if !fs::read(&path).is_ok_and(|present| present == *contents) {
                fs::create_dir_all(path.parent().unwrap_or(root))
                    .and_then(|()| fs::write(&path, contents))
                    .with_context(|| format!("could not write {}", path.display()))?;
            }
        }
        for entry in WalkDir::new(root) {
            let entry = entry?;
            let wanted = self.0.contains_key(entry.path().strip_prefix(root)?);
            if entry.file_type().is_file() && !wanted {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn writing_keeps_equal_files_mends_others_and_removes_the_rest() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        for name in ["same", "torn", "stale"] {
            fs::write(path(name), "text").unwrap();
        }
        let same = fs::File::options().write(true).open(path("same")).unwrap();
        same.set_modified(SystemTime::UNIX_EPOCH).unwrap();

        let mut tree = Tree::default();
        tree.add("same", "text");
        tree.add("torn", "text, whole");
        tree.write(folder.path()).unwrap();

        let modified = fs::metadata(path("same")).unwrap().modified().unwrap();
        assert_eq!(modified, SystemTime::UNIX_EPOCH);
        assert_eq!(fs::read_to_string(path("torn")).unwrap(), "text, whole");
        assert!(!path("stale").exists());
    }
}
