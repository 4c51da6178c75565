//! The normalization and tokenization of text.

use serde::{Deserialize, Serialize};

use crate::text::{Folding, Tokens};

/// The steps that are applied to text, after it has been [composed](crate::text::composed).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Preprocessing {
    /// Whether white space is removed from both ends of each value, and empty text is null.
    pub trims: bool,
    /// Whether the gap characters of an aligned sequence are kept.
    pub keeps_gaps: bool,
    /// The version of folding, if text is folded.
    pub folding: Option<Folding>,
    /// The tokenization that the user specified. Under a metric on sets, the default is words.
    pub tokens: Option<Tokens>,
}

impl Preprocessing {
    /// Whether every item and query must be text.
    pub(super) fn requires_text(self) -> bool {
        self.folding.is_some() || self.tokens.is_some()
    }
}
