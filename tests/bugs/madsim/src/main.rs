//! madsim has one strategy. Each seed gets a new thread, as under `#[madsim::test]`.

#[path = "../../peer.rs"]
mod peer;

use madsim::runtime::Runtime;

fn main() {
    peer::main(true, |case, _, first_seed, seeds| {
        (1..=seeds).find(|count| {
            let seed = first_seed + count - 1;
            let run =
                move || Runtime::with_seed_and_config(seed, Default::default()).block_on(case());
            std::thread::spawn(run).join().is_err()
        })
    });
}
