//! Carries one connection: a task at each end takes in what that side writes, and writes to it
//! what the other side sent.

use super::state::{Lane, Passage};
use super::{Fault, Wire};
use crate::framing::{Framing, Piece, PieceReader, http};
use crate::{Envelope, Headers, Payload, Side};
use dejasim::ext::{self, world_time};
use dejasim::time::sleep;
use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use futures::future::{AbortHandle, Abortable, join};
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, StreamExt};
use std::{io, mem::take};

#[derive(Default)]
struct Parcel {
    bytes: Vec<u8>,
    passage: Option<Passage>,
}

struct Port {
    wire: Wire,
    framing: Framing,
    /// The lane of what this port's side writes.
    lane: Lane,
    onward: UnboundedSender<Parcel>,
    back: UnboundedSender<Parcel>,
    both_ports: [AbortHandle; 2],
}

pub(super) fn start(
    wire: &Wire,
    framing: Framing,
    link: usize,
    client: impl AsyncRead + AsyncWrite + 'static,
    server: impl AsyncRead + AsyncWrite + 'static,
) {
    let ((to_client, for_client), (to_server, for_server)) = (mpsc::unbounded(), mpsc::unbounded());
    let [(stop_client, client_stops), (stop_server, server_stops)] =
        [(); 2].map(|()| AbortHandle::new_pair());
    let port = |from, onward: &UnboundedSender<_>, back: &UnboundedSender<_>| Port {
        wire: wire.clone(),
        framing,
        lane: Lane { link, from },
        onward: onward.clone(),
        back: back.clone(),
        both_ports: [stop_client.clone(), stop_server.clone()],
    };
    let client = port(Side::Client, &to_server, &to_client).run(client, for_client);
    let server = port(Side::Server, &to_client, &to_server).run(server, for_server);
    wire.tasks.spawn(
        &format!("MCP client, link {link}"),
        Abortable::new(client, client_stops),
    );
    wire.tasks.spawn(
        &format!("MCP server, link {link}"),
        Abortable::new(server, server_stops),
    );
}

async fn until_due(passage: &Passage) {
    if let Some(wait) = passage
        .due
        .checked_sub(world_time())
        .filter(|wait| !wait.is_zero())
    {
        sleep(wait).await;
    }
    for strike in passage
        .strikes
        .iter()
        .filter(|strike| strike.fault == Fault::Hold)
    {
        strike.released().await;
    }
}

impl Port {
    async fn run(self, end: impl AsyncRead + AsyncWrite, parcels: UnboundedReceiver<Parcel>) {
        let (source, sink) = end.split();
        _ = join(self.take_in(source), self.hand_out(sink, parcels)).await;
    }

    async fn take_in(&self, source: impl AsyncRead + Unpin) {
        let (wire, lane) = (&self.wire, self.lane);
        let mut pieces =
            PieceReader::new(source, self.framing, lane.from, wire.monitor.frame_limit);
        let (mut unsent, mut line_begun, mut stragglers) = (Vec::new(), false, Vec::new());
        while let Some(Piece { bytes, frame }) = pieces.next().await {
            unsent.extend(bytes);
            let is_lines = self.framing == Framing::Lines;
            let mid_line = is_lines && unsent.last() != Some(&b'\n');
            // A fault needs the whole line to know its meaning. Without one, writes pass as they came.
            if mid_line && frame.is_none() && !wire.state().rules.is_empty() {
                continue;
            }
            let passage = frame.map(|frame| wire.state().admit(lane, frame));
            let strikes = passage.iter().flat_map(|passage| &passage.strikes);
            let pause = strikes.filter_map(|strike| match strike.fault {
                Fault::StopReading(pause) => Some(pause),
                _ => None,
            });
            let (pause, bytes) = (pause.max(), take(&mut unsent));
            let is_whole_line =
                is_lines && !std::mem::replace(&mut line_begun, mid_line) && !mid_line;
            match passage {
                Some(passage) if passage.expired => self.refuse(passage),
                Some(passage) if is_whole_line && passage.is_answer && is_late(&passage) => {
                    let onward = self.onward.clone();
                    stragglers.push(wire.tasks.spawn("late MCP answer", async move {
                        until_due(&passage).await;
                        let passage = Some(passage);
                        _ = onward.unbounded_send(Parcel { bytes, passage });
                    }));
                }
                passage => {
                    if self
                        .onward
                        .unbounded_send(Parcel { bytes, passage })
                        .is_err()
                    {
                        return;
                    }
                }
            }
            if let Some(pause) = pause {
                wire.state().note(lane, Envelope::Paused(pause));
                sleep(pause).await;
            }
        }
        let end = if pieces.was_reset() {
            Envelope::Reset
        } else {
            Envelope::Closed
        };
        let passage = Some(wire.state().admit(lane, (end, Payload::Empty)));
        for straggler in stragglers {
            _ = straggler.await;
        }
        _ = self.onward.unbounded_send(Parcel {
            bytes: unsent,
            passage,
        });
        self.onward.close_channel();
    }

    /// Answers in the server's stead that the session is gone.
    fn refuse(&self, request: Passage) {
        let (status, headers) = (404, Headers::default());
        let response = (Envelope::Response { status, headers }, Payload::Empty);
        self.wire.state().deliver(self.lane, &request, 0);
        let passage = Some(self.wire.state().admit(self.inbound(), response));
        let bytes = http::encode_status(status);
        _ = self.back.unbounded_send(Parcel { bytes, passage });
    }

    fn inbound(&self) -> Lane {
        let from = self.lane.from.other();
        Lane { from, ..self.lane }
    }

    async fn hand_out(
        &self,
        mut sink: impl AsyncWrite + Unpin,
        mut parcels: UnboundedReceiver<Parcel>,
    ) -> io::Result<()> {
        let mut offset = 0;
        while let Some(Parcel { bytes, passage }) = parcels.next().await {
            offset += bytes.len() as u64;
            let (mut rest, mut cut_after) = (&bytes[..], false);
            if let Some(passage) = passage {
                until_due(&passage).await;
                for strike in &passage.strikes {
                    match strike.fault {
                        Fault::Split(gap) => {
                            write_part(&mut sink, &mut rest).await?;
                            sleep(gap).await;
                        }
                        Fault::CloseMidFrame => {
                            write_part(&mut sink, &mut rest).await?;
                            return self.cut();
                        }
                        Fault::CutStream => cut_after = true,
                        _ => {}
                    }
                }
                self.wire.state().deliver(self.inbound(), &passage, offset);
            }
            sink.write_all(rest).await?;
            sink.flush().await?;
            if cut_after {
                return self.cut();
            }
        }
        sink.close().await
    }

    fn cut(&self) -> io::Result<()> {
        self.wire.state().note(self.inbound(), Envelope::Cut);
        self.both_ports.iter().for_each(AbortHandle::abort);
        Ok(())
    }
}

fn is_late(passage: &Passage) -> bool {
    passage.due > world_time()
        || passage
            .strikes
            .iter()
            .any(|strike| strike.fault == Fault::Hold)
}

/// Writes some of the bytes: half of them when calm, and never so many that only line ends are left.
async fn write_part(sink: &mut (impl AsyncWrite + Unpin), rest: &mut &[u8]) -> io::Result<()> {
    let places = (rest.trim_ascii_end().len() as u64).saturating_sub(1);
    if places == 0 {
        return Ok(());
    }
    let part;
    (part, *rest) = rest.split_at(1 + ((places / 2 + ext::choose(places)) % places) as usize);
    sink.write_all(part).await?;
    sink.flush().await
}
