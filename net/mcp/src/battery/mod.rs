//! A ready set of scenarios for a server or a client.
//!
//! `server` and `client` start and meet the code under test, the `_scenarios` modules hold the
//! scripts, `trial` frames one conversation, and `findings` is what comes of them.

mod client;
mod client_scenarios;
mod findings;
mod model_server;
mod server;
mod server_scenarios;
mod trial;

pub use client::{Call, TestedClient};
pub use findings::{Broken, Check, Finding, Promise, Scenario};
pub use server::TestedServer;

use crate::Monitor;
use std::time::Duration;

/// Any error of the code under test, so that `?` works in the functions that start it.
pub type Error = Box<dyn std::error::Error>;

/// Runs every [`Scenario`] against a server or a client, inside a simulation. Each seed runs them
/// all, with other details and another schedule.
///
/// ```
/// use dejasim_mcp::{Battery, Peer, Stream, json};
///
/// async fn serve(stream: Stream) {
///     let mut peer = Peer::new(stream);
///     while let Some(request) = peer.receive().await {
///         match request.method() {
///             _ if !request.is_request() => {}
///             Some("initialize") => peer.send(request.answer(json!({
///                 "protocolVersion": "2025-11-25",
///                 "capabilities": {},
///                 "serverInfo": {"name": "tiny", "version": "1"},
///             }))),
///             Some("ping") => peer.send(request.answer(json!({}))),
///             _ => peer.send(request.refusal(-32601, "no such method")),
///         }
///     }
///     peer.finish().await;
/// }
///
/// dejasim::Sim::new()
///     .run_seed(0, || Battery::server(async |stream| Ok(serve(stream).await)).run())
///     .unwrap();
/// ```
#[must_use = "a battery does nothing until `run` is awaited"]
pub struct Battery<Tested> {
    tested: Tested,
    plan: Plan,
}

struct Plan {
    monitor: Monitor,
    scenarios: Vec<Scenario>,
    waived: Vec<Promise>,
    call_limit: Duration,
    stops_at_failure: bool,
    over_http: bool,
}

impl Plan {
    fn is_done(&self, findings: &[Finding]) -> bool {
        self.stops_at_failure && findings.iter().any(Finding::is_failure)
    }
}

impl<Tested> Battery<Tested> {
    fn new(tested: Tested, over_http: bool) -> Self {
        let plan = Plan {
            monitor: Monitor::new(),
            scenarios: Scenario::ALL.to_vec(),
            waived: Vec::new(),
            call_limit: Duration::from_secs(3600),
            stops_at_failure: false,
            over_http,
        };
        Battery { tested, plan }
    }

    /// Changes the monitor's settings, as in `.monitor(Monitor::strict)`.
    pub fn monitor(mut self, change: impl FnOnce(Monitor) -> Monitor) -> Self {
        self.plan.monitor = change(self.plan.monitor);
        self
    }

    /// Leaves a [`Rule`](crate::Rule) or a [`Promise`] unchecked.
    pub fn waive(mut self, check: impl Into<Check>) -> Self {
        match check.into() {
            Check::Rule(rule) => self.plan.monitor = self.plan.monitor.waive(rule),
            Check::Promise(promise) => self.plan.waived.push(promise),
        }
        self
    }

    /// Runs one scenario, besides the first contact that learns what the code under test can do.
    pub fn only(mut self, scenario: Scenario) -> Self {
        self.plan.scenarios = vec![scenario];
        self
    }

    /// Leaves a scenario out.
    pub fn skip(mut self, scenario: Scenario) -> Self {
        self.plan.scenarios.retain(|&planned| planned != scenario);
        self
    }

    /// How long a call may take, and a task may outlive its session. The default is an hour.
    pub fn call_limit(mut self, limit: Duration) -> Self {
        self.plan.call_limit = limit;
        self
    }
}

fn assert_no_failure(findings: &[Finding]) {
    if let Some(failure) = findings.iter().find(|finding| finding.is_failure()) {
        panic!("{failure}\nTo allow this on purpose, use `Battery::waive`.");
    }
}
