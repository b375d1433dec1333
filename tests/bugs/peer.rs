//! What the two peers' programs share: the cases, and the command line that the benchmark uses.
//!
//! With no arguments a peer lists the cases that it can run. With `CASE STRATEGY FIRST_SEED SEEDS`
//! it prints how many seeds it took to fail, or nothing if none did.

use std::pin::Pin;

pub type Case = fn() -> Pin<Box<dyn Future<Output = ()> + Send>>;

macro_rules! catalogue {
    ($($(#[$timed:ident])? $name:ident = $case:expr;)*) => {
        /// Each case's name, whether it needs a clock, and its planted form.
        const CASES: &[(&str, bool, Case)] = &[$(
            (stringify!($name), !stringify!($($timed)?).is_empty(), || Box::pin($case(false)))
        ),*];
    };
}

include!("cases/src/catalogue.rs");

pub fn main(has_clock: bool, search: fn(Case, &str, u64, u64) -> Option<u64>) {
    let mut cases = CASES.iter().filter(|&&(_, timed, _)| has_clock || !timed);
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [name, strategy, first_seed, seeds] = &arguments[..] else {
        return cases.for_each(|(name, ..)| println!("{name}"));
    };
    let &(.., case) = cases
        .find(|(known, ..)| known == name)
        .expect("no such case");
    let number = |text: &str| text.parse().expect("expected a number");
    if let Some(seeds) = search(case, strategy, number(first_seed), number(seeds)) {
        println!("{seeds}");
    }
}
