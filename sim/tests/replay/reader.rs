//! The reader, on files that are whole, reformatted and damaged.

use dejasim::FailureKind;
use dejasim::replay::{MAX_FILE_BYTES, ReplayFile};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{Edit, VERSION_1, file_with, race, sim};

fn parse(text: impl AsRef<[u8]>) -> Result<ReplayFile, String> {
    ReplayFile::parse(text.as_ref())
}

fn edited(pointer: &str, value: Value) -> String {
    let mut file: Value = serde_json::from_str(VERSION_1).unwrap();
    *file.pointer_mut(pointer).unwrap() = value;
    file.to_string()
}

#[test]
fn a_version_1_file_is_read() {
    let file = parse(VERSION_1).unwrap();
    assert_eq!(file.failure.kind, FailureKind::Panic);
    assert_eq!(file.versions.dejasim, "0.1.0");
    assert_eq!(file.deviations().unwrap().len(), 1);
}

#[test]
fn each_kind_of_bad_file_has_its_cause_named() {
    let too_long = format!("{VERSION_1}{}", " ".repeat(MAX_FILE_BYTES as usize));
    let utf16 = "\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes);
    let cases: [(Vec<u8>, &str); 10] = [
        (" \r\n".into(), "empty"),
        (VERSION_1[..200].into(), "truncated"),
        (too_long.into(), "the size limit is 4 MiB"),
        (
            r#"{"version": 2, "format": "dejasim-replay", "test": 5}"#.into(),
            "version 2, which is newer",
        ),
        (
            r#"{"name": "a-package", "version": "1.0.0"}"#.into(),
            "not a replay file",
        ),
        ("<html>".into(), "not valid JSON"),
        (utf16.collect(), "not UTF-8"),
        (
            edited("/seed", json!("-1")).into(),
            "unsigned 64-bit number",
        ),
        (edited("/course", json!("1:2")).into(), "turn:task:digest"),
        (
            edited("/test/package", json!("--config=x")).into(),
            "not the name of a package",
        ),
    ];
    for (bytes, cause) in cases {
        let error = ReplayFile::read(&file_with(bytes)).unwrap_err().to_string();
        assert!(
            error.contains(cause) && error.contains("named.json"),
            "{error}"
        );
    }
}

#[cfg(unix)]
#[test]
fn a_file_without_end_is_refused() {
    let error = ReplayFile::read("/dev/zero".as_ref()).unwrap_err();
    assert!(error.to_string().contains("too large"), "{error}");
}

#[test]
fn extreme_numbers_in_a_schedule_do_no_harm() {
    let at = json!({"task": "0", "step": u64::MAX});
    let schedule = json!({
        "choices": [
            {"hold": {"at": at, "until": at, "waited": u64::MAX}},
            {"rush": {"at": at, "task": "0", "turns": u64::MAX}},
            {"draw": {"at": at, "index": u32::MAX, "value": u64::MAX.to_string()}},
        ],
        "tasks": [{"task": "0", "name": "", "file": "main.rs", "rank": u64::MAX / 2}],
    });
    let sim = sim().replay(file_with(edited("/schedule", schedule)));
    let report = sim.sweep(|| race(Edit::None)).unwrap();
    assert!(report.failure().unwrap().message.contains("out of order"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_seed_name_and_message_come_back(seed: u64, name in "\\PC*", message: String) {
        let mut file = parse(VERSION_1).unwrap();
        (file.seed, file.test.name, file.failure.message) = (seed, name, message);
        prop_assert_eq!(parse(file.to_json()), Ok(file));
    }

    #[test]
    fn no_name_makes_a_path(name in "(\\.\\./|/|\\\\|\\PC){0,200}") {
        let mut file = parse(VERSION_1).unwrap();
        file.test.name = name;
        let name = file.file_name();
        let stem = name.strip_suffix(".json").unwrap();
        prop_assert!(name.len() < 100);
        prop_assert!(stem.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)));
    }

    #[test]
    fn every_cut_is_called_one(place: Index) {
        let text = edited("/failure/message", json!("日本語".repeat(50)));
        let cut = &text.as_bytes()[..1 + place.index(text.len() - 1)];
        prop_assert!(parse(cut).unwrap_err().contains("truncated"));
    }

    #[test]
    fn layout_makes_no_difference(mark in "\u{feff}?", ending in "[ \t]*(\r\n|\n|\r)?", sorted: bool) {
        let value: Value = serde_json::from_str(VERSION_1).unwrap();
        let text = if sorted { format!("{value:#}") } else { VERSION_1.into() };
        prop_assert_eq!(parse(mark + &text.replace('\n', &ending)), parse(VERSION_1));
    }

    #[test]
    fn damage_is_refused_or_gives_a_file_that_can_be_written(changes: Vec<(Index, u8)>) {
        let mut bytes = VERSION_1.as_bytes().to_vec();
        for (place, byte) in changes.into_iter().take(2) {
            *place.get_mut(&mut bytes) = byte;
        }
        match parse(bytes) {
            Ok(file) => prop_assert_eq!(parse(file.to_json()), Ok(file)),
            Err(why) => prop_assert!(why.starts_with("it")),
        }
    }
}
