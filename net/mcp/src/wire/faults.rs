//! Faults, and the frames that they strike.

use crate::{Id, Message, Side};
use futures::channel::oneshot;
use futures::future::{FutureExt, Shared};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{sync::Arc, time::Duration};

/// What a [`Wire`](crate::Wire) does to a frame.
///
/// A byte stream keeps its order, so the frames behind a late one wait for it. Only a late answer
/// on a pipe is overtaken, as that of a slow handler would be.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fault {
    /// Delivers it this much later.
    Delay(Duration),
    /// Keeps it until [`Injected::release`].
    Hold,
    /// Delivers it in two parts, this far apart. The seed picks the place.
    Split(Duration),
    /// Delivers an answer exactly this long after its request was written, to tie with a timeout.
    AtDeadline(Duration),
    /// Reads nothing more from its sender for this long, so that the sender's writes block.
    StopReading(Duration),
    /// Delivers part of it, and breaks the connection.
    CloseMidFrame,
    /// Answers this HTTP request, and every later one of its session, with 404.
    ExpireSession,
    /// Delivers it, and breaks the connection. Over HTTP that cuts its event stream.
    CutStream,
}

/// A message as a selection sees it.
pub(super) struct Candidate<'a> {
    pub message: &'a Message,
    pub from: Side,
    /// For an answer, the method of its request.
    pub answers: Option<&'a str>,
}

type Test = Box<dyn Fn(&Candidate) -> bool + Send>;

/// A selection of frames by their meaning.
pub struct Frames {
    test: Test,
    from: Option<Side>,
    skip: usize,
    take: usize,
}

impl Frames {
    fn new(test: impl Fn(&Candidate) -> bool + Send + 'static) -> Frames {
        Frames {
            test: Box::new(test),
            from: None,
            skip: 0,
            take: usize::MAX,
        }
    }

    /// Every frame that carries a message.
    pub fn all() -> Frames {
        Frames::new(|_| true)
    }

    /// Requests and notifications of this method.
    pub fn method(method: impl Into<String>) -> Frames {
        let method = method.into();
        Frames::new(move |candidate| candidate.message.is(&method))
    }

    /// Answers to requests of this method.
    pub fn answers_to(method: impl Into<String>) -> Frames {
        let method = method.into();
        Frames::new(move |candidate| candidate.answers == Some(&method))
    }

    /// The request with this id, and its answer.
    pub fn id(id: impl Into<Id>) -> Frames {
        let id = Some(id.into());
        Frames::matching(move |message| message.id() == id)
    }

    /// The messages that a function accepts. It must not use the wire.
    pub fn matching(test: impl Fn(&Message) -> bool + Send + 'static) -> Frames {
        Frames::new(move |candidate| test(candidate.message))
    }

    /// Only those that this side sends.
    pub fn from(mut self, side: Side) -> Frames {
        self.from = Some(side);
        self
    }

    /// Only the first of them.
    pub fn once(self) -> Frames {
        self.nth(0)
    }

    /// Only one of them, counted from 0.
    pub fn nth(mut self, index: usize) -> Frames {
        (self.skip, self.take) = (index, 1);
        self
    }
}

/// A fault that is in force. Dropping this leaves it in force.
#[derive(Debug)]
pub struct Injected {
    release: oneshot::Sender<()>,
    strikes: Arc<AtomicUsize>,
}

impl Injected {
    /// Ends the fault, and lets the frames that it holds go on.
    pub fn release(self) {
        _ = self.release.send(());
    }

    /// How many frames it has struck.
    pub fn strikes(&self) -> usize {
        self.strikes.load(Relaxed)
    }
}

/// A fault as it applies to one frame.
#[derive(Clone)]
pub(super) struct Strike {
    pub fault: Fault,
    release: Shared<oneshot::Receiver<()>>,
}

impl Strike {
    pub async fn released(&self) {
        if self.release.clone().await.is_err() {
            std::future::pending().await
        }
    }
}

pub(super) struct FaultRule {
    frames: Frames,
    strike: Strike,
    strikes: Arc<AtomicUsize>,
}

impl FaultRule {
    pub fn new(frames: Frames, fault: Fault) -> (FaultRule, Injected) {
        let (sender, receiver) = oneshot::channel();
        let (release, strikes) = (receiver.shared(), Arc::<AtomicUsize>::default());
        let injected = Injected {
            release: sender,
            strikes: strikes.clone(),
        };
        let rule = FaultRule {
            frames,
            strike: Strike { fault, release },
            strikes,
        };
        (rule, injected)
    }

    /// `in_session` says whether the frame is an HTTP request with a session id.
    pub fn strike(&mut self, candidates: &[Candidate], in_session: bool) -> Option<Strike> {
        let (frames, fault) = (&mut self.frames, self.strike.fault);
        let selected = |candidate: &Candidate| {
            let applies = match fault {
                Fault::AtDeadline(_) => candidate.answers.is_some(),
                Fault::ExpireSession => in_session,
                _ => true,
            };
            applies && frames.from != Some(candidate.from.other()) && (frames.test)(candidate)
        };
        let released = self.strike.release.clone().now_or_never() == Some(Ok(()));
        if released || frames.take == 0 || !candidates.iter().any(selected) {
            return None;
        }
        if frames.skip > 0 {
            frames.skip -= 1;
            return None;
        }
        frames.take -= 1;
        self.strikes.fetch_add(1, Relaxed);
        Some(self.strike.clone())
    }
}
