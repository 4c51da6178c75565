//! The conversion of Parquet's physical values by their logical type.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, NaiveTime};

use metric_search::input::{Array, NumberArray, OwnedValue};
use npyz::half::f16;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as PhysicalType};
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::ColumnDescriptor;
use polars_arrow_format::ipc::{self, planus::ReadAsRoot};

use crate::read::text_column::TextColumn;

const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;
const NANOSECONDS_PER_DAY: i64 = 86_400_000_000_000;

/// The meaning of a column's physical values. A time unit is a number of nanoseconds.
#[derive(Clone, Copy)]
pub(super) enum ValueType {
    /// The physical type, with no annotation that changes its meaning.
    Plain,
    Text,
    Integer {
        bit_width: u8,
        is_signed: bool,
    },
    Decimal {
        scale: usize,
    },
    Float16,
    /// A date or a timestamp.
    Instant {
        unit: i64,
    },
    /// A time of day or a duration.
    Clock {
        unit: i64,
    },
}

impl ValueType {
    pub fn new(descriptor: &ColumnDescriptor, duration_unit: Option<i64>) -> Self {
        let convert_unit = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1000,
            TimeUnit::NANOS => 1,
        };
        let create_integer = |bit_width, is_signed| Self::Integer { bit_width, is_signed };
        // The older converted type covers every logical type that this does not match first.
        match (descriptor.logical_type_ref(), descriptor.converted_type()) {
            _ if let Some(unit) = duration_unit => Self::Clock { unit },
            _ if descriptor.physical_type() == PhysicalType::INT96 => Self::Instant { unit: 1000 },
            (Some(LogicalType::Timestamp(timestamp)), _) => {
                Self::Instant { unit: convert_unit(&timestamp.unit) }
            }
            (Some(LogicalType::Time(time)), _) => Self::Clock { unit: convert_unit(&time.unit) },
            (Some(LogicalType::Float16), _) => Self::Float16,
            (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON) => Self::Text,
            (_, ConvertedType::DECIMAL) => {
                Self::Decimal { scale: descriptor.type_scale().clamp(0, 76) as usize }
            }
            (_, ConvertedType::DATE) => Self::Instant { unit: NANOSECONDS_PER_DAY },
            (_, ConvertedType::TIMESTAMP_MILLIS) => Self::Instant { unit: 1_000_000 },
            (_, ConvertedType::TIMESTAMP_MICROS) => Self::Instant { unit: 1000 },
            (_, ConvertedType::TIME_MILLIS) => Self::Clock { unit: 1_000_000 },
            (_, ConvertedType::TIME_MICROS) => Self::Clock { unit: 1000 },
            (_, ConvertedType::INT_8) => create_integer(8, true),
            (_, ConvertedType::INT_16) => create_integer(16, true),
            (_, ConvertedType::UINT_8) => create_integer(8, false),
            (_, ConvertedType::UINT_16) => create_integer(16, false),
            (_, ConvertedType::UINT_32) => create_integer(32, false),
            (_, ConvertedType::UINT_64) => create_integer(64, false),
            _ => Self::Plain,
        }
    }

    pub fn convert_i32(self, values: Vec<i32>) -> Array {
        match self {
            Self::Integer { bit_width: 8, is_signed: true } => {
                cast_numbers(values, |value| value as i8)
            }
            Self::Integer { bit_width: 16, is_signed: true } => {
                cast_numbers(values, |value| value as i16)
            }
            Self::Integer { bit_width: 8, .. } => cast_numbers(values, |value| value as u8),
            Self::Integer { bit_width: 16, .. } => cast_numbers(values, |value| value as u16),
            Self::Integer { .. } => cast_numbers(values, i32::cast_unsigned),
            Self::Plain => Array::Numbers(values.into()),
            _ => self.convert_i64(values.into_iter().map(i64::from).collect()),
        }
    }

    pub fn convert_i64(self, values: Vec<i64>) -> Array {
        let convert_each = |convert: &dyn Fn(i128) -> OwnedValue| {
            Array::Mixed(values.iter().map(|&value| convert(value.into())).collect())
        };
        match self {
            Self::Integer { .. } => cast_numbers(values, i64::cast_unsigned),
            Self::Decimal { scale } => convert_each(&|value| convert_decimal(value, scale)),
            Self::Instant { unit } => {
                convert_each(&|value| OwnedValue::Other(format_instant(value * i128::from(unit))))
            }
            Self::Clock { unit } => {
                convert_each(&|value| OwnedValue::Other(format_clock(value * i128::from(unit))))
            }
            _ => Array::Numbers(values.into()),
        }
    }

    /// A null's placeholder is empty.
    pub fn convert_bytes(self, values: &[&[u8]]) -> Result<Array> {
        match self {
            Self::Text => {
                let mut texts = TextColumn::default();
                texts.try_reserve(values.len(), values.iter().map(|bytes| bytes.len()).sum())?;
                values.iter().for_each(|bytes| texts.push(bytes));
                Ok(Array::Text(texts.finish()?))
            }
            Self::Float16 => {
                let decode = |bytes: &[u8]| {
                    bytes.try_into().map_or(f32::NAN, |bytes| f16::from_le_bytes(bytes).into())
                };
                Ok(cast_numbers(values.to_vec(), decode))
            }
            Self::Decimal { scale } => {
                let decimals =
                    values.iter().map(|bytes| Ok(convert_decimal(decode_integer(bytes)?, scale)));
                Ok(Array::Mixed(decimals.collect::<Result<_>>()?))
            }
            _ => {
                let copy_bytes = |bytes: &&[u8]| {
                    let mut copy = Vec::new();
                    copy.try_reserve_exact(bytes.len())?;
                    copy.extend_from_slice(bytes);
                    Ok(OwnedValue::Bytes(copy))
                };
                Ok(Array::Mixed(values.iter().map(copy_bytes).collect::<Result<_>>()?))
            }
        }
    }
}

