//! The scripts that a client is put through.

use super::client::Client;
use super::findings::{Kept, Promise, Scenario};
use super::model_server::{Discovery, Work};
use super::trial::{MOMENT, Trial, part_of, pause, pick};
use crate::message::{INITIALIZE, INVALID_PARAMS, METHOD_NOT_FOUND, PROGRESS};
use crate::{Fault, Frames, Side};
use dejasim::time::{sleep, timeout};
use futures::future::{FutureExt, LocalBoxFuture, try_join, try_join_all};
use std::time::Duration;

/// The length of an ordinary call. It is well under any client's own limit.
const CALL: Duration = Duration::from_millis(16);
const TOOLS_CALL: &str = "tools/call";

type Script = for<'a> fn(&'a Client<'a>, &'a Trial<'a>) -> LocalBoxFuture<'a, Kept>;

/// The script of a scenario, if it applies to this client.
pub(super) fn script(scenario: Scenario, client: &Client) -> Option<Script> {
    macro_rules! script {
        ($script:ident) => {
            Some(|client, trial| $script(client, trial).boxed_local())
        };
    }
    let has_http_sessions = client.is_http() && client.speaks_sessions();
    match scenario {
        Scenario::Handshake if client.speaks_sessions() => script!(old_server),
        Scenario::SingleCalls => script!(single_call),
        Scenario::ConcurrentCalls => script!(concurrent_calls),
        Scenario::SplitFrames => script!(split_frame),
        Scenario::Timeouts => script!(timeouts),
        Scenario::Cancellation => script!(cancellation),
        Scenario::Progress => script!(progress),
        Scenario::StalledReader if !client.is_http() => script!(stalled_reader),
        Scenario::Resumption if client.is_http() => script!(cut_stream),
        Scenario::Expiry if has_http_sessions => script!(expired_session),
        Scenario::Shutdown => script!(shutdown),
        _ => None,
    }
}

fn reporting(reports: u64) -> Work {
    Work {
        reports,
        report_gap: CALL / 4,
        ..Work::taking(MOMENT)
    }
}

/// A client that falls back from its probe must do so whatever the error, and however late it comes.
async fn old_server(client: &Client<'_>, trial: &Trial<'_>) -> Kept {
    let refusals = [
        Discovery::RefusedLate,
        Discovery::Refused(INVALID_PARAMS),
        Discovery::Refused(-32000),
    ];
    let discovery = pick(&refusals);
    let fell_back = || {
        trial
            .wire
            .conversation()
            .messages(Side::Client)
            .any(|m| m.is(INITIALIZE))
    };
    match client.connect(trial, discovery).await {
        Ok(client) => client.survives().await,
        // It may give up on a server that slow.
        Err(_) if discovery == Discovery::RefusedLate && !fell_back() => Ok(()),
        Err(broken) => Err(broken),
    }
}

async fn single_call(client: &Client<'_>, trial: &Trial<'_>) -> Kept {
    let client = client.connect_any(trial).await?;
    client
        .succeeds(Work::taking(part_of(CALL)), Promise::RightOutcome)
        .await
}

async fn concurrent_calls(client: &Client<'_>, trial: &Trial<'_>) -> Kept {
    let client = client.connect_any(trial).await?;
    let call = |_| client.succeeds(Work::taking(part_of(CALL)), Promise::RightOutcome);
    try_join_all((0..pick(&[2, 3, 6])).map(call))
        .await
        .map(drop)
}

/// A second call is made while half of the first one's answer has been read.
async fn split_frame(client: &Client<'_>, trial: &Trial<'_>) -> Kept {
    let client = client.connect_any(trial).await?;
    trial.wire.inject(
        Frames::answers_to(TOOLS_CALL).once(),
        Fault::Split(2 * MOMENT),
    );
    let call = || client.succeeds(Work::taking(Duration::ZERO), Promise::RightOutcome);
    let second = async {
        sleep(MOMENT).await;
        call().await
    };
    try_join(call(), second).await.map(drop)
}

