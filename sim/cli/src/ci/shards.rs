//! Many shards' records as those of one run.

use std::collections::{BTreeMap, BTreeSet};

use dejasim::{Outcome, Shard, Sometimes};
use serde::Deserialize;
use serde_json::json;

use super::Record;

/// No more missing shards than this are named.
const MAX_GAPS: usize = 8;

fn shard(record: &Record) -> Option<Shard> {
    record.field("shard").parse().ok()
}

fn by_test<R: std::borrow::Borrow<Record>>(
    records: impl IntoIterator<Item = R>,
) -> BTreeMap<String, Vec<R>> {
    let mut tests = BTreeMap::<_, Vec<_>>::new();
    for record in records {
        tests
            .entry(record.borrow().title())
            .or_default()
            .push(record);
    }
    tests
}

/// What is missing, in words. A shard that died must not pass for one that found nothing.
pub fn gaps(records: &[Record]) -> Vec<String> {
    let counts: BTreeSet<_> = records.iter().filter_map(shard).map(Shard::count).collect();
    let count = match Vec::from_iter(counts)[..] {
        [] => return Vec::new(),
        [count] => count,
        ref counts => return vec![format!("they come from splits into {counts:?} shards")],
    };
    let tests = by_test(records);
    let has = |records: &[&Record], index| {
        let mut shards = records.iter().filter_map(|record| shard(record));
        shards.any(|shard| shard.index() == index)
    };
    let gap = |index| {
        let lacking = tests.iter().filter(|(_, records)| !has(records, index));
        match Vec::from_iter(lacking.map(|(title, _)| title))[..] {
            [] => None,
            ref all if all.len() == tests.len() => {
                Some(format!("shard {index}/{count} is missing"))
            }
            [title, ..] => Some(format!("shard {index}/{count} has no line for {title:?}")),
        }
    };
    (1..=count).filter_map(gap).take(MAX_GAPS).collect()
}

/// For each test, what one run over all the seeds would have said.
pub fn merge(records: Vec<Record>) -> Vec<Record> {
    let merge_test = |mut records: Vec<Record>| match records.iter().any(|it| shard(it).is_some()) {
        true => vec![join_shards(records)],
        false => {
            records.sort_by_key(|record| record.field("seed").parse::<u64>().ok());
            join_unordered(records)
        }
    };
    by_test(records)
        .into_values()
        .flat_map(merge_test)
        .collect()
}

/// Shards hold consecutive seeds, so the first that fails has the lowest failing seed.
fn join_shards(mut records: Vec<Record>) -> Record {
    let is_passed = |record: &Record| record.outcome == Outcome::Passed;
    records.sort_by_key(|record| (shard(record).map(Shard::index), is_passed(record)));
    records.dedup_by_key(|record| shard(record));
    let stops = |record: &Record| matches!(record.outcome, Outcome::Failed | Outcome::Unsupported);
    let problem = (records.iter().position(stops))
        .or_else(|| records.iter().position(|record| !is_passed(record)));
    records.truncate(problem.map_or(records.len(), |index| index + 1));
    sum(&records)
}

/// Runs that each took seeds of their own, as `fuzz` does: the lowest seed of each cause.
fn join_unordered(mut records: Vec<Record>) -> Vec<Record> {
    if records.iter().all(|it| it.outcome == Outcome::Passed) {
        return vec![sum(&records)];
    }
    let mut causes = BTreeSet::new();
    records.retain(|record| record.outcome != Outcome::Passed && causes.insert(record.cause()));
    records
}

/// The last record, with the seeds of all.
fn sum(records: &[Record]) -> Record {
    let mut total = records.last().expect("a test has a record").clone();
    total.rest.remove("shard");
    if total.rest.get("simulated") != Some(&false.into()) {
        let seeds = records.iter().map(|record| record.seeds_run);
        total.seeds_run = seeds.fold(0, u64::saturating_add);
    }
    if total.outcome == Outcome::Passed && records.len() > 1 {
        total.rest.remove("fingerprint");
    }
    let lists = records
        .iter()
        .filter_map(|it| it.rest.get("fingerprints")?.as_array());
    let fingerprints: Vec<_> = lists.flatten().cloned().collect();
    if !fingerprints.is_empty() {
        total
            .rest
            .insert("fingerprints".into(), fingerprints.into());
    }
    add_coverage(&mut total, records);
    total
}

