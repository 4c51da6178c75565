//! Where long strings are cut into pieces.
//!
//! Even cuts would make a piece of a shared prefix or suffix, such as that of URLs, which every item has.
//! So the strings of each length are cut where each piece gets an equal fraction of their variation.

use metric_core::algorithm::{Build, View};

/// The greatest length whose cuts are fitted.
const MAX_FITTED_LENGTH: usize = 255;
const MAX_SAMPLE_SIZE: usize = 16_384;
/// The minimum number of sampled strings of one length from which its cuts are fitted.
const MIN_STRING_COUNT: usize = 16;

#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Cuts {
    /// For each length, the start of each piece and then the length. It is empty for even cuts.
    by_length: Vec<Vec<u8>>,
}

impl Cuts {
    /// Fits the cuts of the strings of at least `min_length` symbols.
    pub(crate) fn fit(build: &Build<'_>, piece_count: usize, min_length: usize) -> Self {
        let mut strings_by_length: Vec<Vec<Vec<char>>> = vec![Vec::new(); MAX_FITTED_LENGTH + 1];
        for id in build.sample(&mut build.rng(), MAX_SAMPLE_SIZE.min(build.len() / 4)) {
            let view = build.view(id);
            if view.as_bytes().len() < min_length {
                continue;
            }
            let characters: Vec<char> = match view {
                View::Text(text) => text.chars().take(MAX_FITTED_LENGTH + 1).collect(),
                view => view
                    .as_bytes()
                    .iter()
                    .take(MAX_FITTED_LENGTH + 1)
                    .map(|&byte| byte.into())
                    .collect(),
            };
            if let Some(strings) = strings_by_length.get_mut(characters.len()) {
                strings.push(characters);
            }
        }
        let mut by_length: Vec<_> =
            strings_by_length.iter().map(|strings| fit_length(strings, piece_count)).collect();
        while by_length.pop_if(|cuts| cuts.is_empty()).is_some() {}
        Self { by_length }
    }

    /// The start of a piece of a string of this length, or that length for `index == piece_count`.
    #[inline]
    pub(crate) fn get(&self, length: usize, index: usize, piece_count: usize) -> usize {
        let fitted_cut = self.by_length.get(length).and_then(|cuts| cuts.get(index));
        fitted_cut.map_or_else(|| index * length / piece_count, |&cut| cut.into())
    }

    pub(crate) fn is_valid(&self, piece_count: usize) -> bool {
        let is_partition = |(length, cuts): (usize, &Vec<u8>)| {
            cuts.is_empty()
                || cuts.len() == piece_count + 1
                    && cuts.is_sorted()
                    && cuts[0] == 0
                    && usize::from(cuts[piece_count]) == length
        };
        self.by_length.iter().enumerate().all(is_partition)
    }

    pub(crate) fn heap_size(&self) -> usize {
        self.by_length.iter().map(|cuts| size_of_val(cuts) + cuts.len()).sum()
    }
}

/// The cuts of strings of one length, or none if there are too few or they are all equal.
fn fit_length(strings: &[Vec<char>], piece_count: usize) -> Vec<u8> {
    if strings.len() < MIN_STRING_COUNT {
        return Vec::new();
    }
    let length = strings[0].len();
    // Each position counts the pairs that differ there. Its square discounts a position that only
    // distinguishes a few shared affixes.
    let mut cumulative_weights = vec![0];
    for position in 0..length {
        let mismatch_count =
            strings.windows(2).filter(|pair| pair[0][position] != pair[1][position]).count();
        cumulative_weights.push(cumulative_weights[position] + (mismatch_count as u64).pow(2));
    }
    let total_weight = cumulative_weights[length];
    if total_weight == 0 {
        return Vec::new();
    }
    let find_cut = |index: usize| {
        let target_weight = total_weight * index as u64 / piece_count as u64;
        (0..=length).min_by_key(|&cut| cumulative_weights[cut].abs_diff(target_weight)).unwrap_or(0)
            as u8
    };
    (0..piece_count).map(find_cut).chain([length as u8]).collect()
}
