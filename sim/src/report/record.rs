//! A run's record: the running fingerprint, and the stream of bytes that carries all else out.
//!
//! Recording never allocates, so a traced run has the same heap addresses as an untraced one, and
//! what was written before a crash survives it.

use std::fmt::{self, Write as _};
use std::io;
use std::rc::Rc;

use super::hash::{mix, mix_bytes};
use super::site::spelt;
use super::{EventKind, Failure, FailureKind, Fingerprint};
use crate::search::{Deviation, Opening};
use crate::world::{Site, World};

/// What to keep of a run besides its verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Recording {
    /// A bit for each `EventKind`.
    kinds: u64,
    /// Events outside this range of steps are left out.
    pub steps: (u64, u64),
    pub deviations: bool,
    /// The places where the run could have deviated. It needs `deviations`.
    pub openings: bool,
    /// Source lines that take a backtrace to find.
    pub details: bool,
    /// Whether the reader sums the events up for margins, in place of keeping them.
    pub tally: bool,
}

/// Logs and output are kept from this many steps earlier than other events.
const LOG_STEPS: u64 = 100_000;

impl Recording {
    pub fn of(kinds: &[EventKind]) -> Recording {
        let kinds = kinds.iter().fold(0, |mask, &kind| mask | 1 << kind as u64);
        Recording {
            kinds,
            steps: (0, u64::MAX),
            deviations: false,
            openings: false,
            details: false,
            tally: false,
        }
    }

    /// Deviations and openings if `wanted`, and nothing else.
    pub fn choices(wanted: bool) -> Recording {
        Recording {
            deviations: wanted,
            openings: wanted,
            ..Recording::default()
        }
    }

    pub fn everything() -> Recording {
        Recording {
            details: true,
            ..Recording::of(EventKind::ALL)
        }
    }

    pub fn without(self, kind: EventKind) -> Recording {
        Recording {
            kinds: self.kinds & !(1 << kind as u64),
            ..self
        }
    }

    #[inline(always)]
    pub fn has(&self, kind: EventKind) -> bool {
        self.kinds & 1 << kind as u64 != 0
    }
}

pub(crate) type Sink = Rc<dyn Fn(&[u8])>;

pub(super) const EVENT: u8 = b'e';
pub(super) const DEVIATION: u8 = b'd';
pub(super) const OPENING: u8 = b'o';
pub(super) const TALLY: u8 = b't';
pub(super) const CHANCE: u8 = b'c';
pub(super) const SOMETIMES: u8 = b's';
pub(super) const VERDICT: u8 = b'v';
/// Ends a piece of text. It does not occur in UTF-8.
pub(super) const END_OF_TEXT: u8 = 0xff;

pub(crate) struct Recorder {
    fingerprint: u64,
    sealed: Option<u64>,
    recording: Recording,
    sink: Sink,
    links: u64,
    met_chance: bool,
}

impl Recorder {
    pub fn new(recording: Recording, sink: Sink) -> Recorder {
        if recording.tally {
            sink(&[TALLY]);
        }
        Recorder {
            fingerprint: 0,
            sealed: None,
            recording,
            sink,
            links: 0,
            met_chance: false,
        }
    }

    #[inline(always)]
    pub fn mix(&mut self, value: u64) {
        self.fingerprint = mix(self.fingerprint, value);
    }

    pub fn mix_bytes(&mut self, bytes: &[u8]) {
        self.fingerprint = mix_bytes(self.fingerprint, bytes);
    }

    #[inline(always)]
    pub fn wants(&self, kind: EventKind) -> bool {
        self.recording.has(kind)
    }

    #[inline(always)]
    pub fn keeps_deviations(&self) -> bool {
        self.recording.deviations
    }

    pub fn keeps_openings(&self) -> bool {
        self.recording.openings
    }

    pub fn wants_details(&self) -> bool {
        self.recording.details
    }

    #[inline(always)]
    pub fn new_link(&mut self) -> u64 {
        self.links += 1;
        self.links
    }

    /// A new link if margins are being measured, and otherwise zero.
    pub fn new_tally_link(&mut self) -> u64 {
        if self.recording.tally {
            self.new_link()
        } else {
            0
        }
    }

    /// Notes a draw that was not calm, and that `fifo` leaves to chance too.
    #[cold]
    pub fn chance(&mut self) {
        if !std::mem::replace(&mut self.met_chance, true) {
            (self.sink)(&[CHANCE]);
        }
    }

    /// From here on only what the user's destructors say is kept.
    pub fn seal(&mut self) {
        self.sealed = Some(self.fingerprint);
        self.recording.deviations = false;
        self.recording.kinds &=
            Recording::of(&[EventKind::Log, EventKind::Output, EventKind::Panic]).kinds;
    }

    pub fn fingerprint_with(&self, failure: Option<FailureKind>) -> Fingerprint {
        Fingerprint(mix(
            self.sealed.unwrap_or(self.fingerprint),
            failure.map_or(0, |kind| kind as u64 + 1),
        ))
    }

    #[cold]
    pub fn deviation(&mut self, deviation: Deviation) {
        let mut out = Out(&*self.sink);
        out.head(DEVIATION, []);
        out.json(&deviation);
    }

