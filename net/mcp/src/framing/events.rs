//! Server-sent events.

use super::{BYTE_ORDER_MARK, Piece, parse_payload};
use crate::{Envelope, Message, Payload};
use std::{mem::take, time::Duration};

/// Writes one event.
pub(crate) fn encode(id: Option<&str>, retry: Option<Duration>, data: Option<&Message>) -> String {
    let id = id.map(|id| format!("id: {id}\n"));
    let retry = retry.map(|retry| format!("retry: {}\n", retry.as_millis()));
    let data = data.map(|message| format!("{message:#}"));
    let [id, retry, data] = [id, retry, data].map(Option::unwrap_or_default);
    format!("{id}{retry}data: {data}\n\n")
}

/// Splits a body at its blank lines, which may end in LF, CR or both.
pub(super) struct Decoder {
    event: Vec<u8>,
    line_is_empty: bool,
    after_carriage_return: bool,
}

impl Decoder {
    pub fn new() -> Decoder {
        Decoder {
            event: Vec::new(),
            line_is_empty: true,
            after_carriage_return: false,
        }
    }

    pub fn unfinished_len(&self) -> usize {
        self.event.len()
    }

    pub fn take_unfinished(&mut self) -> Vec<u8> {
        take(&mut self.event)
    }

    pub fn feed(&mut self, bytes: &[u8], mut emit: impl FnMut(Piece)) {
        let mut bytes = bytes.iter().copied().peekable();
        while let Some(byte) = bytes.next() {
            self.event.push(byte);
            if take(&mut self.after_carriage_return) && byte == b'\n' {
                // A client may be waiting for this last byte of an event that was already passed on.
                if self.event.len() == 1 {
                    emit(Piece::opaque(self.take_unfinished()));
                }
                continue;
            }
            if byte == b'\r' {
                let line_feed = bytes.next_if_eq(&b'\n');
                self.after_carriage_return = line_feed.is_none();
                self.event.extend(line_feed);
            }
            let ends_line = matches!(byte, b'\r' | b'\n');
            if ends_line && self.line_is_empty {
                let bytes = self.take_unfinished();
                let frame = parse_event(&bytes);
                emit(Piece { bytes, frame });
            }
            self.line_is_empty = ends_line;
        }
    }
}

/// An event that holds only comments, as a keep-alive does, is no frame.
fn parse_event(bytes: &[u8]) -> Option<(Envelope, Payload)> {
    let (mut id, mut retry, mut data, mut is_message) = (None, None, Vec::new(), true);
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    for line in bytes.split(|byte| matches!(byte, b'\r' | b'\n')) {
        let mut parts = line.splitn(2, |&byte| byte == b':');
        let (name, value) = (parts.next()?, parts.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        let text = || String::from_utf8_lossy(value);
        match name {
            b"id" => id = Some(text().into_owned()).filter(|id| !id.is_empty()),
            b"retry" => retry = text().parse().ok().map(Duration::from_millis),
            b"event" => is_message = matches!(value, b"" | b"message"),
            b"data" => data.extend(value.iter().chain(b"\n")),
            _ => {}
        }
    }
    let payload = match data.trim_ascii() {
        data if is_message && !data.is_empty() => parse_payload(data),
        _ if id.is_none() && retry.is_none() => return None,
        _ => Payload::Empty,
    };
    Some((Envelope::Event { id, retry }, payload))
}
