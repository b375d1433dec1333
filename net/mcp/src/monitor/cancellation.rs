//! Timeouts and cancellation.

use super::index::{Call, Sent};
use super::{Rule, evidence::Judge};
use crate::Side;
use crate::message::{CANCELLED, DISCOVER, INITIALIZE};

const LISTEN: &str = "subscriptions/listen";

pub(super) fn check(judge: &Judge) {
    for sent in judge.sent.iter().filter(|sent| sent.message.is(CANCELLED)) {
        let call = sent.call.map(|call| &judge.calls[call]);
        if sent.stateless && sent.frame.from == Side::Server {
            if !call.is_some_and(|call| call.request.message.is(LISTEN)) {
                judge.blame(Rule::ServerCancelsOnlySubscriptions, sent, &[]);
            }
        } else if let Some(call) = call {
            check_cancellation(judge, sent, call);
        } else {
            check_stray(judge, sent);
        }
    }
    for call in &judge.calls {
        check_aftermath(judge, call);
        check_time_limit(judge, call);
    }
}

fn check_stray(judge: &Judge, sent: &Sent) {
    let key = (sent.message.cancelled_id()).map(|id| (sent.session, sent.frame.from, id));
    let later = key.and_then(|key| judge.by_id.get(&key));
    match later.map(|&call| judge.calls[call].request.frame) {
        Some(request) if judge.in_order(sent.frame, request) => {
            judge.blame(Rule::CancelNamesRequest, sent, &[request]);
        }
        // Over HTTP the request may have been on a connection that broke, or in an earlier session.
        None if sent.exchange.is_none() => judge.blame(Rule::CancelNamesRequest, sent, &[]),
        _ => {}
    }
}

fn check_cancellation(judge: &Judge, sent: &Sent, call: &Call) {
    let request = &call.request;
    if request.message.is(INITIALIZE) {
        judge.blame(Rule::InitializeNotCancelled, sent, &[request.frame]);
    } else if !sent.stateless && request.message["params"]["task"].is_object() {
        judge.blame(Rule::TaskCancelledByRequest, sent, &[request.frame]);
    } else if let Some(answer) = call
        .answer
        .filter(|answer| judge.knew(sent.frame, answer.frame))
    {
        judge.blame(Rule::CancelWhileRunning, sent, &[answer.frame]);
    }
}

fn check_aftermath(judge: &Judge, call: &Call) {
    let caller = call.request.frame.from;
    let Some(cancellation) = call.cancellation.filter(|sent| sent.frame.from == caller) else {
        return;
    };
    // A cancellation that overtook its request names nothing yet, and may be ignored.
    let in_time = judge.in_order(call.request.frame, cancellation.frame);
    let mut said = call.reports.iter().chain(&call.answer);
    if let Some(late) = said.find(|sent| in_time && judge.knew(sent.frame, cancellation.frame)) {
        let rule = match late.stateless && late.exchange.is_none() {
            true => Rule::SilentAfterCancel,
            false => Rule::StopAfterCancel,
        };
        judge.blame(rule, late, &[cancellation.frame]);
    }
}

fn check_time_limit(judge: &Judge, call: &Call) {
    let request = &call.request;
    let exempt = matches!(
        request.message.method(),
        Some(INITIALIZE | DISCOVER | LISTEN)
    );
    let Some(limit) = judge.monitor.request_limit.filter(|_| !exempt) else {
        return;
    };
    let answered = call.answer.and_then(|answer| answer.frame.delivered);
    let ends = [
        answered.map(|delivery| delivery.at),
        call.cancellation.map(|sent| sent.frame.written),
        (call.cancellation.is_none() && judge.abandoned(call)).then_some(request.frame.written),
    ];
    let end = ends
        .into_iter()
        .flatten()
        .fold(judge.open_until(request.frame), Ord::min);
    if judge.longer_than(limit, request.frame.from, request.frame.written, end) {
        judge.blame(Rule::CancelOnTimeout, request, &[]);
    }
}
