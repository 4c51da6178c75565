//! The class of the values in a column.

use super::syntax::{
    is_binary_hash, is_hex_hash, is_null_marker, is_number_like, is_vector, is_wide_integer,
    parse_string_list,
};
use crate::input::{ExpectedContent, Value};

/// What the values of a column can be used as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueClass {
    /// There is no value.
    Null,
    /// Lists of numbers.
    Vector,
    /// Sets, or lists of strings.
    Set,
    /// Strings of the digits 0 and 1.
    Binary,
    /// Hexadecimal hashes.
    Hex,
    /// Integers that need nearly all of 64 bits.
    WideInteger,
    /// Other numbers.
    Number,
    /// Booleans.
    Boolean,
    /// Byte strings.
    Bytes,
    /// Values that are only for output, such as timestamps.
    Other,
    /// Text.
    Text,
}

impl ValueClass {
    pub(super) fn is_bits(self) -> bool {
        matches!(self, Self::Binary | Self::Hex | Self::WideInteger | Self::Bytes)
    }

    /// Whether the values can be elements of a vector.
    pub(super) fn is_numeric(self) -> bool {
        matches!(self, Self::Number | Self::Boolean | Self::WideInteger | Self::Binary)
    }

    /// The class of a single value. A marker such as `n/a` is null.
    ///
    /// Only untyped text can be a number. A typed string can be a hash if bits are `expected`.
    pub fn from_value(value: Value<'_>, expected: ExpectedContent) -> Self {
        match value {
            _ if value.is_null() => Self::Null,
            Value::Null => Self::Null,
            Value::Boolean(_) => Self::Boolean,
            Value::Integer(integer) if is_wide_integer(integer) => Self::WideInteger,
            // A spreadsheet stores a hash as a float. Its conversion reports the rounding.
            Value::F64(number) if expected.accepts_bits() && is_wide_integer(number as i128) => {
                Self::WideInteger
            }
            Value::Integer(_) | Value::F32(_) | Value::F64(_) => Self::Number,
            Value::Untyped(text) => Self::from_untyped_text(text),
            Value::Text(text) => match Self::from_typed_text(text, expected) {
                Self::Text if is_null_marker(text.trim()) => Self::Null,
                class => class,
            },
            Value::Bytes(_) if expected.accepts_bits() => Self::Bytes,
            Value::Bytes(_) if value.as_printable_text().is_some() => Self::Text,
            Value::Bytes(_) => Self::Bytes,
            Value::List(list) => match list.iter().find(|element| !element.is_null()) {
                None if list.iter().len() == 0 => Self::Set,
                Some(Value::Text(_) | Value::Bytes(_)) => Self::Set,
                _ => Self::Vector,
            },
            Value::Set(_) => Self::Set,
            Value::Other(_) => Self::Other,
        }
    }

    fn from_untyped_text(text: &str) -> Self {
        match text {
            _ if is_null_marker(text) => Self::Null,
            _ if is_vector(text) => Self::Vector,
            _ if parse_string_list(text).is_some() => Self::Set,
            _ if is_binary_hash(text) => Self::Binary,
            _ if text.parse().is_ok_and(is_wide_integer) => Self::WideInteger,
            _ if is_number_like(text) => Self::Number,
            _ if is_hex_hash(text) => Self::Hex,
            _ => Self::Text,
        }
    }

    fn from_typed_text(text: &str, expected: ExpectedContent) -> Self {
        let text = text.trim();
        if is_vector(text) {
            return Self::Vector;
        }
        if !expected.accepts_bits() {
            return Self::Text;
        }
        match Self::from_untyped_text(text) {
            class if class.is_bits() => class,
            _ => Self::Text,
        }
    }
}

/// The class of most of these values. A value of another class is reported when its row is converted.
pub fn classify_values<'a>(
    values: impl Iterator<Item = Value<'a>>,
    expected: ExpectedContent,
) -> ValueClass {
    use ValueClass::*;
    const CANDIDATES: [ValueClass; 8] =
        [Vector, Set, Binary, Hex, WideInteger, Boolean, Bytes, Other];

    let mut counts = [0_usize; Text as usize + 1];
    let mut hex_like_count = 0;
    let mut null_class = Null;
    for value in values {
        let class = ValueClass::from_value(value, expected);
        counts[class as usize] += 1;
        hex_like_count += usize::from(value.as_text().is_some_and(|text| is_hex_hash(text.trim())));
        match value {
            Value::Untyped(_) => null_class = Number,
            Value::Text(_) => null_class = Text,
            _ => {}
        }
    }
    let count = |class: ValueClass| counts[class as usize];
    let total_count = counts.iter().sum::<usize>() - count(Null);
    if total_count == 0 {
        // Markers such as `n/a` are missing numbers in delimited text, and strings elsewhere.
        return null_class;
    }
    // Some hexadecimal hashes have only decimal digits.
    if count(Hex) > 0 && 2 * hex_like_count > total_count {
        return Hex;
    }
    if let Some(class) = CANDIDATES.into_iter().find(|&class| 2 * count(class) > total_count) {
        return class;
    }
    if 2 * (count(Vector) + count(Set)) > total_count {
        return Set;
    }
    let number_count = count(Number) + count(WideInteger) + count(Binary) + count(Boolean);
    // Typed strings of digits may resemble hashes, but are never numbers.
    let has_number = count(Number) + count(Boolean) > 0;
    if has_number && 2 * number_count >= total_count { Number } else { Text }
}
