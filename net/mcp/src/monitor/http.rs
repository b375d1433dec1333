//! Streamable HTTP: headers, statuses and sessions.

use super::{Rule, evidence::Judge, index::Exchange};
use crate::message::META_VERSION;
use crate::{Frame, Payload, Side};
use std::{collections::BTreeMap, time::Duration};

pub(super) fn check(judge: &Judge) {
    // The response that ended each session: a 404, or the success of a DELETE.
    let mut ends: BTreeMap<usize, (&Frame, u16)> = BTreeMap::new();
    let mut deleted = vec![false; judge.sessions.len()];
    for exchange in &judge.exchanges {
        check_media_types(judge, exchange);
        check_version(judge, exchange);
        if exchange.stateless {
            continue;
        }
        check_session_id(judge, exchange);
        let Some((response, status, _)) = exchange.response else {
            continue;
        };
        if exchange.headers.session().is_none() {
            continue;
        }
        if let Some(&(end, end_status)) = ends.get(&exchange.session) {
            check_after_end(judge, exchange, end, end_status);
        }
        let deletes = exchange.method == "DELETE";
        deleted[exchange.session] |= deletes;
        // A GET may get 404 from a router that knows only POST, or for a stream that is gone.
        if (status == 404 && exchange.method != "GET") || (deletes && exchange.succeeded()) {
            ends.entry(exchange.session).or_insert((response, status));
        }
    }
    let mut ids = BTreeMap::new();
    let left = client_left(judge);
    for (number, session) in judge.sessions.iter().enumerate() {
        let Some((id, frame)) = session.issued else {
            continue;
        };
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_graphic()) {
            judge.blame_side(Rule::SessionIdAscii, Side::Server, false, &[frame]);
        }
        if let Some(first) = ids.insert(id, frame) {
            judge.blame_side(Rule::SessionIdUnique, Side::Server, false, &[first, frame]);
        }
        if let Some(last) = left.filter(|_| !deleted[number] && !ends.contains_key(&number)) {
            judge.blame_side(Rule::SessionDeleted, Side::Client, false, &[frame, last]);
        }
    }
}

/// The last frame, if the client closed every connection and then stayed away.
fn client_left<'a>(judge: &Judge<'a>) -> Option<&'a Frame> {
    let last = judge.frames.last()?;
    let closed = |e: &Exchange| judge.closed(e.request.link, Side::Client).is_some();
    let quiet = judge.longer_than(
        judge.monitor.patience,
        Side::Client,
        last.written,
        judge.end,
    );
    (quiet && judge.exchanges.iter().all(closed)).then_some(last)
}

/// Blames the server for the response of an exchange.
fn blame_response(judge: &Judge, rule: Rule, exchange: &Exchange) {
    if let Some((response, ..)) = exchange.response {
        let frames = [exchange.request, response];
        judge.blame_side(rule, Side::Server, exchange.stateless, &frames);
    }
}

fn check_media_types(judge: &Judge, exchange: &Exchange) {
    let accepts = |kind| exchange.headers.lists("accept", kind);
    let acceptable = match exchange.method {
        "POST" => accepts("application/json") && accepts("text/event-stream"),
        "GET" => accepts("text/event-stream"),
        _ => return,
    };
    if !acceptable {
        let frames = [exchange.request];
        judge.blame_side(
            Rule::AcceptHeader,
            Side::Client,
            exchange.stateless,
            &frames,
        );
    }
    let Some((response, status, headers)) = exchange.response.filter(|_| exchange.succeeded())
    else {
        return;
    };
    let has_body = response.payload != Payload::Empty;
    let fits = match (exchange.method, exchange.call) {
        ("GET", _) => headers.is_event_stream(),
        (_, Some(_)) => {
            headers.is_event_stream()
                || (headers.lists("content-type", "application/json") && has_body)
        }
        // What is no message at all has no right response.
        _ => (status == 202 && !has_body) || exchange.request.payload.messages().is_empty(),
    };
    if !fits {
        blame_response(judge, Rule::ResponseKind, exchange);
    }
}

fn check_version(judge: &Judge, exchange: &Exchange) {
    let header = exchange.headers.get("mcp-protocol-version");
    let handshake = judge.sessions[exchange.session].initialize;
    let answer = handshake.and_then(|call| judge.calls[call].answer);
    let negotiated = judge.version(exchange.session);
    let missing = if exchange.stateless {
        let request = exchange.call.map(|call| judge.calls[call].request.message);
        let declared = request.and_then(|request| request.meta(META_VERSION)?.as_str());
        header.is_none() || (declared.is_some() && declared != header)
    } else {
        header.is_none()
            && negotiated >= Some("2025-06-18")
            && !judge.ahead_of(exchange.request, answer.map(|answer| answer.frame))
    };
    if missing {
        let frames = [exchange.request];
        judge.blame_side(
            Rule::VersionHeader,
            Side::Client,
            exchange.stateless,
            &frames,
        );
    }
    let versions = &judge.monitor.server_versions;
    let unsupported = |version: &str| match versions.is_empty() {
        true => version
            .split('-')
            .map(|part| part.parse::<u16>().map(|_| part.len()))
            .ne([Ok(4), Ok(2), Ok(2)]),
        false => !versions.iter().any(|supported| supported == version),
    };
    let must_refuse = negotiated >= Some("2025-06-18") && !exchange.initializes();
    if must_refuse && header.is_some_and(unsupported) && exchange.succeeded() {
        blame_response(judge, Rule::BadVersionHeaderRefused, exchange);
    }
}

fn check_session_id(judge: &Judge, exchange: &Exchange) {
    let (request, named) = (exchange.request, exchange.headers.session());
    if exchange.initializes() {
        if named.is_some() {
            judge.blame_side(
                Rule::NewSessionAfterNotFound,
                Side::Client,
                false,
                &[request],
            );
        }
    } else if let Some((_, issue)) = judge.sessions[exchange.session].issued
        && named.is_none()
        && !judge.ahead_of(request, Some(issue))
    {
        judge.blame_side(Rule::SessionIdSent, Side::Client, false, &[issue, request]);
        if exchange.status() != Some(400) {
            blame_response(judge, Rule::MissingSessionRefused, exchange);
        }
    }
}

fn check_after_end(judge: &Judge, exchange: &Exchange, end: &Frame, end_status: u16) {
    let request = exchange.request;
    // A server need not offer GET or DELETE at all, and may find a DELETE done already.
    let excused = exchange.method == "DELETE" || matches!(exchange.status(), Some(404 | 405));
    if !excused && end.number < request.number {
        let frames = [end, request, exchange.response.map_or(request, |r| r.0)];
        judge.blame_side(Rule::EndedSessionNotFound, Side::Server, false, &frames);
    }
    let told = |at| judge.longer_than(Duration::ZERO, Side::Client, at, request.written);
    if end_status == 404
        && exchange.method == "POST"
        && exchange.call.is_some()
        && end.delivered.is_some_and(|delivery| told(delivery.at))
    {
        judge.blame_side(
            Rule::NewSessionAfterNotFound,
            Side::Client,
            false,
            &[end, request],
        );
    }
}
