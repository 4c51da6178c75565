//! The types of string that edit and Hamming distances measure.

use crate::items::{Item, Store, Strings};
use crate::metric::View;

pub(super) trait Letters: Item + 'static {
    /// The most bytes that a letter takes.
    const MAX_LETTER_BYTES: usize = 1;

    fn letters(&self) -> impl DoubleEndedIterator<Item = char> + Clone;
    fn view(&self) -> View<'_>;

    /// Whether each letter is one byte.
    #[inline(always)]
    fn has_byte_letters(&self) -> bool {
        Self::MAX_LETTER_BYTES == 1 || self.view().as_bytes().is_ascii()
    }

    /// The items, if they lie end to end as text.
    fn as_strings(_: &Self::Store) -> Option<&Strings> {
        None
    }

    /// An item's bytes with any that follow it in memory, and its length, if each letter is one byte.
    #[inline(always)]
    fn byte_letters(items: &Self::Store, id: usize) -> Option<(&[u8], usize)> {
        match Self::as_strings(items) {
            Some(strings) => {
                let (bytes, len) = strings.onward(id);
                (strings.is_ascii() || bytes[..len].is_ascii()).then_some((bytes, len))
            }
            None => Some(items.get(id).view().as_bytes()).map(|bytes| (bytes, bytes.len())),
        }
    }
}

impl Letters for str {
    const MAX_LETTER_BYTES: usize = 4;

    #[inline(always)]
    fn letters(&self) -> impl DoubleEndedIterator<Item = char> + Clone {
        self.chars()
    }

    #[inline(always)]
    fn view(&self) -> View<'_> {
        View::Text(self)
    }

    #[inline(always)]
    fn as_strings(items: &Strings) -> Option<&Strings> {
        Some(items)
    }
}

macro_rules! bytes {
    ($($string:ty),+) => {
        $(impl Letters for $string {
            #[inline(always)]
            fn letters(&self) -> impl DoubleEndedIterator<Item = char> + Clone {
                self.iter().map(|&byte| char::from(byte))
            }

            #[inline(always)]
            fn view(&self) -> View<'_> {
                View::Bytes(self)
            }
        })+
    };
}
bytes!([u8], Vec<u8>);

/// Calls `$implement!` for each type of string. A blanket implementation would hide those types
/// from the docs.
macro_rules! for_each_string {
    ($implement:ident) => {
        $implement!(str);
        $implement!([u8]);
        $implement!(Vec<u8>);
    };
}
pub(super) use for_each_string;
