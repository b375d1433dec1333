use dejasim::time::{Instant, timeout};
use dejasim_net::{ChannelOptions, Closed, channel};
use futures::{SinkExt, StreamExt};

use crate::MS;

async fn through(options: ChannelOptions<u32>) -> Vec<u32> {
    let (mut sender, receiver) = options.open();
    for number in 0..200 {
        sender.send(number).await.unwrap();
    }
    sender.close().await.unwrap();
    receiver.collect().await
}

#[dejasim::test]
async fn varying_latency_alone_keeps_the_order() {
    let start = Instant::now();
    assert!(
        through(ChannelOptions::new().latency(MS..=9 * MS))
            .await
            .into_iter()
            .eq(0..200)
    );
    assert!((MS..=9 * MS).contains(&start.elapsed()));
}

#[dejasim::test]
async fn reordering_changes_only_the_order() {
    let mut received = through(ChannelOptions::new().reordering(true)).await;
    assert!(!received.is_sorted());
    received.sort();
    assert!(received.into_iter().eq(0..200));
}

#[dejasim::test]
async fn loss_and_duplication_happen_about_as_often_as_asked() {
    assert!((60..140).contains(&through(ChannelOptions::new().loss(0.5)).await.len()));
    assert!((260..340).contains(&through(ChannelOptions::new().duplication(0.5)).await.len()));
}

#[dejasim::test]
async fn a_full_channel_holds_the_sender_back() {
    let (mut sender, mut receiver) = ChannelOptions::new().capacity(1).open();
    sender.send(1).await.unwrap();
    assert!(timeout(MS, sender.send(2)).await.is_err());
    assert_eq!(receiver.next().await, Some(1));
    sender.send(3).await.unwrap();
}

#[dejasim::test]
async fn sending_fails_once_the_receiver_is_gone() {
    let (mut sender, _) = channel();
    assert_eq!(sender.send(1).await, Err(Closed));
}
