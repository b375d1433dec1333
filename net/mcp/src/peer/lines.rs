//! A scripted peer's transport over a pipe or stdio.

use super::{Incoming, Mailbox, Outgoing};
use crate::Side;
use crate::framing::{FRAME_BYTES_MAX, Framing, PieceReader};
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, StreamExt, future::join};

pub(super) async fn run(stream: impl AsyncRead + AsyncWrite, mut mailbox: Mailbox) {
    let (source, mut sink) = stream.split();
    let receive = async {
        // Lines look the same from either side.
        let mut frames = PieceReader::new(source, Framing::Lines, Side::Server, FRAME_BYTES_MAX);
        while let Some((_, payload)) = frames.next_frame().await {
            for message in payload.messages() {
                _ = mailbox
                    .incoming
                    .unbounded_send(Incoming::Message(message.clone()));
            }
        }
        mailbox.incoming.close_channel();
    };
    let send = async {
        while let Some(outgoing) = mailbox.outgoing.next().await {
            let bytes = match outgoing {
                Outgoing::Message(message) => format!("{message:#}\n").into_bytes(),
                Outgoing::Bytes(bytes) => bytes,
            };
            sink.write_all(&bytes).await?;
            sink.flush().await?;
        }
        sink.close().await
    };
    _ = join(receive, send).await;
}
