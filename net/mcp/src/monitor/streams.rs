//! Streamable HTTP: event streams and their resumption.

use super::{Rule, evidence::Judge, index::Exchange};
use crate::{Envelope, Frame, Payload, SESSION_REVISION, Side};
use std::time::Duration;

pub(super) fn check(judge: &Judge) {
    for exchange in &judge.exchanges {
        for &event in &exchange.events {
            check_event(judge, exchange, event);
        }
        check_course(judge, exchange);
        check_retry(judge, exchange);
    }
}

fn event_id(frame: &Frame) -> Option<&str> {
    match &frame.envelope {
        Envelope::Event { id, .. } => id.as_deref(),
        _ => None,
    }
}

/// The wait that a stream asked for last.
fn retry<'a>(exchange: &Exchange<'a>) -> Option<(&'a Frame, Duration)> {
    exchange
        .events
        .iter()
        .rev()
        .find_map(|&event| match event.envelope {
            Envelope::Event { retry, .. } => Some((event, retry?)),
            _ => None,
        })
}

fn carries_answer(frame: &Frame) -> bool {
    frame
        .payload
        .messages()
        .iter()
        .any(|message| message.is_answer())
}

fn check_event(judge: &Judge, exchange: &Exchange, event: &Frame) {
    let blame = |rule, earlier| judge.blame_side(rule, Side::Server, false, &[earlier, event]);
    let resuming = exchange.headers.get("last-event-id").is_some();
    if exchange.method == "GET" && !resuming && carries_answer(event) {
        blame(Rule::NoAnswerOnGet, exchange.request);
    }
    let first = event_id(event).map(|id| judge.events[&(exchange.session, id)]);
    let Some(first) = first.filter(|first| first.number != event.number && !exchange.stateless)
    else {
        return;
    };
    let origin = &judge.exchanges[judge.exchange_of[&first.number]];
    // The standalone stream is one stream, however often it is opened.
    let standalone = |stream: usize| judge.exchanges[stream].method == "GET";
    let same_stream = origin.stream == exchange.stream
        || (standalone(origin.stream) && standalone(exchange.stream) && origin.end.is_some());
    if first.payload != event.payload || (event.payload == Payload::Empty && !same_stream) {
        blame(Rule::EventIdUnique, first);
    } else if !same_stream {
        blame(Rule::ReplayOwnStream, first);
    } else if event.payload != Payload::Empty
        && exchange
            .resumes
            .is_some_and(|last| first.number <= last.number)
    {
        let frames = [first, exchange.request, event];
        judge.blame_side(Rule::ReplayAfterLastEvent, Side::Server, false, &frames);
    }
}

/// Checks how the stream of a request begins and ends.
fn check_course(judge: &Judge, exchange: &Exchange) {
    let (Some(call), Some((head, _, headers))) = (exchange.call, exchange.response) else {
        return;
    };
    let call = &judge.calls[call];
    let blame =
        |rule, frame| judge.blame_side(rule, Side::Server, exchange.stateless, &[head, frame]);
    if let Some(&first) = exchange.events.first()
        && exchange.method == "POST"
        && judge.version(exchange.session) == Some(SESSION_REVISION)
        && (event_id(first).is_none() || first.payload != Payload::Empty)
    {
        blame(Rule::StreamPrimed, first);
    }
    if let Some(answer) = exchange.events.iter().find(|event| carries_answer(event)) {
        let end = exchange.end.map_or(judge.end, |end| end.written);
        if judge.longer_than(judge.monitor.patience, Side::Server, answer.written, end) {
            blame(Rule::StreamEndsAfterAnswer, answer);
        }
    } else if let Some(end) = exchange
        .end
        .filter(|end| end.envelope == Envelope::StreamEnd)
        && headers.is_event_stream()
        && exchange.method == "POST"
        && !judge.abandoned(call)
        && !(exchange
            .events
            .iter()
            .any(|event| event_id(event).is_some())
            && retry(exchange).is_some())
    {
        blame(Rule::StreamDeliversAnswer, end);
    }
}

fn check_retry(judge: &Judge, exchange: &Exchange) {
    let Some(last) = exchange.resumes else {
        return;
    };
    let before = &judge.exchanges[judge.exchange_of[&last.number]];
    // The rule is for a connection that the server ended, not for one that broke.
    let ended = before.end.filter(|end| {
        end.from == Side::Server && matches!(end.envelope, Envelope::StreamEnd | Envelope::Closed)
    });
    if let (Some(end), Some((event, wait))) = (ended, retry(before))
        && end.number < exchange.request.number
        && exchange.request.written - end.written < wait
    {
        let frames = [event, end, exchange.request];
        judge.blame_side(Rule::RetryRespected, Side::Client, false, &frames);
    }
}
