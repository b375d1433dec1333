//! The results of this thread's sweeps. A worker for a later one is given them, so that it takes the
//! same path through the test without sweeping again.

use std::cell::RefCell;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Error;
use super::job::Test;
use crate::isolation;
use crate::world::current;

thread_local! {
    static JOURNAL: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// How many sweeps this thread has finished.
pub(super) fn len() -> usize {
    JOURNAL.with_borrow(Vec::len)
}

/// Their results, as JSON.
pub(super) fn entries() -> Vec<String> {
    JOURNAL.with_borrow(Vec::clone)
}

/// Calls `sweep` in the test's own process. A worker recalls its result, or else serves it.
pub(super) fn once<T: Serialize + DeserializeOwned>(
    test: &Test,
    sweep: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    if current::exists() {
        return Err(Error::Option(
            "a sweep cannot be started inside a simulation".into(),
        ));
    }
    let result = match isolation::serve_or_recall(test, len()) {
        Some(recalled) => serde_json::from_str(&recalled).map_err(|_| {
            Error::Worker("the test took another path in its worker process".into())
        })?,
        None => sweep(),
    };
    let entry = serde_json::to_string(&result).expect("results are plain data");
    JOURNAL.with_borrow_mut(|journal| journal.push(entry));
    result
}
