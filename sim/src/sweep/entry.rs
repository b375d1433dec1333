//! Where a test harness meets a sweep: the attribute's entry, and the report's way out.

use std::io::Write as _;

use super::builder::libtest_name;
use super::{Error, Sim, TestResult};
use crate::isolation::Entry;
use crate::report::{Outcome, Report};
use crate::world::{blocking, current};

/// Names a file to which each test appends its `Result<Report, Error>` as a line of JSON, in place
/// of printing it. `cargo dejasim` reads that.
pub const REPORT_VARIABLE: &str = "DEJASIM_REPORT";

/// What the test attribute expands to.
#[track_caller]
pub fn run_test<F: Future<Output: TestResult> + 'static>(sim: Sim, body: fn() -> F) {
    // One test may call another, which is then part of the same run.
    if current::exists() {
        if let Some(error) = blocking::block_on(std::pin::pin!(body())).into_error() {
            panic!("{error}");
        }
        return;
    }
    sim.check(body);
}

/// Sweeps the whole of the running test binary's `main`, reports, and ends the process.
///
/// This is for a layer that finds itself used outside a simulation, by a test that no attribute
/// wraps. The binary must have been started for that one test.
#[track_caller]
pub fn sweep_whole_process() -> ! {
    let sim = Sim::new().name(libtest_name().unwrap_or_default());
    let passed = publish(sim.sweep_test(&sim.test(|| async {}), Entry::Main)).is_none();
    std::process::exit(if passed { 0 } else { 101 })
}

/// Shows a sweep's result, and fails the test unless it passed.
pub(super) fn conclude(result: Result<Report, Error>) {
    if let Some(text) = publish(result) {
        // Not `panic!`, whose message and backtrace would be about us and not about the test.
        std::panic::resume_unwind(Box::new(text));
    }
}

/// Returns the text of a result that did not pass.
fn publish(mut result: Result<Report, Error>) -> Option<String> {
    // `cargo dejasim` writes the file itself, since it knows how the test was built.
    if let (Ok(report), None) = (&mut result, std::env::var_os(REPORT_VARIABLE))
        && let (Some(file), Some(folder)) = (&report.recording, crate::replay::replays_folder())
    {
        match file.save_in(&folder) {
            Ok(path) => report.replay_file = Some(path),
            Err(error) => eprintln!("dejasim: cannot write to {}: {error}", folder.display()),
        }
    }
    let result = &result;
    let failure = match result {
        Ok(report) => (report.outcome != Outcome::Passed).then(|| report.to_string()),
        Err(error) => Some(format!("dejasim: {error}\n")),
    };
    if let Some(path) = std::env::var_os(REPORT_VARIABLE) {
        let line = serde_json::to_string(result).expect("reports are plain data") + "\n";
        let written = std::fs::File::options()
            .create(true)
            .append(true)
            .open(&path)
            .and_then(|mut file| file.write_all(line.as_bytes()));
        written.unwrap_or_else(|error| {
            panic!(
                "cannot write to {REPORT_VARIABLE}={}: {error}",
                path.display()
            )
        });
        return failure;
    }
    if let Ok(Report {
        margins: Some(margins),
        ..
    }) = result
    {
        print!("{margins}");
    }
    if let (Ok(report), None) = (result, &failure)
        && report.exhaustion.is_some()
    {
        print!("{report}");
    }
    if let Some(run) = result.as_ref().ok().and_then(|report| report.run.as_ref()) {
        let mut asked = super::Options::default();
        if asked.read_environment().is_ok() && asked.trace {
            print!("{run}");
        } else if failure.is_none() {
            print!("{}", run.output());
            run.trace
                .iter()
                .filter(|event| event.kind == crate::EventKind::Log)
                .for_each(|event| println!("{event}"));
        }
    }
    failure.inspect(|text| eprint!("{text}"))
}
