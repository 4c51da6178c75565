//! How the values of several hash functions make a key.

use metric_core::algorithm::{Result, Rng};

use super::functions::{GROUP_SIZE, HashFunctions, HashInput, ItemSource, mix_bits};

pub(super) const KEY_BITS: u32 = 28;

/// A probability for each length of prefix.
pub(super) type DepthProbabilities = [f64; KEY_BITS as usize + 1];

/// One key for each table of a group.
pub(super) type GroupKeys = [u32; GROUP_SIZE];

/// The layout of a key whose prefixes are keys too: a row of symbols, each the exclusive or of the
/// low `symbol_bits` of several hashes. So a key can hold many hashes that seldom differ.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct KeyLayout {
    symbol_bits: u32,
    hashes_per_symbol: u32,
}

impl KeyLayout {
    /// The layouts for the family of `input`, by ascending number of hashes.
    pub(super) fn list_supported(input: &HashInput<'_>) -> impl Iterator<Item = Self> + use<> {
        let widths: &[u32] = if input.is_binary() { &[] } else { &[6, 4, 2] };
        let hash_counts: &[u32] =
            if input.is_projection() { &[1, 2, 4] } else { &[1, 2, 4, 8, 16, 32] };
        let wide_layouts =
            widths.iter().map(|&symbol_bits| Self { symbol_bits, hashes_per_symbol: 1 });
        wide_layouts.chain(
            hash_counts.iter().map(|&hashes_per_symbol| Self { symbol_bits: 1, hashes_per_symbol }),
        )
    }

    /// The layout whose number of hashes is nearest to `hash_count`, if that is given. Otherwise the one
    /// with the fewest hashes that leaves a typical item in a bucket of at most a few dozen. If
    /// none does, as among duplicates, the one with the fewest that does nearly as well as the best.
    pub(super) fn select(
        functions: &mut HashFunctions,
        source: &ItemSource<'_>,
        rng: &mut Rng,
        hash_count: Option<usize>,
    ) -> Result<Self> {
        let mut layouts: Vec<Self> =
            Self::list_supported(&functions.prepare_item(source, 0)).collect();
        if let Some(hash_count) = hash_count {
            layouts.sort_by_key(|layout| layout.hash_count().abs_diff(hash_count));
            return Ok(layouts[0]);
        }
        let sample = source.build.sample(rng, (source.build.len() / 16).max(16));
        let mut collision_rates = Vec::new();
        for &layout in &layouts {
            functions.draw(rng, GROUP_SIZE * layout.hash_count());
            let keys = source.build.map("trying keys", sample.len(), |index| {
                Ok(layout.compute_keys(
                    &functions.prepare_item(source, sample[index]),
                    0,
                    &mut Vec::new(),
                ))
            })?;
            match compute_collision_rate(&keys) {
                ..=0.5 => return Ok(layout),
                rate => collision_rates.push(rate),
            }
        }
        let min_rate = collision_rates.iter().copied().fold(1.0, f64::min);
        Ok(layouts[collision_rates.iter().take_while(|&&rate| rate > min_rate + 0.1).count()])
    }

    pub(super) fn is_valid(self) -> bool {
        (1..=6).contains(&self.symbol_bits) && (1..=32).contains(&self.hashes_per_symbol)
    }

    /// The number of hashes in a key.
    pub(super) fn hash_count(self) -> usize {
        (KEY_BITS.div_ceil(self.symbol_bits) * self.hashes_per_symbol) as usize
    }

    /// The keys for one group of tables. It overwrites `buffer`.
    pub(super) fn compute_keys(
        self,
        input: &HashInput<'_>,
        group_index: usize,
        buffer: &mut Vec<u32>,
    ) -> GroupKeys {
        let mut keys = [0; GROUP_SIZE];
        let mask = (1 << self.symbol_bits) - 1;
        let hashes = compute_hashes(input, group_index, self.hash_count(), buffer);
        for symbol in hashes.chunks_exact(self.hashes_per_symbol as usize) {
            keys.iter_mut().for_each(|key| *key <<= self.symbol_bits);
            for values in symbol {
                keys.iter_mut().zip(values).for_each(|(key, value)| *key ^= value & mask);
            }
        }
        let excess_bits = KEY_BITS.next_multiple_of(self.symbol_bits) - KEY_BITS;
        keys.map(|key| key >> excess_bits)
    }

    /// Whether the bits of a key come from different hashes, and so match independently.
    pub(super) fn has_independent_bits(self) -> bool {
        self.symbol_bits == 1
    }

    /// For each depth, the probability that two keys share that many leading bits, if one hash
    /// collides with `collision_probability`.
    pub(super) fn compute_prefix_probabilities(
        self,
        collision_probability: f64,
        is_binary: bool,
    ) -> DepthProbabilities {
        let exponent = self.hashes_per_symbol as i32;
        // Two symbols are equal with this probability, and otherwise independent.
        let equal_probability = match 2.0 * collision_probability - 1.0 {
            _ if !is_binary => collision_probability.powi(exponent),
            bias if bias < 0.0 => 2.0 * collision_probability.powi(exponent) - 1.0,
            bias => bias.powi(exponent),
        };
        let mut probabilities = [1.0; _];
        // That the earlier symbols match, and that the bits so far of an independent symbol do.
        let mut prefix_probability = 1.0;
        let mut independent_probability = 1.0 - equal_probability;
        let mut bit_count = 0;
        for probability in &mut probabilities[1..] {
            independent_probability /= 2.0;
            bit_count += 1;
            *probability = prefix_probability * (equal_probability + independent_probability);
            if bit_count == self.symbol_bits {
                prefix_probability = *probability;
                independent_probability = 1.0 - equal_probability;
                bit_count = 0;
            }
        }
        probabilities
    }
}

/// The keys of the classic form, which has any `hash_count` and does not use prefixes.
pub(super) fn compute_classic_keys(
    input: &HashInput<'_>,
    group_index: usize,
    hash_count: usize,
    buffer: &mut Vec<u32>,
) -> GroupKeys {
    let mut keys = [0; GROUP_SIZE];
    for values in compute_hashes(input, group_index, hash_count, buffer) {
        keys.iter_mut()
            .zip(values)
            .for_each(|(key, &value)| *key = mix_bits(*key ^ u64::from(value)));
    }
    keys.map(|key| (key >> (64 - KEY_BITS)) as u32)
}

fn compute_hashes<'b>(
    input: &HashInput<'_>,
    group_index: usize,
    hash_count: usize,
    buffer: &'b mut Vec<u32>,
) -> &'b [[u32; GROUP_SIZE]] {
    buffer.resize(GROUP_SIZE * hash_count, 0);
    input.compute_hashes(group_index, buffer);
    buffer.as_chunks().0
}

/// The fraction of these keys that another item has too, in the same table.
fn compute_collision_rate(keys: &[GroupKeys]) -> f64 {
    let count_colliding = |lane: usize| -> usize {
        let mut keys: Vec<u32> = keys.iter().map(|keys| keys[lane]).collect();
        keys.sort_unstable();
        keys.chunk_by(u32::eq).map(<[u32]>::len).filter(|&count| count > 1).sum()
    };
    (0..GROUP_SIZE).map(count_colliding).sum::<usize>() as f64 / (GROUP_SIZE * keys.len()) as f64
}
