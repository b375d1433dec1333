//! Where a test harness meets a sweep: the attribute's entry, and the report's way out.

use std::io::Write as _;
use std::panic::Location;
use std::path::{Path, PathBuf};

use super::builder::libtest_name;
use super::{Error, Isolation, Sim, TestResult};
use crate::isolation::Entry;
use crate::report::{Failure, FailureKind, Outcome, Report, Run};
use crate::world::{blocking, current};

/// Names a file to which each test appends its `Result<Report, Error>` as a line of JSON, in place
/// of printing it. `cargo dejasim` reads that.
pub const REPORT_VARIABLE: &str = "DEJASIM_REPORT";

/// Names the test binary, so that a program which a test starts can tell that it is not the test.
pub const BINARY_VARIABLE: &str = "CARGO_DEJASIM_TEST_BINARY";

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
    let failure = match started_by_a_test() {
        Some(program) => publish(Ok(refuse(&program))),
        None => sim.publish_sweep(&sim.test(|| async {}), Entry::Main),
    };
    std::process::exit(if failure.is_none() { 0 } else { 101 })
}

/// This program's path, if it is not the test binary.
fn started_by_a_test() -> Option<PathBuf> {
    let test = std::fs::canonicalize(std::env::var_os(BINARY_VARIABLE)?).ok()?;
    std::env::current_exe()
        .ok()
        .filter(|program| *program != test)
}

/// The test is waiting for one real run, with real output and sockets, and a sweep is not that.
#[track_caller]
fn refuse(program: &Path) -> Report {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let message = format!(
        "the test started the program `{name}`, which was built on the simulator too and cannot \
         run for real; call its code from the test, or mark the test with `skip`"
    );
    let mut failure = Failure::new(FailureKind::Unsupported, message);
    failure.site = Some(Location::caller().to_string());
    let mut report = Report::new(name.into_owned(), Isolation::Off);
    (report.outcome, report.seeds_run) = (Outcome::Unsupported, 1);
    report.run = Some(Run {
        failure: Some(failure),
        ..Run::default()
    });
    report
}

/// Fails the test with the text of a result that did not pass.
pub(super) fn conclude(failure: Option<String>) {
    if let Some(text) = failure {
        // Not `panic!`, whose message and backtrace would be about us and not about the test.
        std::panic::resume_unwind(Box::new(text));
    }
}

/// Shows a sweep's result, and returns its text unless it passed.
pub(super) fn publish(mut result: Result<Report, Error>) -> Option<String> {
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
    if let (Ok(report), None) = (result, &failure)
        && report.replayed.is_some()
    {
        // Not `eprint!`, which libtest hides when a test passes. This is what the user asked for.
        _ = write!(std::io::stderr(), "{report}");
    }
    if let Some(run) = result.as_ref().ok().and_then(|report| report.run.as_ref()) {
        if result.as_ref().is_ok_and(|report| report.is_traced) {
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
