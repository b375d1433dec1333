//! What the kernel says of a debugger that is attached to this process.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

/// In case the user has stopped a thread on purpose.
const MAX_WAIT_MS: u32 = 2000;

fn status(process: &Path) -> String {
    fs::read_to_string(process.join("status")).unwrap_or_default()
}

pub fn is_attached() -> bool {
    status(Path::new("/proc/self")).lines().any(|line| {
        line.strip_prefix("TracerPid:")
            .is_some_and(|tracer| tracer.trim() != "0")
    })
}

/// Called before an exec or an exit. gdb lets threads go on one by one, and gives up on the session
/// if one of them has been ended before its turn.
pub fn await_other_threads() {
    let is_stopped = |thread: fs::DirEntry| status(&thread.path()).contains("(tracing stop)");
    for _ in 0..MAX_WAIT_MS {
        let threads = fs::read_dir("/proc/self/task").into_iter().flatten();
        if !threads.flatten().any(is_stopped) {
            return;
        }
        thread::sleep(Duration::from_millis(1));
    }
}
