//! Parquet. Only the selected columns are decoded, a batch at a time.

mod leaf;
mod logical_type;

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use metric_search::input::{Array, Column, Layout, MAX_DIMENSION, OwnedValue, Table};
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;
use parquet::schema::types::{Type, TypePtr};

use self::leaf::LeafReader;
use self::logical_type::{ValueType, find_duration_units};
use crate::read::{BATCH_BYTES, ReadContext, TableReader, check_byte_count, check_row_count};

pub(in crate::read) struct ParquetReader {
    file: SerializedFileReader<File>,
    columns: Vec<ParquetColumn>,
    row_limit: Option<usize>,
    next_row_group: usize,
    /// The number of unread rows in the current row group.
    remaining_row_count: usize,
    /// The estimated decoded size of one row.
    row_byte_count: usize,
    decoded_byte_count: u64,
}

struct ParquetColumn {
    name: String,
    /// `None` once the column is deselected.
    decoder: Option<Decoder>,
}

enum Decoder {
    /// A column of scalars, or of lists of scalars.
    Leaf { leaf_index: usize, value_type: ValueType, reader: Option<Box<LeafReader>> },
    /// A column of structs, maps or nested lists, which is read a row at a time.
    Nested(Box<RowIter<'static>>),
}

fn open_file(path: &Path) -> Result<SerializedFileReader<File>> {
    let file = File::open(path).context("Parquet can be read only from a plain file")?;
    Ok(SerializedFileReader::new(file)?)
}

impl ParquetReader {
    pub fn open(path: &Path, context: ReadContext<'_>) -> Result<Self> {
        let file = open_file(path)?;
        let metadata = file.metadata().file_metadata();
        let row_limit = context.input.row_limit;
        if row_limit.is_none() {
            check_row_count(usize::try_from(metadata.num_rows())?)?;
        }
        let schema = metadata.schema_descr();
        let fields = schema.root_schema().get_fields();
        let mut leaves_by_field = vec![Vec::new(); fields.len()];
        (0..schema.num_columns())
            .for_each(|leaf| leaves_by_field[schema.get_column_root_idx(leaf)].push(leaf));
        let duration_units = find_duration_units(metadata);

        let mut columns = Vec::new();
        for (field, leaves) in fields.iter().zip(leaves_by_field) {
            let is_flat = |leaf: usize| {
                let descriptor = schema.column(leaf);
                let is_list =
                    descriptor.max_rep_level() == 1 && descriptor.path().parts().len() <= 3;
                field.is_primitive() || is_list
            };
            let decoder = match leaves[..] {
                [leaf_index] if is_flat(leaf_index) => {
                    let value_type = ValueType::new(
                        &schema.column(leaf_index),
                        duration_units.get(field.name()).copied(),
                    );
                    Decoder::Leaf { leaf_index, value_type, reader: None }
                }
                _ => Decoder::Nested(open_nested_column(path, schema.name(), field)?.into()),
            };
            columns.push(ParquetColumn { name: field.name().into(), decoder: Some(decoder) });
        }
        Ok(Self {
            file,
            columns,
            row_limit,
            next_row_group: 0,
            remaining_row_count: 0,
            row_byte_count: 0,
            decoded_byte_count: 0,
        })
    }

    /// Opens the next row group that has rows, and returns whether there is one.
    fn open_next_row_group(&mut self) -> Result<bool> {
        while self.remaining_row_count == 0 {
            if self.next_row_group == self.file.num_row_groups() {
                return Ok(false);
            }
            let group = self.file.get_row_group(self.next_row_group)?;
            self.next_row_group += 1;
            self.remaining_row_count = usize::try_from(group.metadata().num_rows())?;
            let row_count = self.remaining_row_count.max(1) as u64;
            self.row_byte_count = 0;
            for column in &mut self.columns {
                let Some(Decoder::Leaf { leaf_index, reader, .. }) = &mut column.decoder else {
                    continue;
                };
                let chunk = group.metadata().column(*leaf_index);
                ensure!(
                    chunk.num_values() as u64 / row_count <= MAX_DIMENSION as u64,
                    "the lists in column {:?} exceed the limit of {MAX_DIMENSION} elements",
                    column.name
                );
                self.row_byte_count += (estimate_decoded_size(chunk) / row_count) as usize;
                *reader = Some(
                    LeafReader::new(group.get_column_reader(*leaf_index)?, chunk.column_descr())
                        .into(),
                );
            }
        }
        Ok(true)
    }

