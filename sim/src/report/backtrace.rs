//! Finding the user's source line on the stack.

use std::backtrace::Backtrace;

use super::Failure;
use super::text::short_site;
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
];
const MAX_FRAMES: usize = 16;

/// Runs the engine's own work, so that it neither draws on the simulation nor moves its heap.
pub(crate) fn outside_the_world<R>(work: impl FnOnce() -> R) -> R {
    let before = current::try_with(|world| std::mem::replace(&mut world.sees_real_system, true));
    let result = isolation::on_the_side_heap(work);
    current::try_with(|world| world.sees_real_system = before.unwrap_or(false));
    result
}

struct Frame {
    function: String,
    site: String,
}

impl Frame {
    fn is_machinery(&self) -> bool {
        let name = self.function.trim_start_matches(['<', '&']);
        let krate = name.split("::").next().unwrap_or(name);
        let folder = |name: &str| self.site.contains(&format!("/{name}-")) && self.is_dependency();
        MACHINERY.contains(&krate)
            || !self.site.contains(".rs:")
            || self.site.starts_with("/rustc/")
            || self.site.contains("/rustlib/")
            || MACHINERY.iter().any(|name| folder(&name.replace('_', "-")))
            || is_ours(&self.site)
    }

    fn is_dependency(&self) -> bool {
        short_site(&self.site).len() < self.site.len()
    }
}

/// Inlined frames have bare names, so ours are also known by their files.
fn is_ours(site: &str) -> bool {
    let ours = [
        "sim/src/api/",
        "sim/src/world/",
        "sim/src/report/",
        "sim/src/sweep/",
        "sim/src/isolation/",
        "sim/tokio/src/",
    ];
    let in_our_package = ours
        .iter()
        .filter_map(|folder| folder.strip_prefix("sim/"))
        .any(|folder| site.starts_with(folder));
    ours.iter().any(|folder| site.contains(folder))
        || (in_our_package
            && std::env::current_dir()
                .is_ok_and(|folder| folder == std::path::Path::new(env!("CARGO_MANIFEST_DIR"))))
}

/// The frames of the current task, innermost first.
fn frames() -> Vec<Frame> {
    let mut frames: Vec<Frame> = Vec::new();
    for line in Backtrace::force_capture()
        .to_string()
        .lines()
        .map(str::trim)
    {
        match (line.strip_prefix("at "), frames.last_mut()) {
            (Some(site), Some(frame)) => frame.site = site.trim_start_matches("./").to_owned(),
            _ => {
                let numbered = line
                    .split_once(": ")
                    .filter(|(number, _)| number.parse::<u32>().is_ok());
                let function = numbered.map_or(line, |(_, function)| function);
                if function.contains("executor::run_loop") {
                    break;
                }
                frames.push(Frame {
                    function: function.to_owned(),
                    site: String::new(),
                });
            }
        }
    }
    frames
}

/// The innermost frame in the user's project, or else in a dependency.
fn user_frame(frames: &[Frame]) -> Option<&Frame> {
    let mut candidates = frames.iter().filter(|frame| !frame.is_machinery());
    candidates
        .clone()
        .find(|frame| !frame.is_dependency())
        .or_else(|| candidates.next())
}

#[cfg(sealed)]
pub(crate) fn user_site() -> Option<String> {
    outside_the_world(|| user_frame(&frames()).map(|frame| frame.site.clone()))
}

/// Where the caller's task waits, and on which type.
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
        let site = short_site(&frames[index].site);
        Some(awaited.map_or_else(
            || site.to_owned(),
            |awaited| format!("{site}, in {awaited}"),
        ))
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
