//! HTTP/1.1. A message is one frame, except that an event stream is a frame for each event.

use super::{Piece, events, malformed, parse_payload};
use crate::{Envelope, Headers, Payload, Side};
use httparse::Status;
use std::{collections::VecDeque, mem::take};

const HEAD_BYTES_MAX: usize = 64 << 10;
const HEADER_FIELDS_MAX: usize = 128;
pub(crate) const LAST_CHUNK: &[u8] = b"0\r\n\r\n";

/// Writes a message. Without a body it is the head of a chunked one.
pub(crate) fn encode(start_line: &str, headers: &Headers, body: Option<&[u8]>) -> Vec<u8> {
    let mut head = format!("{start_line}\r\n");
    for (name, value) in &headers.0 {
        head += &format!("{name}: {value}\r\n");
    }
    match body {
        Some(body) => head += &format!("content-length: {}\r\n\r\n", body.len()),
        None => head += "transfer-encoding: chunked\r\n\r\n",
    }
    [head.as_bytes(), body.unwrap_or_default()].concat()
}

/// Writes a response with no body.
pub(crate) fn encode_status(status: u16) -> Vec<u8> {
    encode(
        &format!("HTTP/1.1 {status} "),
        &Headers::default(),
        Some(b""),
    )
}

/// Writes one chunk of a body.
pub(crate) fn chunk(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}

#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Head,
    Sized(u64),
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailers,
    UntilClose,
    /// The framing is lost, and the rest is passed on unread.
    Anything,
}

enum Body {
    Whole(Envelope, Vec<u8>),
    /// Each event is passed on as a chunk of its own, so that a fault can strike it alone.
    Events {
        decoder: events::Decoder,
        chunked: bool,
    },
    /// Past the limit, and passed on unread.
    Skipped,
}

pub(super) struct Decoder {
    from: Side,
    limit: usize,
    expect: Expect,
    input: Vec<u8>,
    /// The bytes of the present message that have been parsed and not yet passed on.
    held: Vec<u8>,
    body: Body,
}

impl Decoder {
    pub fn new(from: Side, limit: usize) -> Decoder {
        Decoder {
            from,
            limit,
            expect: Expect::Head,
            input: Vec::new(),
            held: Vec::new(),
            body: Body::Skipped,
        }
    }

    pub fn feed(&mut self, bytes: &[u8], out: &mut VecDeque<Piece>) {
        self.input.extend(bytes);
        while !self.input.is_empty() {
            let flaw = match self.step(out) {
                Ok(true) => continue,
                Ok(false) if self.input.len() <= HEAD_BYTES_MAX => break,
                Ok(false) => Payload::Oversized(HEAD_BYTES_MAX),
                Err(flaw) => malformed(flaw, &self.input),
            };
            self.expect = Expect::Anything;
            let bytes = [take(&mut self.held), take(&mut self.input)].concat();
            out.push_back(Piece::framed(bytes, Envelope::Unframed, flaw));
        }
    }

    /// A connection may break at any byte, so an unfinished message is passed on without blame.
    pub fn finish(&mut self, out: &mut VecDeque<Piece>) {
        if self.expect == Expect::UntilClose {
            self.end_message(out);
        }
        let bytes = [take(&mut self.held), take(&mut self.input)].concat();
        out.push_back(Piece::opaque(bytes));
    }

