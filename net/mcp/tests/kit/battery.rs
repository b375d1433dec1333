use crate::subjects::{Flaw, connect, connect_http, serve};
use dejasim::Sim;
use dejasim_mcp::*;

fn server(flaw: Flaw) -> Battery<TestedServer> {
    Battery::server(async move |stream| serve(Peer::new(stream), flaw).await)
}

fn client(flaw: Flaw) -> Battery<TestedClient> {
    Battery::client(async move |stream| connect(Peer::new(stream), flaw).await)
}

/// The message of the first failure in a few seeds.
fn failure<F: Future<Output = ()> + 'static>(
    test: impl Fn() -> F + Copy + Send + Sync + 'static,
) -> String {
    let mut failures = (0..20).filter_map(|seed| Sim::new().run_seed(seed, test).failure);
    failures.next().expect("the flaw was not found").message
}

#[dejasim::test(seeds = 50)]
async fn a_sound_server_and_client_pass() {
    server(Flaw::None).run().await;
    client(Flaw::None).run().await;
}

#[dejasim::test(seeds = 30, load = "20ms")]
async fn load_raises_no_alarm() {
    server(Flaw::None).run().await;
    client(Flaw::None).run().await;
}

#[dejasim::test(seeds = 30, faults = true)]
async fn network_faults_raise_no_alarm() {
    server(Flaw::None).run().await;
    client(Flaw::None).run().await;
}

#[dejasim::test(seeds = 10)]
async fn a_sound_server_and_client_pass_over_http() {
    let listen = async |address| serve(Peer::http_server(address)?.0, Flaw::None).await;
    Battery::http_server("/mcp", listen).run().await;
    Battery::http_client(connect_http).run().await;
}

#[test]
fn each_flaw_of_a_server_is_found_and_named() {
    for (flaw, words) in [
        (
            Flaw::ServerDropsCallsAtEndOfInput,
            "Shutdown, the promise AnswersBeforeExit",
        ),
        (
            Flaw::ServerQuitsOnCancellation,
            "the server had returned the error: cancelled",
        ),
        (
            Flaw::ServerIgnoresUnknownMethods,
            "BadRequests, the promise CallsEnd",
        ),
        (
            Flaw::ServerRepeatsProgress,
            "the server broke ProgressIncreases",
        ),
        (Flaw::ServerLeavesTask, "janitor"),
    ] {
        let message = failure(move || server(flaw).run());
        assert!(
            message.contains(words) && message.contains("|- initialize #1"),
            "{flaw:?}: {message}"
        );
    }
}

#[test]
fn each_flaw_of_a_client_is_found_and_named() {
    for (flaw, scenario, words) in [
        (Flaw::ClientIgnoresDeadline, Scenario::Timeouts, "CallsEnd"),
        (
            Flaw::ClientTakesAnyAnswer,
            Scenario::ConcurrentCalls,
            "RightOutcome",
        ),
        (
            Flaw::ClientWaitsOnClosedStream,
            Scenario::Shutdown,
            "CallsEnd",
        ),
        (Flaw::ClientReusesIds, Scenario::Progress, "IdUnique"),
        (Flaw::ClientLeavesTask, Scenario::SingleCalls, "NoTaskLeft"),
    ] {
        let message = failure(move || client(flaw).only(scenario).run());
        assert!(message.contains(words), "{flaw:?}: {message}");
    }
}

#[dejasim::test(seeds = 10)]
async fn a_flaw_can_be_waived_or_its_scenario_skipped() {
    server(Flaw::ServerRepeatsProgress)
        .waive(Rule::ProgressIncreases)
        .run()
        .await;
    server(Flaw::ServerLeavesTask)
        .waive(Promise::NoTaskLeft)
        .run()
        .await;
    server(Flaw::ServerDropsCallsAtEndOfInput)
        .skip(Scenario::Shutdown)
        .run()
        .await;
}

#[test]
fn a_strict_battery_fails_on_a_should() {
    let message = failure(|| server(Flaw::None).monitor(Monitor::strict).run());
    assert!(message.contains("StopAfterCancel (SHOULD)"), "{message}");
}

#[test]
fn mistakes_in_the_test_itself_are_explained() {
    let unknown_tool = failure(|| server(Flaw::None).call("cuont", json!({})).run());
    assert!(
        unknown_tool.contains("check what `Battery::call` was given"),
        "{unknown_tool}"
    );
    let no_start = failure(|| Battery::server(async |_| Err::<(), _>("no database".into())).run());
    assert!(
        no_start.contains("Connects") && no_start.contains("no database"),
        "{no_start}"
    );
    let no_listener = failure(|| Battery::http_server("/", async |_| Ok(())).run());
    assert!(
        no_listener.contains("does not listen on 127.0.0.1"),
        "{no_listener}"
    );
}

#[dejasim::test(seeds = 10)]
async fn a_sound_server_and_client_pass_over_stdio() {
    let wire = Wire::new();
    wire.program("server", async |stream| {
        serve(Peer::new(stream), Flaw::None).await
    });
    Battery::child_server("server").run().await;
    Battery::child_client(async |program| {
        let (stream, _) = Wire::new().child(&mut std::process::Command::new(program))?;
        connect(Peer::new(stream), Flaw::None).await
    })
    .run()
    .await;
}

#[dejasim::test(seeds = 3, faults = true)]
async fn network_faults_do_not_excuse_a_client_that_says_nothing_on_a_pipe() {
    let mute = Battery::client(async |_| {
        Err::<fn(Call) -> std::future::Ready<Result<(), Error>>, _>("no settings".into())
    });
    assert!(mute.findings().await[0].broke(Promise::Connects));
}
