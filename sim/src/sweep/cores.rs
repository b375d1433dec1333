//! Sharing cores with the sweeps of other test processes.

use std::fs::File;
use std::path::Path;

/// Names a folder with one file for each core, which is busy while its file is locked. A sweep then
/// starts a worker beyond its first only when it can lock one. `cargo dejasim` sets this, so that a
/// long test takes over the cores that others leave.
pub const CORES_VARIABLE: &str = "DEJASIM_CORES";

/// The right to keep one more core busy. It ends when this is dropped, or the process dies.
pub(super) struct Core {
    _lock: Option<File>,
}

impl Core {
    pub fn take() -> Option<Core> {
        match std::env::var_os(CORES_VARIABLE) {
            Some(folder) => Core::take_in(folder.as_ref()),
            None => Some(Core { _lock: None }),
        }
    }

    fn take_in(folder: &Path) -> Option<Core> {
        let entries = std::fs::read_dir(folder).ok()?.flatten();
        let mut files = entries.filter_map(|entry| File::open(entry.path()).ok());
        let free = files.find(|file| file.try_lock().is_ok())?;
        Some(Core { _lock: Some(free) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_core_has_one_holder_at_a_time() {
        let folder = std::env::temp_dir().join(format!("dejasim-cores-{}", std::process::id()));
        std::fs::create_dir_all(&folder).unwrap();
        for core in ["0", "1"] {
            File::create(folder.join(core)).unwrap();
        }
        let taken = [(); 3].map(|()| Core::take_in(&folder));
        std::fs::remove_dir_all(folder).unwrap();
        assert_eq!(taken.map(|core| core.is_some()), [true, true, false]);
    }
}
