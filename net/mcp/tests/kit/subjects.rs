//! A small server and client for the battery to judge, each sound or with one flaw.

use crate::ms;
use dejasim::time::{Duration, sleep, timeout};
use dejasim_mcp::*;
use futures::channel::{mpsc, oneshot};
use futures::{StreamExt, stream::FuturesUnordered};
use std::{cell::RefCell, collections::BTreeMap};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    None,
    ServerDropsCallsAtEndOfInput,
    ServerQuitsOnCancellation,
    ServerIgnoresUnknownMethods,
    ServerRepeatsProgress,
    ServerLeavesTask,
    ClientIgnoresDeadline,
    ClientTakesAnyAnswer,
    ClientWaitsOnClosedStream,
    ClientReusesIds,
    ClientLeavesTask,
}

pub async fn serve(mut peer: Peer, flaw: Flaw) -> Result<(), Error> {
    let mut steps = FuturesUnordered::new();
    let step = async |request: Message, number: u64| {
        sleep(ms(5)).await;
        (request, number)
    };
    let mut input_open = true;
    while input_open || !steps.is_empty() {
        let message = dejasim::select! {
            message = peer.receive(), if input_open => message,
            done = steps.next(), if !steps.is_empty() => {
                let (request, number): (Message, u64) = done.unwrap();
                let amount = if flaw == Flaw::ServerRepeatsProgress { 1 } else { number };
                request.progress(amount).into_iter().for_each(|report| peer.send(report));
                match number {
                    3 => peer.send(request.answer(json!({"content": []}))),
                    _ => steps.push(step(request, number + 1)),
                }
                continue;
            }
        };
        let Some(message) = message else {
            input_open = false;
            if flaw == Flaw::ServerDropsCallsAtEndOfInput {
                steps.clear();
            }
            continue;
        };
        let result = match message.method().unwrap_or_default() {
            "notifications/cancelled" if flaw == Flaw::ServerQuitsOnCancellation => {
                Err("cancelled")?
            }
            _ if !message.is_request() => continue,
            "initialize" => {
                if flaw == Flaw::ServerLeavesTask {
                    dejasim::task::Builder::new()
                        .name("janitor")
                        .spawn(std::future::pending::<()>());
                }
                let identity = json!({"name": "small", "version": "1"});
                json!({"protocolVersion": SESSION_REVISION, "capabilities": {"tools": {}}, "serverInfo": identity})
            }
            "ping" => json!({}),
            "tools/list" => json!({"tools": [
                {"name": "count", "inputSchema": {}, "annotations": {"readOnlyHint": true}},
                {"name": "erase", "inputSchema": {}},
            ]}),
            "tools/call" if message["params"]["name"] == "count" => {
                steps.push(step(message, 1));
                continue;
            }
            "tools/call" if message["params"]["name"] == "erase" => panic!("called unasked"),
            _ if flaw == Flaw::ServerIgnoresUnknownMethods => continue,
            _ => {
                peer.send(message.refusal(-32601, "unknown"));
                continue;
            }
        };
        peer.send(message.answer(result));
    }
    peer.finish().await;
    Ok(())
}

/// Makes one call at a time over HTTP, each in a session of its own.
pub async fn connect_http(
    url: String,
) -> Result<impl AsyncFn(Call) -> Result<Message, Error>, Error> {
    let address = url
        .trim_start_matches("http://")
        .trim_end_matches("/mcp")
        .parse()?;
    let peer = RefCell::new(Some(Peer::http_client(address, "/mcp")));
    let turn = futures::lock::Mutex::new(());
    Ok(async move |call: Call| {
        let work = async {
            let _turn = turn.lock().await;
            let mut own = peer
                .take()
                .unwrap_or_else(|| Peer::http_client(address, "/mcp"));
            own.initialize(SESSION_REVISION)
                .await
                .ok_or("no handshake")?;
            let params = json!({"arguments": call.arguments, "_meta": {"progressToken": 1}});
            Ok(own.call("tools/call", params).await.ok_or("lost")?)
        };
        timeout(call.timeout.unwrap_or(Duration::MAX), work).await?
    })
}

pub async fn connect(
    mut peer: Peer,
    flaw: Flaw,
) -> Result<impl AsyncFn(Call) -> Result<Message, Error>, Error> {
    peer.initialize(SESSION_REVISION)
        .await
        .ok_or("no handshake")?;
    if flaw == Flaw::ClientLeavesTask {
        dejasim::spawn(std::future::pending::<()>());
    }
    let (calls, mut wanted) = mpsc::unbounded::<(Value, oneshot::Sender<Message>)>();
    dejasim::spawn(async move {
        let mut waiting = BTreeMap::new();
        loop {
            dejasim::select! {
                call = wanted.next() => {
                    let Some((arguments, reply)) = call else { return };
                    let mut request = peer.prepare("tools/call", json!({"arguments": arguments}));
                    if flaw == Flaw::ClientReusesIds {
                        request.0["id"] = json!(waiting.len() + 10);
                    }
                    waiting.insert(request.id(), reply);
                    peer.send(request);
                }
                message = peer.receive() => match message {
                    Some(ping) if ping.is_request() => peer.send(ping.answer(json!({}))),
                    Some(answer) => {
                        let reply = match flaw {
                            Flaw::ClientTakesAnyAnswer => waiting.pop_first().map(|(_, reply)| reply),
                            _ => waiting.remove(&answer.id()),
                        };
                        _ = reply.map(|reply| reply.send(answer));
                    }
                    None if flaw == Flaw::ClientWaitsOnClosedStream => return wanted.for_each(async |_| ()).await,
                    None => return,
                },
            }
        }
    });
    Ok(async move |call: Call| {
        let (reply, answer) = oneshot::channel();
        calls.unbounded_send((call.arguments, reply))?;
        let limit = call.timeout.filter(|_| flaw != Flaw::ClientIgnoresDeadline);
        Ok(timeout(limit.unwrap_or(Duration::MAX), answer).await??)
    })
}
