//! Rows as bit strings.

use std::collections::TryReserveError;

use super::{ExtractorSettings, RawItems};
use crate::input::encode::pack_bits;
use crate::input::{Array, InputSchema, ItemType, NumberArray, Value, parse_hex_digits};

pub(in crate::input) struct BitExtractor {
    item_type: ItemType,
    hash_width: u32,
    bytes: Vec<u8>,
    /// The number of digits or bytes in each value, once it is known.
    length: Option<usize>,
    count: usize,
}

impl BitExtractor {
    pub(super) fn new(settings: ExtractorSettings<'_>, column: &Array) -> Self {
        let ExtractorSettings { item_type, reference, .. } = settings;
        let column_width = column.storage().map_or(64, NumberArray::hash_width);
        let hash_width = reference.and_then(|schema| schema.hash_width).unwrap_or(column_width);
        let has_bit_count = |schema: &&InputSchema| {
            item_type == ItemType::Binary
                && (schema.item_type == item_type || schema.is_boolean_vector)
        };
        let length = reference.filter(has_bit_count).and_then(|schema| schema.dimension);
        Self { item_type, hash_width, bytes: Vec::new(), length, count: 0 }
    }

    fn width(&self) -> usize {
        self.bytes.len().checked_div(self.count).unwrap_or(size_of::<u64>())
    }

    pub(super) fn reserve(&mut self, row_count: usize) -> Result<(), TryReserveError> {
        self.bytes.try_reserve(row_count * self.width())
    }

    pub(super) fn push(&mut self, value: Value<'_>) -> Result<(), String> {
        let text = value.as_text().map(str::trim);
        let digits;
        let text = match (value, self.item_type) {
            // A spreadsheet stores a string of digits as a number.
            (Value::Integer(integer), ItemType::Hex | ItemType::Binary) => {
                digits = integer.to_string();
                Some(digits.as_str())
            }
            _ => text,
        };
        match (self.item_type, value) {
            (ItemType::Hex, _) => {
                let digits = text.and_then(parse_hex_digits);
                let digits = digits.ok_or_else(|| value.describe_mismatch("hexadecimal digits"))?;
                self.check_length(digits.len(), "digits")?;
                let padded = format!("{digits:0>0$}", digits.len().next_multiple_of(2));
                self.bytes.extend(const_hex::decode(padded).map_err(|error| error.to_string())?);
            }
            (ItemType::Binary, _) => {
                let is_binary = |text: &&str| text.bytes().all(|byte| matches!(byte, b'0' | b'1'));
                let digits = text.filter(is_binary);
                let digits = digits.ok_or_else(|| value.describe_mismatch("the digits 0 and 1"))?;
                self.check_length(digits.len(), "digits")?;
                self.bytes.extend(pack_bits(digits.as_bytes()));
            }
            (ItemType::Integer, _) => self.bytes.extend(self.convert_hash(value)?.to_be_bytes()),
            (_, Value::Bytes(bytes)) => {
                self.check_length(bytes.len(), "bytes")?;
                self.bytes.extend(bytes);
            }
            _ => return Err(value.describe_mismatch("bytes")),
        }
        self.count += 1;
        Ok(())
    }

    /// The bits of an integer. A negative one is in two's complement at the width of the hashes.
    fn convert_hash(&self, value: Value<'_>) -> Result<u64, String> {
        let convert_float = |number: f64, mantissa_digits: u32| {
            if number.abs() > (1_u64 << mantissa_digits) as f64 && number.is_finite() {
                return Err(format!(
                    "the hash {value} is stored as a float, which has already rounded integers above \
                     2^{mantissa_digits}; store hashes as text or as integers"
                ));
            }
            Ok((number.fract() == 0.0).then_some(number as i128))
        };
        let integer = match value {
            Value::Integer(integer) => Some(integer),
            Value::F32(number) => convert_float(number.into(), f32::MANTISSA_DIGITS)?,
            Value::F64(number) => convert_float(number, f64::MANTISSA_DIGITS)?,
            _ => value.as_text().and_then(|text| text.trim().parse().ok()),
        };
        let width = self.hash_width.clamp(1, 64);
        match integer {
            Some(integer) if (-1 << (width - 1)..0).contains(&integer) => {
                Ok((integer + (1 << width)) as u64)
            }
            Some(integer) if let Ok(hash) = u64::try_from(integer) => Ok(hash),
            _ => Err(value.describe_mismatch(&format!("an integer of {width} bits"))),
        }
    }

    fn check_length(&mut self, length: usize, unit: &str) -> Result<(), String> {
        if length == 0 {
            return Err("the value is empty".into());
        }
        let expected = *self.length.get_or_insert(length);
        if length == expected {
            return Ok(());
        }
        let advice = if unit == "digits" { " (restore any dropped leading zeros)" } else { "" };
        Err(format!("expected {expected} {unit}, as in the first item, got {length}{advice}"))
    }

    pub(super) fn finish(self, schema: &mut InputSchema) -> RawItems {
        match self.item_type {
            ItemType::Integer => schema.hash_width = Some(self.hash_width),
            ItemType::Binary => schema.dimension = self.length,
            _ => {}
        }
        RawItems::Bits { width: self.width(), bytes: self.bytes }
    }
}
