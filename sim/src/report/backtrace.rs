//! Finding the user's source line on the stack.

use std::backtrace::Backtrace;
use std::path::{Path, PathBuf};

use super::Failure;
use super::site::short_site;
use crate::isolation;
use crate::world::current;

/// Crates whose frames say how something happened, not where.
const MACHINERY: &[&str] = &[
    "std",
    "core",
    "alloc",
    "libc",
    "dejasim",
    "dejasim_net",
    "corosensei",
    "tokio",
    "tokio_real",
    "futures_core",
    "futures_util",
    "futures_channel",
    "futures_task",
    "futures_executor",
    "parking_lot",
    "parking_lot_core",
    "lock_api",
];
/// What `cargo dejasim` calls the folder of the sources that it brings.
const CARRIED_SOURCES: &str = "/dejasim";
const MAX_FRAMES: usize = 16;

/// Runs the engine's own work, so that it neither draws on the simulation nor moves its heap.
pub(crate) fn outside_the_world<R>(work: impl FnOnce() -> R) -> R {
    let before = current::try_with(|world| {
        (
            std::mem::replace(&mut world.sees_real_system, true),
            world.moment,
        )
    });
    let result = isolation::on_the_side_heap(work);
    // To format a lock for a log is to try it, which must not count as a use.
    current::try_with(|world| before.map(|before| (world.sees_real_system, world.moment) = before));
    result
}

struct Frame {
    function: String,
    /// Relative to the workspace if it is inside it, as a panic's is.
    site: String,
    /// Inlined frames have bare names, so ours are known by their files.
    is_ours: bool,
}

impl Frame {
    fn is_machinery(&self) -> bool {
        let name = self.function.trim_start_matches(['<', '&']);
        let krate = name.split("::").next().unwrap_or(name);
        let is_from = |name: &str| {
            short_site(&self.site)
                .strip_prefix(name)
                .is_some_and(|rest| {
                    rest.starts_with('-') && rest[1..].starts_with(char::is_numeric)
                })
        };
        self.is_ours
            || MACHINERY.contains(&krate)
            || !self.site.contains(".rs:")
            || self.site.starts_with("/rustc/")
            || self.site.starts_with("/rust/deps/")
            || self.site.contains("/rustlib/")
            || MACHINERY
                .iter()
                .any(|name| is_from(name) || is_from(&name.replace('_', "-")))
    }

    fn is_dependency(&self) -> bool {
        short_site(&self.site).len() < self.site.len()
    }
}

/// The frames of the current task, innermost first.
fn frames() -> Vec<Frame> {
    if isolation::backtrace_would_block() {
        return Vec::new();
    }
    let here = std::env::current_dir().unwrap_or_default();
    let mut frames: Vec<(String, PathBuf)> = Vec::new();
    for line in Backtrace::force_capture()
        .to_string()
        .lines()
        .map(str::trim)
    {
        match (line.strip_prefix("at "), frames.last_mut()) {
            (Some(site), Some(frame)) => {
                frame.1 = site
                    .strip_prefix("./")
                    .map_or(site.into(), |site| here.join(site))
            }
            _ => {
                let numbered = line
                    .split_once(": ")
                    .filter(|(number, _)| number.parse::<u32>().is_ok());
                let function = numbered.map_or(line, |(_, function)| function);
                if function == "run_loop" || function.contains("executor::run_loop") {
                    break;
                }
                frames.push((function.to_owned(), PathBuf::new()));
            }
        }
    }
    // This function's own frame shows where our sources were, wherever they were built.
    let own_frame = frames.iter().find(|(_, site)| {
        site.parent()
            .is_some_and(|folder| folder.ends_with("src/report"))
    });
    let engine = own_frame
        .and_then(|(_, site)| site.ancestors().nth(3))
        .map(Path::to_owned);
    let ours = engine.map(|engine| {
        [
            engine.join("src"),
            engine.join("tokio/src"),
            engine.with_file_name("net").join("src"),
            CARRIED_SOURCES.into(),
        ]
    });
    let workspace = here
        .ancestors()
        .find(|folder| folder.join("Cargo.lock").exists())
        .unwrap_or(&here);
    let frame = |(function, site): (String, PathBuf)| Frame {
        function,
        is_ours: ours.iter().flatten().any(|folder| site.starts_with(folder)),
        site: site
            .strip_prefix(workspace)
            .unwrap_or(&site)
            .display()
            .to_string(),
    };
    frames.into_iter().map(frame).collect()
}

/// The innermost frame in the user's project, or else in a dependency.
fn user_frame(frames: &[Frame]) -> Option<&Frame> {
    let mut candidates = frames.iter().filter(|frame| !frame.is_machinery());
    candidates
        .clone()
        .find(|frame| !frame.is_dependency())
        .or_else(|| candidates.next())
}

pub(crate) fn user_site() -> Option<String> {
    outside_the_world(|| user_frame(&frames()).map(|frame| frame.site.clone()))
}

/// Whether `site` is where std calls a function that was passed by name, as in `limit.map(sleep)`.
pub(crate) fn is_call_by_name(site: &str) -> bool {
    site.contains("core/src/ops/function.rs")
}

/// The innermost line that is not machinery, be it the user's or a dependency's.
pub(crate) fn calling_site() -> Option<String> {
    outside_the_world(|| Some(frames().into_iter().find(|it| !it.is_machinery())?.site))
}

/// Where the caller's task waits, within which dependency, and on which type.
pub(crate) fn waiting_place() -> Option<String> {
    outside_the_world(|| {
        let frames = frames();
        let index = frames.iter().position(|frame| !frame.is_machinery())?;
        let awaited = frames[..index].iter().rev().find_map(|frame| {
            let name = frame
                .function
                .trim_start_matches('<')
                .split(['<', ' '])
                .next()?;
            let name = name
                .trim_end_matches("::{{closure}}")
                .replacen("tokio_real", "tokio", 1);
            (name.contains("::sync::") || name.starts_with("futures_channel::")).then_some(name)
        });
        let innermost = short_site(&frames[index].site);
        let own = short_site(&user_frame(&frames)?.site);
        let within = Some(innermost).filter(|&site| site != own);
        let parts: Vec<_> = [Some(own), within, awaited.as_deref()]
            .into_iter()
            .flatten()
            .collect();
        Some(parts.join(", in "))
    })
}

/// Gives a failure the user's line and frames.
pub(crate) fn attach(failure: &mut Failure) {
    outside_the_world(|| {
        let mut frames = frames();
        failure.site = user_frame(&frames).map(|frame| frame.site.clone());
        // Without debug information the functions' names are all that there is.
        let has_lines = failure.site.is_some();
        frames.retain(|frame| {
            if has_lines {
                !frame.is_machinery()
            } else {
                !frame.function.contains("dejasim::")
            }
        });
        frames
            .dedup_by(|outer, inner| outer.site == inner.site && outer.function == inner.function);
        let lines = frames
            .iter()
            .take(MAX_FRAMES)
            .map(|frame| format!("{}  [{}]\n", frame.function, short_site(&frame.site)));
        failure.backtrace = Some(lines.collect());
    });
}
