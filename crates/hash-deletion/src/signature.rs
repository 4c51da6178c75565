//! A lower bound on the number of edits, from the symbols that two strings contain.

use metric_core::algorithm::View;

/// The number of classes that symbols are folded into, by value.
const CLASS_COUNT: usize = 31;

/// The number of a string's symbols in each class, and then its length. All saturate.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(align(32))]
pub(crate) struct Signature([u8; CLASS_COUNT + 1]);

impl Signature {
    pub(crate) fn new(view: View<'_>) -> Self {
        match view {
            View::Text(text) => Self::count_symbols(text.chars().map(u32::from)),
            _ => Self::count_symbols(view.as_bytes().iter().copied().map(u32::from)),
        }
    }

    fn count_symbols(symbols: impl Iterator<Item = u32>) -> Self {
        let mut counts = [0_u8; CLASS_COUNT + 1];
        let mut length = 0_u8;
        for symbol in symbols {
            let count = &mut counts[(symbol % CLASS_COUNT as u32) as usize];
            *count = count.saturating_add(1);
            length = length.saturating_add(1);
        }
        counts[CLASS_COUNT] = length;
        Self(counts)
    }

    /// Whether the strings may be within `max_edits`. An edit changes at most two of the numbers, by 1.
    #[inline(always)]
    pub(crate) fn may_match(&self, other: &Self, max_edits: usize) -> bool {
        let mut total_change = 0;
        for (&own_count, &other_count) in self.0.iter().zip(&other.0) {
            total_change += (i32::from(own_count) - i32::from(other_count)).unsigned_abs();
        }
        (total_change as usize).div_ceil(2) <= max_edits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn may_match(a: &str, b: &str, max_edits: usize) -> bool {
        Signature::new(View::Text(a)).may_match(&Signature::new(View::Text(b)), max_edits)
    }

    #[test]
    fn bound_is_tight_for_each_kind_of_edit() {
        for (a, b) in [("cat", "cot"), ("cat", "cart"), ("cat", "at"), ("cat", "c猫t")] {
            assert!(may_match(a, b, 1), "{a} {b}");
            assert!(!may_match(a, b, 0), "{a} {b}");
        }
        assert!(may_match("cat", "act", 0));
    }

    #[test]
    fn saturated_counts_do_not_prune_a_match() {
        for length in 250..260 {
            let text = "a".repeat(length);
            assert!(may_match(&text, &format!("{text}a"), 1), "length {length}");
            assert!(may_match(&text, &format!("b{}", &text[1..]), 1), "length {length}");
        }
    }
}
