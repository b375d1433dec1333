//! The scripts that a server is put through.

use super::findings::{Kept, Promise, Scenario};
use super::server::{Sample, Server};
use super::trial::{MOMENT, Trial, part_of, pause, pick};
use crate::message::*;
use crate::peer::post_unheard;
use crate::{Envelope, Fault, Frames, Headers};
use dejasim::time::{sleep, timeout};
use futures::future::{FutureExt, LocalBoxFuture};
use serde_json::json;
use std::time::Duration;

/// A call of at most this length is one that a closing server is expected to wait for.
const SHORT_CALL: Duration = Duration::from_secs(1);
/// How long a reader stalls. It is well under any server's idle limit.
const STALL: Duration = Duration::from_millis(100);
/// Progress echoes its token, so a long one fills the buffers of a stream that nobody reads.
const BULKY_TOKEN_BYTES: usize = 32 << 10;

type Script = for<'a> fn(&'a Server<'a>, &'a Trial<'a>) -> LocalBoxFuture<'a, Kept>;

/// The script of a scenario, if it applies to this server.
pub(super) fn script(scenario: Scenario, server: &Server) -> Option<Script> {
    macro_rules! script {
        ($script:ident) => {
            Some(|server, trial| $script(server, trial).boxed_local())
        };
    }
    let is_http = server.address.is_some();
    let has_sessions = server.revisions.contains(&SESSION_REVISION);
    match scenario {
        Scenario::Handshake if has_sessions => script!(other_revision),
        Scenario::ConcurrentCalls => script!(concurrent_calls),
        Scenario::SplitFrames => script!(split_frame),
        Scenario::Timeouts => script!(timed_out_call),
        Scenario::Cancellation => script!(cancelled_call),
        Scenario::Progress => script!(progress),
        Scenario::BadRequests => script!(bad_requests),
        Scenario::StalledReader if !is_http => script!(stalled_reader),
        Scenario::StalledReader if has_sessions => script!(stuck_session),
        Scenario::Resumption if is_http && has_sessions => script!(cut_stream),
        Scenario::Expiry => script!(idle_session),
        Scenario::Shutdown => script!(shutdown),
        _ => None,
    }
}

fn any(_: &Sample) -> bool {
    true
}

/// A server must answer an old or unknown version, with that one or its own.
async fn other_revision(server: &Server<'_>, trial: &Trial<'_>) -> Kept {
    let mut session = server
        .open(trial, pick(&["2025-06-18", "2025-03-26", "2025-01-01"]))
        .await?;
    session.survives().await?;
    session.leave().await
}

async fn concurrent_calls(server: &Server<'_>, trial: &Trial<'_>) -> Kept {
    let mut session = server.open_any(trial).await?;
    let mut ids = Vec::new();
    for _ in 0..pick(&[2, 3, 6]) {
        let sample = pick(&[server.sample(&session, any), session.probe()]);
        let mut request = session.prepare(&sample);
        // An id of the same spelling is another id.
        if let Some(Id::Number(last)) = ids.last().filter(|_| pick(&[false, true])) {
            request.0["id"] = json!(last.to_string());
        }
        ids.push(session.send(request));
    }
    for id in &ids {
        session.answer(id, Promise::CallsEnd).await?;
    }
    session.leave().await
}

/// One call ends while half of the next request has been read.
async fn split_frame(server: &Server<'_>, trial: &Trial<'_>) -> Kept {
    let mut session = server.open_any(trial).await?;
    let (sample, probe) = (server.sample(&session, any), session.probe());
    let (first, second) = (session.prepare(&sample), session.prepare(&probe));
    let halved = Frames::id(second.id().expect("a request has an id")).once();
    trial.wire.inject(halved, Fault::Split(2 * MOMENT));
    let first = session.send(first);
    pause(sample.duration.saturating_sub(MOMENT)).await;
    let second = session.send(second);
    session.answer(&first, Promise::CallsEnd).await?;
    session.answer(&second, Promise::CallsEnd).await?;
    session.leave().await
}

