//! What a replay says of each kind of change to the code.

use dejasim::replay::{ReplayFile, Replayed, Verdict};
use dejasim::{FailureKind, Outcome, Report, Sim};

use crate::{Edit, VERSION_1, file_with, race, sim};

fn record(sim: Sim) -> ReplayFile {
    sim.sweep(|| race(Edit::None)).unwrap().recording.unwrap()
}

fn replay(file: &ReplayFile, edit: Edit) -> (Replayed, Report) {
    let sim = sim().replay(file_with(file.to_json()));
    let report = sim.sweep(move || race(edit)).unwrap();
    (report.replayed.clone().unwrap(), report)
}

#[test]
fn a_shrunk_failure_replays_bit_for_bit_though_logs_were_added() {
    let file = record(sim());
    assert_eq!(file.deviations().unwrap().len(), 1);
    for edit in [Edit::None, Edit::Logs] {
        let (replayed, report) = replay(&file, edit);
        assert_eq!(
            (replayed.verdict, replayed.is_identical),
            (Verdict::Reproduced, true)
        );
        assert_eq!(replayed.explanation.len(), 1);
        assert_eq!(report.run.unwrap().fingerprint, file.fingerprint);
    }
}

#[test]
fn a_failure_that_was_not_shrunk_replays_by_its_seed() {
    let file = record(sim().option("no_shrink", true));
    assert_eq!(file.deviations(), None);
    let (replayed, report) = replay(&file, Edit::None);
    assert_eq!(replayed.verdict, Verdict::Reproduced);
    assert_eq!(report.run.unwrap().fingerprint, file.fingerprint);
}

#[test]
fn the_options_come_from_the_file() {
    let spin = || async {
        for _ in 0..100 {
            dejasim::yield_now().await;
        }
    };
    let file = sim().max_steps(50).sweep(spin).unwrap().recording.unwrap();
    let report = sim().replay(file_with(file.to_json())).sweep(spin).unwrap();
    assert_eq!(report.failure().unwrap().kind, FailureKind::StepLimit);
    assert!(report.replayed.unwrap().is_identical);
}

#[test]
fn a_mere_divergence_is_not_taken_for_a_fix() {
    let (replayed, report) = replay(&record(sim()), Edit::SpawnsFirst);
    assert_eq!(
        (replayed.verdict, report.outcome),
        (Verdict::ReproducedNearby, Outcome::Failed)
    );
    assert!(
        replayed.schedules_tried <= 3,
        "the choice should follow its task"
    );
    assert!(
        report.to_string().contains("left the recording after turn"),
        "{report}"
    );

    let (again, _) = replay(&report.recording.unwrap(), Edit::SpawnsFirst);
    assert!(
        again.is_identical,
        "the new file holds the run that was found"
    );
}

#[test]
fn a_fix_that_keeps_to_the_recording_is_mended() {
    let (replayed, report) = replay(&record(sim()), Edit::SortsBeforeChecking);
    assert_eq!(
        (replayed.verdict, report.outcome),
        (Verdict::Mended, Outcome::Passed)
    );
    assert_eq!(replayed.departure, None);
    assert!(
        report
            .to_string()
            .contains("followed the recording, and now passes")
    );
}

#[test]
fn a_fix_that_leaves_the_recording_is_mended_only_after_a_search() {
    let (replayed, _) = replay(&record(sim()), Edit::AwaitsInTurn);
    assert_eq!(replayed.verdict, Verdict::Mended);
    assert!(replayed.schedules_tried > 1000);
    let departure = replayed.departure.unwrap();
    assert_eq!((departure.shared_turns, departure.recorded_task), (1, 3));
    assert_eq!(departure.event.unwrap().task, 2);
}

#[test]
fn another_failure_is_neither_the_same_nor_a_fix() {
    let (replayed, report) = replay(&record(sim()), Edit::FailsLater);
    assert_eq!(
        (replayed.verdict, report.outcome),
        (Verdict::OtherFailure, Outcome::Failed)
    );
    assert_eq!(report.failure().unwrap().message, "something else is wrong");
}

#[test]
fn a_traced_replay_brings_the_nearest_passing_run() {
    let file = file_with(record(sim()).to_json());
    let report = sim()
        .option("trace", true)
        .replay(file)
        .sweep(|| race(Edit::None));
    let passing = report.unwrap().replayed.unwrap().passing.unwrap();
    assert_eq!((passing.failure, passing.deviations), (None, Vec::new()));
    assert!(!passing.trace.is_empty());
}

#[test]
fn a_version_1_file_still_reproduces() {
    let file = ReplayFile::parse(VERSION_1.as_bytes()).unwrap();
    assert_eq!(replay(&file, Edit::None).0.verdict, Verdict::Reproduced);
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
fn the_limit_on_memory_comes_from_the_file_too() {
    let hoard = || async { drop(std::hint::black_box(Vec::<u8>::with_capacity(100 << 20))) };
    let tight = Sim::new().seeds(1).option("max_memory", "32MB");
    let file = tight.sweep(hoard).unwrap().recording.unwrap();
    let report = Sim::new().replay(file_with(file.to_json())).sweep(hoard);
    let replayed = report.unwrap().replayed.unwrap();
    assert_eq!(replayed.verdict, Verdict::Reproduced);
}
