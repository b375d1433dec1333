//! The handshake, capabilities and pings of the revisions with sessions.

use super::index::{Call, Sent};
use super::{Rule, evidence::Judge};
use crate::Side;
use crate::message::{CANCELLED, INITIALIZE, PING};
use serde_json::Value;
use std::collections::BTreeMap;

/// The start of a method's name, the side that must have declared a capability for it, and which.
const CAPABILITIES: &[(&str, Side, &str)] = &[
    ("tools/", Side::Server, "/tools"),
    ("prompts/", Side::Server, "/prompts"),
    ("resources/subscribe", Side::Server, "/resources/subscribe"),
    ("resources/", Side::Server, "/resources"),
    ("logging/", Side::Server, "/logging"),
    ("notifications/message", Side::Server, "/logging"),
    (
        "notifications/tools/list_changed",
        Side::Server,
        "/tools/listChanged",
    ),
    (
        "notifications/prompts/list_changed",
        Side::Server,
        "/prompts/listChanged",
    ),
    (
        "notifications/resources/list_changed",
        Side::Server,
        "/resources/listChanged",
    ),
    (
        "notifications/resources/updated",
        Side::Server,
        "/resources/subscribe",
    ),
    ("roots/", Side::Client, "/roots"),
    (
        "notifications/roots/list_changed",
        Side::Client,
        "/roots/listChanged",
    ),
    ("sampling/", Side::Client, "/sampling"),
    ("elicitation/", Side::Client, "/elicitation"),
];

pub(super) fn check(judge: &Judge) {
    let mut last_pings = BTreeMap::new();
    for sent in judge.sent.iter().filter(|sent| !sent.stateless) {
        let call = sent.call.map(|call| &judge.calls[call]);
        match (sent.message.method(), call) {
            (Some(INITIALIZE), Some(call)) => check_handshake(judge, call),
            (Some(PING), Some(call)) => {
                check_ping(judge, call);
                let last = last_pings.insert((sent.session, sent.frame.from), sent.frame);
                if let (Some(last), Some(gap)) = (last, judge.monitor.gap_min)
                    && sent.frame.written - last.written < gap.saturating_sub(judge.monitor.slack)
                {
                    judge.blame(Rule::PingRate, sent, &[last]);
                }
            }
            (None | Some(CANCELLED), _) => {}
            (Some(method), _) => check_use(judge, sent, method),
        }
    }
}

fn check_handshake(judge: &Judge, call: &Call) {
    let (request, patience) = (&call.request, judge.monitor.patience);
    let complete = |fields: &Value, identity: &str| {
        fields["protocolVersion"].is_string()
            && fields["capabilities"].is_object()
            && fields[identity]["name"].is_string()
            && fields[identity]["version"].is_string()
    };
    let params = &request.message["params"];
    if !complete(params, "clientInfo") {
        judge.blame(Rule::InitializeFields, request, &[]);
    }
    let answer = call.answer.map(|answer| answer.frame);
    if !judge.abandoned(call) && judge.overdue(request.frame, answer, patience) {
        judge.blame_side(
            Rule::InitializeAnswered,
            Side::Server,
            false,
            &[request.frame],
        );
    }
    let Some(answer) = call
        .answer
        .filter(|answer| answer.message.get("result").is_some())
    else {
        return;
    };
    let result = &answer.message["result"];
    if !complete(result, "serverInfo") {
        judge.blame(Rule::InitializeFields, &answer, &[]);
    }
    let versions = &judge.monitor.server_versions;
    let supports = |version: &Value| versions.iter().any(|supported| version == supported);
    let (asked, given) = (&params["protocolVersion"], &result["protocolVersion"]);
    if !versions.is_empty() && (!supports(given) || (supports(asked) && asked != given)) {
        judge.blame(Rule::VersionEchoed, &answer, &[request.frame]);
    }
    let session = &judge.sessions[request.session];
    let initialized = session.initialized.map(|sent| sent.frame);
    // Over HTTP a client that gives up closes nothing, so only going on without it is certain.
    let went_on = || {
        let later = &judge.calls[request.call.unwrap_or_default() + 1..];
        let own = |call: &&Call| call.request.session == request.session;
        later
            .iter()
            .filter(own)
            .any(|call| !call.request.message.is(PING))
    };
    let missing = match initialized {
        None if request.exchange.is_some() => went_on(),
        _ => judge.overdue(answer.frame, initialized, patience),
    };
    if missing && session.initialize == request.call {
        judge.blame_side(Rule::InitializedSent, Side::Client, false, &[answer.frame]);
    }
}

fn check_ping(judge: &Judge, call: &Call) {
    let request = call.request.frame;
    let answer = call.answer.map(|answer| answer.frame);
    let is_empty = |answer: Sent| {
        let fields = answer.message["result"].as_object();
        fields.is_some_and(|fields| fields.keys().all(|key| key == "_meta"))
    };
    let late = judge.overdue(request, answer, judge.monitor.patience);
    if !judge.abandoned(call) && (late || !call.answer.is_none_or(is_empty)) {
        let frames = [request, answer.unwrap_or(request)];
        judge.blame_side(Rule::PingAnswered, request.from.other(), false, &frames);
    }
}

/// Checks that a request or notification comes in its turn, and within the declared capabilities.
fn check_use(judge: &Judge, sent: &Sent, method: &str) {
    let (session, from) = (&judge.sessions[sent.session], sent.frame.from);
    let handshake = session.initialize.map(|call| &judge.calls[call]);
    let Some(handshake) = handshake.filter(|call| !judge.in_order(sent.frame, call.request.frame))
    else {
        if from == Side::Client && !session.joined_late {
            judge.blame(Rule::InitializeFirst, sent, &[]);
        }
        return;
    };
    let (awaited, rule) = match from {
        Side::Client => (handshake.answer, Rule::ClientWaitsForHandshake),
        Side::Server => (session.initialized, Rule::ServerWaitsForHandshake),
    };
    if sent.message.is_request() && judge.ahead_of(sent.frame, awaited.map(|sent| sent.frame)) {
        return judge.blame(rule, sent, &[handshake.request.frame]);
    }
    let needed = CAPABILITIES.iter().find(|row| method.starts_with(row.0));
    let (Some(&(_, owner, path)), Some(answer)) = (needed, handshake.answer) else {
        return;
    };
    let (declaration, fields) = match owner {
        Side::Client => (handshake.request, "params"),
        Side::Server => (answer, "result"),
    };
    let capability = declaration.message[fields]["capabilities"].pointer(path);
    if matches!(capability, None | Some(Value::Null | Value::Bool(false))) {
        judge.blame(Rule::CapabilityDeclared, sent, &[declaration.frame]);
    }
}
