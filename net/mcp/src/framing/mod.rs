//! Bytes to frames, with no I/O. No input makes a decoder panic or hold more than its limit.

pub(crate) mod events;
pub(crate) mod http;
mod lines;
#[cfg(test)]
mod tests;

use crate::{Envelope, Message, Payload, Side};
use futures::{AsyncRead, AsyncReadExt};
use serde_json::Value;
use std::collections::VecDeque;

/// The largest frame that is parsed, unless a test sets another limit.
pub(crate) const FRAME_BYTES_MAX: usize = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Bytes to pass on, and the frame that they complete.
#[derive(Debug, PartialEq)]
pub(crate) struct Piece {
    pub bytes: Vec<u8>,
    pub frame: Option<(Envelope, Payload)>,
}

impl Piece {
    fn framed(bytes: Vec<u8>, envelope: Envelope, payload: Payload) -> Piece {
        let frame = Some((envelope, payload));
        Piece { bytes, frame }
    }

    fn opaque(bytes: Vec<u8>) -> Piece {
        Piece { bytes, frame: None }
    }
}

/// How messages are laid on a connection.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Framing {
    Lines,
    Http,
}

enum Decoder {
    Lines(lines::Decoder),
    Http(http::Decoder),
}

impl Decoder {
    fn new(framing: Framing, from: Side, limit: usize) -> Decoder {
        match framing {
            Framing::Lines => Decoder::Lines(lines::Decoder::new(limit)),
            Framing::Http => Decoder::Http(http::Decoder::new(from, limit)),
        }
    }

    /// Takes the next bytes, of which none means the end of input.
    fn feed(&mut self, bytes: &[u8], out: &mut VecDeque<Piece>) {
        match (self, bytes) {
            (Decoder::Lines(decoder), []) => decoder.finish(out),
            (Decoder::Http(decoder), []) => decoder.finish(out),
            (Decoder::Lines(decoder), _) => decoder.feed(bytes, out),
            (Decoder::Http(decoder), _) => decoder.feed(bytes, out),
        }
    }
}

/// Reads what one side writes, piece by piece.
pub(crate) struct PieceReader<R> {
    source: R,
    decoder: Decoder,
    ready: VecDeque<Piece>,
    ended: bool,
    reset: bool,
}

impl<R: AsyncRead + Unpin> PieceReader<R> {
    pub fn new(source: R, framing: Framing, from: Side, limit: usize) -> Self {
        PieceReader {
            source,
            decoder: Decoder::new(framing, from, limit),
            ready: VecDeque::new(),
            ended: false,
            reset: false,
        }
    }

    /// The next piece, or `None` at the end of input or a reset. Safe to cancel.
    pub async fn next(&mut self) -> Option<Piece> {
        while self.ready.is_empty() && !self.ended {
            let mut buffer = [0; 2048];
            let read = self.source.read(&mut buffer).await;
            (self.reset, self.ended) = (read.is_err(), !matches!(read, Ok(1..)));
            if let Ok(count) = read {
                self.decoder.feed(&buffer[..count], &mut self.ready);
            }
        }
        self.ready.pop_front()
    }

    pub fn was_reset(&self) -> bool {
        self.reset
    }

    /// The next whole frame. Safe to cancel.
    pub async fn next_frame(&mut self) -> Option<(Envelope, Payload)> {
        loop {
            if let Some(frame) = self.next().await?.frame {
                return Some(frame);
            }
        }
    }
}

fn parse_payload(bytes: &[u8]) -> Payload {
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    let Ok(text) = str::from_utf8(bytes) else {
        return malformed("not UTF-8", bytes);
    };
    match serde_json::from_str(text) {
        Ok(Value::Array(values)) => Payload::Batch(values.into_iter().map(Message).collect()),
        Ok(value) => Payload::Single(Message(value)),
        Err(_) => malformed("not JSON", bytes),
    }
}

fn malformed(flaw: &str, bytes: &[u8]) -> Payload {
    let start = bytes[..bytes.len().min(60)].trim_ascii_end();
    Payload::Malformed(format!("{flaw}: \"{}\"", start.escape_ascii()))
}
