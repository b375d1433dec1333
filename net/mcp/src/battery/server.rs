//! Starts a server under test, and learns what it can do.

use super::findings::{Finding, Kept, Promise, Scenario};
use super::trial::{Trial, eventually, pick};
use super::{Battery, Error, Plan, assert_no_failure, server_scenarios};
use crate::message::{INVALID_PARAMS, METHOD_NOT_FOUND, PROGRESS};
use crate::{Id, Message, Peer, SESSION_REVISION, STATELESS_REVISION, Side, Stream};
use dejasim::time::Instant;
use futures::future::{FutureExt, LocalBoxFuture};
use serde_json::{Value, json};
use std::{net::SocketAddr, rc::Rc, time::Duration};

type Start<Input> = Box<dyn Fn(Input) -> LocalBoxFuture<'static, Result<(), Error>>>;

fn boxed<Input: 'static, T>(
    start: impl AsyncFn(Input) -> Result<T, Error> + 'static,
) -> Start<Input> {
    let start = Rc::new(start);
    Box::new(move |input| {
        let start = start.clone();
        async move { start(input).await.map(drop) }.boxed_local()
    })
}

enum Transport {
    Pipe(Start<Stream>),
    Child(String),
    Http {
        start: Start<SocketAddr>,
        path: String,
    },
}

/// What a [`Battery`] knows of a server.
pub struct TestedServer {
    transport: Transport,
    calls: Vec<Value>,
}

impl Battery<TestedServer> {
    fn serving(transport: Transport) -> Self {
        let (calls, over_http) = (Vec::new(), matches!(transport, Transport::Http { .. }));
        Battery::new(TestedServer { transport, calls }, over_http)
    }

    /// Tests a server on a pipe. The function serves one connection, and returns when it has ended.
    pub fn server<T>(serve: impl AsyncFn(Stream) -> Result<T, Error> + 'static) -> Self {
        Battery::serving(Transport::Pipe(boxed(serve)))
    }

    /// Tests a registered program that serves on its stdin and stdout.
    pub fn child_server(program: &str) -> Self {
        Battery::serving(Transport::Child(program.to_owned()))
    }

    /// Tests a streamable HTTP server. The function listens on the address that it is given, and
    /// serves at `path` for good.
    pub fn http_server<T>(
        path: &str,
        serve: impl AsyncFn(SocketAddr) -> Result<T, Error> + 'static,
    ) -> Self {
        let (start, path) = (boxed(serve), path.to_owned());
        Battery::serving(Transport::Http { start, path })
    }

    /// Adds a tool call for the scenarios to make, many times over. Slow calls, and those that
    /// report progress, find the most.
    ///
    /// Unasked, the battery calls only tools that are marked read-only and need no arguments.
    pub fn call(mut self, tool: &str, arguments: Value) -> Self {
        (self.tested.calls).push(json!({"name": tool, "arguments": arguments}));
        self
    }

    /// Runs the scenarios, and panics with the first failure and its diagram.
    pub async fn run(mut self) {
        self.plan.stops_at_failure = true;
        assert_no_failure(&self.findings().await);
    }

    /// Runs the scenarios, and returns those with a failure or a warning.
    pub async fn findings(self) -> Vec<Finding> {
        let mut server = Server {
            transport: &self.tested.transport,
            address: None,
            revisions: Vec::new(),
            samples: Vec::new(),
        };
        let mut listening = None;
        if let Transport::Http { start, .. } = server.transport {
            let (task, address) = listen(start, &self.plan).await;
            (listening, server.address) = (Some(task), Some(address));
        }
        let mut findings = server.survey(&self.plan, self.tested.calls.clone()).await;
        for &scenario in &self.plan.scenarios {
            if server.revisions.is_empty() || self.plan.is_done(&findings) {
                break;
            }
            if let Some(script) = server_scenarios::script(scenario, &server) {
                let trial = Trial::begin(&self.plan, scenario, Side::Server);
                let outcome = script(&server, &trial).await;
                findings.extend(trial.finish(outcome).await);
            }
        }
        listening.inspect(|task| task.abort());
        findings
    }
}

