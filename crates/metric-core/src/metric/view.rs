//! An item as text, bits or tokens, for the indexes that look inside it.

/// What [`Metric::view`](crate::Metric::view) exposes of an item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum View<'a> {
    /// No view.
    #[default]
    None,
    /// A string, whose symbols are its characters.
    Text(&'a str),
    /// A string whose symbols are bytes.
    Bytes(&'a [u8]),
    /// A bit string, eight bits to a byte. As a set, it is the positions of its ones.
    Bits(&'a [u8]),
    /// A set of tokens, ascending.
    Tokens(&'a [u64]),
}

impl<'a> View<'a> {
    /// The bytes that it is stored in.
    #[inline]
    pub fn as_bytes(self) -> &'a [u8] {
        match self {
            Self::None => &[],
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) | Self::Bits(bytes) => bytes,
            Self::Tokens(tokens) => bytemuck::cast_slice(tokens),
        }
    }
}

/// A kind of lower bound: a distance between two [`View`]s that never exceeds the metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Law {
    /// The number of positions at which [`View::Bits`] of one length differ.
    BitHamming,
    /// The number of positions at which strings of one length differ.
    LetterHamming,
    /// The minimum number of insertions, deletions and substitutions between strings.
    Levenshtein,
    /// The same, where a transposition of adjacent symbols is one edit too.
    Damerau,
    /// The fraction of the union of two sets that is not in both.
    Jaccard,
}
