//! What a tool is given, and some sample tools.

use std::cell::Cell;
use std::rc::Rc;

use dejasim::time::{Duration, sleep};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Server;
use super::connection::Outbox;
use super::message::Id;

/// One call of a tool.
pub struct ToolCall {
    pub(super) arguments: Value,
    pub(super) progress_token: Option<Id>,
    pub(super) outbox: Outbox,
    /// False once the call has been answered or cancelled.
    pub(super) wanted: Rc<Cell<bool>>,
}

impl ToolCall {
    /// The arguments, or an error for the tool to return.
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T, String> {
        let none = json!({});
        let arguments = if self.arguments.is_null() {
            &none
        } else {
            &self.arguments
        };
        T::deserialize(arguments).map_err(|why| format!("bad arguments: {why}"))
    }

    /// Reports progress, if the client asked for it and still waits. `done` must grow each time.
    pub fn report_progress(&self, done: u64, total: u64) {
        if let Some(token) = self.progress_token.as_ref().filter(|_| self.wanted.get()) {
            let params = json!({ "progressToken": token, "progress": done, "total": total });
            self.outbox.notify("notifications/progress", params);
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    text: String,
    ms: u64,
    steps: u64,
}

impl Server {
    /// A server with these tools, whose arguments are all optional:
    ///
    /// | Tool | Arguments | What it does |
    /// |---|---|---|
    /// | `echo` | `text` | returns `text` |
    /// | `sleep` | `ms`, `text` | returns `text` after `ms` milliseconds |
    /// | `count` | `steps`, `ms`, `text` | reports progress after each step of `ms`, then returns `text` |
    /// | `hang` | | never returns |
    /// | `fail` | `text` | fails with `text` |
    pub fn with_sample_tools() -> Server {
        Server::default()
            .tool("echo", async |call| Ok(call.arguments::<Arguments>()?.text))
            .tool("sleep", async |call| {
                let Arguments { text, ms, .. } = call.arguments()?;
                sleep(Duration::from_millis(ms)).await;
                Ok(text)
            })
            .tool("count", async |call| {
                let Arguments { text, ms, steps } = call.arguments()?;
                for step in 1..=steps {
                    sleep(Duration::from_millis(ms)).await;
                    call.report_progress(step, steps);
                }
                Ok(text)
            })
            .tool("hang", |_| std::future::pending())
            .tool("fail", async |call| {
                Err(call.arguments::<Arguments>()?.text)
            })
    }
}
