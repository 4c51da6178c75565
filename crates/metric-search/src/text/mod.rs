//! Text normalization and tokenization. Apply the same steps to the items and the queries.

mod fold;

use std::borrow::Cow;
use std::str::FromStr;

use metric_core::items::TokenSet;
use metric_core::{Error, Result};
use serde::{Deserialize, Serialize};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

pub use self::fold::{Folding, fold};

/// The text in Unicode's composed form (NFC), with plain spaces for no-break ones, so that texts
/// that look the same are equal.
///
/// ```
/// # use metric_search::text::composed;
/// assert_eq!(composed("cafe\u{301}\u{a0}noir"), "caf\u{e9} noir");
/// ```
#[doc(alias("nfc", "normalize"))]
#[inline]
pub fn composed(text: &str) -> Cow<'_, str> {
    const NO_BREAK_SPACES: [char; 2] = ['\u{a0}', '\u{202f}'];
    let is_composed = || is_nfc_quick(text.chars()) == IsNormalized::Yes;
    // No character below U+0300 changes, except the no-break space. This test vectorizes.
    let is_latin = |text: &str| text.bytes().fold(true, |is_latin, byte| is_latin & (byte < 0xcc));
    let is_unchanged_latin = || is_latin(text) && !text.contains(NO_BREAK_SPACES[0]);
    if text.is_ascii() || is_unchanged_latin() || is_composed() && !text.contains(NO_BREAK_SPACES) {
        return text.into();
    }
    text.nfc().collect::<String>().replace(NO_BREAK_SPACES, " ").into()
}

/// The text with its words in order, so that "smith john" equals "john smith".
///
/// ```
/// # use metric_search::text::{fold, sort_words};
/// assert_eq!(sort_words(&fold("Smith, John")), "john smith");
/// ```
#[doc(alias = "token sort")]
pub fn sort_words(text: &str) -> String {
    let mut words: Vec<_> = text.split_whitespace().collect();
    words.sort_unstable();
    words.join(" ")
}

/// A way to split a text into a set of tokens, for [`Jaccard`](crate::prelude::Jaccard).
///
/// ```
/// # use metric_search::{prelude::*, text::Tokens};
/// assert_eq!(Tokens::Words.of("to be or  to"), TokenSet::new(["be", "or", "to"]));
/// assert_eq!("2grams".parse::<Tokens>()?.of("née"), TokenSet::new(["né", "ée"]));
/// assert_eq!(Tokens::Trigrams.of("an"), TokenSet::new(["an"]));
/// # Ok::<(), metric_search::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tokens {
    /// The words between white space: `words`.
    #[default]
    Words,
    /// Every run of two characters: `2grams`.
    Bigrams,
    /// Every run of three: `3grams`. A shorter text is its own token.
    Trigrams,
}

impl Tokens {
    /// The set of this text's tokens.
    pub fn of(self, text: &str) -> TokenSet {
        let length = match self {
            Self::Words => return TokenSet::new(text.split_whitespace()),
            Self::Bigrams => 2,
            Self::Trigrams => 3,
        };
        let starts = text.char_indices().map(|(start, _)| start);
        let ends = starts.clone().skip(length).chain([text.len()]);
        TokenSet::new(starts.zip(ends).map(|(start, end)| &text[start..end]))
    }
}

impl FromStr for Tokens {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "words" => Ok(Self::Words),
            "2grams" => Ok(Self::Bigrams),
            "3grams" => Ok(Self::Trigrams),
            _ => Err(Error::parameter("tokens", name, "words, 2grams or 3grams")),
        }
    }
}
