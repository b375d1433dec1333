//! Reports as a user reads them.

use std::fmt::{self, Display, Formatter, Write as _};

use super::{Event, EventKind, Failure, FailureKind, Outcome, Report, Run, Shrunk, short_site};

const LAST_EVENTS: usize = 12;
const LISTED_CHOICES: usize = 20;
const CALM_EVENTS: usize = 4;
const LAST_LOGS: usize = 200;
const EVENTS_PER_WRITE: usize = 512;

pub(super) const UNSEEN_CAUSES: &str = "something that the seed does not decide: a real file, an \
    environment variable, a memory address (hashbrown and ahash mix them into their order), the \
    CPU's own counter or random numbers, or, with isolation off, a static left by an earlier seed";

/// Shows control characters as escapes, so that a user's text cannot break a line or steer a terminal.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if c.is_control() && c != '\t' {
                c.escape_default().fmt(f)
            } else {
                f.write_char(c)
            }
        })
    }
}

/// "1 step", or "2 steps".
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn indented(f: &mut Formatter<'_>, text: &str) -> fmt::Result {
    text.lines()
        .try_for_each(|line| writeln!(f, "  {}", Escaped(line)))
}

impl Display for Failure {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        if let Some(site) = &self.site {
            write!(f, " at {}", short_site(site))?;
        }
        if let Some(task) = &self.task {
            write!(f, ", in {task}")?;
        }
        writeln!(f)?;
        indented(f, &self.message)?;
        if self.is_detached {
            writeln!(
                f,
                "nobody took this panic from the task's handle; the option `allow_detached_panics` lets such a run pass"
            )?;
        }
        if !self.waiting.is_empty() {
            writeln!(f, "\nliving tasks:")?;
        }
        for waiting in &self.waiting {
            writeln!(f, "  {} waits for {}", waiting.task, waiting.waits_for)?;
            waiting
                .places
                .iter()
                .try_for_each(|place| writeln!(f, "      at {}", short_site(place)))?;
        }
        if self.unlisted > 0 {
            writeln!(f, "  and {} more", self.unlisted)?;
        }
        self.queues
            .iter()
            .try_for_each(|queue| write!(f, "\n{queue}"))?;
        if let Some(backtrace) = self
            .backtrace
            .as_ref()
            .filter(|backtrace| !backtrace.is_empty())
        {
            writeln!(f, "\nbacktrace:")?;
            indented(f, backtrace)?;
        }
        Ok(())
    }
}

impl Run {
    /// What the run wrote to stdout and stderr, if that was recorded.
    pub fn output(&self) -> String {
        self.trace
            .iter()
            .filter(|event| event.kind == EventKind::Output)
            .map(|event| event.text.as_str())
            .collect()
    }

    fn write_last(
        &self,
        f: &mut Formatter<'_>,
        title: &str,
        count: usize,
        keep: impl Fn(&Event) -> bool,
    ) -> fmt::Result {
        let events: Vec<_> = self.trace.iter().filter(|event| keep(event)).collect();
        if !events.is_empty() {
            writeln!(f, "\n{title}:")?;
        }
        events[events.len().saturating_sub(count)..]
            .iter()
            .try_for_each(|event| writeln!(f, "{event}"))
    }

    fn write_ending(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "after {:?} of virtual time and {} step{}; fingerprint {}",
            self.time,
            self.steps,
            if self.steps == 1 { "" } else { "s" },
            self.fingerprint
        )
    }

    /// Whatever helps to understand a failure, short of the whole trace.
    fn write_context(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let quiet = [
            EventKind::Log,
            EventKind::Output,
            EventKind::Run,
            EventKind::Wait,
            EventKind::Wake,
        ];
        self.write_last(f, "last events", LAST_EVENTS, |event| {
            !quiet.contains(&event.kind)
        })?;
        self.write_last(f, "logs", LAST_LOGS, |event| event.kind == EventKind::Log)?;
        let output = self.output();
        // With nothing else printed, the panic's own message would only repeat the headline.
        let only_the_panic = output.trim_start().starts_with("thread '")
            && output.trim_end().ends_with("to display a backtrace")
            && output.matches("panicked at").count() == 1;
        if !output.trim().is_empty() && !only_the_panic {
            writeln!(f, "\noutput:")?;
            // The test's own colours are part of its output.
            output
                .trim_matches('\n')
                .lines()
                .try_for_each(|line| writeln!(f, "  {line}"))?;
        }
        Ok(())
    }
}

