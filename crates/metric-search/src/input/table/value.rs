//! One value of a column.

use std::fmt;
use std::ops::Range;

use super::{Array, NumberArray, Precision};
use crate::input::{parse_number, quote};

/// A view of one value.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    /// A missing value.
    Null,
    /// A boolean.
    Boolean(bool),
    /// An integer.
    Integer(i128),
    /// A single-precision float. NaN is null.
    F32(f32),
    /// A double-precision float. NaN is null.
    F64(f64),
    /// A string.
    Text(&'a str),
    /// A non-empty field of delimited text, whose type is inferred.
    Untyped(&'a str),
    /// A byte string.
    Bytes(&'a [u8]),
    /// A list, which may be a vector or a set of tokens.
    List(List<'a>),
    /// A set of tokens.
    Set(List<'a>),
    /// The text form of a value of another type, such as a timestamp. It is only for output.
    Other(&'a str),
}

/// An owned [`Value`], with the same variants.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs)]
pub enum OwnedValue {
    #[default]
    Null,
    Boolean(bool),
    Integer(i128),
    Float(f64),
    Text(String),
    Untyped(String),
    Bytes(Vec<u8>),
    List(Box<Array>),
    Set(Box<Array>),
    Other(String),
}

/// A view of the elements of a list or a set.
#[derive(Clone, Copy, Debug)]
pub struct List<'a> {
    /// The array that holds the elements. The bounds of a matrix row count elements, not rows.
    pub(super) source: &'a Array,
    pub(super) start: usize,
    pub(super) end: usize,
}

impl<'a> List<'a> {
    fn from_array(source: &'a Array) -> Self {
        Self { source, start: 0, end: source.len() }
    }

    /// The elements, in order.
    pub fn iter(self) -> impl ExactSizeIterator<Item = Value<'a>> + Clone {
        (self.start..self.end).map(move |index| match self.source {
            Array::Matrix { elements, .. } => elements.get(index),
            source => source.get(index),
        })
    }

    /// The elements as a range of an array, if they are numbers of one type.
    pub(in crate::input) fn as_numbers(self) -> Option<(&'a NumberArray, Range<usize>)> {
        match self.source {
            Array::Numbers(numbers) | Array::Matrix { elements: numbers, .. } => {
                Some((numbers, self.start..self.end))
            }
            _ => None,
        }
    }

    /// Whether the elements are booleans or bytes by their type.
    pub(in crate::input) fn has_byte_elements(self) -> bool {
        self.as_numbers().is_some_and(|(numbers, _)| numbers.precision() == Precision::U8)
    }
}

impl OwnedValue {
    /// A view of this value.
    #[inline]
    pub fn as_value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Boolean(boolean) => Value::Boolean(*boolean),
            Self::Integer(integer) => Value::Integer(*integer),
            Self::Float(number) => Value::F64(*number),
            Self::Text(text) => Value::Text(text),
            Self::Untyped(text) => Value::Untyped(text),
            Self::Bytes(bytes) => Value::Bytes(bytes),
            Self::List(elements) => Value::List(List::from_array(elements)),
            Self::Set(elements) => Value::Set(List::from_array(elements)),
            Self::Other(text) => Value::Other(text),
        }
    }
}

impl<'a> Value<'a> {
    /// Whether this is null or NaN.
    #[inline]
    pub fn is_null(self) -> bool {
        match self {
            Self::Null => true,
            Self::F32(number) => number.is_nan(),
            Self::F64(number) => number.is_nan(),
            _ => false,
        }
    }

    /// The nearest `f64` to a boolean, a number, or an untyped field that is a number.
    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        match self {
            Self::Boolean(boolean) => Some(boolean.into()),
            Self::Integer(integer) => Some(integer as f64),
            Self::F32(number) => Some(number.into()),
            Self::F64(number) => Some(number),
            Self::Untyped(text) => parse_number(text),
            _ => None,
        }
    }

    /// The text of a string, an untyped field, or a byte string that is UTF-8.
    #[inline]
    pub fn as_text(self) -> Option<&'a str> {
        match self {
            Self::Text(text) | Self::Untyped(text) => Some(text),
            Self::Bytes(bytes) => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    /// [`as_text`](Self::as_text), if it has no control characters other than white space.
    pub(in crate::input) fn as_printable_text(self) -> Option<&'a str> {
        let is_printable = |character: char| !character.is_control() || character.is_whitespace();
        self.as_text().filter(|text| text.chars().all(is_printable))
    }

    /// The error for this value where a value of another type is `expected`.
    pub(in crate::input) fn describe_mismatch(self, expected: &str) -> String {
        let type_name = match self {
            _ if self.is_null() => return "the value is null".into(),
            Self::Boolean(_) => "the boolean ",
            Self::Integer(_) | Self::F32(_) | Self::F64(_) => "the number ",
            Self::Text(_) => "the string ",
            Self::Bytes(_) => "the bytes ",
            Self::List(_) => "the list ",
            Self::Set(_) => "the set ",
            Self::Null | Self::Untyped(_) | Self::Other(_) => "",
        };
        format!("expected {expected}, got {type_name}{}", quote(&self.to_string()))
    }
}

/// The text for output and for blocking keys. A null is empty, and an integral float has no fraction,
/// so that a key matches across formats.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let needs_exponent = |number: f64| number != 0.0 && !(1e-7..1e16).contains(&number.abs());
        match *self {
            _ if self.is_null() => Ok(()),
            Self::Null => Ok(()),
            Self::Boolean(boolean) => write!(f, "{boolean}"),
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::F32(number) if needs_exponent(number.into()) => write!(f, "{number:e}"),
            Self::F32(number) => write!(f, "{number}"),
            Self::F64(number) if needs_exponent(number) => write!(f, "{number:e}"),
            Self::F64(number) => write!(f, "{number}"),
            Self::Text(text) | Self::Untyped(text) | Self::Other(text) => f.write_str(text),
            Self::Bytes(bytes) => match self.as_printable_text() {
                Some(text) => f.write_str(text),
                None => f.write_str(&const_hex::encode(bytes)),
            },
            Self::List(list) | Self::Set(list) => {
                f.write_str("[")?;
                for (index, element) in list.iter().enumerate() {
                    f.write_str(if index == 0 { "" } else { ", " })?;
                    match element {
                        _ if element.is_null() => f.write_str("null")?,
                        Self::Text(text) => write!(f, "{}", serde_json::Value::from(text))?,
                        _ => write!(f, "{element}")?,
                    }
                }
                f.write_str("]")
            }
        }
    }
}
