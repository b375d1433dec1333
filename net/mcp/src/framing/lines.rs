//! One message a line.

use super::{Piece, parse_payload};
use crate::{Envelope, Payload};
use std::{collections::VecDeque, mem::take};

/// Yields the start of a line as soon as it is written, and the frame with the line's last bytes.
pub(super) struct Decoder {
    line: Vec<u8>,
    limit: usize,
    oversized: bool,
}

impl Decoder {
    pub fn new(limit: usize) -> Decoder {
        Decoder {
            line: Vec::new(),
            limit,
            oversized: false,
        }
    }

    pub fn feed(&mut self, bytes: &[u8], out: &mut VecDeque<Piece>) {
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            let text = part.strip_suffix(b"\n");
            let mut payload = None;
            if !self.oversized {
                self.line.extend(text.unwrap_or(part));
                self.oversized = self.line.len() > self.limit;
                if self.oversized {
                    self.line = Vec::new();
                    payload = Some(Payload::Oversized(self.limit));
                } else if text.is_some() {
                    payload = Some(parse_payload(&take(&mut self.line)));
                }
            }
            self.oversized &= text.is_none();
            out.push_back(Piece {
                bytes: part.to_vec(),
                frame: payload.map(|payload| (Envelope::Line, payload)),
            });
        }
    }

    pub fn finish(&mut self, out: &mut VecDeque<Piece>) {
        if !self.line.is_empty() {
            let payload = match parse_payload(&take(&mut self.line)) {
                Payload::Malformed(_) => Payload::Truncated,
                whole => whole,
            };
            out.push_back(Piece::framed(Vec::new(), Envelope::Line, payload));
        }
    }
}
