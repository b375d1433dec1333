//! Heap addresses are sealed under a global allocator that maps its own memory.
#![cfg(sealed)]

use dejasim::time::{Duration, sleep};
use dejasim::{Isolation, Outcome, Sim};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[test]
fn addresses_are_the_same_alone_and_mid_sweep() {
    let sweep = |sim: Sim| {
        let report = sim.option("fingerprints", true).sweep(|| async {
            let block = vec![0_u8; dejasim::random::range(1..100_000) as usize].leak();
            sleep(Duration::from_nanos(block.as_ptr() as u64)).await;
        });
        let report = report.unwrap();
        assert_eq!(report.outcome, Outcome::Passed, "{report}");
        report.fingerprints
    };
    // Each way of running is a process of its own, so that all start from the same place in the test.
    match std::env::var("OTHER_ALLOCATOR_CHILD") {
        Ok(_) => println!(
            "\n{:?}",
            sweep(Sim::new().seeds(1000).isolation(Isolation::Rewind))
        ),
        Err(_) => {
            let run = |name: &str, value: &str| {
                let mut command = std::process::Command::new(std::env::current_exe().unwrap());
                let output = command
                    .arg("--nocapture")
                    .env("OTHER_ALLOCATOR_CHILD", "1")
                    .env(name, value)
                    .output()
                    .unwrap();
                let stdout = String::from_utf8(output.stdout).unwrap();
                stdout
                    .lines()
                    .find(|line| line.starts_with('['))
                    .unwrap_or_else(|| panic!("{stdout}"))
                    .to_owned()
            };
            let forked = run("DEJASIM_ISOLATION", "fork");
            assert_eq!(run("DEJASIM_WORKERS", "1"), forked);
            assert_eq!(run("DEJASIM_WORKERS", "2"), forked);
            assert!(forked.ends_with(&run("DEJASIM_SEED", "999")[1..]));
        }
    }
}
