//! The assembly of nullable scalars and lists from Parquet's definition and repetition levels.

use anyhow::{Result, ensure};
use metric_search::input::Array;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType, Int96};
use parquet::schema::types::ColumnDescriptor;

use super::logical_type::ValueType;
use crate::read::check_byte_count;

/// Reads one column chunk.
pub(super) struct LeafReader {
    reader: ColumnReader,
    levels: Levels,
}

/// The levels of the current batch.
struct Levels {
    /// The definition level of a value that is not null.
    value_level: i16,
    /// In a column of lists, the lowest definition level of an element. An empty list is one below it.
    element_level: Option<i16>,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    /// Whether each value or element is null, or empty if none is.
    is_null: Vec<bool>,
}

impl LeafReader {
    pub fn new(reader: ColumnReader, descriptor: &ColumnDescriptor) -> Self {
        let levels = Levels {
            value_level: descriptor.max_def_level(),
            element_level: (descriptor.max_rep_level() > 0)
                .then(|| descriptor.repeated_ancestor_def_level()),
            definitions: Vec::new(),
            repetitions: Vec::new(),
            is_null: Vec::new(),
        };
        Self { reader, levels }
    }

    /// Reads up to `row_count` rows, and adds their decoded size to `byte_count`.
    pub fn read(
        &mut self,
        row_count: usize,
        value_type: ValueType,
        byte_count: &mut usize,
    ) -> Result<Array> {
        let levels = &mut self.levels;
        let empty_bytes = ByteArray::from(Vec::new());
        let mut convert_bytes = |values: Vec<&[u8]>| {
            *byte_count += values.iter().map(|bytes| bytes.len()).sum::<usize>();
            check_byte_count(*byte_count as u64)?;
            value_type.convert_bytes(&values)
        };
        let (values, value_size) = match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => {
                (Array::Numbers(levels.read(reader, row_count, false)?.into()), 1)
            }
            ColumnReader::Int32ColumnReader(reader) => {
                (value_type.convert_i32(levels.read(reader, row_count, 0)?), 4)
            }
            ColumnReader::Int64ColumnReader(reader) => {
                (value_type.convert_i64(levels.read(reader, row_count, 0)?), 8)
            }
            ColumnReader::Int96ColumnReader(reader) => {
                let timestamps = levels.read(reader, row_count, Int96::new())?;
                (value_type.convert_i64(timestamps.iter().map(Int96::to_micros).collect()), 12)
            }
            ColumnReader::FloatColumnReader(reader) => {
                (Array::Numbers(levels.read(reader, row_count, 0.0)?.into()), 4)
            }
            ColumnReader::DoubleColumnReader(reader) => {
                (Array::Numbers(levels.read(reader, row_count, 0.0)?.into()), 8)
            }
            ColumnReader::ByteArrayColumnReader(reader) => {
                let values = levels.read(reader, row_count, empty_bytes)?;
                (convert_bytes(values.iter().map(ByteArray::data).collect())?, 0)
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                let values = levels.read(reader, row_count, empty_bytes.into())?;
                (convert_bytes(values.iter().map(|value| value.data()).collect())?, 0)
            }
        };
        *byte_count += values.len() * value_size;
        let elements = apply_nulls(values, std::mem::take(&mut levels.is_null));
        match levels.element_level {
            Some(element_level) => levels.assemble_lists(elements, element_level),
            None => Ok(elements),
        }
    }
}

fn apply_nulls(values: Array, is_null: Vec<bool>) -> Array {
    if is_null.contains(&true) {
        Array::Nullable { values: values.into(), is_null }
    } else {
        values
    }
}

impl Levels {
    /// Reads the values or the elements of some rows, with `placeholder` for each null.
    fn read<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        row_count: usize,
        placeholder: T::T,
    ) -> Result<Vec<T::T>> {
        self.definitions.clear();
        self.repetitions.clear();
        let mut values = Vec::new();
        reader.read_records(
            row_count,
            Some(&mut self.definitions),
            Some(&mut self.repetitions),
            &mut values,
        )?;
        if values.len() >= self.definitions.len() {
            return Ok(values);
        }
        let slots =
            self.definitions.iter().filter(|&&level| level >= self.element_level.unwrap_or(0));
        self.is_null = slots.map(|&level| level != self.value_level).collect();
        let mut values = values.into_iter();
        let get_value = |&is_null: &bool| if is_null { None } else { values.next() };
        Ok(self
            .is_null
            .iter()
            .map(get_value)
            .map(|value| value.unwrap_or_else(|| placeholder.clone()))
            .collect())
    }

    fn assemble_lists(&self, elements: Array, element_level: i16) -> Result<Array> {
        let mut offsets = Vec::new();
        let mut is_null = Vec::new();
        let mut element_count = 0;
        for (&definition, &repetition) in self.definitions.iter().zip(&self.repetitions) {
            if repetition == 0 {
                offsets.push(element_count);
                is_null.push(definition < element_level - 1);
            }
            element_count += usize::from(definition >= element_level);
        }
        offsets.push(element_count);
        ensure!(element_count == elements.len(), "the levels do not match the values");
        Ok(apply_nulls(Array::Lists { elements: elements.into(), offsets }, is_null))
    }
}
