//! Shares the cores among tests.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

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
    let (workers, lanes) = (request.workers(), request.lanes());
    let next = AtomicUsize::new(0);
    let (sender, events) = mpsc::channel();
    thread::scope(|scope| {
        for _ in 0..lanes.min(cases.len()) {
            let (sender, next) = (sender.clone(), &next);
            scope.spawn(move || {
                loop {
                    let index = next.fetch_add(1, Ordering::Relaxed);
                    let Some(case) = cases.get(index) else { return };
                    // The last tests get more workers, since nothing will take the cores that others leave.
                    let share = workers.div_ceil(lanes.min(cases.len() - index));
                    let share = share.min(case.options.resolve().workers.unwrap_or(share));
                    drop(sender.send((index, Event::Started)));
                    let verdict = case.clone().with("workers", share).run();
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