/// The client's deadline falls just as the answer is written.
async fn timed_out_call(server: &Server<'_>, trial: &Trial<'_>) -> Kept {
    let mut session = server.open_any(trial).await?;
    let sample = server.sample(&session, any);
    let id = session.start(&sample);
    if pick(&[false, true]) {
        trial.wire.inject(
            Frames::id(id.clone()).from(Side::Server),
            Fault::Delay(MOMENT),
        );
    }
    if timeout(sample.duration, session.peer.answer_to(&id))
        .await
        .is_err()
    {
        session.peer.send(Message::cancellation(&id));
    }
    session.survives().await?;
    session.leave().await
}

/// The call beside it must not suffer, and the monitor hears what is still said about this one.
async fn cancelled_call(server: &Server<'_>, trial: &Trial<'_>) -> Kept {
    let mut session = server.open_any(trial).await?;
    let sample = server.sample(&session, |sample| !sample.duration.is_zero());
    let (cancelled, spared) = (session.start(&sample), session.start(&sample));
    pause(part_of(sample.duration)).await;
    session.peer.send(Message::cancellation(&cancelled));
    session.survives().await?;
    session.answer(&spared, Promise::SessionSurvives).await?;
    session.leave().await
}

async fn progress(server: &Server<'_>, trial: &Trial<'_>) -> Kept {
    let mut session = server.open_any(trial).await?;
    let sample = server.sample(&session, |sample| sample.reports > 0);
    let [mut named, mut unasked] = [(); 2].map(|()| session.prepare(&sample));
    named.0["params"]["_meta"]["progressToken"] = json!("a \"token\" é");
    if let Some(meta) = unasked.0["params"]["_meta"].as_object_mut() {
        meta.remove("progressToken");
    }
    for id in [
        session.start(&sample),
        session.send(named),
        session.send(unasked),
    ] {
        session.answer(&id, Promise::CallsEnd).await?;
    }
    session.survives().await?;
    session.leave().await
}

async fn bad_requests(server: &Server<'_>, trial: &Trial<'_>) -> Kept {
    let mut session = server.open_any(trial).await?;
    session.survives().await?;
    session
        .peer
        .send(Message::cancellation(&"never sent".into()));
    session
        .peer
        .send(Message::notification("notifications/unheard_of", json!({})));
    let mut request = session.peer.prepare("unheard/of", json!({}));
    if session.stateless && pick(&[false, true]) {
        request = session.peer.prepare(DISCOVER, json!({}));
        let meta = &mut request.0["params"]["_meta"];
        match pick(&[false, true]) {
            true => meta[META_VERSION] = json!("2099-01-01"),
            false => {
                _ = meta
                    .as_object_mut()
                    .map(|meta| meta.remove(META_CAPABILITIES))
            }
        }
    }
    let id = session.send(request);
    // Over HTTP a status alone is refusal enough.
    let answer = match session.answer(&id, Promise::CallsEnd).await {
        Err(_) if server.address.is_some() => None,
        answer => Some(answer?),
    };
    if let Some(answer) = answer.filter(|answer| answer.get("error").is_none()) {
        return Err(
            Promise::RightOutcome.broken(format!("a request that cannot be served got {answer}"))
        );
    }
    session.survives().await?;
    session.leave().await
}

/// The server's output backs up while more requests, and a cancellation, keep coming.
async fn stalled_reader(server: &Server<'_>, trial: &Trial<'_>) -> Kept {
    let mut session = server.open_any(trial).await?;
    trial.wire.inject(
        Frames::all().from(Side::Server).once(),
        Fault::StopReading(STALL),
    );
    let sample = server.sample(&session, |sample| sample.duration <= SHORT_CALL);
    let cancelled = session.start(&sample);
    let ids: Vec<_> = (0..8).map(|_| session.start(&session.probe())).collect();
    pause(part_of(sample.duration.min(STALL))).await;
    session.peer.send(Message::cancellation(&cancelled));
    for id in &ids {
        session.answer(id, Promise::CallsEnd).await?;
    }
    session.survives().await?;
    session.leave().await
}