async fn listen(
    start: &Start<SocketAddr>,
    plan: &Plan,
) -> (dejasim::task::AbortHandle, SocketAddr) {
    let free =
        dejasim_net::TcpListener::bind(crate::wire::ANY_PORT).and_then(|free| free.local_addr());
    let address = free.expect("a simulated port is free");
    let task = dejasim::task::Builder::new().name("the MCP server under test");
    let mut task = task.spawn(start(address));
    let accepts = async || dejasim_net::TcpStream::connect(address).await.is_ok();
    if !eventually(plan.call_limit, accepts).await {
        let error = match (&mut task).now_or_never() {
            Some(Ok(Err(error))) => format!(", and returned the error: {error}"),
            _ => "; bind the address that the function is given, and keep serving".to_owned(),
        };
        panic!("the MCP server does not listen on {address}{error}");
    }
    (task.abort_handle(), address)
}

/// A request that the server is known to answer, and how it went.
#[derive(Clone)]
pub(super) struct Sample {
    method: &'static str,
    params: Value,
    pub duration: Duration,
    pub reports: usize,
}

pub(super) struct Server<'a> {
    transport: &'a Transport,
    /// Where it listens, if it speaks HTTP.
    pub address: Option<SocketAddr>,
    /// The newest revision of each era that it speaks.
    pub revisions: Vec<&'static str>,
    pub samples: Vec<Sample>,
}

impl Server<'_> {
    pub fn path(&self) -> &str {
        match self.transport {
            Transport::Http { path, .. } => path,
            _ => "",
        }
    }

    /// Finds the eras that it speaks, and times each call.
    async fn survey(&mut self, plan: &Plan, mut calls: Vec<Value>) -> Vec<Finding> {
        let (mut findings, mut refusals) = (Vec::new(), Vec::new());
        for revision in [SESSION_REVISION, STATELESS_REVISION] {
            let trial = Trial::begin(plan, Scenario::Handshake, Side::Server);
            let outcome = match self.open(&trial, revision).await {
                Ok(session) => session.leave().await,
                Err(broken) => {
                    refusals.extend(trial.finish(Err(broken)).await);
                    continue;
                }
            };
            self.revisions.push(revision);
            findings.extend(trial.finish(outcome).await.and_then(Finding::without_leaks));
        }
        if self.revisions.is_empty() {
            return refusals.into_iter().take(1).collect();
        }
        let trial = Trial::begin(plan, Scenario::SingleCalls, Side::Server);
        let outcome = self.time_calls(&trial, &mut calls).await;
        let finding = trial.finish(outcome).await.and_then(Finding::without_leaks);
        findings.extend(finding.filter(|finding| plan.scenarios.contains(&finding.scenario)));
        findings
    }

    async fn time_calls(&mut self, trial: &Trial<'_>, calls: &mut Vec<Value>) -> Kept {
        let mut session = self.open(trial, self.revisions[0]).await?;
        let named = calls.len();
        if session.has_tools {
            let id = session.peer.request("tools/list", json!({}));
            let list = session.answer(&id, Promise::CallsEnd).await?;
            let tools = list["result"]["tools"].as_array().into_iter().flatten();
            let is_harmless = |tool: &&Value| {
                tool["annotations"]["readOnlyHint"] == true
                    && tool["inputSchema"]["required"][0].is_null()
            };
            let call = |tool: &Value| json!({"name": tool["name"], "arguments": {}});
            calls.extend(tools.filter(is_harmless).map(call));
        }
        for (place, params) in calls.iter().enumerate() {
            let mut sample = Sample {
                method: "tools/call",
                params: params.clone(),
                ..session.probe()
            };
            let reports = || {
                let conversation = trial.wire.conversation();
                conversation
                    .messages(Side::Server)
                    .filter(|message| message.is(PROGRESS))
                    .count()
            };
            let (start, reports_before) = (Instant::now(), reports());
            let id = session.start(&sample);
            let answer = session.answer(&id, Promise::CallsEnd).await?;
            if place < named
                && matches!(answer.error_code(), Some(METHOD_NOT_FOUND | INVALID_PARAMS))
            {
                let detail = format!("{params} got {answer}; check what `Battery::call` was given");
                return Err(Promise::RightOutcome.broken(detail));
            }
            (sample.duration, sample.reports) = (start.elapsed(), reports() - reports_before);
            self.samples.push(sample);
        }
        session.leave().await
    }

    /// Connects in one of the revisions that the server speaks.
    pub async fn open_any<'t>(&self, trial: &'t Trial<'t>) -> Kept<Session<'t>> {
        self.open(trial, pick(&self.revisions)).await
    }

    pub async fn open<'t>(&self, trial: &'t Trial<'t>, revision: &str) -> Kept<Session<'t>> {
        let unreachable =
            |error| Promise::Connects.broken(format!("the server cannot be reached: {error}"));
        let mut peer = match self.transport {
            Transport::Pipe(start) => {
                let (client, server) = trial.wire.pipe();
                trial.host(start(server));
                Peer::new(client)
            }
            Transport::Child(program) => Peer::new(
                trial
                    .wire
                    .child(&mut std::process::Command::new(program))
                    .map_err(unreachable)?
                    .0,
            ),
            Transport::Http { path, .. } => {
                let address = self
                    .address
                    .expect("an HTTP server listens before it is opened");
                Peer::http_client(trial.wire.http(address).map_err(unreachable)?, path)
            }
        };
        let stateless = revision == STATELESS_REVISION;
        let greeting = async {
            match stateless {
                true => peer.discover().await,
                false => peer.initialize(revision).await,
            }
        };
        let answer = trial.within(
            trial.plan.monitor.patience,
            Promise::Connects,
            "the handshake",
            greeting,
        );
        let answer = answer
            .await?
            .ok_or(Promise::Connects.broken("the handshake got no answer"))?;
        let (result, wanted) = (&answer["result"], json!(revision));
        let listed = result["supportedVersions"]
            .as_array()
            .is_some_and(|all| all.contains(&wanted));
        if result.is_null() || (stateless && !listed) {
            return Err(Promise::Connects.broken(format!("the handshake got {answer}")));
        }
        Ok(Session {
            peer,
            trial,
            stateless,
            has_tools: result["capabilities"]["tools"].is_object(),
            tokens: 0,
        })
    }

    /// One of the calls that `suits` accepts, or else a request that every server answers.
    pub fn sample(&self, session: &Session, suits: impl Fn(&Sample) -> bool) -> Sample {
        let suitable: Vec<_> = self.samples.iter().filter(|sample| suits(sample)).collect();
        match suitable.is_empty() {
            true => session.probe(),
            false => pick(&suitable).clone(),
        }
    }
}