/// Adds up each `sometimes!`. One that no shard reached fails the test, as it does in one run.
fn add_coverage(total: &mut Record, records: &[Record]) {
    let mut tallies = Vec::new();
    for list in records.iter().filter_map(|it| it.rest.get("sometimes")) {
        let list = Vec::<Sometimes>::deserialize(list).unwrap_or_default();
        list.iter().for_each(|tally| tally.add_to(&mut tallies));
    }
    total.rest.remove("must_reach");
    if !tallies.is_empty() {
        total.rest.insert("sometimes".into(), json!(tallies));
    }
    if total.outcome == Outcome::Passed
        && records.iter().any(|it| it.rest.contains_key("must_reach"))
        && let Some(failure) = Sometimes::judge(&tallies, total.seeds_run)
    {
        total.outcome = Outcome::Failed;
        let (kind, message, site) = (
            json!(failure.kind),
            json!(failure.message),
            json!(failure.site),
        );
        let fields = [("kind", kind), ("message", message), ("site", site)];
        total
            .rest
            .extend(fields.map(|(name, value)| (name.into(), value)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn records(lines: &[(&str, &str, u64, &str)]) -> Vec<Record> {
        let line = |&(shard, outcome, seeds_run, seed): &(&str, &str, u64, &str)| {
            let line = serde_json::json!({
                "package": "p", "target": "t", "test": "a", "kind": "panic", "site": "a.rs:1:1",
                "shard": shard, "outcome": outcome, "seeds_run": seeds_run, "seed": seed,
            });
            serde_json::from_value(line).unwrap()
        };
        lines.iter().map(line).collect()
    }

    #[test]
    fn the_first_failing_shard_wins_even_where_seeds_wrap_around() {
        let merged = merge(records(&[
            ("3/3", "failed", 1, "0"),
            ("1/3", "passed", 5, ""),
            ("1/3", "passed", 5, ""),
            ("2/3", "failed", 2, "18446744073709551612"),
        ]));
        let [only] = &merged[..] else {
            panic!("{merged:?}")
        };
        assert_eq!(
            (only.field("seed"), only.seeds_run),
            ("18446744073709551612", 7)
        );
    }

    #[test]
    fn runs_without_shards_keep_the_lowest_seed_of_a_cause() {
        let merged = merge(records(&[
            ("", "failed", 1, "100"),
            ("", "passed", 5, ""),
            ("", "failed", 2, "99"),
        ]));
        assert_eq!(
            Vec::from_iter(merged.iter().map(|it| it.field("seed"))),
            ["99"]
        );
    }

    #[test]
    fn a_sometimes_fails_only_if_no_shard_reached_it() {
        let merged = |reached: [u64; 2]| {
            let mut shards = records(&[("1/2", "passed", 5, ""), ("2/2", "passed", 5, "")]);
            for (shard, seeds) in shards.iter_mut().zip(reached) {
                let tally = json!([{"label": "retries", "site": "a.rs:1:1", "seeds": seeds}]);
                shard.rest.extend([
                    ("sometimes".into(), tally),
                    ("must_reach".into(), true.into()),
                ]);
            }
            merge(shards).remove(0)
        };
        assert_eq!(merged([2, 0]).outcome, Outcome::Passed);
        assert_eq!(merged([2, 3]).rest["sometimes"][0]["seeds"], 5);
        assert_eq!(merged([0, 0]).outcome, Outcome::Failed);
        assert!(
            merged([0, 0])
                .field("message")
                .contains("never true in 10 runs")
        );
    }

    #[test]
    fn a_missing_shard_and_mixed_splits_are_named() {
        let two_of_three = records(&[("1/3", "passed", 1, ""), ("3/3", "passed", 1, "")]);
        assert_eq!(gaps(&two_of_three), ["shard 2/3 is missing"]);
        let mixed = records(&[("1/1", "passed", 1, ""), ("1/2", "passed", 1, "")]);
        assert_eq!(gaps(&mixed), ["they come from splits into [1, 2] shards"]);
    }
}
