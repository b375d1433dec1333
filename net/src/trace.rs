//! Lines for the trace. Each follows the name of the running task.

use std::fmt;

use dejasim::ext::{self, EventKind, Site};

#[inline]
pub(crate) fn note(words: fmt::Arguments<'_>) {
    ext::trace(EventKind::Note, None, 0, 0, words);
}

/// A fault that the seed or a link caused.
#[inline]
pub(crate) fn report(words: fmt::Arguments<'_>) {
    ext::trace(EventKind::Fault, None, 0, 0, words);
}

/// A fault that the test asked for at `site`.
pub(crate) fn report_at(site: Site, words: fmt::Arguments<'_>) {
    ext::trace(EventKind::Fault, Some(site), 0, 0, words);
}
