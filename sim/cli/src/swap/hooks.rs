//! Edits the private copy of tokio so that its `sync`, `io`, `fs` and `select!` call the simulator
//! wherever they would call tokio's own runtime. The engine and `dejasim-tokio`'s `hooks` answer.

use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};
use cargo_metadata::semver::Version;

/// Operations on shared things that do not pass through `poll_proceed`.
const NEVER_WAITING: &[(&str, &str)] = &[
    ("sync/batch_semaphore.rs", "fn release("),
    ("sync/batch_semaphore.rs", "fn try_acquire("),
    ("sync/broadcast.rs", "pub fn send("),
    ("sync/broadcast.rs", "pub fn subscribe("),
    ("sync/broadcast.rs", "pub fn try_recv("),
    ("sync/mpsc/chan.rs", "fn try_recv("),
    ("sync/mpsc/unbounded.rs", "pub fn send("),
    ("sync/notify.rs", "fn poll_notified("),
    ("sync/notify.rs", "pub fn notify_one("),
    ("sync/notify.rs", "pub fn notify_waiters("),
    ("sync/oneshot.rs", "pub fn send("),
    ("sync/oneshot.rs", "pub fn try_recv("),
    ("sync/watch.rs", "pub fn borrow("),
    ("sync/watch.rs", "pub fn borrow_and_update("),
    ("sync/watch.rs", "pub fn send_if_modified<"),
    ("sync/watch.rs", "pub fn subscribe("),
];

/// What every channel operation or select calls. The calls would cost as much as the work.
const INLINED: &[(&str, &str)] = &[
    ("sync/batch_semaphore.rs", "pub(crate) fn acquire("),
    ("sync/batch_semaphore.rs", "pub(crate) fn release("),
    ("sync/batch_semaphore.rs", "fn new(semaphore"),
    ("sync/batch_semaphore.rs", "fn drop("),
    ("sync/mpsc/bounded.rs", "fn add_permit("),
    ("sync/mpsc/list.rs", "pub(crate) fn pop("),
    ("sync/mpsc/list.rs", "pub(crate) fn push("),
    ("sync/mpsc/list.rs", "fn reclaim_blocks("),
    ("sync/task/atomic_waker.rs", "fn do_register<"),
    ("macros/support.rs", "pub fn thread_rng_n("),
    ("sync/task/atomic_waker.rs", "pub(crate) fn "),
];

const INLINE_IN_RELEASE: &str = "#[cfg_attr(unoptimised_callers, inline(never))] \
    #[cfg_attr(not(unoptimised_callers), inline(always))]";

/// Hooks the unedited source of tokio `version` in the folder `copy`.
pub fn apply(copy: &Path, version: &Version) -> anyhow::Result<()> {
    let coop = if version.minor < 44 {
        "runtime/coop.rs"
    } else {
        "task/coop/mod.rs"
    };
    let preempt = "crate::dejasim::preempt();";
    let edits = [
        // Cargo shows the warnings of a path dependency, and these are not the user's to mend.
        ("lib.rs", Edit::Prepend("#![allow(warnings)] ")),
        (
            "dejasim_sync.rs",
            Edit::Write(include_str!("hooks/sync.rs.in")),
        ),
        (
            "sync",
            Edit::ReplaceIfThere("crate::loom::sync", "crate::dejasim_sync"),
        ),
        (
            "dejasim_split.rs",
            Edit::Write(include_str!("hooks/split.rs.in")),
        ),
        (
            "io/split.rs",
            Edit::ReplaceIfThere("std::sync::Mutex;", "crate::dejasim_split::Mutex;"),
        ),
        (
            "lib.rs",
            Edit::Append("\nmod dejasim;\nmod dejasim_split;\nmod dejasim_sync;\n"),
        ),
        (
            "dejasim.rs",
            Edit::Write(include_str!("hooks/dejasim.rs.in")),
        ),
        (
            "blocking.rs",
            Edit::Write(include_str!("hooks/blocking.rs.in")),
        ),
        (coop, Edit::Append(include_str!("hooks/budget.rs.in"))),
        // The function is cut in two, so that a semaphore can call the second half alone.
        (
            coop,
            Edit::Open(
                "fn poll_proceed(",
                "crate::dejasim::preempt(); spend_budget(cx) } pub(crate) fn spend_budget(cx: &mut Context<'_>) -> Poll<RestoreOnPending> {",
            ),
        ),
        (coop, Edit::Inline("pub(crate) fn spend_budget(")),
        (coop, Edit::Inline("fn drop(")),
        // Some releases spend the budget once they have the permits, which is too late to race.
        ("sync/batch_semaphore.rs", Edit::Open("fn poll(", preempt)),
        (
            "sync/batch_semaphore.rs",
            Edit::Replace("poll_proceed(", "spend_budget("),
        ),
        ("sync/notify.rs", Edit::Open("pub fn notified(", preempt)),
        (
            "runtime/context.rs",
            Edit::Open("fn budget<R>(", "return Ok(coop::Budget::simulated(f));"),
        ),
        // This spreads a `watch` channel's waiters over lists, and so only decides the order in
        // which they wake. The scheduler varies that already.
        (
            "runtime/context.rs",
            Edit::Open(
                "fn thread_rng_n(",
                "if crate::dejasim::simulating() { return 0; }",
            ),
        ),
        (
            "macros/support.rs",
            Edit::Open(
                "fn thread_rng_n(",
                "if crate::dejasim::simulating() { return crate::dejasim::choose_branch(n as usize) as u32; }",
            ),
        ),
        (
            "future/block_on.rs",
            Edit::Open(
                "fn block_on<",
                "if crate::dejasim::simulating() { return crate::dejasim::block_on(f); }",
            ),
        ),
        (
            "sync/mpsc/bounded.rs",
            Edit::Replace("crate::time::timeout(", "crate::dejasim::timeout("),
        ),
    ];
    let touches = NEVER_WAITING
        .iter()
        .map(|&(file, anchor)| (file, Edit::Open(anchor, "crate::dejasim::touch_shared();")));
    let inlined = INLINED
        .iter()
        .map(|&(file, start)| (file, Edit::Inline(start)));
    for (file, edit) in edits.into_iter().chain(touches).chain(inlined) {
        edit.apply(&copy.join("src").join(file)).with_context(|| {
            format!(
                "cannot hook src/{file} of tokio {version}; update cargo-dejasim, or lock an \
                 earlier tokio with `cargo update tokio --precise VERSION`"
            )
        })?;
    }
    Ok(())
}

