//! The start of a payload, for the trace.

use std::fmt;
use std::ops::Deref;

/// Enough for the head of an HTTP request, and the start of its body.
const MAX_BYTES: usize = 1024;

/// Shows the first `length` bytes of `parts` after a colon, as far as they are text. The timeline
/// names a JSON-RPC message that it finds there. Formatting this allocates nothing.
///
/// ```
/// let shown = dejasim::ext::excerpt(&[&b"pi"[..], b"ng\n"], 5).to_string();
/// assert_eq!(shown, ": ping");
/// assert_eq!(dejasim::ext::excerpt(&[&b"ping\0"[..]], 5).to_string(), ": ping...");
/// ```
pub fn excerpt(parts: &[impl Deref<Target = [u8]>], length: usize) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let (mut start, kept) = ([0; MAX_BYTES], length.min(MAX_BYTES));
        let bytes = parts.iter().flat_map(|part| part.iter());
        start
            .iter_mut()
            .zip(bytes)
            .for_each(|(slot, byte)| *slot = *byte);
        let valid = start[..kept]
            .utf8_chunks()
            .next()
            .map_or("", |chunk| chunk.valid());
        let is_binary = |c: char| c.is_control() && !matches!(c, '\r' | '\n' | '\t');
        let text = valid.split(is_binary).next().unwrap_or("");
        match text.trim_end_matches(['\r', '\n']) {
            "" => Ok(()),
            shown if text.len() == length => write!(f, ": {shown}"),
            shown => write!(f, ": {shown}..."),
        }
    })
}
