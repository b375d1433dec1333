//! Starts a client under test, and makes calls through it.

use super::findings::{Finding, Kept, Promise, Scenario};
use super::model_server::{self, Discovery, TOOL, Work};
use super::trial::{Trial, pick};
use super::{Battery, Error, assert_no_failure, client_scenarios};
use crate::message::METHOD_NOT_FOUND;
use crate::{Peer, Side, Stream, wire::ANY_PORT};
use futures::future::{FutureExt, LocalBoxFuture};
use serde_json::Value;
use std::{cell::Cell, fmt::Debug, rc::Rc, time::Duration};

/// A tool call that the battery asks a client to make.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// The tool's name.
    pub tool: String,
    /// Its arguments, a JSON object.
    pub arguments: Value,
    /// The longest that the call may take, whatever its progress. `None` asks for no limit.
    pub timeout: Option<Duration>,
}

/// Makes a call, and returns the result in its `Debug` form.
type Caller = Box<dyn Fn(Call) -> LocalBoxFuture<'static, Result<String, Error>>>;
type Connect<Input> = Box<dyn Fn(Input) -> LocalBoxFuture<'static, Result<Caller, Error>>>;

fn boxed<Input: 'static, C, T: Debug>(
    connect: impl AsyncFn(Input) -> Result<C, Error> + 'static,
) -> Connect<Input>
where
    C: AsyncFn(Call) -> Result<T, Error> + 'static,
{
    let connect = Rc::new(connect);
    Box::new(move |input| {
        let connect = connect.clone();
        Box::pin(async move {
            let client = Rc::new(connect(input).await?);
            let caller: Caller = Box::new(move |call| {
                let client = client.clone();
                async move { Ok(format!("{:?}", client(call).await?)) }.boxed_local()
            });
            Ok(caller)
        })
    })
}

enum Transport {
    Pipe(Connect<Stream>),
    Child(Connect<String>),
    Http(Connect<String>),
}

/// What a [`Battery`] knows of a client.
pub struct TestedClient(Transport);

impl Battery<TestedClient> {
    fn connecting(transport: Transport) -> Self {
        let over_http = matches!(transport, Transport::Http(_));
        Battery::new(TestedClient(transport), over_http)
    }

    /// Tests a client on a pipe.
    ///
    /// The function connects, and returns another that makes one [`Call`]. That one's `Ok` value
    /// must show the text of the result in its `Debug` form. Dropping it must close the client.
    pub fn client<C, T: Debug>(connect: impl AsyncFn(Stream) -> Result<C, Error> + 'static) -> Self
    where
        C: AsyncFn(Call) -> Result<T, Error> + 'static,
    {
        Battery::connecting(Transport::Pipe(boxed(connect)))
    }

    /// Like [`client`](Battery::client), for one that spawns the program of the given name.
    pub fn child_client<C, T: Debug>(
        connect: impl AsyncFn(String) -> Result<C, Error> + 'static,
    ) -> Self
    where
        C: AsyncFn(Call) -> Result<T, Error> + 'static,
    {
        Battery::connecting(Transport::Child(boxed(connect)))
    }

    /// Like [`client`](Battery::client), for one that speaks streamable HTTP to the given URL.
    pub fn http_client<C, T: Debug>(
        connect: impl AsyncFn(String) -> Result<C, Error> + 'static,
    ) -> Self
    where
        C: AsyncFn(Call) -> Result<T, Error> + 'static,
    {
        Battery::connecting(Transport::Http(boxed(connect)))
    }

    /// Runs the scenarios, and panics with the first failure and its diagram.
    pub async fn run(mut self) {
        self.plan.stops_at_failure = true;
        assert_no_failure(&self.findings().await);
    }

    /// Runs the scenarios, and returns those with a failure or a warning.
    pub async fn findings(self) -> Vec<Finding> {
        let mut client = Client {
            transport: &self.tested.0,
            servers: Vec::new(),
        };
        let (mut findings, mut refusals) = (Vec::new(), Vec::new());
        for discovery in [Discovery::Refused(METHOD_NOT_FOUND), Discovery::Answered] {
            let trial = Trial::begin(&self.plan, Scenario::Handshake, Side::Client);
            match client.connect(&trial, discovery).await.map(drop) {
                Ok(()) => {
                    client.servers.push(discovery);
                    findings.extend(trial.finish(Ok(())).await.and_then(Finding::without_leaks));
                }
                refusal => refusals.extend(trial.finish(refusal).await),
            }
        }
        if client.servers.is_empty() {
            return refusals.into_iter().take(1).collect();
        }
        for &scenario in &self.plan.scenarios {
            if self.plan.is_done(&findings) {
                break;
            }
            if let Some(script) = client_scenarios::script(scenario, &client) {
                let trial = Trial::begin(&self.plan, scenario, Side::Client);
                let outcome = script(&client, &trial).await;
                findings.extend(trial.finish(outcome).await);
            }
        }
        findings
    }
}

pub(super) struct Client<'a> {
    transport: &'a Transport,
    /// The kinds of server that it can talk to.
    servers: Vec<Discovery>,
}