/// One change to a file. Those inside a file add no line, so tokio's line numbers still hold.
#[derive(Clone, Copy)]
enum Edit {
    Write(&'static str),
    Prepend(&'static str),
    Append(&'static str),
    /// Opens the body of each function whose signature holds the anchor with a statement.
    Open(&'static str, &'static str),
    Replace(&'static str, &'static str),
    /// In a file, or in every file of a folder.
    ReplaceIfThere(&'static str, &'static str),
    /// Inlines each function that starts so, if there is one. In a debug build it is
    /// better left in the copy, which is optimised when its callers are not.
    Inline(&'static str),
}

impl Edit {
    fn apply(self, file: &Path) -> anyhow::Result<()> {
        let read = || fs::read_to_string(file);
        let edited = match self {
            Self::ReplaceIfThere(anchor, text) => {
                for entry in walkdir::WalkDir::new(file) {
                    let path = entry?.into_path();
                    if path.extension().is_some_and(|extension| extension == "rs") {
                        fs::write(&path, fs::read_to_string(&path)?.replace(anchor, text))?;
                    }
                }
                return Ok(());
            }
            Self::Inline(start) => read()?.replace(start, &format!("{INLINE_IN_RELEASE} {start}")),
            Self::Write(text) => text.to_owned(),
            Self::Prepend(text) => text.to_owned() + &read()?,
            Self::Append(text) => read()? + text,
            Self::Open(anchor, statement) => open(&read()?, anchor, statement)?,
            Self::Replace(anchor, text) => {
                let source = read()?;
                ensure!(source.contains(anchor), "`{anchor}` is not there");
                source.replace(anchor, text)
            }
        };
        Ok(fs::write(file, edited)?)
    }
}

fn open(source: &str, anchor: &str, statement: &str) -> anyhow::Result<String> {
    ensure!(source.contains(anchor), "`{anchor}` is not there");
    let mut edited = String::new();
    let mut rest = source;
    while let Some(signature) = rest.find(anchor) {
        let brace = rest[signature..]
            .find('{')
            .with_context(|| format!("`{anchor}` has no body"))?;
        let (before, body) = rest.split_at(signature + brace + 1);
        edited.extend([before, " ", statement]);
        rest = body;
    }
    Ok(edited + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_with_the_anchor_is_opened_on_its_own_line() {
        let source = "fn a() {\n}\nfn b() {\n}\nfn a(x: u8) -> u8 {\n    x\n}\n";
        assert_eq!(
            open(source, "fn a(", "hook();").unwrap(),
            "fn a() { hook();\n}\nfn b() {\n}\nfn a(x: u8) -> u8 { hook();\n    x\n}\n"
        );
    }

    #[test]
    fn a_missing_anchor_is_named() {
        let error = open("fn b() {}", "fn a(", "hook();").unwrap_err();
        assert_eq!(error.to_string(), "`fn a(` is not there");
    }
}
