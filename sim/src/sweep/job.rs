//! A test, a batch of work on it, and one run of it.

use std::fmt::Debug;
use std::pin::Pin;
use std::process::ExitCode;
use std::sync::Arc;
use std::task::{Context, Poll};

use serde::{Deserialize, Serialize};

use super::Settings;
use crate::report::hash::mix_bytes;
use crate::report::record::{Recorder, Recording, Sink, Verdict};
use crate::report::{Failure, FailureKind};
use crate::search::{
    Deviation, Lengths, Picker, Rng, Script, ScriptedOrder, Strategy, StrategyName,
};
use crate::world::panics::{self, Teardown};
use crate::world::tasks::{Body, Spawn};
use crate::world::{Chooser, Site, World, current, executor};

/// What a test may return.
pub trait TestResult {
    /// The error's text, if the test failed.
    fn into_error(self) -> Option<String>;
}

impl TestResult for () {
    fn into_error(self) -> Option<String> {
        None
    }
}

impl TestResult for std::convert::Infallible {
    fn into_error(self) -> Option<String> {
        match self {}
    }
}

impl TestResult for ExitCode {
    fn into_error(self) -> Option<String> {
        (self != ExitCode::SUCCESS).then(|| format!("the test returned {self:?}"))
    }
}

impl<T: TestResult, E: Debug> TestResult for Result<T, E> {
    fn into_error(self) -> Option<String> {
        self.map_or_else(|error| Some(format!("{error:?}")), T::into_error)
    }
}

type TestFuture = Pin<Box<dyn Future<Output = Option<String>>>>;
pub(crate) type MakeStrategy = Arc<dyn Fn(&mut Rng) -> Box<dyn Strategy> + Send + Sync>;

/// The parts of a test that are code. A worker process has them because it runs the same code.
#[derive(Clone)]
pub(crate) struct Test {
    /// Keys the test's entropy.
    pub name: String,
    pub site: Site,
    pub body: Arc<dyn Fn() -> TestFuture + Send + Sync>,
    /// Text that the expected panic's message contains.
    pub should_panic: Option<String>,
    pub strategy: Option<MakeStrategy>,
}

impl Test {
    /// Wraps `body` so that it is called inside the test's task, not before.
    pub fn body<F>(
        body: impl Fn() -> F + Send + Sync + 'static,
    ) -> Arc<dyn Fn() -> TestFuture + Send + Sync>
    where
        F: Future<Output: TestResult> + 'static,
    {
        let body = Arc::new(body);
        Arc::new(move || {
            let body = body.clone();
            Box::pin(async move { body().await.into_error() })
        })
    }
}

/// A batch of consecutive seeds. It is plain data, which a worker can hold without allocating.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Job {
    pub first_seed: u64,
    /// The batch ends early at a failure, if `stop_at_failure` is set.
    pub seeds: u64,
    pub stop_at_failure: bool,
    pub settings: Settings,
    pub recording: Recording,
    /// A step whose poll is known not to return, so that a rerun need not wait as long.
    #[cfg_attr(not(sealed), allow(dead_code))]
    pub stuck_step: Option<u64>,
}

impl Job {
    pub fn one(seed: u64, settings: Settings, recording: Recording) -> Job {
        Job {
            first_seed: seed,
            seeds: 1,
            stop_at_failure: true,
            settings,
            recording,
            stuck_step: None,
        }
    }
}

/// The part of a job that has no fixed size.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// Follow these deviations, in place of a strategy. The seed then decides only the entropy.
    pub script: Option<Vec<Deviation>>,
    /// What `urw` learnt from its pilot run.
    pub lengths: Lengths,
}

impl Plan {
    pub fn scripted(script: &[Deviation]) -> Plan {
        Plan {
            script: Some(script.to_vec()),
            ..Plan::default()
        }
    }
}

/// Runs one seed on this thread.
pub(crate) fn run_seed(test: &Test, job: &Job, plan: &Plan, seed: u64, sink: Sink) -> Verdict {
    let mut rng = Rng::new(seed);
    let calm = job.settings.strategy == StrategyName::Fifo;
    let strategy = match (&plan.script, &test.strategy) {
        (Some(script), _) => Picker::Other(Box::new(ScriptedOrder::new(script))),
        (None, Some(make)) if !calm => Picker::Other(make(&mut rng)),
        (None, _) => job.settings.strategy.build(seed, &plan.lengths, &mut rng),
    };
    let temper = job.settings.strategy.temper(&mut rng);
    let chooser = Chooser::new(rng, plan.script.as_deref().map(Script::new), temper);
    let key = mix_bytes(0, test.name.as_bytes());
    let mut world = World::new(
        key,
        seed,
        job.settings,
        strategy,
        chooser,
        Recorder::new(job.recording, sink),
    );
    world.panics.expected = test.should_panic.is_some();
    executor::run(world, || {
        let root = Box::pin(Root {
            future: Some((test.body)()),
            should_panic: test.should_panic.clone(),
        });
        let how = Spawn {
            name: Some("test".into()),
            site: test.site,
            group: None,
            preemptible: false,
            is_job: false,
            on_worker: false,
            layer_state: None,
        };
        current::with("the executor", |world| world.spawn(how, root));
    })
}

/// The test's own task. When it ends, so does the run.
struct Root {
    future: Option<TestFuture>,
    should_panic: Option<String>,
}

impl Root {
    /// Runs user code, and turns its panic into a failure.
    fn guard<T>(work: impl FnOnce() -> T) -> Result<T, Option<Box<Failure>>> {
        panics::catch(work).map_err(|payload| {
            (!payload.is::<Teardown>()).then(|| {
                current::with("the executor", |world| {
                    Box::new(world.describe_panic(&*payload))
                })
            })
        })
    }

    fn judge(&self, world: &mut World, failure: Option<Failure>) {
        world.stop = true;
        let failure = match (&self.should_panic, failure) {
            (Some(expected), failure)
                if failure
                    .as_ref()
                    .is_none_or(|failure| failure.kind == FailureKind::Panic) =>
            {
                let panics: Vec<_> = failure
                    .into_iter()
                    .chain(world.take_unclaimed_panics())
                    .collect();
                (!panics.iter().any(|panic| panic.message.contains(expected))).then(|| match panics
                    .into_iter()
                    .next()
                {
                    Some(panic) => {
                        let message = format!(
                            "the panic's message does not contain {expected:?}: {}",
                            panic.message
                        );
                        Failure {
                            kind: FailureKind::NoPanic,
                            message,
                            ..panic
                        }
                    }
                    None => {
                        Failure::new(FailureKind::NoPanic, "the test should panic, and did not")
                    }
                })
            }
            (_, failure) => failure,
        };
        if let Some(failure) = failure {
            world.fail(failure);
        }
    }
}

impl Body for Root {
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Some(future) = &mut self.future else {
            return Poll::Ready(());
        };
        let failure = match Root::guard(|| future.as_mut().poll(cx)) {
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(error)) => error.map(|error| Failure::new(FailureKind::Error, error)),
            Err(failure) => failure.map(|failure| *failure),
        };
        current::with("the executor", |world| self.judge(world, failure));
        self.cancel();
        Poll::Ready(())
    }

    fn cancel(mut self: Pin<&mut Self>) {
        let future = self.future.take();
        if let Err(Some(failure)) = Root::guard(|| drop(future)) {
            current::with("the executor", |world| world.fail(*failure));
        }
    }
}