impl Client<'_> {
    pub fn is_http(&self) -> bool {
        matches!(self.transport, Transport::Http(_))
    }

    pub fn speaks_sessions(&self) -> bool {
        self.servers[0] != Discovery::Answered
    }

    pub async fn connect_any<'t>(&self, trial: &'t Trial<'t>) -> Kept<Connected<'t>> {
        self.connect(trial, pick(&self.servers)).await
    }

    pub async fn connect<'t>(
        &self,
        trial: &'t Trial<'t>,
        discovery: Discovery,
    ) -> Kept<Connected<'t>> {
        let tasks = trial.tasks.clone();
        let serve = move |peer| model_server::serve(peer, discovery, tasks.clone());
        let connecting = match self.transport {
            Transport::Pipe(connect) => {
                let (client, server) = trial.wire.pipe();
                trial
                    .tasks
                    .spawn("scripted MCP server", serve(Peer::new(server)));
                connect(client)
            }
            Transport::Child(connect) => {
                let program = "dejasim-mcp-server";
                trial
                    .wire
                    .program(program, move |stream| serve(Peer::new(stream)));
                connect(program.to_owned())
            }
            Transport::Http(connect) => {
                let (peer, address) =
                    Peer::http_server(ANY_PORT).expect("a simulated port is free");
                trial.tasks.spawn("scripted MCP server", serve(peer));
                let address = trial.wire.http(address).expect("a simulated port is free");
                connect(format!("http://{address}/mcp"))
            }
        };
        let caller = trial.within(
            trial.plan.call_limit,
            Promise::Connects,
            "the handshake",
            connecting,
        );
        let failed =
            |error| Promise::Connects.broken(format!("the client returned the error: {error}"));
        Ok(Connected {
            caller: caller.await?.map_err(failed)?,
            trial,
            calls: Cell::new(0),
        })
    }
}

/// A client that has done its handshake.
pub(super) struct Connected<'t> {
    caller: Caller,
    trial: &'t Trial<'t>,
    calls: Cell<u32>,
}

impl Connected<'_> {
    /// Makes a call, which must end in time and never with another's answer. The error is the client's.
    pub async fn call(&self, work: Work, timeout: Option<Duration>) -> Kept<Result<(), Error>> {
        self.calls.set(self.calls.get() + 1);
        let tag = format!("<call {}>", self.calls.get());
        let call = (self.caller)(Call {
            tool: TOOL.to_owned(),
            arguments: work.arguments(&tag),
            timeout,
        });
        let limit = timeout.unwrap_or(self.trial.plan.call_limit);
        match self
            .trial
            .within(limit, Promise::CallsEnd, &tag, call)
            .await?
        {
            Ok(result) if !result.contains(&tag) => {
                Err(Promise::RightOutcome.broken(format!("{tag} returned {result}")))
            }
            outcome => Ok(outcome.map(drop)),
        }
    }

    /// Makes a call that nothing stands in the way of.
    pub async fn succeeds(&self, work: Work, promise: Promise) -> Kept {
        let failed = |error| {
            promise.broken(format!(
                "a call that the server would answer failed: {error}"
            ))
        };
        self.call(work, None).await?.map_err(failed)
    }

    pub async fn survives(&self) -> Kept {
        self.succeeds(Work::taking(Duration::ZERO), Promise::SessionSurvives)
            .await
    }
}
