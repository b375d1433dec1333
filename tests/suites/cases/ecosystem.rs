//! Built by the `ecosystem` suite, beside the crates that it names.

use std::time::{Duration, Instant};

use tokio_stream::StreamExt;
use tokio_util::time::DelayQueue;
use tower::{ServiceBuilder, ServiceExt};

const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn dependencies_wait_on_the_virtual_clock() {
    let start = Instant::now();
    let silent = ServiceBuilder::new()
        .timeout(HOUR)
        .service_fn(|()| std::future::pending::<Result<(), tower::BoxError>>());
    assert!(silent.oneshot(()).await.is_err());

    let mut queue = DelayQueue::new();
    queue.insert("due", HOUR);
    assert_eq!(queue.next().await.unwrap().into_inner(), "due");
    assert_eq!(start.elapsed(), 2 * HOUR);
}