fn cast_numbers<T, E>(values: Vec<T>, cast: impl Fn(T) -> E) -> Array
where
    NumberArray: From<Vec<E>>,
{
    Array::Numbers(Vec::from_iter(values.into_iter().map(cast)).into())
}

/// Decodes a big-endian integer in two's complement.
fn decode_integer(bytes: &[u8]) -> Result<i128> {
    let mut integer: i128 = if bytes.first().is_some_and(|&byte| byte >= 0x80) { -1 } else { 0 };
    for &byte in bytes {
        ensure!(integer << 8 >> 8 == integer, "a decimal has more than 38 digits");
        integer = integer << 8 | i128::from(byte);
    }
    Ok(integer)
}

/// A decimal with a fraction keeps its exact text, which is parsed as a CSV field would be.
fn convert_decimal(unscaled: i128, scale: usize) -> OwnedValue {
    if scale == 0 {
        return OwnedValue::Integer(unscaled);
    }
    let digits = format!("{:01$}", unscaled.unsigned_abs(), scale + 1);
    let (integer_part, fraction) = digits.split_at(digits.len() - scale);
    OwnedValue::Untyped(format!("{}{integer_part}.{fraction}", if unscaled < 0 { "-" } else { "" }))
}

/// A timestamp in UTC, or only its date if it is midnight.
fn format_instant(nanoseconds: i128) -> String {
    let seconds = i64::try_from(nanoseconds.div_euclid(NANOSECONDS_PER_SECOND)).unwrap_or(i64::MAX);
    match DateTime::from_timestamp(seconds, nanoseconds.rem_euclid(NANOSECONDS_PER_SECOND) as u32) {
        Some(instant) if instant.time() == NaiveTime::MIN => instant.date_naive().to_string(),
        Some(instant) => instant.naive_utc().to_string(),
        None => format!("{seconds} s after 1970"),
    }
}

fn format_clock(nanoseconds: i128) -> String {
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let seconds = nanoseconds.abs() / NANOSECONDS_PER_SECOND;
    let fraction = format!(".{:09}", nanoseconds.abs() % NANOSECONDS_PER_SECOND);
    let fraction = fraction.trim_end_matches("000").trim_end_matches('.');
    format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// The unit of each column of durations, by name. Parquet stores them as plain integers, and only the
/// Arrow schema in the file's metadata identifies them.
pub(super) fn find_duration_units(metadata: &FileMetaData) -> HashMap<String, i64> {
    let read_units = || {
        let entry =
            metadata.key_value_metadata()?.iter().find(|entry| entry.key == "ARROW:schema")?;
        let bytes = BASE64_STANDARD.decode(entry.value.as_ref()?).ok()?;
        // The message follows a continuation marker and its length.
        let message = ipc::MessageRef::read_as_root(bytes.get(8..)?).ok()?;
        let ipc::MessageHeaderRef::Schema(schema) = message.header().ok()?? else { return None };
        let get_entry = |field: ipc::FieldRef<'_>| {
            let element =
                field.children().ok()?.and_then(|children| children.get(0)?.ok()).unwrap_or(field);
            let ipc::TypeRef::Duration(duration) = element.type_().ok()?? else { return None };
            let unit = match duration.unit().ok()? {
                ipc::TimeUnit::Second => 1_000_000_000,
                ipc::TimeUnit::Millisecond => 1_000_000,
                ipc::TimeUnit::Microsecond => 1000,
                ipc::TimeUnit::Nanosecond => 1,
            };
            Some((field.name().ok()??.to_owned(), unit))
        };
        Some(schema.fields().ok()??.iter().flatten().filter_map(get_entry).collect())
    };
    read_units().unwrap_or_default()
}
