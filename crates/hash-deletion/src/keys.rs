//! The keys of a string: the hashes of its variants if it is short, or else of its pieces.

use std::ops::Range;

use metric_core::algorithm::{Build, Error, Id, Law, Need, Result, ScratchVec, View};

use crate::cuts::Cuts;

/// A hash, whose lowest two bits are the number of symbols that were deleted. The next bit is [`PIECE_FLAG`].
pub(crate) type Key = u64;

/// It is set in the key of a piece, and clear in that of a variant.
pub(crate) const PIECE_FLAG: Key = 4;

const MAX_RADIUS: usize = 64;
/// For each radius, the maximum length of an item that has variants.
const MAX_SHORT_LENGTHS: [usize; 4] = [0, 24, 14, 10];
/// One more than the length of the longest query that can match such an item.
const POSITION_COUNT: usize = 26;
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// A random factor for each position in a variant.
const POSITION_FACTORS: [u64; POSITION_COUNT] = {
    let mut factors = [0; POSITION_COUNT];
    let mut position = 0;
    while position < POSITION_COUNT {
        factors[position] = mix_bits(mix_bits(position as u64 + 1)) | 1;
        position += 1;
    }
    factors
};

#[inline(always)]
const fn mix_bits(hash: u64) -> u64 {
    let hash = (hash ^ hash >> 32).wrapping_mul(MULTIPLIER);
    hash ^ hash >> 29
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
enum EditModel {
    Substitutions,
    Levenshtein,
    Damerau,
}

/// Generates the keys of items and queries.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct KeyScheme {
    pub(crate) radius: usize,
    cuts: Cuts,
    edit_model: EditModel,
}

impl KeyScheme {
    pub(crate) fn new(radius: u32, build: &Build<'_>) -> Result<Self> {
        let edit_model = match build.profile().law {
            Some(Law::LetterHamming) => EditModel::Substitutions,
            Some(Law::Levenshtein) => EditModel::Levenshtein,
            law if law == Some(Law::Damerau) || build.is_empty() => EditModel::Damerau,
            _ => {
                let reason = Need::View("Levenshtein, Damerau and Hamming on strings");
                return Err(Error::Unsupported { index: "deletions", reason });
            }
        };
        let radius = radius as usize;
        if radius > MAX_RADIUS {
            return Err(Error::parameter("radius", radius, format!("at most {MAX_RADIUS} edits")));
        }
        let scheme = Self { radius, cuts: Cuts::default(), edit_model };
        Ok(Self { cuts: Cuts::fit(build, radius + 1, scheme.min_long_length()), ..scheme })
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.radius <= MAX_RADIUS && self.cuts.is_valid(self.radius + 1)
    }

    pub(crate) fn heap_size(&self) -> usize {
        self.cuts.heap_size()
    }

    /// Whether many items are cut into three or more pieces. Most matches of one piece then share
    /// little else, and [signatures](crate::signature::Signature) prune them.
    pub(crate) fn needs_signatures(&self, build: &Build<'_>) -> bool {
        let is_long = |&id: &Id| build.view(id).as_bytes().len() >= self.min_long_length();
        self.radius >= 2 && 4 * build.ids().filter(is_long).count() >= build.len()
    }

    /// Appends the keys under which an item is stored.
    pub(crate) fn push_item_keys(&self, view: View<'_>, keys: &mut Vec<Key>) {
        match decode_non_ascii(view) {
            Some(characters) => self.push_stored_keys(&characters, keys),
            None => self.push_stored_keys(view.as_bytes(), keys),
        }
    }

    /// Appends the keys to look up. Every item within `max_edits` of the query has at least one of them.
    pub(crate) fn push_query_keys(&self, view: View<'_>, max_edits: usize, keys: &mut Vec<Key>) {
        match decode_non_ascii(view) {
            Some(characters) => self.push_lookup_keys(&characters, max_edits, keys),
            None => self.push_lookup_keys(view.as_bytes(), max_edits, keys),
        }
    }

    /// Appends the keys that find every long item within `max_edits`. Returns whether this item is long.
    pub(crate) fn push_piece_keys(
        &self,
        view: View<'_>,
        max_edits: usize,
        keys: &mut Vec<Key>,
    ) -> bool {
        if view.as_bytes().len() + max_edits < self.min_long_length() {
            return false;
        }
        let length = match decode_non_ascii(view) {
            Some(characters) => {
                self.push_substring_keys(&characters, max_edits, keys);
                characters.len()
            }
            None => {
                self.push_substring_keys(view.as_bytes(), max_edits, keys);
                view.as_bytes().len()
            }
        };
        length >= self.min_long_length()
    }

