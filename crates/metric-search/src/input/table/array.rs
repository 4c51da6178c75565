//! The values of one column.

use metric_core::items::{Store, Strings};

use super::{List, NumberArray, OwnedValue, Precision, Value};

/// A list of typed, nullable values.
#[derive(Clone, Debug, PartialEq)]
pub enum Array {
    /// Trimmed fields of delimited text, whose type is inferred. An empty field is null.
    Untyped(Strings),
    /// Strings.
    Text(Strings),
    /// Booleans or numbers.
    Numbers(NumberArray),
    /// The rows of a two-dimensional array.
    Matrix {
        /// The elements, row after row.
        elements: NumberArray,
        /// The length of a row, which is at least 1.
        width: usize,
    },
    /// Lists of any length.
    Lists {
        /// The elements, list after list.
        elements: Box<Array>,
        /// The start of each list, and then the end of the last.
        offsets: Vec<usize>,
    },
    /// Values that each have their own type.
    Mixed(Vec<OwnedValue>),
    /// An array in which some values are replaced by nulls.
    Nullable {
        /// The values, with a placeholder for each null.
        values: Box<Array>,
        /// Whether each value is null.
        is_null: Vec<bool>,
    },
}

impl Default for Array {
    fn default() -> Self {
        Self::Mixed(Vec::new())
    }
}

impl Array {
    /// An array of these values, stored compactly if they have one type.
    pub fn from_values(values: Vec<OwnedValue>) -> Self {
        fn collect<'a, T, C: FromIterator<T>>(
            values: &'a [OwnedValue],
            convert: impl Fn(Value<'a>) -> Option<T>,
        ) -> Option<C> {
            values.iter().map(|value| convert(value.as_value())).collect()
        }
        fn collect_numbers<T>(
            values: &[OwnedValue],
            convert: impl Fn(Value<'_>) -> Option<T>,
        ) -> Option<Array>
        where
            NumberArray: From<Vec<T>>,
        {
            collect(values, convert).map(|numbers: Vec<T>| Array::Numbers(numbers.into()))
        }
        let compact = match values.first() {
            Some(OwnedValue::Boolean(_)) => collect_numbers(&values, |value| match value {
                Value::Boolean(boolean) => Some(boolean),
                _ => None,
            }),
            Some(OwnedValue::Integer(_)) => collect_numbers(&values, |value| match value {
                Value::Integer(integer) => i64::try_from(integer).ok(),
                _ => None,
            }),
            Some(OwnedValue::Float(_)) => collect_numbers(&values, |value| match value {
                Value::F64(number) => Some(number),
                _ => None,
            }),
            Some(OwnedValue::Text(_)) => collect(&values, |value| match value {
                Value::Text(text) => Some(text),
                _ => None,
            })
            .map(Self::Text),
            _ => None,
        };
        compact.unwrap_or(Self::Mixed(values))
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        match self {
            Self::Untyped(strings) | Self::Text(strings) => strings.len(),
            Self::Numbers(numbers) => numbers.len(),
            Self::Matrix { elements, width } => elements.len() / width,
            Self::Lists { offsets, .. } => offsets.len() - 1,
            Self::Mixed(values) => values.len(),
            Self::Nullable { is_null, .. } => is_null.len(),
        }
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value at `index`, which must be less than the length.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Value<'_> {
        match self {
            Self::Untyped(strings) => match strings.get(index) {
                "" => Value::Null,
                text => Value::Untyped(text),
            },
            Self::Text(strings) => Value::Text(strings.get(index)),
            Self::Numbers(numbers) => numbers.get(index),
            _ => self.get_nested(index),
        }
    }

    fn get_nested(&self, index: usize) -> Value<'_> {
        match self {
            Self::Matrix { width, .. } => {
                Value::List(List { source: self, start: index * width, end: (index + 1) * width })
            }
            Self::Lists { elements, offsets } => Value::List(List {
                source: elements,
                start: offsets[index],
                end: offsets[index + 1],
            }),
            Self::Mixed(values) => values[index].as_value(),
            Self::Nullable { is_null, .. } if is_null[index] => Value::Null,
            Self::Nullable { values, .. } => values.get(index),
            Self::Untyped(_) | Self::Text(_) | Self::Numbers(_) => self.get(index),
        }
    }

    /// The values, in order.
    pub fn iter(&self) -> impl Iterator<Item = Value<'_>> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The numbers, if the values or their elements are stored as numbers of one type.
    pub(in crate::input) fn storage(&self) -> Option<&NumberArray> {
        match self {
            Self::Numbers(numbers) | Self::Matrix { elements: numbers, .. } => Some(numbers),
            Self::Lists { elements: inner, .. } | Self::Nullable { values: inner, .. } => {
                inner.storage()
            }
            Self::Untyped(_) | Self::Text(_) | Self::Mixed(_) => None,
        }
    }

    /// The element type of vectors that are made of these values.
    pub(in crate::input) fn precision(&self) -> Precision {
        let Self::Mixed(values) = self else {
            return self.storage().map_or(Precision::F64, NumberArray::precision);
        };
        let get_precision = |value: &OwnedValue| match value {
            OwnedValue::List(elements) => elements.precision(),
            OwnedValue::Boolean(_) => Precision::U8,
            _ if value.as_value().is_null() => Precision::U8,
            _ => Precision::F64,
        };
        values.iter().map(get_precision).max().unwrap_or(Precision::U8)
    }
}
