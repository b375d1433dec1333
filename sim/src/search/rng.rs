//! Integer sampling, straight from ChaCha's output, so that no upgrade changes what a seed means.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

use crate::report::hash::mix;

/// The seeded source of a run's choices.
#[derive(Debug)]
pub struct Rng {
    chacha: ChaCha8Rng,
    /// Output not used yet. Most draws are among a handful of tasks, and take 16 bits.
    spare: u64,
    spare_bits: u32,
}

impl Rng {
    pub(crate) fn new(seed: u64) -> Rng {
        Rng::keyed([seed, 0, 0])
    }

    pub(crate) fn for_entropy(seed: u64, test_key: u64) -> Rng {
        Rng::keyed([seed, 1, test_key])
    }

    fn keyed(words: [u64; 3]) -> Rng {
        let mut key = [0; 32];
        for (bytes, word) in key.chunks_exact_mut(8).zip(words) {
            bytes.copy_from_slice(&word.to_le_bytes());
        }
        Rng {
            chacha: ChaCha8Rng::from_seed(key),
            spare: 0,
            spare_bits: 0,
        }
    }

    /// Any 64-bit number.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.chacha.next_u64()
    }

    #[inline(always)]
    pub(super) fn next_u32(&mut self) -> u32 {
        self.chacha.next_u32()
    }

    /// Sixteen random bits, for a quarter of the cost of 64.
    #[inline(always)]
    pub fn next_u16(&mut self) -> u16 {
        self.bits(16) as u16
    }

    /// From 1 to 16 random bits.
    #[inline(always)]
    pub(super) fn bits(&mut self, count: u32) -> u32 {
        if self.spare_bits < count {
            self.refill();
        }
        let bits = self.spare as u32 & ((1 << count) - 1);
        self.spare >>= count;
        self.spare_bits -= count;
        bits
    }

    #[cold]
    #[inline(never)]
    fn refill(&mut self) {
        (self.spare, self.spare_bits) = (self.chacha.next_u64(), 64);
    }

    /// A number less than `bound`, each as likely as any other. A bound of 0 or 1 gives 0.
    #[inline(always)]
    pub fn below(&mut self, bound: u64) -> u64 {
        // Multiply and keep the high part, drawing again in the few cases that would be unfair.
        if bound <= 1 {
            return 0;
        }
        if bound > 1 << 12 {
            return self.below_large(bound);
        }
        loop {
            let product = self.next_u16() as u32 * bound as u32;
            let low = product & 0xffff;
            if low >= bound as u32 || low >= (1 << 16) % bound as u32 {
                return (product >> 16).into();
            }
        }
    }

    fn below_large(&mut self, bound: u64) -> u64 {
        loop {
            let product = self.next_u64() as u128 * bound as u128;
            let low = product as u64;
            if low >= bound || low >= bound.wrapping_neg() % bound {
                return (product >> 64) as u64;
            }
        }
    }

    /// A number up to and including `max`.
    pub fn up_to(&mut self, max: u64) -> u64 {
        match max.checked_add(1) {
            Some(bound) => self.below(bound),
            None => self.next_u64(),
        }
    }

    /// True with the given probability, taken to the nearest part in a billion.
    pub fn chance(&mut self, probability: f64) -> bool {
        self.below(1_000_000_000) < (probability * 1e9).round() as u64
    }

    /// About exponentially distributed, below 2^21. The logarithm is linear between powers of two.
    #[inline]
    pub(crate) fn exponential(&mut self) -> u64 {
        let uniform = self.next_u16() as u64 + 1;
        let whole = uniform.ilog2() as u64;
        ((17 - whole) << 16) - (uniform << 16 >> whole)
    }

    /// Fills `bytes`.
    pub fn fill(&mut self, bytes: &mut [u8]) {
        self.chacha.fill_bytes(bytes);
    }
}

/// A random number that is the same whenever `salt` and `value` are.
#[inline(always)]
pub(super) fn scramble(salt: u64, value: u64) -> u64 {
    mix(mix(salt, value), 0)
}

#[cfg(test)]
mod tests {
    use super::Rng;

    #[test]
    fn small_and_large_bounds_are_sampled_evenly() {
        let mut rng = Rng::new(1);
        for bound in [3, 3000, 30_000, u64::MAX] {
            let mut thirds = [0; 3];
            for _ in 0..9000 {
                thirds[(rng.below(bound) / (bound / 3)) as usize] += 1;
            }
            assert!(
                thirds.iter().all(|count| (2800..3200).contains(count)),
                "{bound}: {thirds:?}"
            );
        }
    }
}
