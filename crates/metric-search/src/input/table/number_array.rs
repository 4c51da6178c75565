//! Numbers in the type that their source gave them.

use std::ops::Range;

use super::Value;
use crate::any::Kind;

/// The narrowest element type of a stored vector that holds every value of a source type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::input) enum Precision {
    U8,
    F32,
    F64,
}

/// Converts an integer to `f64`, or gives the reason why that would change it.
#[inline]
pub(in crate::input) fn convert_integer(integer: i128) -> Result<f64, String> {
    if integer.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS {
        return Ok(integer as i64 as f64);
    }
    convert_large_integer(integer)
}

#[cold]
fn convert_large_integer(integer: i128) -> Result<f64, String> {
    if integer as f64 as i128 == integer {
        return Ok(integer as f64);
    }
    Err(format!(
        "{integer} is too large to convert to float64 exactly; \
         subtract an offset, or use metric \"hamming\" for hashes"
    ))
}

macro_rules! number_array {
    ($($variant:ident($element:ty) => $value:ident, $precision:ident;)+) => {
        /// A list of booleans, or of numbers of one type. NaN is null.
        #[derive(Clone, Debug, PartialEq)]
        pub enum NumberArray {
            $(#[doc = concat!("`", stringify!($element), "`.")]
            $variant(Vec<$element>),)+
        }

        $(impl From<Vec<$element>> for NumberArray {
            fn from(elements: Vec<$element>) -> Self {
                Self::$variant(elements)
            }
        })+

        impl NumberArray {
            pub(in crate::input) fn len(&self) -> usize {
                match self {
                    $(Self::$variant(elements) => elements.len(),)+
                }
            }

            #[inline]
            pub(super) fn get(&self, index: usize) -> Value<'static> {
                match self {
                    $(Self::$variant(elements) => Value::$value(elements[index].into()),)+
                }
            }

            pub(in crate::input) fn precision(&self) -> Precision {
                match self {
                    $(Self::$variant(_) => Precision::$precision,)+
                }
            }

            /// Writes the elements in `range` to every `stride`-th element of `output`, or fails if one
            /// would be rounded.
            pub(in crate::input) fn copy_to(
                &self,
                range: Range<usize>,
                output: &mut [f64],
                stride: usize,
            ) -> Result<(), String> {
                match self {
                    $(Self::$variant(elements) => {
                        let convert = |element: $element| match Value::$value(element.into()) {
                            Value::Integer(integer) => convert_integer(integer),
                            value => Ok(value.as_f64().unwrap_or(f64::NAN)),
                        };
                        // The loop for contiguous output vectorizes.
                        if stride == 1 {
                            for (slot, &element) in output.iter_mut().zip(&elements[range]) {
                                *slot = convert(element)?;
                            }
                        } else {
                            for (row, &element) in output.chunks_mut(stride).zip(&elements[range]) {
                                row[0] = convert(element)?;
                            }
                        }
                    })+
                }
                Ok(())
            }
        }
    };
}

number_array! {
    Boolean(bool) => Boolean, U8;
    U8(u8) => Integer, U8;
    U16(u16) => Integer, F32;
    U32(u32) => Integer, F64;
    U64(u64) => Integer, F64;
    I8(i8) => Integer, F32;
    I16(i16) => Integer, F32;
    I32(i32) => Integer, F64;
    I64(i64) => Integer, F64;
    F32(f32) => F32, F32;
    F64(f64) => F64, F64;
}

impl NumberArray {
    /// The width of an element as a hash, in bits.
    pub(in crate::input) fn hash_width(&self) -> u32 {
        match self {
            Self::U8(_) | Self::I8(_) => 8,
            Self::U16(_) | Self::I16(_) => 16,
            Self::U32(_) | Self::I32(_) => 32,
            _ => 64,
        }
    }
}

impl Precision {
    /// The element type of a kind of vector.
    pub fn from_kind(kind: Kind) -> Option<Self> {
        match kind {
            Kind::U8 => Some(Self::U8),
            Kind::F32 => Some(Self::F32),
            Kind::F64 => Some(Self::F64),
            _ => None,
        }
    }
}