    fn read_rows(&mut self, row_count: usize) -> Result<Table> {
        let mut byte_count = 0;
        let mut columns = Vec::new();
        for column in &mut self.columns {
            let values = match &mut column.decoder {
                Some(Decoder::Leaf { value_type, reader: Some(reader), .. }) => {
                    reader.read(row_count, *value_type, &mut byte_count)
                }
                Some(Decoder::Nested(rows)) => read_nested_values(rows, row_count),
                _ => {
                    columns.push(Column::new(&column.name, Array::default()));
                    continue;
                }
            };
            let values = values.with_context(|| format!("column {:?}", column.name))?;
            ensure!(
                values.len() == row_count,
                "column {:?} has fewer rows than the file declares",
                column.name
            );
            columns.push(Column::new(&column.name, values));
        }
        self.remaining_row_count -= row_count;
        self.row_byte_count = byte_count / row_count;
        self.decoded_byte_count += byte_count as u64;
        check_byte_count(self.decoded_byte_count)?;
        Ok(Table { row_count, ..Table::new(Layout::File, columns) })
    }
}

impl TableReader for ParquetReader {
    fn read_batch(&mut self, max_rows: usize) -> Result<Option<Table>> {
        if !self.open_next_row_group()? {
            return Ok(None);
        }
        let max_rows =
            max_rows.min(self.row_limit.unwrap_or(usize::MAX)).min(self.remaining_row_count);
        self.read_rows((BATCH_BYTES / self.row_byte_count.max(1)).clamp(1, max_rows)).map(Some)
    }

    fn select_columns(&mut self, selected: &[usize]) -> Result<()> {
        let mut byte_count = 0_u64;
        for (index, column) in self.columns.iter_mut().enumerate() {
            column.decoder.take_if(|_| selected.binary_search(&index).is_err());
            if let Some(Decoder::Leaf { leaf_index, .. }) = column.decoder {
                for group in self.file.metadata().row_groups() {
                    byte_count =
                        byte_count.saturating_add(estimate_decoded_size(group.column(leaf_index)));
                }
            }
        }
        if self.row_limit.is_none() { check_byte_count(byte_count) } else { Ok(()) }
    }
}

/// The size of a column chunk's values. It is a lower bound for strings whose size the writer did not record.
fn estimate_decoded_size(chunk: &ColumnChunkMetaData) -> u64 {
    let value_size = match chunk.column_type() {
        PhysicalType::BYTE_ARRAY => {
            return chunk
                .unencoded_byte_array_data_bytes()
                .unwrap_or(chunk.uncompressed_size())
                .max(0) as u64;
        }
        PhysicalType::FIXED_LEN_BYTE_ARRAY => chunk.column_descr().type_length().into(),
        PhysicalType::BOOLEAN => 1,
        PhysicalType::INT32 | PhysicalType::FLOAT => 4,
        PhysicalType::INT64 | PhysicalType::DOUBLE => 8,
        PhysicalType::INT96 => 12,
    };
    chunk.num_values().saturating_mul(value_size).max(0) as u64
}

fn open_nested_column(path: &Path, root_name: &str, field: &TypePtr) -> Result<RowIter<'static>> {
    let projection =
        Type::group_type_builder(root_name).with_fields(vec![field.clone()]).build()?;
    Ok(RowIter::from_file_into(Box::new(open_file(path)?)).project(Some(projection))?)
}

fn read_nested_values(rows: &mut RowIter<'static>, row_count: usize) -> Result<Array> {
    let mut values = Vec::new();
    for row in rows.take(row_count) {
        values.push(match row?.get_column_iter().next() {
            None | Some((_, Field::Null)) => OwnedValue::Null,
            Some((_, field)) => OwnedValue::Other(field.to_string()),
        });
    }
    Ok(Array::Mixed(values))
}
