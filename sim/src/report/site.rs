//! Places in the source, as records and reports spell them.

use std::fmt::Display;
use std::panic::Location;

use crate::world::Site;

/// The spawn site of a test that is its program's whole `main`, and so has no line of its own.
pub(crate) const START_OF_MAIN: Site = Location::caller();

/// `file:line:column`, unless the site only stands for one.
pub(crate) fn spelt(site: Site) -> &'static dyn Display {
    match site == START_OF_MAIN {
        true => &"the start of main",
        false => site,
    }
}

/// Cuts the path of cargo's source cache from a dependency's file.
pub fn short_site(site: &str) -> &str {
    let cached = ["/registry/src/", "/git/checkouts/"]
        .iter()
        .find_map(|cache| site.split_once(cache));
    cached
        .and_then(|(_, rest)| rest.split_once('/'))
        .map_or(site, |(_, rest)| rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_main_is_named_in_words_in_its_failure_and_its_trace() {
        let run = crate::Sim::new().run_seed(0, || async {
            let main = crate::task::Builder::new().site(START_OF_MAIN);
            drop(main.spawn(async { panic!("fails") }));
            std::future::pending::<()>().await
        });
        assert!(run.trace.iter().any(|it| it.site == "the start of main"));
        let task = run.failure.unwrap().task.unwrap();
        assert_eq!(task.spawned_at, "the start of main");
    }
}
