//! Replay files: reading them, and replaying them on code that has changed.

mod cargo_test;
mod reader;
mod verdicts;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use dejasim::{Isolation, Sim};

/// Written by the first version of the format, from [`race`]. It must never be written again.
const VERSION_1: &str = include_str!("version-1.json");

/// An edit to the code of [`race`].
#[derive(Clone, Copy, PartialEq)]
enum Edit {
    None,
    Logs,
    SpawnsFirst,
    SortsBeforeChecking,
    AwaitsInTurn,
    FailsLater,
}

/// Takes it for granted that two tasks run in the order of their spawning.
async fn race(edit: Edit) {
    if edit == Edit::SpawnsFirst {
        dejasim::spawn(async {});
    }
    let order = Arc::new(Mutex::new(Vec::new()));
    let push = |number: u8| {
        let order = order.clone();
        dejasim::spawn(async move {
            if edit == Edit::Logs {
                tracing::info!(number, "pushing");
                println!("pushing {number}");
            }
            order.lock().unwrap().push(number);
        })
    };
    let first = push(1);
    if edit == Edit::AwaitsInTurn {
        first.await.unwrap();
        push(2).await.unwrap();
    } else {
        push(2).await.unwrap();
        first.await.unwrap();
    }
    let mut order = order.lock().unwrap().clone();
    if matches!(edit, Edit::SortsBeforeChecking | Edit::FailsLater) {
        order.sort_unstable();
    }
    assert_eq!(order, [1, 2], "out of order");
    assert!(edit != Edit::FailsLater, "something else is wrong");
}

/// A worker process would run each test's own writing of files again.
fn sim() -> Sim {
    Sim::new().name("race").isolation(Isolation::Thread)
}

/// A file of this test's own.
fn file_with(text: impl AsRef<[u8]>) -> PathBuf {
    let name = std::thread::current().name().unwrap().replace("::", "-");
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name + ".json");
    dejasim::replay::write_atomically(&path, text.as_ref()).unwrap();
    path
}