    /// The minimum length of an item that is cut into pieces. A shorter one has variants.
    fn min_long_length(&self) -> usize {
        match MAX_SHORT_LENGTHS.get(self.radius) {
            Some(length) if self.edit_model != EditModel::Substitutions => length + 1,
            _ => 0,
        }
    }

    fn push_stored_keys(&self, item: &[impl Symbol], keys: &mut Vec<Key>) {
        if item.len() < self.min_long_length() {
            return push_variants(item, self.radius, keys);
        }
        let hashes = PrefixHashes::new(item);
        keys.extend((0..=self.radius).map(|piece_index| {
            hashes.compute_key(item.len(), piece_index, self.get_piece(item.len(), piece_index))
        }));
        // Without edits, the only piece is the whole item already.
        if self.radius > 0 {
            keys.push(hashes.compute_key(item.len(), 0, 0..item.len()));
        }
    }

    fn push_lookup_keys(&self, query: &[impl Symbol], max_edits: usize, keys: &mut Vec<Key>) {
        if query.len().saturating_sub(max_edits) < self.min_long_length() {
            push_variants(query, max_edits, keys);
        }
        self.push_substring_keys(query, max_edits, keys);
    }

    /// Appends the key of each substring of the query that could be an unedited piece of a long item.
    #[inline]
    fn push_substring_keys(&self, query: &[impl Symbol], max_edits: usize, keys: &mut Vec<Key>) {
        let max_shift = if self.edit_model == EditModel::Substitutions { 0 } else { max_edits };
        let min_item_length = query.len().saturating_sub(max_shift).max(self.min_long_length());
        let item_lengths = min_item_length..=query.len() + max_shift;
        if item_lengths.is_empty() {
            return;
        }
        let hashes = PrefixHashes::new(query);
        // Many items may share a piece, so a search for duplicates looks up the whole string.
        if max_edits == 0 {
            return keys.push(hashes.compute_key(query.len(), 0, 0..query.len()));
        }
        for item_length in item_lengths {
            let length_difference = query.len() as isize - item_length as isize;
            for piece_index in 0..=max_edits {
                let piece = self.get_piece(item_length, piece_index);
                // PassJoin's multi-match bound: for some i, piece i is unedited and has i edits before
                // it, which limits its shift. With transpositions that count does not hold.
                let (edits_before, edits_after) = match self.edit_model {
                    EditModel::Levenshtein => (piece_index, max_edits - piece_index),
                    _ => (max_shift, max_shift),
                };
                let first_shift =
                    (-(edits_before as isize)).max(length_difference - edits_after as isize);
                let last_shift =
                    (edits_before as isize).min(length_difference + edits_after as isize);
                for shift in first_shift..=last_shift {
                    if let Some(start) = piece.start.checked_add_signed(shift)
                        && start + piece.len() <= query.len()
                        && shift.unsigned_abs() + length_difference.abs_diff(shift) <= max_edits
                    {
                        let substring = start..start + piece.len();
                        keys.push(hashes.compute_key(item_length, piece_index, substring));
                    }
                }
            }
        }
    }

    /// The range of one of an item's pieces. It may be empty, and then matches every query.
    fn get_piece(&self, item_length: usize, piece_index: usize) -> Range<usize> {
        let start = self.cuts.get(item_length, piece_index, self.radius + 1);
        let end = self.cuts.get(item_length, piece_index + 1, self.radius + 1);
        // A gap of one symbol keeps a transposition from changing two pieces.
        let gap = usize::from(self.edit_model == EditModel::Damerau && piece_index < self.radius);
        start..end.saturating_sub(gap).max(start)
    }
}

/// A byte or a character.
trait Symbol: Copy + PartialEq + Into<u64> {
    /// Its value in a hash, which is above 0 so that every symbol counts.
    fn to_nonzero(self) -> u64 {
        self.into() + 1
    }
}

impl Symbol for u8 {}
impl Symbol for char {}

/// The characters of text that is not ASCII. For anything else, each byte is a symbol.
#[inline(always)]
fn decode_non_ascii(view: View<'_>) -> Option<ScratchVec<char>> {
    match view {
        View::Text(text) if !text.is_ascii() => Some(text.chars().collect()),
        _ => None,
    }
}