/// The whole trace, and how the run ended.
impl Display for Run {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        // Stdout makes a system call for each write that ends a line.
        for events in self.trace.chunks(EVENTS_PER_WRITE) {
            let mut lines = String::new();
            events
                .iter()
                .try_for_each(|event| writeln!(lines, "{event}"))?;
            f.write_str(&lines)?;
        }
        match &self.failure {
            Some(failure) => write!(f, "seed {} failed: {failure}", self.seed)?,
            None => write!(f, "seed {} passed ", self.seed)?,
        }
        self.write_ending(f)
    }
}

/// The choices, and what the calm run did instead.
fn write_choices(f: &mut Formatter<'_>, explanation: &[String]) -> fmt::Result {
    let count = explanation.len();
    if count == 0 {
        return writeln!(f, "no choice matters: the calm run fails in the same way");
    }
    writeln!(f, "shrunk to {}:", counted(count as u64, "choice"))?;
    for (number, line) in (1..).zip(explanation.iter().take(LISTED_CHOICES)) {
        writeln!(f, "  {number}. {}", Escaped(line))?;
    }
    if count > LISTED_CHOICES {
        writeln!(f, "  and {} more", count - LISTED_CHOICES)?;
    }
    Ok(())
}

impl Display for Shrunk {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_choices(f, &self.explanation)?;
        let Some(calm) = &self.calm else {
            return Ok(());
        };
        match &calm.failure {
            None => write!(f, "the calm run passes, after {:?}", calm.time)?,
            Some(failure) => write!(f, "the calm run fails in another way ({})", failure.kind)?,
        }
        let instead = calm.events_after_parting_from(&self.run);
        let instead: Vec<_> = instead.take(CALM_EVENTS).collect();
        writeln!(
            f,
            "{}",
            if instead.is_empty() {
                ""
            } else {
                "; where the two part, it goes on:"
            }
        )?;
        instead.iter().try_for_each(|event| writeln!(f, "{event}"))
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_findings(f)?;
        if self.outcome == Outcome::Passed {
            return Ok(());
        }
        if let Some(path) = &self.replay_file {
            write!(f, "\nreplay file: {}", path.display())?;
        }
        writeln!(f, "\nreplay: {}", self.replay)
    }
}

impl Report {
    /// The report without its closing lines on how to replay.
    pub fn findings(&self) -> impl Display {
        fmt::from_fn(|f| self.write_findings(f))
    }

    fn write_findings(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(exhaustion) = &self.exhaustion {
            writeln!(f, "exhaustive search {exhaustion}")?;
            if self.outcome == Outcome::Passed {
                return Ok(());
            }
        }
        if let Some(failure) = self.failure().filter(|_| self.is_unreached()) {
            return failure.fmt(f);
        }
        if let Some(replayed) = &self.replayed {
            match self.outcome {
                Outcome::Passed => return replayed.fmt(f),
                Outcome::Failed => writeln!(f, "{replayed}")?,
                Outcome::Unsupported | Outcome::Nondeterministic => {}
            }
        }
        let (Some(run), false) = (&self.run, self.outcome == Outcome::Passed) else {
            return writeln!(
                f,
                "{} {} passed",
                self.seeds_run,
                if self.seeds_run == 1 { "seed" } else { "seeds" }
            );
        };
        if self.outcome == Outcome::Nondeterministic {
            writeln!(
                f,
                "seed {} is non-deterministic: two runs of it differed",
                run.seed
            )?;
            match &self.divergence {
                Some(divergence) => {
                    writeln!(f, "{divergence}likely cause: {}", divergence.likely_cause())?
                }
                None => writeln!(
                    f,
                    "later runs agreed with each other, so the first may have changed a file that they read\nother causes: {UNSEEN_CAUSES}"
                )?,
            }
            if let Some(failure) = &run.failure {
                write!(f, "\none run failed: {failure}")?;
            }
        } else if let Some(failure) = &run.failure {
            let verb = if failure.kind == FailureKind::Unsupported {
                "stopped"
            } else {
                "failed"
            };
            writeln!(f, "seed {} {verb}: {failure}", run.seed)?;
            run.write_ending(f)?;
            if let Some(shrunk) = &self.shrunk {
                write!(f, "\n{shrunk}")?;
            }
            if let Some(replayed) = self
                .replayed
                .as_ref()
                .filter(|it| !it.explanation.is_empty())
            {
                writeln!(f)?;
                write_choices(f, &replayed.explanation)?;
            }
            run.write_context(f)?;
        }
        Ok(())
    }
}