/// The scripted client's side of one session.
pub(super) struct Session<'t> {
    pub peer: Peer,
    trial: &'t Trial<'t>,
    pub stateless: bool,
    has_tools: bool,
    tokens: u64,
}

impl Session<'_> {
    /// A request that is answered at once.
    pub fn probe(&self) -> Sample {
        let method = match (self.has_tools && pick(&[false, true]), self.stateless) {
            (true, _) => "tools/list",
            (false, true) => "server/discover",
            (false, false) => "ping",
        };
        Sample {
            method,
            params: json!({}),
            duration: Duration::ZERO,
            reports: 0,
        }
    }

    pub fn prepare(&mut self, sample: &Sample) -> Message {
        let mut request = self.peer.prepare(sample.method, sample.params.clone());
        if sample.method == "tools/call" {
            self.tokens += 1;
            request.0["params"]["_meta"]["progressToken"] = json!(self.tokens);
        }
        request
    }

    pub fn start(&mut self, sample: &Sample) -> Id {
        let request = self.prepare(sample);
        self.send(request)
    }

    pub fn send(&mut self, request: Message) -> Id {
        let id = request.id().expect("a prepared request has an id");
        self.peer.send(request);
        id
    }

    pub async fn answer(&mut self, id: &Id, promise: Promise) -> Kept<Message> {
        let (what, limit) = (format!("request {id}"), self.trial.plan.call_limit);
        let answer = self
            .trial
            .within(limit, promise, &what, self.peer.answer_to(id))
            .await?;
        answer.ok_or_else(|| {
            promise.broken(format!(
                "{what} was never answered, and its stream has ended"
            ))
        })
    }

    /// Checks that the session still serves.
    pub async fn survives(&mut self) -> Kept {
        let id = self.start(&self.probe());
        self.answer(&id, Promise::SessionSurvives).await.map(drop)
    }

    /// Ends the session in good order, and hears the server out.
    pub async fn leave(self) -> Kept {
        _ = dejasim::time::timeout(self.trial.plan.call_limit, self.peer.finish()).await;
        Ok(())
    }
}
