//! For every rule, one conversation told twice: breaking the rule, and just keeping it.

use super::talk::*;
use crate::message::*;
use crate::{Envelope, Payload, Rule};
use serde_json::{Value, json};
use std::time::Duration;

/// Picks the first value in the conversation that breaks the rule, and the second in the near miss.
#[derive(Clone, Copy)]
struct Variant {
    breaking: bool,
}

impl Variant {
    fn of<T>(self, breaking: T, near_miss: T) -> T {
        if self.breaking { breaking } else { near_miss }
    }

    /// Just past the default patience, or just within it.
    fn patience(self) -> u64 {
        self.of(60_001, 60_000)
    }
}

fn check(rule: Rule, by: Side, tell: fn(&mut Talk, Variant) -> &mut Talk) {
    let broken = tell(&mut Talk::default(), Variant { breaking: true }).verdict();
    let blamed = broken.failures.iter().chain(&broken.warnings);
    let blamed: Vec<_> = blamed.filter(|v| v.by == by).map(|v| v.rule).collect();
    assert_eq!(blamed, [rule], "\n{broken}");
    let kept = tell(&mut Talk::default(), Variant { breaking: false }).verdict();
    assert!(
        kept.failures.is_empty() && kept.warnings.is_empty(),
        "\n{kept}"
    );
}

macro_rules! cases {
    ($($rule:ident by $side:ident: $tell:expr;)*) => {
        /// The match does not compile while a rule lacks its case.
        #[test]
        fn every_rule_has_a_breaking_conversation_and_a_near_miss() {
            for &rule in Rule::ALL {
                match rule { $(Rule::$rule => check(rule, $side, $tell),)* }
            }
        }
    };
}

const SECOND: Duration = Duration::from_secs(1);

fn task_call() -> Message {
    with(call(1), &["params", "task"], json!({}))
}

fn listen() -> Message {
    let filter = json!({"notifications": {"toolsListChanged": true}});
    stateless(Message::request(1, "subscriptions/listen", filter))
}

fn subscribed(kind: &str) -> Message {
    with(
        note(&format!("notifications/{kind}")),
        &["params", "_meta", META_SUBSCRIPTION],
        json!(1),
    )
}

