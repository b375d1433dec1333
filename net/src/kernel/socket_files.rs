//! The files that stand for Unix sockets, so that a test can stat, rename and unlink them as usual.
//! No real socket is behind one.

#[cfg(not(target_os = "linux"))]
pub(super) use absent::{SocketFiles, find};
#[cfg(target_os = "linux")]
pub(super) use real::{SocketFiles, find};

#[cfg(target_os = "linux")]
mod real {
    use std::ffi::CString;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    use std::path::{Path, PathBuf};
    use std::{fs, io};

    use crate::kernel::errno::{Errno, Result};
    use crate::kernel::hosts::Claim;

    /// Those that are left when the run ends are removed, or the next seed would find them in use.
    #[derive(Default)]
    pub struct SocketFiles(Vec<(PathBuf, Claim)>);

    fn errno(error: io::Error) -> Errno {
        error.raw_os_error().map_or(Errno::Invalid, Errno::System)
    }

    pub fn find(path: &Path) -> Result<Claim> {
        let file = fs::metadata(path).map_err(errno)?;
        file.file_type()
            .is_socket()
            .then(|| Claim::File(file.dev(), file.ino()))
            .ok_or(Errno::Refused)
    }

    impl SocketFiles {
        #[allow(unsafe_code)]
        pub fn make(&mut self, path: &Path, mode: i32) -> Result<Claim> {
            let name = CString::new(path.as_os_str().as_bytes()).map_err(|_| Errno::Invalid)?;
            // SAFETY: the name is a C string.
            if unsafe {
                libc::mknod(
                    name.as_ptr(),
                    libc::S_IFSOCK | (mode & 0o777) as libc::mode_t,
                    0,
                )
            } != 0
            {
                return Err(match errno(io::Error::last_os_error()) {
                    Errno::System(libc::EEXIST) => Errno::AddressInUse,
                    other => other,
                });
            }
            let claim = find(path)?;
            self.0
                .push((std::path::absolute(path).map_err(errno)?, claim.clone()));
            Ok(claim)
        }

        pub fn made(&self, device: u64, inode: u64) -> bool {
            self.0
                .iter()
                .any(|(_, claim)| *claim == Claim::File(device, inode))
        }
    }

    impl Drop for SocketFiles {
        fn drop(&mut self) {
            for (path, claim) in self.0.drain(..) {
                if find(&path) == Ok(claim) {
                    _ = fs::remove_file(path);
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod absent {
    use std::path::Path;

    use crate::kernel::errno::{Errno, Result};
    use crate::kernel::hosts::Claim;

    #[derive(Default)]
    pub struct SocketFiles(());

    pub fn find(_: &Path) -> Result<Claim> {
        Err(Errno::NotSupported)
    }

    impl SocketFiles {
        pub fn make(&mut self, path: &Path, _: i32) -> Result<Claim> {
            find(path)
        }

        pub fn made(&self, _: u64, _: u64) -> bool {
            false
        }
    }
}
