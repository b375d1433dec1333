//! Shares the cores among tests.
//!
//! Each lane runs one test at a time, and holds a core by locking a file. A lane that finds no more
//! tests lets go, and the sweeps still under way take the core for another worker.

use std::fs::File;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use dejasim::CORES_VARIABLE;

use crate::output::Printer;
use crate::run::{Case, Verdict};
use crate::session::Request;

/// A test that takes this long is named, and again each time that as long has passed.
const SLOW: Duration = Duration::from_secs(60);

enum Event<'a> {
    Started,
    Finished(Result<Verdict<'a>>),
}

/// Runs every case, printing each verdict as it comes, and returns them in the cases' order.
pub fn run_all<'a>(
    cases: &[Case<'a>],
    request: &Request,
    printer: &Printer,
) -> Result<Vec<Verdict<'a>>> {
    let workers = request.workers();
    let Some(first) = cases.first() else {
        return Ok(Vec::new());
    };
    let folder = tempfile::tempdir_in(&first.session.project.folder)?;
    let mut cores = (0..workers)
        .map(|core| File::create(folder.path().join(core.to_string())))
        .collect::<Result<Vec<_>, _>>()?;
    cores.truncate(request.lanes().min(cases.len()));
    cores.iter().try_for_each(File::lock)?;

    let next = AtomicUsize::new(0);
    let (sender, events) = mpsc::channel();
    thread::scope(|scope| {
        for core in cores {
            let (sender, next, folder) = (sender.clone(), &next, folder.path());
            scope.spawn(move || {
                let _held = core;
                loop {
                    let index = next.fetch_add(1, Ordering::Relaxed);
                    let Some(case) = cases.get(index) else { return };
                    drop(sender.send((index, Event::Started)));
                    let verdict = case.run_with(|command| {
                        command.env(CORES_VARIABLE, folder);
                    });
                    if sender.send((index, Event::Finished(verdict))).is_err() {
                        return;
                    }
                }
            });
        }
        drop(sender);
        collect(cases, events, printer)
    })
}

fn collect<'a>(
    cases: &[Case<'a>],
    events: mpsc::Receiver<(usize, Event<'a>)>,
    printer: &Printer,
) -> Result<Vec<Verdict<'a>>> {
    let mut verdicts = Vec::new();
    // Each running case with its start, and how long it may take before it is next named.
    let mut running: Vec<(usize, Instant, Duration)> = Vec::new();
    loop {
        match events.recv_timeout(Duration::from_secs(1)) {
            Ok((index, Event::Started)) => running.push((index, Instant::now(), SLOW)),
            Ok((index, Event::Finished(verdict))) => {
                let verdict = verdict?;
                running.retain(|(other, ..)| *other != index);
                printer.finished(&verdict);
                verdicts.push((index, verdict));
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        for (index, started, patience) in &mut running {
            if started.elapsed() >= *patience {
                printer.slow(&cases[*index].test, *patience);
                *patience += SLOW;
            }
        }
        printer.running(running.iter().map(|(index, ..)| &cases[*index].test));
    }
    verdicts.sort_by_key(|(index, _)| *index);
    Ok(verdicts.into_iter().map(|(_, verdict)| verdict).collect())
}
