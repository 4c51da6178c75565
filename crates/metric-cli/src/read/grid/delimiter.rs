//! The choice of a delimiter.

use std::fmt;
use std::io::Cursor;
use std::str::FromStr;

use anyhow::Result;
use csv_nose::{Quote, Sniffer};
use metric_search::input::{ExpectedContent, ValueClass, classify_values, parse_number};

use super::delimited::RecordSplitter;
use super::{Record, SampleRecord, read_sample};
use crate::errors::create_ambiguity_error;
use crate::read::text::TextReader;

/// The ASCII character between fields. Consecutive spaces count as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delimiter(u8);

/// The delimiter that a file's extension implies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::read) enum DelimiterHint {
    Comma,
    Tab,
    /// Any delimiter is possible, including spaces.
    Unknown,
}

impl Delimiter {
    pub(super) const COMMA: Self = Self(b',');
    pub(super) const SEMICOLON: Self = Self(b';');
    pub(super) const SPACE: Self = Self(b' ');
    pub(super) const TAB: Self = Self(b'\t');
    /// Each line is one field.
    const NONE: Self = Self(b'\n');
    const DETECTABLE: [Self; 4] = [Self::TAB, Self::SEMICOLON, Self(b'|'), Self::COMMA];

    pub(super) fn byte(self) -> u8 {
        self.0
    }
}

impl FromStr for Delimiter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.as_bytes() {
            b"tab" | b"\\t" => Ok(Self::TAB),
            b"space" => Ok(Self::SPACE),
            b"none" => Ok(Self::NONE),
            &[byte] if !b"\"\r\n".contains(&byte) => Ok(Self(byte)),
            _ => Err("expected one ASCII character other than a quote, or tab, space or none"),
        }
    }
}

/// The delimiter as an argument in a shell.
impl fmt::Display for Delimiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::TAB => f.write_str("tab"),
            Self::SPACE => f.write_str("space"),
            Self(byte) => write!(f, "'{}'", char::from(byte)),
        }
    }
}

impl DelimiterHint {
    pub(super) fn default_delimiter(self) -> Delimiter {
        match self {
            Self::Comma => Delimiter::COMMA,
            Self::Tab => Delimiter::TAB,
            Self::Unknown => Delimiter::SPACE,
        }
    }
}

/// The delimiter of a text that starts with `head`. If several split most of its rows, a sniffer chooses.
pub(super) fn detect_delimiter(head: &str, hint: DelimiterHint) -> Result<Delimiter> {
    // Word vectors start with their count and dimension, and a word may be any delimiter.
    let is_integer = |word: &str| word.trim().parse::<usize>().is_ok();
    let first_words = head.lines().next().and_then(|line| line.split_once(' '));
    if hint == DelimiterHint::Unknown
        && first_words.is_some_and(|(a, b)| is_integer(a) && is_integer(b))
    {
        return Ok(Delimiter::SPACE);
    }
    let head = mask_non_delimiters(head, hint);
    let mut candidates = Vec::new();
    let mut uniform_candidates = Vec::new();
    for delimiter in
        Delimiter::DETECTABLE.into_iter().filter(|delimiter| head.contains(char::from(delimiter.0)))
    {
        let records = split_records(&head, delimiter, Some(false));
        // The first half may be titles.
        let later_records = &records[records.len() / 2..];
        let split_count = later_records.iter().filter(|record| record.field_count() > 1).count();
        if 2 * split_count > later_records.len() {
            candidates.push(delimiter);
            if records.iter().all(|record| record.field_count() == records[0].field_count()) {
                uniform_candidates.push(delimiter);
            }
        }
    }
    match candidates[..] {
        [] => return Ok(hint.default_delimiter()),
        [Delimiter::TAB, ..] if hint == DelimiterHint::Tab => return Ok(Delimiter::TAB),
        // A column of text in a TSV file may have commas in every row.
        _ if hint == DelimiterHint::Tab
            && !candidates.iter().any(|&delimiter| {
                has_numeric_column(&split_records(&head, delimiter, Some(false)))
            }) =>
        {
            return Ok(Delimiter::TAB);
        }
        [delimiter] => return Ok(delimiter),
        _ => {}
    }
    let sniffed = Sniffer::new().quote(Quote::None).sniff_bytes(head.as_bytes());
    match sniffed.map(|metadata| Delimiter(metadata.dialect.delimiter)) {
        Ok(delimiter)
            if candidates.contains(&delimiter)
                && uniform_candidates.iter().all(|&other| other == delimiter) =>
        {
            Ok(delimiter)
        }
        _ => {
            let create_choice = |delimiter| {
                (format!("--delimiter {delimiter}"), format!("split fields at {delimiter}"))
            };
            let choices: Vec<_> = candidates.into_iter().map(create_choice).collect();
            Err(create_ambiguity_error("the delimiter is ambiguous", &choices))
        }
    }
}