/// The answer comes never, at the deadline, or while the next call waits for its own.
async fn timeouts(client: &Client<'_>, trial: &Trial<'_>) -> Kept {
    let client = client.connect_any(trial).await?;
    let duration = pick(&[None, Some(Duration::ZERO), Some(CALL + MOMENT)]);
    if duration == Some(Duration::ZERO) {
        trial.wire.inject(
            Frames::answers_to(TOOLS_CALL).once(),
            Fault::AtDeadline(CALL),
        );
    }
    _ = client
        .call(
            Work {
                duration,
                ..Work::default()
            },
            Some(CALL),
        )
        .await?;
    client
        .succeeds(Work::taking(2 * MOMENT), Promise::SessionSurvives)
        .await
}

/// A call is given no time at all, or is dropped.
async fn cancellation(client: &Client<'_>, trial: &Trial<'_>) -> Kept {
    let client = client.connect_any(trial).await?;
    let work = Work::taking(CALL);
    let given_up = async {
        match pick(&[true, false]) {
            true => client.call(work, Some(Duration::ZERO)).await.map(drop),
            false => timeout(part_of(CALL), client.call(work, None))
                .await
                .map_or(Ok(()), |o| o.map(drop)),
        }
    };
    try_join(given_up, client.succeeds(work, Promise::SessionSurvives)).await?;
    client.survives().await
}

async fn progress(client: &Client<'_>, trial: &Trial<'_>) -> Kept {
    let client = client.connect_any(trial).await?;
    let endless = Work {
        duration: None,
        ..reporting(8)
    };
    _ = try_join(
        client.call(endless, Some(CALL)),
        client.succeeds(reporting(2), Promise::RightOutcome),
    )
    .await?;
    client.survives().await
}

/// Deadlines pass while the client's writes are blocked.
async fn stalled_reader(client: &Client<'_>, trial: &Trial<'_>) -> Kept {
    let client = client.connect_any(trial).await?;
    let stall = trial.stretch(4 * CALL);
    trial
        .wire
        .inject(Frames::method(TOOLS_CALL).once(), Fault::StopReading(stall));
    try_join_all((0..8).map(|_| client.call(Work::default(), Some(CALL)))).await?;
    sleep(stall).await;
    client.survives().await
}

/// The client may resume the stream or fail the call, but must not wait for ever.
async fn cut_stream(client: &Client<'_>, trial: &Trial<'_>) -> Kept {
    let client = client.connect_any(trial).await?;
    let frames = match pick(&[false, true]) {
        false => Frames::answers_to(TOOLS_CALL),
        true => Frames::method(PROGRESS),
    };
    trial.wire.inject(
        frames.once(),
        pick(&[Fault::CloseMidFrame, Fault::CutStream]),
    );
    _ = client.call(reporting(2), None).await?;
    client.survives().await
}

/// One call finds the session gone while another waits on a stream that will still answer it.
async fn expired_session(client: &Client<'_>, trial: &Trial<'_>) -> Kept {
    let client = client
        .connect(trial, Discovery::Refused(METHOD_NOT_FOUND))
        .await?;
    trial
        .wire
        .inject(Frames::method(TOOLS_CALL).nth(1), Fault::ExpireSession);
    let second = async {
        pause(part_of(CALL)).await;
        client.call(Work::taking(Duration::ZERO), None).await
    };
    _ = try_join(client.call(Work::taking(CALL), None), second).await?;
    sleep(MOMENT).await;
    client
        .call(Work::taking(Duration::ZERO), None)
        .await
        .map(drop)
}

/// The server vanishes under a call that has no limit, or the client is dropped with one in flight.
async fn shutdown(client: &Client<'_>, trial: &Trial<'_>) -> Kept {
    let vanishes = !client.is_http() && pick(&[true, false]);
    let client = client.connect_any(trial).await?;
    if !vanishes {
        _ = timeout(part_of(CALL), client.call(Work::default(), None)).await;
        return Ok(());
    }
    let frames = pick(&[Frames::answers_to, Frames::method])(TOOLS_CALL);
    trial
        .wire
        .inject(frames, pick(&[Fault::CloseMidFrame, Fault::CutStream]));
    _ = try_join(
        client.call(Work::taking(CALL), None),
        client.call(Work::default(), None),
    )
    .await?;
    client.call(Work::default(), None).await.map(drop)
}