cases! {
    WellFormed by Server: |t, v| {
        t.greet();
        if !v.breaking {
            t.close(Client);
        }
        t.frame(Server, Envelope::Line, Payload::Truncated)
    };
    FrameSize by Server: |t, v| t.greet().client(call(1))
        .frame(Server, Envelope::Line, v.of(Payload::Oversized(9), Payload::Single(done(1))));
    MessageShape by Client: |t, v| t.greet().client(with(call(1), &["jsonrpc"], json!(v.of("1.0", "2.0"))));
    NoBatch by Client: |t, v| t.greet_as(v.of("2025-06-18", "2025-03-26"))
        .frame(Client, Envelope::Line, Payload::Batch(vec![call(1), call(2)]));
    IdType by Client: |t, v| t.greet().client(with(call(1), &["id"], v.of(Value::Null, json!(""))));
    IdUnique by Client: |t, v| t.greet().client(call(1)).server(done(1))
        .server(request(1, PING)).client(with(call(2), &["id"], v.of(json!(1), json!("1"))));
    AnswerMatchesRequest by Server: |t, v| t.greet().client(call(1)).client(call(2))
        .server(done(2)).server(done(v.of(2, 1)));
    ErrorShape by Server: |t, v| t.greet().client(call(1))
        .server(with(call(1).refusal(1, ""), &["error", "code"], v.of(json!(1.5), json!(-1))));
    NotificationWithoutId by Client: |t, v| {
        let method = "notifications/custom";
        t.greet().client(v.of(request(1, method), note(method)))
    };

    InitializeFirst by Client: |t, v| t.client(request(7, v.of("tools/list", PING))).greet();
    InitializeFields by Server: |t, v| t.client(initialize(SESSION_REVISION))
        .server(with(welcome(SESSION_REVISION), &["result", "capabilities"], v.of(Value::Null, json!({}))));
    InitializeAnswered by Server: |t, v| t.client(initialize(SESSION_REVISION)).wait(v.patience());
    InitializedSent by Client: |t, v| t.client(initialize(SESSION_REVISION))
        .server(welcome(SESSION_REVISION)).wait(v.patience());
    ClientWaitsForHandshake by Client: |t, v| t.client(initialize(SESSION_REVISION))
        .server(welcome(SESSION_REVISION)).in_flight().client(v.of(call(1), request(1, PING))).deliver(1);
    ServerWaitsForHandshake by Server: |t, v| t.greet().in_flight()
        .server(request(1, v.of("roots/list", PING))).deliver(2).server(request(2, "roots/list"));
    VersionEchoed by Server: |t, v| t.configure(|m| m.server_versions(&["2025-06-18", SESSION_REVISION]))
        .client(initialize(v.of("2025-06-18", "2024-11-05"))).server(welcome(SESSION_REVISION));
    CapabilityDeclared by Client: |t, v| t.greet().client(request(1, v.of("prompts/list", "tools/list")));
    PingAnswered by Client: |t, v| t.greet().server(request(1, PING)).wait(v.patience()).client(done(1));
    PingRate by Client: |t, v| t.configure(|m| m.least_gap(SECOND)).greet()
        .client(request(1, PING)).wait(v.of(999, 1000)).client(request(2, PING));

    CancelOnTimeout by Client: |t, v| t.configure(|m| m.request_limit(SECOND)).greet()
        .client(call(1)).wait(900).server(progress(1, 1)).wait(v.of(101, 100)).client(cancel(1));
    CancelNamesRequest by Client: |t, v| t.greet()
        .client(v.of(cancel(1), call(1))).client(v.of(call(1), cancel(1)));
    CancelWhileRunning by Client: |t, v| t.greet().client(call(1)).server(done(1))
        .wait(v.of(1, 0)).client(cancel(1));
    InitializeNotCancelled by Client: |t, v| t.client(initialize(SESSION_REVISION))
        .client(request(1, PING)).client(cancel(v.of(0, 1)));
    TaskCancelledByRequest by Client: |t, v| t.greet().client(task_call())
        .client(v.of(cancel(1), request(2, "tasks/cancel")));
    StopAfterCancel by Server: |t, v| t.greet().client(call(1)).client(cancel(1))
        .wait(v.of(1, 0)).server(done(1));

    TokenType by Client: |t, v| t.greet()
        .client(with(call(1), &["params", "_meta", "progressToken"], v.of(json!(0.5), json!("0.5"))));
    TokenUnique by Client: |t, v| t.greet().client(call(1)).client(call(2))
        .server(done(v.of(2, 1))).client(with(call(1), &["id"], json!(3)));
    ProgressIncreases by Server: |t, v| t.greet().client(call(1)).server(progress(1, 2))
        .server(with(progress(1, 0), &["params", "progress"], json!(v.of(2.0, 2.01))));
    ProgressWhileActive by Server: |t, v| t.greet().client(task_call())
        .server(result(1, json!({"task": {"taskId": "a", "status": "working"}})))
        .client(request(2, "tasks/get"))
        .server(result(2, json!({"taskId": "a", "status": v.of("completed", "working")})))
        .server(progress(1, 1));
    ProgressRate by Server: |t, v| t.configure(|m| m.least_gap(SECOND)).greet().client(call(1))
        .server(progress(1, 1)).wait(v.of(999, 1000)).server(progress(1, 2));

    AcceptHeader by Client: |t, v| t.greet_http().http(
        "POST",
        &[("Accept", v.of("application/json", "TEXT/event-stream;q=0.9 , application/json")), SESSION, VERSION],
        Some(call(1)),
    );
    ResponseKind by Server: |t, v| t.open_session("s1").post(note(INITIALIZED)).status(v.of(200, 400));
    VersionHeader by Client: |t, v| {
        let version = v.of("2025-06-18", "2025-03-26");
        t.http("POST", &[ACCEPT], Some(initialize(version))).json(welcome(version))
            .http("POST", &[ACCEPT], Some(note(INITIALIZED)))
    };
    BadVersionHeaderRefused by Server: |t, v| t.open_session("s1")
        .http("POST", &[ACCEPT, SESSION, (VERSION.0, "soon")], Some(note(INITIALIZED))).status(v.of(202, 400));
    SessionIdAscii by Server: |t, v| t.open_session(v.of("a b", "!~"));
    SessionIdUnique by Server: |t, v| t.open_session("a").open_session(v.of("a", "A"));
    SessionIdSent by Client: |t, v| t.http("POST", &[ACCEPT], Some(initialize(SESSION_REVISION)))
        .respond(200, v.of(&[JSON, SESSION][..], &[JSON]), Some(welcome(SESSION_REVISION)))
        .http("POST", &[ACCEPT, VERSION], Some(note(INITIALIZED)));
    MissingSessionRefused by Server: |t, v| t.configure(|m| m.only(Server)).open_session("s1")
        .http("POST", &[ACCEPT, VERSION], Some(note(INITIALIZED))).status(v.of(202, 400));
    EndedSessionNotFound by Server: |t, v| t.greet_http().http("DELETE", &[SESSION, VERSION], None)
        .status(v.of(204, 405)).post(call(1)).json(done(1));
    NewSessionAfterNotFound by Client: |t, v| t.greet_http().post(call(1)).status(404)
        .wait(v.of(1, 0)).post(call(2)).status(404).open_session("s2");
    SessionDeleted by Client: |t, v| t.greet_http().close(Client).wait(v.patience());
    StreamPrimed by Server: |t, v| match v.breaking {
        true => t.greet_http().post(call(1)).respond(200, &[EVENTS], None),
        false => t.greet_http().stream_call(1),
    }.event("1/1", done(1));
    StreamEndsAfterAnswer by Server: |t, v| t.greet_http().stream_call(1).event("1/1", done(1))
        .wait(v.patience()).end_stream();
    StreamDeliversAnswer by Server: |t, v| t.greet_http().post(call(1)).respond(200, &[EVENTS], None)
        .frame(Server, Envelope::Event { id: Some("0".into()), retry: v.of(None, Some(SECOND)) }, Payload::Empty)
        .end_stream();
    RetryRespected by Client: |t, v| t.greet_http().stream_call(1).end_stream()
        .wait(v.of(499, 500)).get(Some("1/0"));
    EventIdUnique by Server: |t, v| t.greet_http().stream_call(1).event("1/1", progress(1, 1))
        .event(v.of("1/1", "1/2"), progress(1, 2));
    ReplayOwnStream by Server: |t, v| t.greet_http().stream_call(1).cut().stream_call(2)
        .event("2/1", progress(2, 1)).cut().get(Some(v.of("1/0", "2/0"))).event("2/1", progress(2, 1));
    ReplayAfterLastEvent by Server: |t, v| t.greet_http().stream_call(1).event("1/1", progress(1, 1))
        .cut().get(Some(v.of("1/1", "1/0"))).event("1/1", progress(1, 1));
    NoAnswerOnGet by Server: |t, v| t.greet_http().stream_call(1).cut()
        .get(v.of(None, Some("1/0"))).event("1/1", done(1));

    RequestMeta by Client: |t, v| t.discover().client(v.of(call(1), stateless(call(1))));
    MissingMetaRefused by Server: |t, v| t.configure(|m| m.only(Server)).discover().client(call(1))
        .server(v.of(done(1), call(1).refusal(INVALID_PARAMS, "no version")));
    DiscoverImplemented by Server: |t, v| t
        .configure(|m| m.server_versions(&[v.of(STATELESS_REVISION, SESSION_REVISION)]))
        .client(stateless(request(1, DISCOVER))).server(call(1).refusal(METHOD_NOT_FOUND, ""));
    BadVersionRefused by Server: |t, v| t.configure(|m| m.server_versions(&[STATELESS_REVISION]))
        .client(with(stateless(call(1)), &["params", "_meta", META_VERSION], json!("2099-01-01")))
        .server(with(
            call(1).refusal(v.of(INVALID_PARAMS, UNSUPPORTED_VERSION), ""),
            &["error", "data", "supported"],
            json!([STATELESS_REVISION]),
        ));
    OnlyClientRequests by Server: |t, v| match v.breaking {
        true => t.discover(),
        false => t.client(stateless(request(9, DISCOVER))).greet(),
    }.server(request(1, "roots/list"));
    SilentAfterCancel by Server: |t, v| t.discover().client(stateless(call(1))).client(cancel(1))
        .wait(v.of(1, 0)).server(progress(1, 1));
    ServerCancelsOnlySubscriptions by Server: |t, v| t.discover()
        .client(v.of(stateless(call(1)), listen())).server(cancel(1));
    ExitsAtEndOfInput by Server: |t, v| t.discover().close(Client).wait(v.patience()).close(Server);
    AcknowledgementFirst by Server: |t, v| {
        let [acknowledgement, change] = ["subscriptions/acknowledged", "tools/list_changed"].map(subscribed);
        t.discover().client(listen()).server(v.of(change, acknowledgement))
    };
    OnlySubscribedKinds by Server: |t, v| t.discover().client(listen())
        .server(subscribed("subscriptions/acknowledged"))
        .server(subscribed(v.of("prompts/list_changed", "tools/list_changed")));
    RetryEchoesState by Client: |t, v| t.discover().client(stateless(call(1)))
        .server(result(1, json!({"resultType": "input_required", "requestState": "abc"})))
        .client(with(stateless(call(2)), &["params", "requestState"], json!(v.of("ABC", "abc"))));
    NoReservedCode by Server: |t, v| t.discover().client(stateless(call(1)))
        .server(call(1).refusal(v.of(-32023, -32021), ""));
    NoLegacyCode by Server: |t, v| t.discover().client(stateless(call(1)))
        .server(call(1).refusal(v.of(-32000, -31999), ""));
}