/// Hides what a sniffer would mistake for delimiters: quoted text, decimal commas, and the other
/// characters that it tries.
fn mask_non_delimiters(head: &str, hint: DelimiterHint) -> String {
    let has_balanced_quotes = head.matches('"').count().is_multiple_of(2);
    let is_unquoted = |index: &usize| index.is_multiple_of(2) || !has_balanced_quotes;
    let parts = head
        .split('"')
        .enumerate()
        .map(|(index, part)| if is_unquoted(&index) { part } else { "x" });
    let unquoted: String = parts.collect();

    let has_decimal_comma = |field: &str| {
        field.contains(',')
            && field.trim().ends_with(char::is_numeric)
            && parse_number(field.trim()).is_some()
    };
    let mut masked = String::new();
    for line in unquoted.lines() {
        let has_spaced_decimals = hint == DelimiterHint::Unknown
            && line.split(' ').filter(|word| has_decimal_comma(word)).count() > 1;
        let separators: &[char] =
            if has_spaced_decimals { &['\t', ';', '|', ' '] } else { &['\t', ';', '|'] };
        for field in line.split_inclusive(separators) {
            let is_decimal =
                field.len() < line.len() && has_decimal_comma(field.trim_end_matches(separators));
            masked.push_str(&if is_decimal { field.replace(',', ".") } else { field.into() });
        }
        masked.push('\n');
    }
    masked.replace([' ', '^', '~', '#', '&', '/'], "_")
}

/// The non-empty records of `head`, or none if it cannot be split.
fn split_records(head: &str, delimiter: Delimiter, quoting: Option<bool>) -> Vec<SampleRecord> {
    let text = TextReader::new(Cursor::new(head.to_owned()), None);
    let mut records =
        read_sample(&mut RecordSplitter::new(text, delimiter, quoting)).unwrap_or_default();
    records.retain(|record| record.field_count() > 0);
    records
}

fn has_numeric_column(records: &[SampleRecord]) -> bool {
    let later_records = &records[records.len() / 2..];
    let is_numeric = |column| {
        let is_number = |record: &&SampleRecord| {
            let class = classify_values(std::iter::once(record.get(column)), ExpectedContent::Any);
            !matches!(class, ValueClass::Text | ValueClass::Null)
        };
        10 * later_records.iter().filter(is_number).count() >= 9 * later_records.len()
    };
    records.last().is_some_and(|record| (0..record.field_count()).any(is_numeric))
}

/// The fields of the first record of a text with no known extension.
pub(in crate::read) fn split_first_record(head: &str) -> Vec<String> {
    let delimiter = detect_delimiter(head, DelimiterHint::Unknown).unwrap_or(Delimiter::COMMA);
    let records =
        split_records(head.trim_start().lines().next().unwrap_or_default(), delimiter, None);
    records
        .iter()
        .flat_map(|record| &record.values)
        .map(|value| value.as_value().to_string())
        .collect()
}

/// Whether a text with no known extension is too regular to be taken for one item on each line.
pub(in crate::read) fn has_regular_columns(head: &str) -> bool {
    let delimiter = detect_delimiter(head, DelimiterHint::Unknown).unwrap_or(Delimiter::COMMA);
    let mut records = split_records(head, delimiter, None);
    if records.is_empty() {
        records = split_records(head, delimiter, Some(false));
    }
    let mut field_counts: Vec<usize> = records.iter().map(Record::field_count).collect();
    field_counts.sort_unstable();
    let Some(&median_count) = field_counts.as_slice().get(field_counts.len() / 2) else {
        return false;
    };
    let ragged_count = field_counts.iter().filter(|&&count| count != median_count).count();
    records.len() > 1
        && median_count > 1
        && 10 * ragged_count <= records.len()
        && (delimiter == Delimiter::TAB || has_numeric_column(&records))
}
