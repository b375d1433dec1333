use super::*;
use crate::{Conversation, Monitor};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::time::Duration;

const LIMIT: usize = 64;
const STREAM_HEAD: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n";

/// Returns the bytes that are passed on, and the conversation.
fn decode(framing: Framing, from: Side, input: &[u8], step: usize) -> (Vec<u8>, Conversation) {
    let (mut decoder, mut pieces) = (Decoder::new(framing, from, LIMIT), VecDeque::new());
    for part in input.chunks(step).chain([&[][..]]) {
        decoder.feed(part, &mut pieces);
    }
    let (mut bytes, mut conversation) = (Vec::new(), Conversation::default());
    for piece in pieces {
        bytes.extend(piece.bytes);
        if let Some(frame) = piece.frame {
            conversation.record(Duration::ZERO, from, 0, frame);
        }
    }
    (bytes, conversation)
}

#[track_caller]
fn assert_frames(framing: Framing, from: Side, input: impl AsRef<[u8]>, expected: &[&str]) {
    let summaries = |input: &[u8], step| {
        let (bytes, conversation) = decode(framing, from, input, step);
        let summaries: Vec<_> = conversation.frames.iter().map(|f| f.summary()).collect();
        assert_eq!(summaries, expected, "in steps of {step}");
        bytes
    };
    for step in [1, 2, 7, 4096] {
        let passed_on = summaries(input.as_ref(), step);
        summaries(&passed_on, 4096);
    }
}

#[test]
fn lines_may_have_a_byte_order_mark_crlf_and_no_last_newline() {
    let input = "\u{feff}{\"method\":\"a\"}\r\n {\"method\":\"é\"} \n{\"method\":\"c\"}";
    assert_frames(Framing::Lines, Side::Client, input, &["a", "é", "c"]);
}

#[test]
fn bad_lines_are_frames_and_the_next_line_is_read() {
    let long = "x".repeat(LIMIT + 1);
    let input = [
        b"log line\n\xff\n",
        long.as_bytes(),
        b"\n{\"method\":\"a\"}\n{\"meth",
    ]
    .concat();
    let expected = [
        "not JSON: \"log line\"",
        "not UTF-8: \"\\xff\"",
        "more than 64 bytes",
        "a",
        "half a line",
    ];
    assert_frames(Framing::Lines, Side::Server, input, &expected);
}

#[test]
fn requests_are_read_with_either_kind_of_body() {
    let input = "POST / HTTP/1.1\r\nContent-Length: 14\r\nMCP-Session-Id: s\r\n\r\n{\"method\":\"a\"}\
        POST / HTTP/1.1\r\ntransfer-encoding: Chunked\r\n\r\n4;x\r\n{\"me\r\nA\r\nthod\":\"b\"}\r\n0\r\nt: 1\r\n\r\n\
        GET / HTTP/1.1\r\n\r\n";
    assert_frames(
        Framing::Http,
        Side::Client,
        input,
        &["POST session=s a", "POST b", "GET"],
    );
}

#[test]
fn events_are_read_whatever_their_line_ends_and_chunks() {
    for end in ["\n", "\r\n", "\r"] {
        let body =
            "id: 0\nretry: 30\ndata:\n\n: alive\n\nid:1\ndata: {\"method\":\ndata: \"a\"}\n\n";
        let body = body.replace('\n', end);
        let expected = [
            "200 event stream",
            "event id=0 retry=30ms",
            "event id=1 a",
            "end of stream",
        ];
        assert_frames(
            Framing::Http,
            Side::Server,
            format!("{STREAM_HEAD}\r\n{body}"),
            &expected,
        );
        let mut input = format!("{STREAM_HEAD}Transfer-Encoding: chunked\r\n\r\n").into_bytes();
        input.extend(body.as_bytes().chunks(5).flat_map(http::chunk));
        input.extend(http::LAST_CHUNK);
        assert_frames(Framing::Http, Side::Server, input, &expected);
    }
}

#[test]
fn an_oversized_body_is_passed_on_and_the_next_response_is_read() {
    let big = http::encode("HTTP/1.1 200 OK", &Default::default(), Some(&[b' '; 200]));
    let input = [big, http::encode_status(202)].concat();
    assert_frames(
        Framing::Http,
        Side::Server,
        input,
        &["200 more than 64 bytes", "202"],
    );
}

#[test]
fn bytes_that_are_not_http_are_one_frame() {
    let (bytes, conversation) = decode(Framing::Http, Side::Client, b"\x16\x03 hello\r\n\r\n", 3);
    assert_eq!(bytes, b"\x16\x03 hello\r\n\r\n");
    assert!(
        Monitor::new()
            .check(conversation)
            .broke(crate::Rule::WellFormed)
    );
}

fn fragments() -> impl Strategy<Value = Vec<u8>> {
    let known = prop::sample::select(vec![
        STREAM_HEAD,
        "POST / HTTP/1.1\r\n",
        "HTTP/1.1 200 OK\r\n",
        "Transfer-Encoding: chunked\r\n",
        "Content-Length: 2\r\n",
        "Content-Length: 99999999999999999999\r\n",
        "\r\n",
        "\n",
        "2\r\n",
        "0\r\n",
        "ffffffffffffffff\r\n",
        "data: ",
        "id: 1\n",
        "[]",
        "[1,{}]",
        "{}",
        "null",
        r#"{"id":1,"method":"initialize"}"#,
        r#"{"id":1,"result":7}"#,
        r#"{"method":"notifications/cancelled"}"#,
    ]);
    let fragment =
        prop_oneof![9 => known.prop_map(Vec::from), 1 => any::<[u8; 2]>().prop_map(Vec::from)];
    prop::collection::vec(fragment, 0..24).prop_map(|fragments| fragments.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_input_panics_and_only_event_streams_are_reshaped(input in fragments(), step in 1..40usize) {
        for framing in [Framing::Lines, Framing::Http] {
            for from in [Side::Client, Side::Server] {
                let (bytes, conversation) = decode(framing, from, &input, step);
                let report = Monitor::new().check(conversation).to_string();
                prop_assert!(bytes == input || report.contains("event stream"));
            }
        }
    }
}
