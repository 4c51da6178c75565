//! Folding: the removal of case, diacritics and punctuation.

use caseless::Caseless;
use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory, Script};
use icu_properties::{CodePointMapData, CodePointSetData};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::composed;

/// Normalizes text for matching: no case, diacritics or punctuation, and one space between words.
///
/// It applies Unicode's compatibility decomposition and case folding, and removes default-ignorable
/// characters, as NFKC_Casefold does. Apostrophes and full stops are removed too. Other punctuation
/// and symbols become spaces, so "C++" equals "C#". The optional vowel marks of Arabic and Hebrew
/// are removed, but marks that spelling requires, as in Hindi and Japanese, are kept. Text that
/// would become empty is only [composed].
///
/// ```
/// # use metric_search::text::fold;
/// assert_eq!(fold(" O'Brien & Søn™, A.Ş. "), "obrien son as");
/// assert_eq!(fold("STRAẞE-Nord"), fold("Strasse nord"));
/// assert_eq!(fold("ガス हिंदी"), "ガス हिंदी");
/// assert_eq!(fold("???"), "???");
/// ```
pub fn fold(text: &str) -> String {
    Folding::CURRENT.apply(text)
}

/// A version of [`fold`]. Queries must be folded by the version that folded the items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Folding {
    /// The version of older saved indexes. It treats invisible characters as spaces, keeps Arabic and
    /// Hebrew vowel marks, expands ™ to "tm", and may return empty text.
    V1,
    /// The version that [`fold`] describes.
    V2,
}

impl Folding {
    /// The version that [`fold`] applies.
    pub const CURRENT: Self = Self::V2;

    /// Folds `text`.
    pub fn apply(self, text: &str) -> String {
        let folded = match self {
            _ if text.is_ascii() => {
                let characters = text.chars().map(|character| character.to_ascii_lowercase());
                join_words(characters.filter(|&character| character != '`' || self == Self::V1))
            }
            Self::V1 => join_words(text.nfkd().default_case_fold()).nfc().collect(),
            Self::V2 => {
                // Decomposition would turn ´ into a space and an accent, and ™ into letters.
                let characters = text.chars().filter(|&character| !is_apostrophe(character));
                let characters = characters.map(replace_trademark).nfkd().default_case_fold();
                let characters = characters.nfkd().filter(|&character| !is_ignorable(character));
                join_words(characters).nfc().collect()
            }
        };
        if folded.is_empty() && self != Self::V1 { composed(text).into() } else { folded }
    }
}

/// Keeps the letters, digits and marks of decomposed, case-folded text, with one space between words.
fn join_words(characters: impl Iterator<Item = char>) -> String {
    let mut folded = String::with_capacity(characters.size_hint().1.unwrap_or(0));
    for character in characters {
        match character {
            '\u{300}'..='\u{36f}' | '\'' | '’' | 'ʼ' | '.' | '\u{ad}' => {}
            // These letters have no decomposition.
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' | 'ð' => folded.push('d'),
            'ħ' => folded.push('h'),
            'ı' => folded.push('i'),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            _ if character.is_alphanumeric() || is_combining_mark(character) => {
                folded.push(character);
            }
            _ if folded.is_empty() || folded.ends_with(' ') => {}
            _ => folded.push(' '),
        }
    }
    folded.truncate(folded.trim_end().len());
    folded
}

/// Whether a character is commonly typed for an apostrophe: a single quotation mark, a spacing
/// accent, a prime, a geresh, or a modifier letter such as the ʻokina.
fn is_apostrophe(character: char) -> bool {
    matches!(character, '`' | '｀' | '´' | '΄' | '᾽' | '᾿' | '‘' | '‛' | '′' | '‵' | '׳' | 'ꞌ')
        || matches!(character, '\u{2b9}' | '\u{2bb}'..='\u{2bf}' | 'ˈ' | 'ˊ' | 'ˋ')
}

/// Replaces the trademark signs that decompose to letters with a space, which ® becomes too.
fn replace_trademark(character: char) -> char {
    if matches!(character, '™' | '℠' | '🅪' | '🅫' | '🅬') { ' ' } else { character }
}

/// Whether a decomposed character is invisible, or is a mark that ordinary spelling omits.
fn is_ignorable(character: char) -> bool {
    const TATWEEL: char = '\u{640}';
    const KANA_VOICING_MARKS: [char; 2] = ['\u{3099}', '\u{309a}'];
    if character.is_ascii() || KANA_VOICING_MARKS.contains(&character) {
        return false;
    }
    let is_optional_mark = matches!(
        CodePointMapData::<GeneralCategory>::new().get(character),
        GeneralCategory::NonspacingMark | GeneralCategory::EnclosingMark
    ) && matches!(
        CodePointMapData::<Script>::new().get(character),
        Script::Inherited | Script::Arabic | Script::Hebrew | Script::Syriac | Script::Cyrillic
    );
    is_optional_mark
        || character == TATWEEL
        || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(character)
}
