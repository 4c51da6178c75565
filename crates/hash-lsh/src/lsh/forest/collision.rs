//! The probability that a table yields an item at the query's current radius.
//!
//! A table yields the items that share a prefix of the query's key, and whose entries differ from
//! the end of that key in only a few bits. The second test reads no extra memory, and rejects far
//! more distant items than near ones.

use crate::lsh::keys::{DepthProbabilities, KEY_BITS, KeyLayout};

pub(super) struct CollisionModel {
    entry_bits: u32,
    /// It never grows, so an entry that it accepts now was accepted in every earlier round too.
    max_mismatches: u32,
    /// The probability that one table yields the item.
    yield_probabilities: DepthProbabilities,
}

impl CollisionModel {
    /// The model for an unbounded radius.
    pub(super) fn new(entry_bits: u32) -> Self {
        Self { entry_bits, max_mismatches: entry_bits, yield_probabilities: [0.0; _] }
    }

    /// The maximum number of bits in which an entry may differ from the query's key.
    pub(super) fn max_mismatches(&self) -> u32 {
        self.max_mismatches
    }

    /// Changes to a radius at which one hash collides with `collision_probability`.
    pub(super) fn update(
        &mut self,
        layout: KeyLayout,
        collision_probability: f64,
        is_binary: bool,
    ) {
        self.yield_probabilities =
            layout.compute_prefix_probabilities(collision_probability, is_binary);
        if !layout.has_independent_bits() {
            return;
        }
        let match_probability = self.yield_probabilities[1];
        let mismatch_probability = 1.0 - match_probability;

        // The median of the binomial distribution of mismatches.
        let mut mass = match_probability.powi(self.entry_bits as i32);
        let mut cumulative_mass = 0.0;
        for mismatch_count in 0..self.max_mismatches {
            cumulative_mass += mass;
            if cumulative_mass >= 0.5 {
                self.max_mismatches = mismatch_count;
                break;
            }
            mass *= f64::from(self.entry_bits - mismatch_count) / f64::from(mismatch_count + 1);
            mass *= mismatch_probability / match_probability;
        }

        // With `suffix_bits` outside the prefix, `pass_probability` is the probability that at most
        // `max_mismatches` of those in the entry differ, and `limit_mass` that exactly so many do.
        let mut limit_mass = mismatch_probability.powi(self.max_mismatches as i32);
        let mut pass_probability = 1.0;
        for suffix_bits in self.max_mismatches + 1..=KEY_BITS {
            if suffix_bits <= self.entry_bits {
                pass_probability -= limit_mass * mismatch_probability;
                limit_mass *= match_probability * f64::from(suffix_bits)
                    / f64::from(suffix_bits - self.max_mismatches);
            }
            self.yield_probabilities[(KEY_BITS - suffix_bits) as usize] *= pass_probability;
        }
    }

    /// The probability that none of `table_count` tables yields the item at this `depth`.
    pub(super) fn compute_miss_probability(&self, table_count: usize, depth: u32) -> f64 {
        (1.0 - self.yield_probabilities[depth as usize]).powi(table_count as i32)
    }
}

#[cfg(test)]
mod tests {
    use metric_core::algorithm::Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::Family;
    use crate::lsh::functions::{GROUP_SIZE, HashInput};

    /// Compares the model, for each layout and depth, with the rate at which random keys are missed.
    fn assert_miss_rate(create_family: impl Fn(u64) -> Family<'static>, distance: f64) {
        const ENTRY_BITS: u32 = 14;
        let rng = &mut Rng::seed_from_u64(1);
        let query = HashInput::Seeded(&[], create_family(0).0);
        for layout in KeyLayout::list_supported(&query).take(5) {
            let mut model = CollisionModel::new(ENTRY_BITS);
            model.update(layout, query.compute_collision_probability(distance), query.is_binary());
            let mut differences = Vec::new();
            for _ in 0..1000 {
                let seeds: Vec<u64> =
                    (0..GROUP_SIZE * layout.hash_count()).map(|_| rng.random()).collect();
                let compute_keys = |item| {
                    layout.compute_keys(
                        &HashInput::Seeded(&seeds, create_family(item).0),
                        0,
                        &mut Vec::new(),
                    )
                };
                differences
                    .extend(compute_keys(0).into_iter().zip(compute_keys(1)).map(|(a, b)| a ^ b));
            }
            for depth in 1..=KEY_BITS {
                let is_missed = |&&bits: &&u32| {
                    let mismatch_count = (bits % (1 << ENTRY_BITS)).count_ones();
                    bits >> (KEY_BITS - depth) != 0 || mismatch_count > model.max_mismatches()
                };
                let rate =
                    differences.iter().filter(is_missed).count() as f64 / differences.len() as f64;
                let expected = model.compute_miss_probability(1, depth);
                assert!(
                    (rate - expected).abs() < 0.02,
                    "{layout:?} at depth {depth}: expected {expected}, got {rate}"
                );
            }
        }
    }

    #[test]
    fn model_predicts_the_miss_rate_of_bit_sampling() {
        for bits in [0b1, 0b1_0110_1001_1011_u64] {
            let create_family = |item: u64| Family::bit_sampling(&(item * bits).to_le_bytes());
            assert_miss_rate(create_family, bits.count_ones().into());
        }
    }

    #[test]
    fn model_predicts_the_miss_rate_of_a_custom_family() {
        // Items 0 and 1 differ in 2 of 20 fields.
        let create_family = |item: u64| {
            let read_field = move |seed: u64| if seed % 20 < 2 { item } else { 0 };
            Family::custom(read_field, |distance| 1.0 - distance / 20.0)
        };
        assert_miss_rate(create_family, 2.0);
    }

    #[test]
    fn model_predicts_the_miss_rate_of_min_hash() {
        assert_miss_rate(|item| Family::min_hash(item..item + 19), 2.0 / 20.0);
        assert_miss_rate(|item| Family::min_hash(item..item + 3), 2.0 / 4.0);
    }
}
