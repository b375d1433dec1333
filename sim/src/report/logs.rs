//! The user's `tracing` events, stamped with virtual time and task.

use std::fmt::{self, Write as _};

use tracing_core::field::{Field, Visit};
use tracing_core::{Dispatch, Event, LevelFilter, Subscriber, dispatcher, span};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use super::{EventKind, backtrace};
use crate::world::current;

/// A layer that puts `tracing` events into the run's trace, so that a report shows those of the
/// failing seed. It obeys `RUST_LOG`, and keeps `info` and above without it.
///
/// A test that sets no subscriber gets this one. Add it yourself only to a subscriber of your own.
pub fn log_layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    let asked = std::env::var("RUST_LOG")
        .ok()
        .filter(|text| !text.trim().is_empty());
    let targets = asked.and_then(|text| text.replace(' ', "").parse::<Targets>().ok());
    LogLayer.with_filter(targets.unwrap_or_else(|| Targets::new().with_default(LevelFilter::INFO)))
}

pub(crate) fn dispatch() -> Dispatch {
    Dispatch::new(tracing_subscriber::registry().with(log_layer()))
}

struct LogLayer;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for LogLayer {
    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        if current::try_with(|world| world.recorder.wants(EventKind::Log)) != Some(true) {
            return;
        }
        backtrace::outside_the_world(|| {
            let metadata = event.metadata();
            let mut line = Line(format!("{} {}:", metadata.level(), metadata.target()));
            for span in context
                .event_scope(event)
                .into_iter()
                .flat_map(|scope| scope.from_root())
            {
                _ = write!(line.0, " {}:", span.name());
            }
            event.record(&mut line);
            let site = metadata
                .file()
                .zip(metadata.line())
                .map(|(file, line)| format!("{file}:{line}"));
            current::try_with(|world| {
                world.trace_at(
                    EventKind::Log,
                    &site.unwrap_or_default(),
                    0,
                    0,
                    format_args!("{}", line.0),
                )
            });
        });
    }
}

struct Line(String);

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        _ = match field.name() {
            "message" => write!(self.0, " {value:?}"),
            name => write!(self.0, " {name}={value:?}"),
        };
    }
}

/// Bounds the loop below against a subscriber whose current span never changes.
const MAX_SPAN_DEPTH: usize = 64;

/// False when no subscriber is listening, which is usual in a sweep.
#[inline(always)]
pub(crate) fn has_spans() -> bool {
    LevelFilter::current() != LevelFilter::OFF
}

/// Exits the spans of a poll that is about to be suspended, so that other tasks do not run in them.
pub(crate) fn leave_spans() -> Vec<span::Id> {
    dispatcher::get_default(|dispatch| {
        let exit_innermost = || {
            dispatch
                .current_span()
                .id()
                .cloned()
                .inspect(|id| dispatch.exit(id))
        };
        std::iter::from_fn(exit_innermost)
            .take(MAX_SPAN_DEPTH)
            .collect()
    })
}

pub(crate) fn reenter_spans(spans: Vec<span::Id>) {
    dispatcher::get_default(|dispatch| spans.iter().rev().for_each(|id| dispatch.enter(id)));
}
