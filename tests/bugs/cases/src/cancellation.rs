//! A future is dropped half way.

use std::sync::Arc;

use tokio::sync::{Semaphore, mpsc};

use super::parts::{noise, shared, task, work};

/// Of ten transfers only one, to another bank, waits between its debit and its credit.
pub async fn aborted_transfer(mended: bool) {
    noise(2, 20);
    let accounts = shared((100, 0));
    let teller = task!(accounts => for transfer in 0..10 {
        work(1).await;
        if transfer == 6 && !mended {
            accounts.lock().await.0 -= 1;
            work(1).await;
            accounts.lock().await.1 += 1;
        } else {
            let mut accounts = accounts.lock().await;
            *accounts = (accounts.0 - 1, accounts.1 + 1);
        }
    });
    work(30).await;
    teller.abort();
    _ = teller.await;
    let (from, to) = *accounts.lock().await;
    assert_eq!(from + to, 100, "money vanished");
}

/// A select drops a read that has taken a frame's head and waits for its body.
pub async fn half_read_frame(mended: bool) {
    let (wire, mut bytes) = mpsc::unbounded_channel();
    let (control, mut commands) = mpsc::unbounded_channel();
    task!(wire => {
        work(3).await;
        _ = wire.send("head");
        work(1).await;
        _ = wire.send("body");
    });
    task!(control => {
        work(20).await;
        _ = control.send(());
    });
    drop(wire);
    let mut frame = Vec::new();
    loop {
        let read = async {
            while frame.len() < 2
                && let Some(part) = bytes.recv().await
            {
                frame.push(part);
            }
        };
        tokio::select! {
            () = read => break,
            _ = commands.recv() => {}
        }
        if !mended {
            frame.clear();
        }
    }
    assert_eq!(frame, ["head", "body"], "half a frame was lost");
}

/// A permit is given back by hand, which an abort at one await skips.
pub async fn leaked_permit(mended: bool) {
    noise(4, 12);
    let permits = Arc::new(Semaphore::new(1));
    let user = task!(permits => {
        work(6).await;
        let permit = permits.acquire().await.unwrap();
        if mended {
            work(1).await;
        } else {
            permit.forget();
            work(1).await;
            permits.add_permits(1);
        }
        work(6).await;
    });
    work(24).await;
    user.abort();
    _ = user.await;
    assert_eq!(permits.available_permits(), 1, "a permit leaked");
}
