//! What the stateless revision adds.

use super::index::{Call, Sent};
use super::{Rule, evidence::Judge};
use crate::message::*;
use crate::{Envelope, Side};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

pub(super) fn check(judge: &Judge) {
    let mut links = BTreeSet::new();
    for sent in judge.sent.iter().filter(|sent| sent.stateless) {
        check_message(judge, sent);
        if sent.frame.envelope == Envelope::Line
            && judge.sessions[sent.session].initialize.is_none()
        {
            links.insert(sent.frame.link);
        }
    }
    for link in links {
        let [input, output] = [Side::Client, Side::Server].map(|side| judge.closed(link, side));
        let end = output.map_or(judge.end, |close| close.written);
        if let Some(input) = input
            && let Some(delivery) = input.delivered
            && judge.longer_than(judge.monitor.patience, Side::Server, delivery.at, end)
        {
            judge.blame_side(Rule::ExitsAtEndOfInput, Side::Server, true, &[input]);
        }
    }
    let calls = judge.calls.iter().filter(|call| call.request.stateless);
    let calls: Vec<_> = calls
        .filter(|call| call.request.frame.from == Side::Client)
        .collect();
    // A refusal alone may come from a server of the other era, which these rules do not bind.
    let succeeded = |call: &&&Call| {
        call.answer
            .is_some_and(|a| a.message.get("result").is_some())
    };
    let proven = calls
        .iter()
        .filter(succeeded)
        .filter(|call| call.request.message.is_stateless());
    let proven: BTreeSet<_> = proven.map(|call| call.request.session).collect();
    let listed =
        (judge.monitor.server_versions.iter()).any(|version| version == STATELESS_REVISION);
    for call in &calls {
        let declared = has_meta(&call.request);
        if !declared {
            judge.blame(Rule::RequestMeta, &call.request, &[]);
        }
        if listed || proven.contains(&call.request.session) {
            check_answer(judge, call, declared);
        }
        if call.request.message.is("subscriptions/listen") {
            check_subscription(judge, call);
        }
    }
    check_retries(judge, &calls);
}

fn has_meta(request: &Sent) -> bool {
    request
        .message
        .meta(META_VERSION)
        .is_some_and(Value::is_string)
        && request
            .message
            .meta(META_CAPABILITIES)
            .is_some_and(Value::is_object)
}

fn check_message(judge: &Judge, sent: &Sent) {
    let message = sent.message;
    let backwards = match sent.frame.from {
        Side::Server => message.is_request(),
        Side::Client => message.is_answer() || message.is(PROGRESS),
    };
    // Until a probe is answered, the server may be one with sessions.
    if backwards
        && !message.is(PING)
        && !sent
            .call
            .is_some_and(|c| judge.calls[c].request.message.is(PING))
    {
        judge.blame(Rule::OnlyClientRequests, sent, &[]);
    }
}

fn check_answer(judge: &Judge, call: &Call, declared: bool) {
    let Some(answer) = &call.answer else {
        return;
    };
    let (request, message, code) = (&call.request, answer.message, answer.message.error_code());
    let blame = |rule| judge.blame(rule, answer, &[request.frame]);
    let version = request.message.meta(META_VERSION).and_then(Value::as_str);
    let versions = &judge.monitor.server_versions;
    let unsupported = !versions.is_empty() && !versions.iter().any(|v| Some(v.as_str()) == version);
    if !declared {
        // Without a version it may be taken for an early request of the other era.
        if code.is_none() || (version.is_some() && code != Some(INVALID_PARAMS)) {
            blame(Rule::MissingMetaRefused);
        }
    } else if unsupported || code == Some(UNSUPPORTED_VERSION) {
        if code != Some(UNSUPPORTED_VERSION) || !message["error"]["data"]["supported"].is_array() {
            blame(Rule::BadVersionRefused);
        }
    } else if request.message.is(DISCOVER)
        && matches!(code, None | Some(METHOD_NOT_FOUND))
        && !message["result"]["supportedVersions"].is_array()
    {
        blame(Rule::DiscoverImplemented);
    }
    match code {
        Some(-32002 | -32099..=-32023) => blame(Rule::NoReservedCode),
        Some(-32019..=-32000) => blame(Rule::NoLegacyCode),
        _ => {}
    }
}

fn check_subscription(judge: &Judge, call: &Call) {
    let request = &call.request;
    if let Some(first) = call
        .reports
        .first()
        .filter(|first| !first.message.is(ACKNOWLEDGED))
    {
        judge.blame(Rule::AcknowledgementFirst, first, &[request.frame]);
    }
    let filter = &request.message["params"]["notifications"];
    for report in &call.reports {
        let wanted = match report.message.method() {
            Some("notifications/tools/list_changed") => filter["toolsListChanged"] == true,
            Some("notifications/prompts/list_changed") => filter["promptsListChanged"] == true,
            Some("notifications/resources/list_changed") => filter["resourcesListChanged"] == true,
            // An update may name a part of a subscribed resource, so the address is not compared.
            Some("notifications/resources/updated") => {
                !filter["resourceSubscriptions"][0].is_null()
            }
            _ => true,
        };
        if !wanted {
            judge.blame(Rule::OnlySubscribedKinds, report, &[request.frame]);
        }
    }
}

/// A retry is known by its inputs or its state. It must continue some like request that needed input.
fn check_retries(judge: &Judge, calls: &[&Call]) {
    let mut waiting: BTreeMap<_, (&Call, BTreeSet<_>)> = BTreeMap::new();
    for &call in calls {
        let (request, params) = (&call.request, &call.request.message["params"]);
        let subject = (params["name"].as_str()).or(params["uri"].as_str());
        let key = (request.session, request.message.method(), subject);
        let state = params["requestState"].as_str();
        if let Some((last, states)) = waiting.get(&key)
            && (state.is_some() || params.get("inputResponses").is_some())
            && (!states.contains(&state) || last.request.message.id() == request.message.id())
        {
            let demand = last.answer.unwrap_or(last.request).frame;
            judge.blame(Rule::RetryEchoesState, request, &[demand]);
        }
        let result = call.answer.map(|answer| &answer.message["result"]);
        if let Some(result) = result.filter(|result| result["resultType"] == "input_required") {
            let (last, states) = waiting.entry(key).or_insert((call, BTreeSet::new()));
            *last = call;
            states.insert(result["requestState"].as_str());
        }
    }
}
