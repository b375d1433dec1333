//! Framing and JSON-RPC.

use super::{Rule, evidence::Judge, index::Sent};
use crate::{Envelope, Frame, Id, Payload, Side};
use std::collections::BTreeMap;

pub(super) fn check(judge: &Judge) {
    for frame in judge.frames {
        let rule = match &frame.payload {
            _ if is_http_refusal(frame) => continue,
            Payload::Oversized(_) => Rule::FrameSize,
            Payload::Malformed(_) => Rule::WellFormed,
            Payload::Batch(messages) if messages.is_empty() => Rule::MessageShape,
            Payload::Empty if is_post(frame) => Rule::WellFormed,
            // A writer whose reader has left need not finish its line.
            Payload::Truncated => match judge.closed(frame.link, frame.from.other()) {
                Some(close) if close.number < frame.number => continue,
                _ => Rule::WellFormed,
            },
            _ => continue,
        };
        judge.blame_side(rule, frame.from, false, &[frame]);
    }
    let of_server = judge
        .by_id
        .keys()
        .filter(|(_, side, _)| *side == Side::Server);
    let first_sessions = of_server
        .rev()
        .map(|(session, _, id)| (id, *session))
        .collect();
    for sent in judge
        .sent
        .iter()
        .filter(|sent| !is_http_refusal(sent.frame))
    {
        check_shape(judge, sent);
        if sent.message.is_answer() {
            check_answer(judge, sent, &first_sessions);
        }
    }
    for call in &judge.calls {
        let Some(earlier) = call.same_id.map(|earlier| &judge.calls[earlier]) else {
            continue;
        };
        let request = &call.request;
        let exchange = earlier
            .request
            .exchange
            .map(|number| &judge.exchanges[number]);
        // Posting a request again that the server never accepted is no second use.
        let accepted = exchange.is_none_or(|exchange| exchange.succeeded());
        let clashes = match request.stateless || earlier.request.stateless {
            true => judge.awaited_at(earlier, request.frame),
            false => accepted,
        };
        if clashes {
            judge.blame(Rule::IdUnique, request, &[earlier.request.frame]);
        }
    }
}

fn is_post(frame: &Frame) -> bool {
    matches!(&frame.envelope, Envelope::Request { method, .. } if method == "POST")
}

/// The body of an HTTP error may be anything.
fn is_http_refusal(frame: &Frame) -> bool {
    matches!(frame.envelope, Envelope::Response { status: 300.., .. })
}

fn check_shape(judge: &Judge, sent: &Sent) {
    let message = sent.message;
    let kinds = ["method", "result", "error"].map(|key| message.get(key));
    let is_shaped = match kinds {
        [Some(method), None, None] => method.is_string(),
        [None, Some(result), None] => result.is_object(),
        [None, None, Some(_)] => true,
        _ => false,
    };
    if message["jsonrpc"] != "2.0" || !is_shaped {
        judge.blame(Rule::MessageShape, sent, &[]);
    }
    if let Payload::Batch(batch) = &sent.frame.payload
        && std::ptr::eq(&batch[0], message)
        && judge.version(sent.session) != Some("2025-03-26")
    {
        judge.blame(Rule::NoBatch, sent, &[]);
    }
    if let Some(method) = message.method().filter(|_| message.is_request()) {
        if method.starts_with("notifications/") {
            judge.blame(Rule::NotificationWithoutId, sent, &[]);
        } else if message.id().is_none() {
            judge.blame(Rule::IdType, sent, &[]);
        }
    }
}

/// `first_sessions` has the first session in which the server used each id.
fn check_answer(judge: &Judge, sent: &Sent, first_sessions: &BTreeMap<&Id, usize>) {
    let error = sent.message.get("error");
    if error.is_some_and(|error| !error["code"].is_i64() || !error["message"].is_string()) {
        judge.blame(Rule::ErrorShape, sent, &[]);
    }
    // A request may come just as its session expires, so that the answer is posted in a later one.
    let first_session = sent.message.id().and_then(|id| first_sessions.get(&id));
    if is_post(sent.frame) && first_session.is_some_and(|&first| first < sent.session) {
        return;
    }
    let Some(call) = sent.call.map(|call| &judge.calls[call]) else {
        // An error may lack the id when the request was past reading.
        let unreadable = sent.message.id().is_none()
            && matches!(sent.message.error_code(), Some(-32700 | -32600));
        if !unreadable && !judge.sessions[sent.session].joined_late {
            judge.blame(Rule::AnswerMatchesRequest, sent, &[]);
        }
        return;
    };
    // Two requests with one id earn two answers.
    if let Some(first) = call.answer.filter(|_| call.same_id.is_none())
        && !std::ptr::eq(first.message, sent.message)
    {
        judge.blame(Rule::AnswerMatchesRequest, sent, &[first.frame]);
    }
}
