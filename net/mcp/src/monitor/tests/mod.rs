mod rules;
mod talk;

use crate::message::*;
use crate::{Envelope, Monitor, Payload, Rule};
use serde_json::json;
use std::time::Duration;
use talk::*;

#[track_caller]
fn assert_silent(talk: &mut Talk) {
    talk.configure(Monitor::strict).verdict().assert_clean();
}

#[test]
fn an_answer_may_cross_a_cancellation() {
    let mut talk = Talk::default();
    talk.greet().client(call(1)).client(cancel(1)).in_flight();
    assert_silent(talk.wait(5).server(done(1)).deliver(4));

    let mut talk = Talk::default();
    talk.greet().client(call(1)).server(done(1)).in_flight();
    assert_silent(talk.wait(5).client(cancel(1)).deliver(4));
}

#[test]
fn a_cancellation_counts_only_once_something_proves_that_it_was_read() {
    let mut talk = Talk::default();
    talk.discover()
        .client(stateless(call(1)))
        .client(cancel(1))
        .unread();
    assert_silent(talk.wait(5).server(progress(1, 1)));
    talk.client(stateless(call(2))).unread().server(done(2));
    assert!(
        talk.wait(5)
            .server(done(1))
            .verdict()
            .broke(Rule::SilentAfterCancel)
    );
}

#[test]
fn an_answer_stuck_behind_a_stalled_reader_is_not_late() {
    let mut talk = Talk::default();
    let stall = Envelope::Paused(Duration::from_secs(100));
    talk.greet()
        .client(call(1))
        .frame(Server, stall, Payload::Empty);
    talk.client(cancel(1))
        .client(request(2, PING))
        .wait(100_000);
    assert_silent(talk.server(done(1)).server(done(2)));
}

#[test]
fn posts_on_different_connections_may_overtake_each_other() {
    let mut talk = Talk::default();
    talk.greet_http().post(cancel(1)).status(202).stream_call(1);
    assert_silent(talk.wait(5).event("1/1", done(1)));
}

#[test]
fn a_new_session_frees_the_ids() {
    let mut talk = Talk::default();
    talk.greet_http()
        .post(call(1))
        .json(done(1))
        .open_session("s2");
    let fields = [ACCEPT, (SESSION.0, "s2"), VERSION];
    talk.http("POST", &fields, Some(note(INITIALIZED)))
        .status(202);
    assert_silent(talk.http("POST", &fields, Some(call(1))).json(done(1)));
}

#[test]
fn an_answer_may_be_posted_in_a_later_session_than_its_request() {
    let mut talk = Talk::default();
    talk.greet_http().get(None).event("0", request(1, PING));
    talk.on(1).open_session("lost").open_session("s2");
    let fields = [ACCEPT, (SESSION.0, "s2"), VERSION];
    assert_silent(talk.http("POST", &fields, Some(done(1))).status(202));
    let verdict = talk.http("POST", &fields, Some(done(2))).verdict();
    assert!(verdict.broke(Rule::AnswerMatchesRequest));
}

#[test]
fn a_stateless_id_is_free_once_it_is_answered() {
    let mut talk = Talk::default();
    let list = || stateless(request(1, "tools/list"));
    assert_silent(
        talk.discover()
            .client(list())
            .server(done(1))
            .client(list()),
    );
    assert!(talk.client(list()).verdict().broke(Rule::IdUnique));
}

#[test]
fn only_an_unreadable_request_may_be_answered_without_an_id() {
    let anonymous = |code| note("x").refusal(code, "");
    assert_silent(Talk::default().greet().server(anonymous(-32700)));
    let verdict = Talk::default()
        .greet()
        .server(anonymous(METHOD_NOT_FOUND))
        .verdict();
    assert!(verdict.broke(Rule::AnswerMatchesRequest));
}

#[test]
fn a_should_is_a_warning_until_the_monitor_is_strict_and_can_be_waived() {
    let mut talk = Talk::default();
    talk.greet()
        .client(call(1))
        .client(cancel(1))
        .wait(1)
        .server(done(1));
    let counts = |talk: &mut Talk| (talk.verdict().failures.len(), talk.verdict().warnings.len());
    assert_eq!(counts(&mut talk), (0, 1));
    assert_eq!(counts(talk.configure(Monitor::strict)), (1, 0));
    assert_eq!(
        counts(talk.configure(|m| m.waive(Rule::StopAfterCancel))),
        (0, 0)
    );
}

#[test]
fn a_verdict_names_the_rule_its_place_and_the_frames_above_a_diagram() {
    let mut talk = Talk::default();
    talk.greet().client(call(1)).in_flight().wait(20).deliver(3);
    talk.server(done(1))
        .wait(1500)
        .server(progress(1, 1))
        .in_flight();
    insta::assert_snapshot!(talk.verdict(), @r#"
    the server broke ProgressWhileActive (MUST): Progress names the token of a request or task that has not ended.
      frame 4 at 20ms, server: result #1
      frame 5 at 1.52s, server: notifications/progress 1 for token 1
      see https://modelcontextprotocol.io/specification/2025-11-25/basic/utilities/progress#behavior-requirements

      frame          time  client                                server
          0     0.000000s  |- initialize #0 "2025-11-25" ------------>|
          1     0.000000s  |<---------------- result #0 "2025-11-25" -|
          2     0.000000s  |- notifications/initialized ------------->|
          3     0.000000s  |- tools/call #1 "t" --------------------->| arrives at 0.020000s
    !     4     0.020000s  |<----------------------------- result #1 -|
    !     5     1.520000s  |<-- notifications/progress 1 for token 1 -| has not arrived
    "#);
}

#[test]
fn a_long_conversation_is_drawn_around_the_violation() {
    let mut talk = Talk::default();
    talk.greet();
    for id in (1..5000).chain([2500]).chain(5000..9000) {
        talk.client(call(id)).server(done(id));
    }
    let report = talk.verdict().to_string();
    assert!(report.lines().count() < 70, "{report}");
    assert_eq!(report.matches("frames left out").count(), 3);
}

#[test]
fn control_characters_in_a_message_stay_text() {
    let hostile = Message::request("\u{1b}[2J", "a\nb\u{1b}", json!({"name": "\r\u{7}"}));
    let report = Talk::default().client(hostile).verdict().to_string();
    assert!(
        !report.contains(|c: char| c.is_control() && c != '\n'),
        "{report}"
    );
}
