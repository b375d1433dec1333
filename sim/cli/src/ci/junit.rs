//! Results as JUnit XML: a suite for each target, and a case for each test.

use std::collections::BTreeMap;

use anyhow::Result;
use dejasim::Outcome;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::Record;

pub fn xml(records: &[Record]) -> Result<String> {
    let mut suites = BTreeMap::new();
    for record in records {
        let name = format!("{}::{}", record.package, record.target);
        let mut case = TestCase::new(&record.test, status(record));
        case.set_classname(&name);
        case.time = record.duration;
        case.add_property(("seeds_run", &*record.seeds_run.to_string()));
        for field in ["seed", "replay", "replay_file"] {
            if !record.field(field).is_empty() {
                case.add_property((field, record.field(field)));
            }
        }
        let suite = suites
            .entry(name)
            .or_insert_with_key(|name| TestSuite::new(name));
        suite.add_test_case(case);
    }
    let mut report = Report::new("dejasim");
    report.add_test_suites(suites.into_values());
    Ok(report.to_string()?)
}

fn status(record: &Record) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(match record.outcome {
        Outcome::Passed => return TestCaseStatus::success(),
        Outcome::Failed => NonSuccessKind::Failure,
        Outcome::Unsupported | Outcome::Nondeterministic => NonSuccessKind::Error,
    });
    status
        .set_type(record.field("kind"))
        .set_message(record.field("message").lines().next().unwrap_or(""))
        .set_description(record.details());
    status
}