#[inline(always)]
fn create_variant_key(hash: u64, deletion_count: usize) -> Key {
    mix_bits(hash) & !7 | deletion_count as u64
}

/// [`push_variants`] for at most one deletion. Going backward, each variant differs from the previous
/// in one symbol, so it needs no prefix sums.
#[inline]
fn push_single_deletions(symbols: &[impl Symbol], keys: &mut Vec<Key>) {
    let mut hash = 0_u64;
    for (symbol, factor) in symbols.iter().zip(POSITION_FACTORS.iter()) {
        hash = hash.wrapping_add(factor.wrapping_mul(symbol.to_nonzero()));
    }
    let mut end = keys.len();
    keys.resize(end + symbols.len() + 1, create_variant_key(hash, 0));
    let mut next_value = 0_u64;
    for (symbol, factor) in symbols.iter().zip(POSITION_FACTORS.iter()).rev() {
        let difference = next_value.wrapping_sub(symbol.to_nonzero());
        hash = hash.wrapping_add(factor.wrapping_mul(difference));
        // An equal symbol gives the same variant again.
        end += usize::from(difference != 0);
        keys[end] = create_variant_key(hash, 1);
        next_value = symbol.to_nonzero();
    }
    keys.truncate(end + 1);
}

/// A variant's hash sums a term for each symbol that is kept, by its new position. So with prefix
/// sums for each number of deletions, any variant takes a few additions.
fn push_variants(symbols: &[impl Symbol], max_deletions: usize, keys: &mut Vec<Key>) {
    if max_deletions == 1 {
        return push_single_deletions(symbols, keys);
    }
    let mut prefix_sums = [[0_u64; POSITION_COUNT]; MAX_SHORT_LENGTHS.len()];
    for (deletion_count, sums) in prefix_sums.iter_mut().enumerate().take(max_deletions + 1) {
        for (position, &symbol) in symbols.iter().enumerate().skip(deletion_count) {
            let factor = POSITION_FACTORS[position - deletion_count];
            sums[position + 1] =
                sums[position].wrapping_add(factor.wrapping_mul(symbol.to_nonzero()));
        }
    }
    let length = symbols.len();
    // Adds the symbols from `start` to `end`, which follow `deletion_count` deletions.
    let extend_hash = |hash: u64, deletion_count: usize, start: usize, end: usize| {
        let sums = &prefix_sums[deletion_count];
        hash.wrapping_add(sums[end]).wrapping_sub(sums[start])
    };
    let mut push_key = |hash: u64, deletion_count: usize, suffix_start: usize| {
        let hash = extend_hash(hash, deletion_count, suffix_start, length);
        keys.push(create_variant_key(hash, deletion_count));
    };
    // Deleting any one of a run of equal symbols gives the same variant, so this yields only the first.
    let list_deletions = |start: usize, deletion_count: usize| {
        let end = if deletion_count < max_deletions { length } else { 0 };
        (start..end).filter(move |&index| index == start || symbols[index] != symbols[index - 1])
    };
    push_key(0, 0, 0);
    for first in list_deletions(0, 0) {
        let hash = extend_hash(0, 0, 0, first);
        push_key(hash, 1, first + 1);
        for second in list_deletions(first + 1, 1) {
            let hash = extend_hash(hash, 1, first + 1, second);
            push_key(hash, 2, second + 1);
            for third in list_deletions(second + 1, 2) {
                push_key(extend_hash(hash, 2, second + 1, third), 3, third + 1);
            }
        }
    }
}

/// The polynomial hash of each prefix, from which that of any substring follows.
struct PrefixHashes(ScratchVec<u64>);

impl PrefixHashes {
    fn new(symbols: &[impl Symbol]) -> Self {
        let mut hash = 0_u64;
        let hashes = symbols.iter().map(|&symbol| {
            hash = hash.wrapping_mul(MULTIPLIER).wrapping_add(symbol.to_nonzero());
            hash
        });
        Self(std::iter::once(0).chain(hashes).collect())
    }

    /// The key of `substring`, as piece `piece_index` of an item of `item_length` symbols.
    fn compute_key(&self, item_length: usize, piece_index: usize, substring: Range<usize>) -> Key {
        let power = MULTIPLIER.wrapping_pow(substring.len() as u32);
        let hash = self.0[substring.end].wrapping_sub(self.0[substring.start].wrapping_mul(power));
        mix_bits(mix_bits(hash) ^ (item_length as u64) << 7 ^ piece_index as u64) & !3 | PIECE_FLAG
    }
}
