//! One message a line, in each direction.

use futures::channel::mpsc;
use futures::io::{BufReader, ReadHalf};
use futures::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, StreamExt};
use serde_json::Value;

use super::message::{Answer, Id, Message};
use super::{Error, RpcError};

const MAX_LINE_BYTES: u64 = 4 << 20;

/// Splits a transport. The future writes what is put in the outbox, and ends once that is closed.
pub(super) fn open<T: AsyncRead + AsyncWrite>(
    transport: T,
) -> (Inbox<T>, Outbox, impl Future<Output = Result<(), Error>>) {
    let (input, mut output) = transport.split();
    let (queue, mut queued) = mpsc::unbounded::<String>();
    let write = async move {
        while let Some(mut line) = queued.next().await {
            tracing::info!("writes {line}");
            line.push('\n');
            output.write_all(line.as_bytes()).await?;
            output.flush().await?;
        }
        Ok(output.close().await?)
    };
    (Inbox(BufReader::new(input)), Outbox(queue), write)
}

pub(super) struct Inbox<T>(BufReader<ReadHalf<T>>);

impl<T: AsyncRead> Inbox<T> {
    /// The next line's message, or why it is none. `None` at the end of the input.
    ///
    /// Cancelling this loses half a line, so each side reads in a task that does nothing else.
    pub async fn next(&mut self) -> Result<Option<Result<Message, RpcError>>, Error> {
        let mut line = Vec::new();
        (&mut self.0)
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .await?;
        match line.last() {
            Some(b'\n') => Ok(Some(Message::decode(&line))),
            _ if line.len() as u64 == MAX_LINE_BYTES => Err(Error::MessageTooLong(MAX_LINE_BYTES)),
            _ => Ok(None),
        }
    }
}

/// Messages leave in the order in which they are put here, so a cancellation never overtakes its
/// request. Sending does not wait, so a destructor can do it, and no caller stops in mid-line.
#[derive(Clone)]
pub(super) struct Outbox(mpsc::UnboundedSender<String>);

impl Outbox {
    pub fn request(&self, id: Id, method: &str, params: Value) {
        self.send(Message::Request {
            id,
            method: method.into(),
            params,
        });
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(Message::Notification {
            method: method.into(),
            params,
        });
    }

    pub fn respond(&self, id: Option<Id>, answer: Answer) {
        self.send(Message::Response { id, answer });
    }

    fn send(&self, message: Message) {
        // If the writer has gone, it has reported why.
        _ = self.0.unbounded_send(message.encode());
    }

    /// What is queued is still written, and then the output is closed.
    pub fn close(&self) {
        self.0.close_channel();
    }
}
