//! The client: the handshake, requests under their timeouts, and shutdown.

use std::rc::Rc;

use dejasim::time::{Duration, Instant, timeout, timeout_at};
use futures::{AsyncRead, AsyncWrite, StreamExt};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::calls::{Answers, Calls, Progress, Update};
use super::connection::{self, Inbox};
use super::task::Task;
use super::{Bug, Error, VERSIONS};

/// How a [`Client`] behaves.
#[derive(Clone, Copy, Debug)]
pub struct ClientConfig {
    /// The limit on every request that sets none, the handshake included, and on the shutdown.
    pub session_timeout: Duration,
    /// A bug to switch on.
    pub bug: Option<Bug>,
}

impl Default for ClientConfig {
    fn default() -> ClientConfig {
        ClientConfig {
            session_timeout: Duration::from_secs(30),
            bug: None,
        }
    }
}

/// How one call differs from the rest.
#[derive(Default)]
pub struct CallOptions<'a> {
    /// Replaces the session's timeout.
    pub timeout: Option<Duration>,
    /// If set, each report of progress starts the timeout afresh, up to this long in all.
    pub maximum: Option<Duration>,
    /// Is given each report of progress.
    pub on_progress: Option<&'a mut dyn FnMut(Progress)>,
}

/// One session with a server. Calls may run concurrently, and dropping one's future cancels it.
pub struct Client {
    config: ClientConfig,
    calls: Rc<Calls>,
    reader: Task<()>,
    writer: Task<()>,
}

impl Client {
    /// Opens a session.
    pub async fn connect(
        transport: impl AsyncRead + AsyncWrite + 'static,
        config: ClientConfig,
    ) -> Result<Client, Error> {
        let (inbox, outbox, write) = connection::open(transport);
        let calls = Rc::new(Calls::new(outbox, config.bug));
        let reader = Task::spawn("client reader", read(inbox, calls.clone()));
        let writer = Task::spawn("client writer", {
            let calls = calls.clone();
            async move { write.await.unwrap_or_else(|error| calls.end(error)) }
        });
        let client = Client {
            config,
            calls,
            reader,
            writer,
        };
        client.initialize().await?;
        Ok(client)
    }

    async fn initialize(&self) -> Result<(), Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Initialized {
            protocol_version: String,
        }
        let params = json!({
            "protocolVersion": VERSIONS[0],
            "capabilities": {},
            "clientInfo": { "name": "example-client", "version": "1.0.0" },
        });
        let Initialized { protocol_version } = self
            .request("initialize", params, CallOptions::default())
            .await?;
        if !VERSIONS.contains(&protocol_version.as_str()) {
            return Err(Error::UnsupportedVersion(protocol_version));
        }
        self.calls
            .outbox
            .notify("notifications/initialized", Value::Null);
        Ok(())
    }

    /// Checks that the server still answers.
    pub async fn ping(&self) -> Result<(), Error> {
        let IgnoredAny = self
            .request("ping", Value::Null, CallOptions::default())
            .await?;
        Ok(())
    }

    /// The names of the server's tools.
    pub async fn list_tools(&self) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Listed {
            tools: Vec<Tool>,
        }
        #[derive(Deserialize)]
        struct Tool {
            name: String,
        }
        let Listed { tools } = self
            .request("tools/list", Value::Null, CallOptions::default())
            .await?;
        Ok(tools.into_iter().map(|tool| tool.name).collect())
    }

    /// Calls a tool under the session's timeout, and returns its text.
    pub async fn call_tool(&self, name: &str, arguments: Value) -> Result<String, Error> {
        self.call_tool_with(name, arguments, CallOptions::default())
            .await
    }

    /// Calls a tool with a timeout of its own, or with progress.
    pub async fn call_tool_with(
        &self,
        name: &str,
        arguments: Value,
        options: CallOptions<'_>,
    ) -> Result<String, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Called {
            content: Vec<Content>,
            #[serde(default)]
            is_error: bool,
        }
        #[derive(Deserialize)]
        struct Content {
            text: Option<String>,
        }
        let params = json!({ "name": name, "arguments": arguments });
        let Called { content, is_error } = self.request("tools/call", params, options).await?;
        let text = content
            .into_iter()
            .filter_map(|content| content.text)
            .collect();
        if is_error {
            Err(Error::ToolFailed(text))
        } else {
            Ok(text)
        }
    }

    async fn request<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: Value,
        mut options: CallOptions<'_>,
    ) -> Result<T, Error> {
        let wants_progress = options.maximum.is_some() || options.on_progress.is_some();
        let mut call = self.calls.begin(method, params, wants_progress)?;
        let limit = options.timeout.unwrap_or(self.config.session_timeout);
        let maximum = options.maximum.unwrap_or(Duration::MAX);
        let (mut deadline, hard_deadline) = (Instant::now() + limit, Instant::now() + maximum);
        let answer = loop {
            match timeout_at(deadline.min(hard_deadline), call.updates.next()).await {
                Ok(Some(Update::Answer(answer))) => break answer,
                Ok(Some(Update::Progress(progress))) => {
                    if let Some(on_progress) = &mut options.on_progress {
                        on_progress(progress);
                    }
                    if options.maximum.is_some() {
                        deadline = Instant::now() + limit;
                    }
                }
                Ok(None) => return Err(self.calls.why_ended()),
                Err(_) if hard_deadline <= deadline => return Err(Error::MaximumReached(maximum)),
                Err(_) => return Err(Error::TimedOut { method, limit }),
            }
        };
        if self.config.bug == Some(Bug::SecondLook) && Instant::now() >= deadline {
            // The bug: the wait has said how it ended, and the clock cannot know better.
            return Err(Error::TimedOut { method, limit });
        }
        serde_json::from_value(answer?).map_err(|why| Error::MalformedAnswer {
            method,
            why: why.to_string(),
        })
    }

    /// How many answers have come so far.
    pub fn answers(&self) -> Answers {
        self.calls.answers.get()
    }

    /// Sends what is queued, closes the output, and waits for the server to close its own.
    pub async fn shutdown(mut self) -> Result<(), Error> {
        self.calls.outbox.close();
        let limit = self.config.session_timeout;
        let both = futures::future::join(self.writer.join(), self.reader.join());
        timeout(limit, both)
            .await
            .map_err(|_| Error::ShutdownTimedOut(limit))?;
        match self.calls.why_ended() {
            Error::Closed => Ok(()),
            error => Err(error),
        }
    }
}

async fn read(mut inbox: Inbox<impl AsyncRead>, calls: Rc<Calls>) {
    let why = loop {
        match inbox.next().await {
            Ok(Some(Ok(message))) => calls.receive(message),
            // Servers do print stray lines. If this was an answer, its call times out.
            Ok(Some(Err(error))) => tracing::warn!("skips a line: {error}"),
            Ok(None) => break Error::Closed,
            Err(error) => break error,
        }
    };
    calls.end(why);
}
