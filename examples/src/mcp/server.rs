//! The server: its tools, and the life of one session.

use std::collections::BTreeMap;
use std::rc::Rc;

use dejasim::time::{Duration, timeout};
use futures::future::LocalBoxFuture;
use futures::{AsyncRead, AsyncWrite, FutureExt};

use super::session::Session;
use super::task::Task;
use super::{Bug, Error, ToolCall, connection};

/// How long running calls may go on once the client has closed its output, and how long the client
/// then has to take the last messages.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

type Tool = Rc<dyn Fn(ToolCall) -> LocalBoxFuture<'static, Result<String, String>>>;

/// How a session ended, where nothing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The client closed its output.
    ClientLeft,
    /// No message came and no call ran for the idle timeout.
    Expired,
}

/// A set of tools, to be served. Clone it for each session.
#[derive(Clone, Default)]
#[must_use]
pub struct Server {
    pub(super) tools: BTreeMap<String, Tool>,
    pub(super) bug: Option<Bug>,
    idle_timeout: Option<Duration>,
}

impl Server {
    /// Adds a tool. It returns its text, or why it failed, and is dropped if its call is cancelled.
    pub fn tool<F>(mut self, name: &str, tool: impl Fn(ToolCall) -> F + 'static) -> Server
    where
        F: Future<Output = Result<String, String>> + 'static,
    {
        self.tools
            .insert(name.into(), Rc::new(move |call| tool(call).boxed_local()));
        self
    }

    /// Ends a session in which no message has come and no call has run for this long.
    pub fn idle_timeout(mut self, limit: Duration) -> Server {
        self.idle_timeout = Some(limit);
        self
    }

    /// Switches a bug on.
    pub fn bug(mut self, bug: Option<Bug>) -> Server {
        self.bug = bug;
        self
    }

    /// Serves one session to its end. Dropping the future ends the session and its calls.
    pub async fn serve(
        self,
        transport: impl AsyncRead + AsyncWrite + 'static,
    ) -> Result<Ending, Error> {
        let idle_timeout = self.idle_timeout.unwrap_or(Duration::MAX);
        let (inbox, outbox, write) = connection::open(transport);
        let session = Session::new(self, outbox);
        let mut writer = Task::spawn("server writer", write);
        let mut reader = Task::spawn("server reader", session.clone().read(inbox));
        let end_of_session = EndOnDrop(&session);

        let ending = dejasim::select! {
            read = reader.join() => {
                read?;
                // A client may close its output as soon as it has asked, and still want the answers.
                _ = timeout(SHUTDOWN_GRACE, session.activity.idle_for(Duration::ZERO)).await;
                Ending::ClientLeft
            }
            () = session.activity.idle_for(idle_timeout) => Ending::Expired,
            written = writer.join() => return Err(written.err().unwrap_or(Error::Closed)),
        };
        drop((reader, end_of_session));
        timeout(SHUTDOWN_GRACE, writer.join())
            .await
            .map_err(|_| Error::ShutdownTimedOut(SHUTDOWN_GRACE))??;
        Ok(ending)
    }
}

/// Running calls hold the session, so it would outlive `serve` if it were not ended.
struct EndOnDrop<'a>(&'a Session);

impl Drop for EndOnDrop<'_> {
    fn drop(&mut self) {
        self.0.end();
    }
}
