//! The storage of vectors, before their stored type is chosen.

use std::collections::TryReserveError;

use crate::input::table::Precision;

/// Vectors of one dimension, in the narrowest type that holds their source type.
pub(in crate::input) struct RawVectors {
    pub elements: Elements,
    pub dimension: usize,
}

/// The elements of vectors, row after row.
pub(in crate::input) enum Elements {
    U8(Vec<u8>),
    F32(Vec<f32>),
    F64(Vec<f64>),
}

impl Elements {
    pub fn len(&self) -> usize {
        match self {
            Self::U8(elements) => elements.len(),
            Self::F32(elements) => elements.len(),
            Self::F64(elements) => elements.len(),
        }
    }

    pub fn precision(&self) -> Precision {
        match self {
            Self::U8(_) => Precision::U8,
            Self::F32(_) => Precision::F32,
            Self::F64(_) => Precision::F64,
        }
    }

    pub fn get(&self, index: usize) -> f64 {
        match self {
            Self::U8(elements) => elements[index].into(),
            Self::F32(elements) => elements[index].into(),
            Self::F64(elements) => elements[index],
        }
    }

    /// The index of the first element that satisfies `predicate`.
    pub fn position(&self, mut predicate: impl FnMut(f64) -> bool) -> Option<usize> {
        match self {
            Self::U8(elements) => elements.iter().position(|&element| predicate(element.into())),
            Self::F32(elements) => elements.iter().position(|&element| predicate(element.into())),
            Self::F64(elements) => elements.iter().position(|&element| predicate(element)),
        }
    }

    /// Converts each element. The buffer is reused if the element size is unchanged.
    pub fn map<E>(self, convert: impl Fn(f64) -> E) -> Vec<E> {
        match self {
            Self::U8(elements) => {
                elements.into_iter().map(|element| convert(element.into())).collect()
            }
            Self::F32(elements) => {
                elements.into_iter().map(|element| convert(element.into())).collect()
            }
            Self::F64(elements) => elements.into_iter().map(convert).collect(),
        }
    }

    /// Casts the elements to `precision`, with no check of their range.
    pub fn cast(self, precision: Precision) -> Self {
        match precision {
            _ if precision == self.precision() => self,
            Precision::U8 => Self::U8(self.map(|element| element as u8)),
            Precision::F32 => Self::F32(self.map(|element| element as f32)),
            Precision::F64 => Self::F64(self.map(|element| element)),
        }
    }

    pub(super) fn truncate(&mut self, length: usize) {
        match self {
            Self::U8(elements) => elements.truncate(length),
            Self::F32(elements) => elements.truncate(length),
            Self::F64(elements) => elements.truncate(length),
        }
    }

    pub(super) fn try_reserve(&mut self, count: usize) -> Result<(), TryReserveError> {
        match self {
            Self::U8(elements) => elements.try_reserve(count),
            Self::F32(elements) => elements.try_reserve(count),
            Self::F64(elements) => elements.try_reserve(count),
        }
    }

    /// Appends values that the element type holds exactly.
    #[inline]
    pub(super) fn extend(&mut self, values: &[f64]) {
        match self {
            Self::U8(elements) => elements.extend(values.iter().map(|&value| value as u8)),
            Self::F32(elements) => elements.extend(values.iter().map(|&value| value as f32)),
            Self::F64(elements) => elements.extend(values.iter().copied()),
        }
    }
}
