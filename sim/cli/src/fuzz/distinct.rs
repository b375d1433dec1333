//! Counts distinct fingerprints in bounded memory.

use std::collections::BTreeSet;

use dejasim::Fingerprint;

/// Up to this many are counted exactly. Beyond it the estimate is within about 1%.
const KEPT: usize = 16_384;

/// The smallest fingerprints seen. They are spread evenly, so how closely those lie tells how many
/// there are in all.
#[derive(Default)]
pub struct Distinct(BTreeSet<u64>);

impl Distinct {
    pub fn add(&mut self, Fingerprint(value): Fingerprint) {
        if self.is_exact() {
            self.0.insert(value);
        } else if Some(&value) < self.0.last() && self.0.insert(value) {
            self.0.pop_last();
        }
    }

    pub fn is_exact(&self) -> bool {
        self.0.len() < KEPT
    }

    pub fn count(&self) -> u64 {
        match self.0.last() {
            Some(&largest) if !self.is_exact() => {
                ((((KEPT - 1) as u128) << 64) / u128::from(largest)) as u64
            }
            _ => self.0.len() as u64,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    use super::*;

    fn count_twice_over(values: u64) -> u64 {
        let mut distinct = Distinct::default();
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        (0..values)
            .chain(0..values)
            .for_each(|value| distinct.add(Fingerprint(hasher.hash_one(value))));
        distinct.count()
    }

    #[test]
    fn few_are_counted_exactly_and_many_closely() {
        assert_eq!(count_twice_over(1000), 1000);
        assert!(count_twice_over(200_000).abs_diff(200_000) < 6000);
    }
}
