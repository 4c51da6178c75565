//! `.fvecs`, `.bvecs` and `.ivecs`: each vector follows its dimension, in four little-endian bytes.

use std::io::BufRead;

use anyhow::{Context, Result, ensure};
use metric_search::input::{Array, Layout, MAX_DIMENSION, NumberArray, Table};

use crate::read::LoadedTable;
use crate::read::source::{Source, read_exact};

pub(in crate::read) fn read_vecs<E, const SIZE: usize>(
    mut source: Source,
    row_limit: usize,
    decode_element: impl Fn([u8; SIZE]) -> E,
) -> Result<LoadedTable>
where
    NumberArray: From<Vec<E>>,
{
    let mut elements = Vec::new();
    let mut dimension = None;
    let mut bytes = Vec::new();
    let mut row_count = 0;
    while row_count < row_limit && !source.fill_buf()?.is_empty() {
        read_vector(&mut source, &mut dimension, SIZE, &mut bytes)
            .with_context(|| format!("row {row_count}"))?;
        elements.try_reserve(bytes.len() / SIZE)?;
        elements.extend(bytes.as_chunks().0.iter().copied().map(&decode_element));
        row_count += 1;
    }
    let matrix = Array::Matrix { elements: elements.into(), width: dimension.unwrap_or(1) };
    Ok(LoadedTable::new(Table::from_array(Layout::Array, matrix)))
}

fn read_vector(
    source: &mut Source,
    first_dimension: &mut Option<usize>,
    element_size: usize,
    bytes: &mut Vec<u8>,
) -> Result<()> {
    let mut prefix = [0; 4];
    read_exact(source, &mut prefix)?;
    let dimension = u32::from_le_bytes(prefix) as usize;
    ensure!(
        (1..=MAX_DIMENSION).contains(&dimension),
        "expected a dimension from 1 to {MAX_DIMENSION}, got {dimension}"
    );
    let expected = *first_dimension.get_or_insert(dimension);
    ensure!(
        dimension == expected,
        "expected dimension {expected}, as in the first row, got {dimension}"
    );
    bytes.resize(dimension * element_size, 0);
    read_exact(source, bytes)
}
