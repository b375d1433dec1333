//! A one-way channel of whole messages, which may be late, lost, repeated or out of order.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, mem};

use dejasim::Node;
use dejasim::ext::{self, EventKind, Timer};
use futures_core::Stream;
use futures_sink::Sink;

use crate::mix::checked_probability;
use crate::trace::report;
use crate::waiters::Waiters;
use crate::{Latency, kernel};

/// An unbounded channel that delivers every message at once and in order.
pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
    ChannelOptions::new().open()
}

/// Describes a channel.
///
/// ```
/// use std::time::Duration;
/// use futures::{SinkExt, StreamExt};
///
/// dejasim::Sim::new().run_seed(1, || async {
///     let (mut sender, receiver) = dejasim_net::ChannelOptions::new()
///         .latency(Duration::ZERO..=Duration::from_millis(5))
///         .duplication(1.0)
///         .open();
///     sender.send("ping").await.unwrap();
///     drop(sender);
///     assert_eq!(receiver.collect::<Vec<_>>().await, ["ping", "ping"]);
/// }).unwrap();
/// ```
#[must_use]
pub struct ChannelOptions<T> {
    capacity: usize,
    latency: Latency,
    loss: f64,
    duplication: f64,
    copy: Option<fn(&T) -> T>,
    reordering: bool,
}

impl<T> Default for ChannelOptions<T> {
    fn default() -> Self {
        ChannelOptions {
            capacity: usize::MAX,
            latency: Latency::ZERO,
            loss: 0.0,
            duplication: 0.0,
            copy: None,
            reordering: false,
        }
    }
}

impl<T> ChannelOptions<T> {
    /// The options of [`channel`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes senders wait while this many messages have not been received.
    #[track_caller]
    pub fn capacity(self, capacity: usize) -> Self {
        assert!(capacity > 0, "a channel's capacity must be at least 1");
        ChannelOptions { capacity, ..self }
    }

    /// Sets how long a message takes.
    #[track_caller]
    pub fn latency(self, latency: impl Into<Latency>) -> Self {
        ChannelOptions {
            latency: latency.into(),
            ..self
        }
    }

    /// Sets the probability that a message is lost.
    #[track_caller]
    pub fn loss(self, probability: f64) -> Self {
        ChannelOptions {
            loss: checked_probability("loss", probability),
            ..self
        }
    }

    /// Sets the probability that a message arrives twice.
    #[track_caller]
    pub fn duplication(self, probability: f64) -> Self
    where
        T: Clone,
    {
        ChannelOptions {
            duplication: checked_probability("duplication", probability),
            copy: Some(T::clone),
            ..self
        }
    }

    /// Lets a message overtake earlier ones: those with a longer latency, and those that have
    /// arrived but have not been received.
    pub fn reordering(self, reordering: bool) -> Self {
        ChannelOptions { reordering, ..self }
    }

    /// Makes the channel.
    pub fn open(self) -> (Sender<T>, Receiver<T>) {
        let state = Mutex::new(State {
            queue: BTreeMap::new(),
            senders: 1,
            receiver_gone: false,
            receiving: Waiters::default(),
            sending: Waiters::default(),
        });
        let shared = Arc::new(Shared {
            options: self,
            state,
        });
        (
            Sender {
                shared: shared.clone(),
                closed: false,
            },
            Receiver {
                shared,
                timer: Timer::new(),
            },
        )
    }
}

/// How many of the messages that have arrived the next one is picked from.
const REORDER_WINDOW: usize = 8;

struct Shared<T> {
    options: ChannelOptions<T>,
    state: Mutex<State<T>>,
}

struct State<T> {
    /// By time of arrival, then by the link that joins a message's two events in the trace.
    queue: BTreeMap<(Duration, u64), T>,
    senders: usize,
    receiver_gone: bool,
    receiving: Waiters,
    sending: Waiters,
}

