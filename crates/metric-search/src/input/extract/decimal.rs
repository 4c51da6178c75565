//! The parsing of numbers that have a decimal point or a decimal comma.

use std::ops::Range;

use metric_core::items::{Store, Strings};

use super::RowError;
use crate::input::schema::is_null_marker;
use crate::input::table::convert_integer;
use crate::input::{parse_number, quote};

/// Every integer of smaller magnitude is an `f64`.
const MAX_EXACT_INTEGER: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// Parses the numbers of one table, and rejects marks that could be thousands separators.
pub(super) struct DecimalParser {
    /// The first number with a decimal point.
    point_example: Option<String>,
    /// The first number with a comma.
    comma_example: Option<String>,
    /// The row and the index among the selected columns of that number.
    comma_location: (usize, usize),
    is_comma_decimal: bool,
    /// The row and the index among the selected columns of the number that is being parsed.
    pub location: (usize, usize),
}

impl DecimalParser {
    pub fn new(is_comma_decimal: bool) -> Self {
        Self {
            point_example: None,
            comma_example: None,
            comma_location: (0, 0),
            is_comma_decimal,
            location: (0, 0),
        }
    }

    #[inline]
    pub fn parse(&mut self, text: &str) -> Result<f64, String> {
        self.try_parse(text).map_or_else(|| self.parse_slowly(text), Ok)
    }

    /// Parses a number that needs no check and tells nothing new about the decimal mark.
    #[inline(always)]
    fn try_parse(&self, text: &str) -> Option<f64> {
        let number: f64 = fast_float2::parse(text).ok()?;
        let is_known_form = self.point_example.is_some() || !text.contains('.');
        (number.abs() < MAX_EXACT_INTEGER && is_known_form).then_some(number)
    }

    /// Writes the numbers in `rows` to every `stride`-th element of `output`, and returns whether all
    /// were plain ones.
    pub fn try_parse_column(
        &self,
        texts: &Strings,
        rows: Range<usize>,
        output: &mut [f64],
        stride: usize,
    ) -> bool {
        let mut slots = output.chunks_mut(stride).zip(rows);
        slots.all(|(slot, row)| {
            self.try_parse(texts.get(row)).map(|number| slot[0] = number).is_some()
        })
    }

    fn parse_slowly(&mut self, text: &str) -> Result<f64, String> {
        let Some(number) = parse_number(text).filter(|number| number.is_finite()) else {
            let is_null = is_null_marker(text) && !text.to_ascii_lowercase().ends_with("inf");
            return Err(match is_null {
                true => format!("the value is null ({})", quote(text)),
                false => format!("expected a plain, finite number, got {}", quote(text)),
            });
        };
        if let Ok(integer) = text.parse() {
            return convert_integer(integer);
        }
        if let Some((integer_part, fraction)) = text.split_once(',') {
            let integer_part = integer_part.trim_start_matches(['+', '-', '−']);
            let may_be_thousands =
                fraction.len() == 3 && (1..=3).contains(&integer_part.len()) && integer_part != "0";
            self.is_comma_decimal |= !may_be_thousands;
            if self.comma_example.is_none() {
                self.comma_example = Some(quote(text));
                self.comma_location = self.location;
            }
        } else if text.contains('.') {
            self.point_example.get_or_insert_with(|| quote(text));
        }
        Ok(number)
    }

    /// The first number with a comma and the error for it, if the meaning of commas is still unknown.
    pub fn find_ambiguous_comma(&self) -> Option<(usize, RowError)> {
        let cause = match (&self.comma_example, &self.point_example) {
            (Some(comma), Some(point)) => format!("{comma} has a comma, but {point} has a point"),
            (Some(comma), None) if !self.is_comma_decimal => {
                format!("the comma in {comma} may mark decimals or thousands")
            }
            _ => return None,
        };
        let (row, field_index) = self.comma_location;
        let cause = format!("{cause}; write numbers with one decimal mark and no other");
        Some((row, RowError { field_index, cause }))
    }
}