    pub fn sometimes(&mut self, label: &str, site: Site, reached: bool) {
        let mut out = Out(&*self.sink);
        out.head(SOMETIMES, [reached as u64]);
        out.text(&label);
        out.text(site);
    }

    #[cold]
    pub fn opening(&mut self, opening: Opening) {
        let mut out = Out(&*self.sink);
        out.head(OPENING, []);
        out.json(&opening);
    }
}

struct Out<'a>(&'a dyn Fn(&[u8]));

impl Out<'_> {
    fn head<const N: usize>(&mut self, tag: u8, numbers: [u64; N]) {
        self.0(&[tag]);
        self.0(numbers.map(u64::to_le_bytes).as_flattened());
    }

    fn text(&mut self, text: &dyn fmt::Display) {
        // An error can only come from the value's own `Display`, and leaves the text short.
        _ = write!(self, "{text}");
        self.0(&[END_OF_TEXT]);
    }

    fn json(&mut self, value: &impl serde::Serialize) {
        serde_json::to_writer(&mut *self, value).expect("our records are plain data");
        self.0(&[END_OF_TEXT]);
    }
}

impl fmt::Write for Out<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0(text.as_bytes());
        Ok(())
    }
}

impl io::Write for Out<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl World {
    #[inline(always)]
    pub fn trace_plain(&mut self, kind: EventKind) {
        if self.recorder.wants(kind) {
            let site = self
                .tasks
                .running()
                .filter(|_| kind == EventKind::Run)
                .map(|task| task.site);
            self.trace(kind, site, 0, 0, format_args!(""));
        }
    }

    #[inline(always)]
    pub fn trace(
        &mut self,
        kind: EventKind,
        site: Option<Site>,
        link: u64,
        value: u64,
        text: fmt::Arguments<'_>,
    ) {
        if self.recorder.wants(kind) {
            match site {
                Some(site) => self.trace_at(kind, spelt(site), link, value, text),
                None => self.trace_at(kind, &"", link, value, text),
            }
        }
    }

    #[cold]
    pub fn trace_at(
        &mut self,
        kind: EventKind,
        site: &dyn fmt::Display,
        link: u64,
        value: u64,
        text: fmt::Arguments<'_>,
    ) {
        let (first, last) = self.recorder.recording.steps;
        let first = match kind {
            EventKind::Node | EventKind::Choice => 0,
            EventKind::Log | EventKind::Output => first.saturating_sub(LOG_STEPS),
            _ => first,
        };
        if !self.recorder.wants(kind) || self.steps < first || self.steps > last {
            return;
        }
        let task = self.tasks.running();
        let [number, identity, point, node] = task.map_or([0; 4], |task| {
            [task.number, task.identity, task.point, task.node as u64]
        });
        let mut out = Out(&*self.recorder.sink);
        out.head(
            EVENT,
            [
                kind as u64,
                self.steps,
                self.now,
                number,
                identity,
                point,
                node,
                link,
                value,
                self.recorder.fingerprint,
            ],
        );
        out.text(&task.and_then(|task| task.name.as_deref()).unwrap_or(""));
        out.text(site);
        out.text(&text);
    }
}

/// How a run ended. It is the last record of each.
pub(crate) struct Verdict {
    pub seed: u64,
    pub fingerprint: Fingerprint,
    pub steps: u64,
    pub time: u64,
    pub failure: Option<Failure>,
}

impl Verdict {
    pub fn write(&self, sink: &dyn Fn(&[u8])) {
        let mut out = Out(sink);
        out.head(
            VERDICT,
            [
                self.seed,
                self.fingerprint.0,
                self.steps,
                self.time,
                self.failure.is_some() as u64,
            ],
        );
        if let Some(failure) = &self.failure {
            out.json(failure);
        }
    }
}

/// Closes any record that a crash cut short. The reader skips what is left over.
#[cfg(sealed)]
pub(crate) fn pad(sink: &dyn Fn(&[u8])) {
    sink(&[END_OF_TEXT; 128]);
}

#[cfg(all(test, sealed))]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::report::read::read_run;
    use crate::search::Step;

    #[test]
    fn a_verdict_is_read_wherever_a_crash_cuts_the_entry_before_it() {
        let whole = RefCell::new(Vec::new());
        let mut out = Out(&|bytes| whole.borrow_mut().extend_from_slice(bytes));
        out.head(DEVIATION, []);
        out.json(&Deviation::hold(Step { task: 1, step: 2 }));
        out.head(EVENT, [0; 10]);
        ["n\u{e4}me", "site", "text"]
            .iter()
            .for_each(|text| out.text(text));
        let whole = whole.take();
        for length in 0..=whole.len() {
            let cut = RefCell::new(whole[..length].to_vec());
            let sink = |bytes: &[u8]| cut.borrow_mut().extend_from_slice(bytes);
            pad(&sink);
            Verdict {
                seed: 7,
                fingerprint: Fingerprint(1),
                steps: 0,
                time: 0,
                failure: None,
            }
            .write(&sink);
            assert_eq!(read_run(&mut cut.take().as_slice()).unwrap().seed, 7);
        }
    }
}