impl<T> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn post(&self, message: T) {
        let link = ext::new_link();
        ext::fingerprint(&[]);
        ext::trace(
            EventKind::Send,
            None,
            link,
            0,
            format_args!("sends a message"),
        );
        if ext::chance(self.options.loss) {
            return report(format_args!("has its message lost"));
        }
        let delay = self
            .options
            .latency
            .sample()
            .saturating_add(kernel::with(|kernel| kernel.mix.delay()));
        let mut due = ext::world_time().saturating_add(delay);
        let mut state = self.lock();
        if let Some((&(last, _), _)) = state
            .queue
            .last_key_value()
            .filter(|_| !self.options.reordering)
        {
            due = due.max(last);
        }
        state.queue.insert((due, link), message);
        let receiving = mem::take(&mut state.receiving);
        drop(state);
        receiving.wake();
    }
}

/// The receiver is gone, or this sender was closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Closed;

impl fmt::Display for Closed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the channel is closed")
    }
}

impl std::error::Error for Closed {}

/// The sending end of a [`channel`]. It is a `Sink`.
pub struct Sender<T> {
    shared: Arc<Shared<T>>,
    closed: bool,
}

impl<T> Sender<T> {
    fn leave(&mut self) {
        if !mem::replace(&mut self.closed, true) {
            let mut state = self.shared.lock();
            state.senders -= 1;
            let receiving = (state.senders == 0).then(|| mem::take(&mut state.receiving));
            drop(state);
            receiving.unwrap_or_default().wake();
        }
    }
}

impl<T> Sink<T> for Sender<T> {
    type Error = Closed;

    fn poll_ready(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), Closed>> {
        ready!(ext::poll_budget(cx));
        let mut state = self.shared.lock();
        if self.closed || state.receiver_gone {
            return Poll::Ready(Err(Closed));
        }
        if state.queue.len() < self.shared.options.capacity {
            return Poll::Ready(Ok(()));
        }
        ext::waiting_for("room in a channel", None);
        state.sending.add(cx.waker());
        Poll::Pending
    }

    fn start_send(self: Pin<&mut Self>, message: T) -> Result<(), Closed> {
        if self.closed || self.shared.lock().receiver_gone {
            return Err(Closed);
        }
        if !Node::current().is_up() {
            return Ok(());
        }
        let options = &self.shared.options;
        if let Some(copy) = options.copy.filter(|_| ext::chance(options.duplication)) {
            report(format_args!("has its message repeated"));
            self.shared.post(copy(&message));
        }
        self.shared.post(message);
        Ok(())
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<(), Closed>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<(), Closed>> {
        self.get_mut().leave();
        Poll::Ready(Ok(()))
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.shared.lock().senders += !self.closed as usize;
        Sender {
            shared: self.shared.clone(),
            closed: self.closed,
        }
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.leave();
    }
}

/// The receiving end of a [`channel`]. It is a `Stream`, which ends once every sender is closed and
/// every message has arrived.
pub struct Receiver<T> {
    shared: Arc<Shared<T>>,
    timer: Timer,
}

impl<T> Stream for Receiver<T> {
    type Item = T;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        ready!(ext::poll_budget(cx));
        let Receiver { shared, timer } = self.get_mut();
        let (now, mut state) = (ext::world_time(), shared.lock());
        let window = if shared.options.reordering {
            REORDER_WINDOW
        } else {
            1
        };
        let mut arrived = state
            .queue
            .keys()
            .take_while(|key| key.0 <= now)
            .take(window);
        let overtaken = ext::choose(arrived.clone().count() as u64);
        let Some(&key) = arrived.nth(overtaken as usize) else {
            match state.queue.first_key_value() {
                Some((&(due, _), _)) => _ = timer.poll_until_world_time(cx, due),
                None if state.senders == 0 => return Poll::Ready(None),
                None => {}
            }
            ext::waiting_for("a message", None);
            state.receiving.add(cx.waker());
            return Poll::Pending;
        };
        let (message, sending) = (state.queue.remove(&key), mem::take(&mut state.sending));
        drop(state);
        timer.cancel();
        if overtaken > 0 {
            report(format_args!("gets a message ahead of {overtaken} earlier"));
        }
        ext::trace(
            EventKind::Receive,
            None,
            key.1,
            0,
            format_args!("receives a message"),
        );
        sending.wake();
        Poll::Ready(message)
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        state.receiver_gone = true;
        let (_undelivered, sending) = (mem::take(&mut state.queue), mem::take(&mut state.sending));
        drop(state);
        sending.wake();
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver").finish_non_exhaustive()
    }
}
