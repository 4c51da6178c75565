use std::collections::TryReserveError;

use super::{Item, Push, Store};

/// Strings, stored contiguously in one buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strings {
    text: String,
    /// The start offset of each string, followed by the end offset of the last.
    offsets: Vec<usize>,
    is_ascii: bool,
}

impl Strings {
    /// The strings, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|id| self.get(id))
    }

    /// The strings that are these ranges of `text`. `offsets` holds the start of each, and then the
    /// end of the last. Returns `None` unless they divide the whole text at character boundaries.
    pub fn from_parts(text: String, offsets: Vec<usize>) -> Option<Self> {
        let is_ascii = text.is_ascii();
        let is_valid = offsets.first() == Some(&0)
            && offsets.last() == Some(&text.len())
            && offsets.is_sorted()
            && (is_ascii || offsets.iter().all(|&offset| text.is_char_boundary(offset)));
        is_valid.then_some(Self { text, offsets, is_ascii })
    }

    /// Appends copies of all the strings in `other`.
    pub fn append(&mut self, other: &Self) {
        let offset = self.text.len();
        self.text.push_str(&other.text);
        self.offsets.extend(other.offsets[1..].iter().map(|start| offset + start));
        self.is_ascii &= other.is_ascii;
    }

    /// The concatenation of the strings.
    pub fn as_flat(&self) -> &str {
        &self.text
    }

    /// The total length of the strings, in bytes.
    pub fn byte_len(&self) -> usize {
        self.text.len()
    }

    /// Reserves capacity for `count` more strings of `byte_len` bytes in total.
    pub fn try_reserve(&mut self, count: usize, byte_len: usize) -> Result<(), TryReserveError> {
        self.offsets.try_reserve(count)?;
        self.text.try_reserve(byte_len)
    }

    /// Whether every string is ASCII.
    #[inline(always)]
    pub(crate) fn is_ascii(&self) -> bool {
        self.is_ascii
    }

    /// The buffer from the start of string `id` onward, and that string's length in bytes.
    /// A kernel can load a whole vector from it, whatever the length.
    #[inline(always)]
    pub(crate) fn onward(&self, id: usize) -> (&[u8], usize) {
        let start = self.offsets[id];
        let end = self.offsets[id + 1];
        (&self.text.as_bytes()[start..], end - start)
    }
}

impl Default for Strings {
    fn default() -> Self {
        Self { text: String::new(), offsets: vec![0], is_ascii: true }
    }
}

impl<S: AsRef<str>> FromIterator<S> for Strings {
    fn from_iter<I: IntoIterator<Item = S>>(items: I) -> Self {
        let mut strings = Self::default();
        items.into_iter().for_each(|item| strings.push(item.as_ref()));
        strings
    }
}

impl Item for str {
    type Store = Strings;
}

impl Store<str> for Strings {
    #[inline]
    fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline(always)]
    fn get(&self, id: usize) -> &str {
        &self.text[self.offsets[id]..self.offsets[id + 1]]
    }

    #[inline(always)]
    fn prefetch(&self, id: usize) {
        prefetch_index::prefetch_index(self.text.as_bytes(), self.offsets[id]);
    }
}

impl Push<str> for Strings {
    #[inline]
    fn push(&mut self, item: &str) {
        self.text.push_str(item);
        self.is_ascii &= item.is_ascii();
        self.offsets.push(self.text.len());
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Strings {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Strings {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        /// Borrowed where the format allows: a JSON string with an escape cannot be.
        #[derive(serde::Deserialize)]
        #[serde(transparent)]
        struct Text<'a>(#[serde(borrow)] std::borrow::Cow<'a, str>);

        Ok(Vec::<Text>::deserialize(deserializer)?.into_iter().map(|text| text.0).collect())
    }
}
