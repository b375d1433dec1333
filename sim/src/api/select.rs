//! Waiting for the first of several futures.

use std::future::poll_fn;
use std::task::Poll;

use super::ext;

/// Waits for the first of `futures` to finish, and returns its index and output. The rest are
/// dropped. Among those that are ready at once, the seed picks.
///
/// For futures of different types, use [`select!`](crate::select).
pub async fn race<F: IntoFuture>(futures: impl IntoIterator<Item = F>) -> (usize, F::Output) {
    let mut futures: Vec<_> = futures
        .into_iter()
        .map(|future| Box::pin(future.into_future()))
        .collect();
    assert!(
        !futures.is_empty(),
        "race was given no futures, so it would never finish"
    );
    poll_fn(|cx| {
        let first = ext::choose_branch(futures.len());
        for index in (first..futures.len()).chain(0..first) {
            if let Poll::Ready(output) = futures[index].as_mut().poll(cx) {
                return Poll::Ready((index, output));
            }
        }
        Poll::Pending
    })
    .await
}
