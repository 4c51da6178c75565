//! NumPy arrays. The first axis counts the items, and the others are flattened.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use metric_search::input::{Array, Layout, MAX_DIMENSION, NumberArray, Table};
use npyz::half::f16;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use crate::read::source::read_exact;
use crate::read::{LoadedTable, check_available_memory, check_byte_count};

const NOT_NUMERIC: &str = "expected a plain array of real numbers, such as float32";
const NATIVE_BYTE_ORDER: u8 = if cfg!(target_endian = "big") { b'>' } else { b'<' };

pub(in crate::read) fn read_npy(source: &mut dyn BufRead, row_limit: usize) -> Result<LoadedTable> {
    let header = read_header(source)?;
    let DType::Plain(element_type) = header.dtype() else { bail!(NOT_NUMERIC) };
    let shape = header.shape().to_vec();
    let reader = ElementReader::new(header, source, element_type.size_field(), row_limit)?;
    let width = reader.dimension;
    let elements: NumberArray = match (element_type.type_char(), element_type.size_field()) {
        (TypeChar::Bool, _) => {
            Vec::from_iter(reader.read::<u8>()?.into_iter().map(|byte| byte != 0)).into()
        }
        (TypeChar::Uint, 1) => reader.read::<u8>()?.into(),
        (TypeChar::Uint, 2) => reader.read::<u16>()?.into(),
        (TypeChar::Uint, 4) => reader.read::<u32>()?.into(),
        (TypeChar::Uint, 8) => reader.read::<u64>()?.into(),
        (TypeChar::Int, 1) => reader.read::<i8>()?.into(),
        (TypeChar::Int, 2) => reader.read::<i16>()?.into(),
        (TypeChar::Int, 4) => reader.read::<i32>()?.into(),
        (TypeChar::Int, 8) => reader.read::<i64>()?.into(),
        (TypeChar::Float, 2) => {
            Vec::from_iter(reader.read()?.into_iter().map(|bits| f16::from_bits(bits).to_f32()))
                .into()
        }
        (TypeChar::Float, 4) => reader.read::<f32>()?.into(),
        (TypeChar::Float, 8) => reader.read::<f64>()?.into(),
        _ => bail!("{NOT_NUMERIC}, got the type {element_type}"),
    };
    let values =
        if shape.len() == 1 { Array::Numbers(elements) } else { Array::Matrix { elements, width } };
    let mut table = LoadedTable::new(Table::from_array(Layout::Array, values));
    if shape.len() != 2 {
        table.notes.push(format!("the shape of the array is {shape:?}"));
    }
    Ok(table)
}

/// `npyz` allocates whatever length a header declares, and takes time exponential in the depth of its
/// brackets, so it is given only a header as small and flat as a plain array's.
fn read_header(source: &mut dyn BufRead) -> Result<NpyHeader> {
    let mut header = Vec::new();
    source.take(12).read_to_end(&mut header)?;
    let (start, length) = match header[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, _, _] => (10, [a, b, 0, 0]),
        [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, a, b, c, d] => (12, [a, b, c, d]),
        _ => bail!("the file does not start with NumPy's magic number"),
    };
    let length = u64::from(u32::from_le_bytes(length));
    ensure!((12..=10_000).contains(&length), "invalid header length {length}");
    source.take(start + length - 12).read_to_end(&mut header)?;
    ensure!(header[12..].iter().filter(|byte| b"([{".contains(byte)).count() <= 2, NOT_NUMERIC);
    // NumPy also reads Python 2's long integers, and `=` for the native byte order.
    for index in 13..header.len() {
        match header[index - 1..=index] {
            [b'0'..=b'9', b'L'] => header[index] = b' ',
            [b'\'', b'='] => header[index] = NATIVE_BYTE_ORDER,
            _ => {}
        }
    }
    NpyHeader::from_reader(&header[..]).context("invalid header")
}

/// An array whose size is within the limits, and whose elements are yet to be read.
struct ElementReader<'a> {
    header: NpyHeader,
    source: &'a mut dyn BufRead,
    stored_row_count: usize,
    /// The number of rows to return.
    row_count: usize,
    dimension: usize,
}

impl<'a> ElementReader<'a> {
    fn new(
        header: NpyHeader,
        source: &'a mut dyn BufRead,
        element_size: u64,
        row_limit: usize,
    ) -> Result<Self> {
        let shape = header.shape();
        let Some((&stored_row_count, other_axes)) = shape.split_first() else {
            bail!("expected an array, got a single number");
        };
        let dimension =
            other_axes.iter().fold(1_u64, |product, &axis| product.saturating_mul(axis));
        ensure!(
            (1..=MAX_DIMENSION as u64).contains(&dimension),
            "expected vectors of 1 to {MAX_DIMENSION} numbers, got the shape {shape:?}"
        );
        let row_count = stored_row_count.min(row_limit as u64);
        let read_row_count = if header.order() == Order::C { row_count } else { stored_row_count };
        check_byte_count(read_row_count.saturating_mul(dimension).saturating_mul(element_size))?;
        ensure!(stored_row_count.checked_mul(dimension).is_some(), "invalid shape {shape:?}");
        Ok(Self {
            header,
            source,
            stored_row_count: stored_row_count as usize,
            row_count: row_count as usize,
            dimension: dimension as usize,
        })
    }

    /// The elements, row after row.
    fn read<E: Pod>(self) -> Result<Vec<E>> {
        let is_column_major =
            self.header.order() == Order::Fortran && self.header.shape().len() > 1;
        let count =
            if is_column_major { self.stored_row_count } else { self.row_count } * self.dimension;
        let is_big_endian = matches!(self.header.dtype(), DType::Plain(element) if element.endianness() == Endianness::Big);
        // Zeroed pages are mapped only when they are written, so a header that declares too many
        // elements costs no memory.
        check_available_memory(count * size_of::<E>())?;
        let mut elements = vec![E::zeroed(); count];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut elements);
        read_exact(self.source, bytes)?;
        if is_big_endian != (NATIVE_BYTE_ORDER == b'>') {
            bytes.chunks_exact_mut(size_of::<E>()).for_each(<[u8]>::reverse);
        }
        // Reaching the end also verifies the checksum of a compressed file.
        ensure!(
            self.row_count < self.stored_row_count || self.source.fill_buf()?.is_empty(),
            "data follows the array; save one array in each file"
        );
        if !is_column_major {
            return Ok(elements);
        }
        let offsets = self.compute_column_offsets();
        let get_row =
            |row| offsets.iter().map(|offset| &elements[*offset..]).map(move |column| column[row]);
        Ok((0..self.row_count).flat_map(get_row).collect())
    }

    /// The offset of each element of the first item.
    fn compute_column_offsets(&self) -> Vec<usize> {
        let mut offsets = vec![0];
        for (&length, &stride) in self.header.shape().iter().zip(self.header.strides()).skip(1) {
            let expand = |offset| (0..length).map(move |step| offset + (step * stride) as usize);
            offsets = offsets.into_iter().flat_map(expand).collect();
        }
        offsets
    }
}