    /// Consumes some input, or returns false if more is needed.
    fn step(&mut self, out: &mut VecDeque<Piece>) -> Result<bool, &'static str> {
        let available = self.input.len() as u64;
        match self.expect {
            Expect::Head => return self.head(out),
            Expect::Sized(left) | Expect::Chunk(left) => {
                let count = left.min(available);
                self.content(count as usize, out);
                self.expect = match self.expect {
                    Expect::Sized(_) => Expect::Sized(left - count),
                    _ if count == left => Expect::ChunkEnd,
                    _ => Expect::Chunk(left - count),
                };
                if self.expect == Expect::Sized(0) {
                    self.end_message(out);
                }
            }
            Expect::UntilClose => self.content(available as usize, out),
            Expect::ChunkSize => match httparse::parse_chunk_size(&self.input) {
                Ok(Status::Partial) => return Ok(false),
                Ok(Status::Complete((length, size))) => {
                    self.consume(length);
                    self.expect = match size {
                        0 => Expect::Trailers,
                        _ => Expect::Chunk(size),
                    };
                }
                Err(_) => return Err("not the size of a chunk"),
            },
            Expect::ChunkEnd | Expect::Trailers => {
                let Some(end) = self.input.iter().position(|&byte| byte == b'\n') else {
                    return Ok(false);
                };
                let is_blank = self.input[..end].trim_ascii().is_empty();
                if self.expect == Expect::ChunkEnd && !is_blank {
                    return Err("a chunk runs past its size");
                }
                self.consume(end + 1);
                match self.expect {
                    Expect::ChunkEnd => self.expect = Expect::ChunkSize,
                    _ if is_blank => self.end_message(out),
                    _ => {}
                }
            }
            Expect::Anything => out.push_back(Piece::opaque(take(&mut self.input))),
        }
        Ok(true)
    }

    fn head(&mut self, out: &mut VecDeque<Piece>) -> Result<bool, &'static str> {
        let Some((length, envelope)) = parse_head(self.from, &self.input)? else {
            return Ok(false);
        };
        let (status, headers) = match &envelope {
            Envelope::Response { status, headers } => (Some(*status), headers),
            Envelope::Request { headers, .. } => (None, headers),
            _ => unreachable!("a head is a request or a response"),
        };
        let chunked = headers.lists("transfer-encoding", "chunked");
        self.expect = match (status, headers.get("content-length")) {
            (Some(100..200 | 204 | 304), _) => Expect::Sized(0),
            _ if chunked => Expect::ChunkSize,
            (_, Some(size)) => Expect::Sized(size.parse().or(Err("not a content length"))?),
            (Some(_), None) => Expect::UntilClose,
            (None, None) => Expect::Sized(0),
        };
        self.held = self.input.drain(..length).collect();
        if headers.lists("expect", "100-continue") {
            // The body comes only once the server has seen the head.
            out.push_back(Piece::opaque(take(&mut self.held)));
        }
        self.body = if matches!(status, Some(100..200)) {
            Body::Skipped
        } else if status.is_some() && headers.is_event_stream() {
            out.push_back(Piece::framed(
                take(&mut self.held),
                envelope,
                Payload::Empty,
            ));
            let decoder = events::Decoder::new();
            Body::Events { decoder, chunked }
        } else {
            Body::Whole(envelope, Vec::new())
        };
        if self.expect == Expect::Sized(0) {
            self.end_message(out);
        }
        Ok(true)
    }

    fn consume(&mut self, count: usize) {
        let bytes = self.input.drain(..count);
        if !matches!(self.body, Body::Events { .. }) {
            self.held.extend(bytes);
        }
    }

    fn content(&mut self, count: usize, out: &mut VecDeque<Piece>) {
        let (bytes, limit) = (&self.input[..count], self.limit);
        if let Body::Events { decoder, chunked } = &mut self.body {
            let mut emit = |mut piece: Piece| {
                if *chunked {
                    piece.bytes = chunk(&piece.bytes);
                }
                out.push_back(piece);
            };
            decoder.feed(bytes, &mut emit);
            if decoder.unfinished_len() > limit {
                let (id, retry, start) = (None, None, decoder.take_unfinished());
                let envelope = Envelope::Event { id, retry };
                emit(Piece::framed(start, envelope, Payload::Oversized(limit)));
            }
        } else if let Body::Whole(_, body) = &mut self.body {
            body.extend(bytes);
        }
        self.consume(count);
        match &self.body {
            Body::Whole(envelope, body) if body.len() > limit => {
                let (start, envelope) = (take(&mut self.held), envelope.clone());
                out.push_back(Piece::framed(start, envelope, Payload::Oversized(limit)));
                self.body = Body::Skipped;
            }
            Body::Skipped => out.push_back(Piece::opaque(take(&mut self.held))),
            _ => {}
        }
    }

    fn end_message(&mut self, out: &mut VecDeque<Piece>) {
        self.expect = Expect::Head;
        let bytes = take(&mut self.held);
        out.push_back(match std::mem::replace(&mut self.body, Body::Skipped) {
            Body::Whole(envelope, body) if body.is_empty() => {
                Piece::framed(bytes, envelope, Payload::Empty)
            }
            Body::Whole(envelope, body) => Piece::framed(bytes, envelope, parse_payload(&body)),
            Body::Events {
                mut decoder,
                chunked,
            } => {
                let bytes = match decoder.take_unfinished() {
                    rest if !chunked => rest,
                    rest if rest.is_empty() => LAST_CHUNK.to_vec(),
                    rest => [&chunk(&rest), LAST_CHUNK].concat(),
                };
                Piece::framed(bytes, Envelope::StreamEnd, Payload::Empty)
            }
            Body::Skipped => Piece::opaque(bytes),
        });
    }
}

fn parse_head(from: Side, input: &[u8]) -> Result<Option<(usize, Envelope)>, &'static str> {
    let mut fields = [httparse::EMPTY_HEADER; HEADER_FIELDS_MAX];
    let collect = |fields: &[httparse::Header]| {
        let owned = |field: &httparse::Header| {
            let value = String::from_utf8_lossy(field.value).into_owned();
            (field.name.to_ascii_lowercase(), value)
        };
        Headers(fields.iter().map(owned).collect())
    };
    if from == Side::Client {
        let mut head = httparse::Request::new(&mut fields);
        let Status::Complete(length) = head.parse(input).or(Err("not an HTTP/1 request"))? else {
            return Ok(None);
        };
        let envelope = Envelope::Request {
            method: head.method.unwrap_or_default().to_owned(),
            path: head.path.unwrap_or_default().to_owned(),
            headers: collect(head.headers),
        };
        return Ok(Some((length, envelope)));
    }
    let mut head = httparse::Response::new(&mut fields);
    let Status::Complete(length) = head.parse(input).or(Err("not an HTTP/1 response"))? else {
        return Ok(None);
    };
    let (status, headers) = (head.code.unwrap_or_default(), collect(head.headers));
    Ok(Some((length, Envelope::Response { status, headers })))
}
