//! Progress tokens and notifications.

use super::index::{Call, Sent};
use super::{Rule, evidence::Judge};
use crate::message::PROGRESS;
use crate::{Frame, Id, Side};
use std::collections::BTreeMap;

/// The frame in which each task of a session and side first had a terminal status.
type TaskEnds<'a> = BTreeMap<(usize, Side, &'a str), &'a Frame>;

pub(super) fn check(judge: &Judge) {
    let mut task_ends = TaskEnds::new();
    for sent in &judge.sent {
        let (message, result) = (sent.message, &sent.message["result"]);
        for task in [&message["params"], result, &result["task"]] {
            if let (Some(id), Some("completed" | "failed" | "cancelled")) =
                (task["taskId"].as_str(), task["status"].as_str())
            {
                let key = (sent.session, sent.frame.from, id);
                task_ends.entry(key).or_insert(sent.frame);
            }
        }
        if message.is_request()
            && message
                .meta("progressToken")
                .is_some_and(|t| Id::of(t).is_none())
        {
            judge.blame(Rule::TokenType, sent, &[]);
        }
        if message.is(PROGRESS) && sent.call.is_none() && !judge.sessions[sent.session].joined_late
        {
            judge.blame(Rule::ProgressWhileActive, sent, &[]);
        }
    }
    for call in &judge.calls {
        match call.same_token.map(|earlier| &judge.calls[earlier]) {
            Some(earlier) if judge.awaited_at(earlier, call.request.frame) => {
                judge.blame(Rule::TokenUnique, &call.request, &[earlier.request.frame]);
            }
            // Reports on a cancelled request may still be under way, and look like this one's.
            Some(earlier) if earlier.answer.is_none() => {}
            _ => check_reports(judge, call, &task_ends),
        }
    }
}

fn check_reports(judge: &Judge, call: &Call, task_ends: &TaskEnds) {
    let end =
        call.answer.and_then(
            |answer| match answer.message["result"]["task"]["taskId"].as_str() {
                Some(task) => task_ends
                    .get(&(answer.session, answer.frame.from, task))
                    .copied(),
                None => Some(answer.frame),
            },
        );
    let amount = |sent: &Sent| sent.message["params"]["progress"].as_f64();
    let mut last: Option<&Sent> = None;
    for report in call.reports.iter().filter(|sent| sent.message.is(PROGRESS)) {
        if let Some(end) = end.filter(|end| judge.in_order(end, report.frame)) {
            judge.blame(Rule::ProgressWhileActive, report, &[end]);
        }
        if amount(report).is_none() {
            judge.blame(Rule::ProgressIncreases, report, &[]);
        } else if let Some(last) = last.filter(|last| judge.in_order(last.frame, report.frame)) {
            if amount(report) <= amount(last) {
                judge.blame(Rule::ProgressIncreases, report, &[last.frame]);
            }
            let gap =
                (report.frame.written - last.frame.written).saturating_add(judge.monitor.slack);
            if judge.monitor.gap_min.is_some_and(|least| gap < least) {
                judge.blame(Rule::ProgressRate, report, &[last.frame]);
            }
        }
        last = Some(report);
    }
}