/// One client leaves a busy stream unread and asks for more, while another opens a session.
async fn stuck_session(server: &Server<'_>, trial: &Trial<'_>) -> Kept {
    let mut stuck = server.open(trial, SESSION_REVISION).await?;
    stuck.survives().await?;
    let sample = server.sample(&stuck, |sample| sample.reports > 0);
    let mut request = stuck.prepare(&sample);
    request.0["params"]["_meta"]["progressToken"] = json!("t".repeat(BULKY_TOKEN_BYTES));
    let conversation = trial.wire.conversation();
    let last_request = conversation
        .frames()
        .iter()
        .rev()
        .find_map(|frame| match &frame.envelope {
            Envelope::Request { headers, .. } => Some(headers.0.clone()),
            _ => None,
        });
    let mut fields = last_request.unwrap_or_default();
    fields.retain(|(name, _)| name.starts_with("mcp-"));
    // This connection bypasses the wire, which would read from it.
    let (address, fields) = (
        server.address.expect("the scenario is for HTTP"),
        Headers(fields),
    );
    let post = post_unheard(address, server.path(), &fields, &request);
    let unread = timeout(trial.patience(), post).await;
    sleep(sample.duration.min(SHORT_CALL) + MOMENT).await;
    stuck.start(&stuck.probe());
    sleep(MOMENT).await;
    let other = async {
        let mut other = server.open(trial, SESSION_REVISION).await?;
        other.survives().await?;
        other.leave().await
    };
    let stalled = |broken: super::Broken| {
        Promise::SessionsIsolated.broken(format!(
            "while one client did not read its stream, for another {}",
            broken.detail
        ))
    };
    let outcome = other.await.map_err(stalled);
    drop(unread);
    stuck.leave().await.and(outcome)
}

/// A server need not replay, so only the monitor judges what comes on the resumed stream.
async fn cut_stream(server: &Server<'_>, trial: &Trial<'_>) -> Kept {
    let mut session = server.open(trial, SESSION_REVISION).await?;
    let sample = server.sample(&session, |sample| sample.reports > 0);
    let report = Frames::method(PROGRESS).nth(dejasim::ext::choose(sample.reports as u64) as usize);
    trial
        .wire
        .inject(report, pick(&[Fault::CutStream, Fault::CloseMidFrame]));
    let id = session.start(&sample);
    _ = timeout(
        sample.duration + trial.patience(),
        session.peer.answer_to(&id),
    )
    .await;
    session.leave().await
}

/// A server may end an idle session, but then it must say so and not fall silent.
async fn idle_session(server: &Server<'_>, trial: &Trial<'_>) -> Kept {
    let mut session = server.open_any(trial).await?;
    let idle = Duration::from_secs(pick(&[3600, 1, 30, 60, 300]));
    _ = timeout(idle, session.peer.answer_to(&"never sent".into())).await;
    let id = session.start(&session.probe());
    let (limit, what) = (
        trial.plan.monitor.patience,
        "the first request after an idle time",
    );
    trial
        .within(limit, Promise::CallsEnd, what, session.peer.answer_to(&id))
        .await?;
    session.leave().await
}

async fn shutdown(server: &Server<'_>, trial: &Trial<'_>) -> Kept {
    let mut session = server.open_any(trial).await?;
    let sample = server.sample(&session, |sample| sample.duration <= SHORT_CALL);
    let id = session.start(&sample);
    pause(part_of(sample.duration)).await;
    if pick(&[false, true]) {
        let side = pick(&[Side::Client, Side::Server]);
        trial
            .wire
            .inject(Frames::all().from(side).once(), Fault::CloseMidFrame);
        session.start(&session.probe());
    } else if server.address.is_none() {
        session.peer.close();
        session.answer(&id, Promise::AnswersBeforeExit).await?;
    }
    session.leave().await
}
