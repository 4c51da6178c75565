//! Input errors, with remedies that each front end spells in its own syntax.

use std::collections::TryReserveError;
use std::fmt::Write;

use super::ItemType;

/// A result whose error is an [`InputError`].
pub type Result<T, E = InputError> = std::result::Result<T, E>;

/// Why a table could not be converted, indexed or searched.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    /// The table or the options are invalid or ambiguous.
    #[error("{message}")]
    Invalid {
        /// The cause, with the row and the column where they are known. The name of an option
        /// is in backticks.
        message: String,
        /// The settings that would resolve the error. There are several if the input is ambiguous.
        remedies: Vec<Remedy>,
    },
    /// The items do not fit in memory.
    #[error("the items do not fit in memory")]
    OutOfMemory(#[from] TryReserveError),
    /// The index or the metric failed.
    #[error(transparent)]
    Index(#[from] metric_core::Error),
}

/// One way to resolve an [`InputError`].
#[derive(Clone, Debug, PartialEq)]
pub struct Remedy {
    /// The settings to pass together.
    pub settings: Vec<Setting>,
    /// Their effect, as a phrase that can follow "to".
    pub effect: String,
}

/// A value for one of the [`InputOptions`](super::InputOptions).
#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    /// `columns`, as the index and the name of each column.
    Columns(Vec<(usize, String)>),
    /// `query_columns`, likewise.
    QueryColumns(Vec<(usize, String)>),
    /// `metric`.
    Metric(&'static str),
    /// `item_type`.
    ItemType(ItemType),
    /// `skip_invalid`.
    SkipInvalid,
}

impl InputError {
    /// An error with no remedy.
    pub fn new(message: impl Into<String>) -> Self {
        Self::with_remedies(message, Vec::new())
    }

    pub(super) fn with_remedies(message: impl Into<String>, remedies: Vec<Remedy>) -> Self {
        Self::Invalid { message: message.into(), remedies }
    }

    /// The error for a row that could be skipped.
    pub(super) fn invalid_row(message: String) -> Self {
        let remedy =
            Remedy { settings: vec![Setting::SkipInvalid], effect: "skip such rows".into() };
        Self::with_remedies(message, vec![remedy])
    }

    /// The error for input that has one valid interpretation for each remedy.
    pub(super) fn ambiguous(remedies: Vec<Remedy>) -> Self {
        Self::with_remedies("the input can be read in more than one way", remedies)
    }

    /// The message and the remedies. `format_settings` spells the settings of one remedy.
    pub fn describe(&self, format_settings: impl Fn(&[Setting]) -> String) -> String {
        let Self::Invalid { message, remedies } = self else { return self.to_string() };
        let choices: Vec<(String, String)> = remedies
            .iter()
            .map(|remedy| (format_settings(&remedy.settings), remedy.effect.clone()))
            .collect();
        Self::format_choices(message, &choices)
    }

    /// Formats a message and its choices, each of which is some settings and their effect.
    pub fn format_choices(message: &str, choices: &[(String, String)]) -> String {
        const MAX_LISTED_CHOICES: usize = 24;
        match choices {
            [] => message.into(),
            [(settings, effect)] => format!("{message}; pass {settings} to {effect}"),
            _ => {
                let choices = &choices[..choices.len().min(MAX_LISTED_CHOICES)];
                let width = choices.iter().map(|choice| choice.0.len()).max().unwrap_or(0).min(80);
                let mut text = format!("{message}; add one of these:");
                for (settings, effect) in choices {
                    let _ = write!(text, "\n  {settings:width$}   {effect}");
                }
                text
            }
        }
    }
}

/// The start of `text` in quotes, for a message.
pub fn quote(text: &str) -> String {
    const MAX_CHARACTERS: usize = 40;
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Returns an [`InputError`] with a formatted message unless the condition holds.
macro_rules! ensure_input {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::input::InputError::new(format!($($message)+)));
        }
    };
}
pub(super) use ensure_input;
