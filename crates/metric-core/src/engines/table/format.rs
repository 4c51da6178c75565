//! The memory layout of a table's codes.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::{BLOCK, tiles};
use crate::buffer::{CacheLine, HugePageBuffer};
use crate::metric::Norm;
use crate::scratch::{acquire_buffer, release_buffer};

/// The maximum number of columns in the head, which is stored block by block.
pub(super) const HEAD_SIZE: usize = 32;
/// The number of columns between two checks of whether every row of a block is pruned.
pub(super) const STRIP_SIZE: usize = 8;

/// The shape of a table's rows.
///
/// A bound is the norm of the differences of two rows, saturating; for L2 it is left squared.
/// Wide L2 codes lie in a ball of radius under 2¹⁴, so that neither a difference nor a sum wraps.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Format {
    pub(super) norm: Norm,
    /// Whether a code is a `u8`, and not a `u16`.
    pub(super) is_narrow: bool,
    pub(super) column_count: usize,
}

/// The query's row, in the forms that the kernels load fastest.
pub(super) struct QueryRow {
    /// Each code of the head repeated to fill 32 bits, or for L2 as many codes as fill them.
    pub(super) head: [u32; HEAD_SIZE],
    /// The tail, or else [what the tiles take](tiles::pack_query). Its memory is the thread's scratch
    /// space, unless it is empty.
    pub(super) lines: Vec<CacheLine>,
}

impl Drop for QueryRow {
    #[inline]
    fn drop(&mut self) {
        if !self.lines.is_empty() {
            self.lines.clear();
            release_buffer(std::mem::take(&mut self.lines));
        }
    }
}

impl Format {
    /// Whether every column is stored in [`tiles`]. The head then repeats the leading columns, and
    /// there is no tail.
    #[inline(always)]
    pub(super) fn has_tiles(self) -> bool {
        self.is_narrow && self.norm == Norm::L2
    }

    /// The number of codes in an unpacked row.
    #[inline(always)]
    pub(super) fn row_length(self) -> usize {
        self.column_count + if self.has_tiles() { HEAD_SIZE } else { 0 }
    }

    /// The number of columns in the head, padded to complete strips.
    #[inline(always)]
    fn head_column_count(self) -> usize {
        self.column_count.min(HEAD_SIZE).next_multiple_of(STRIP_SIZE)
    }

    #[inline(always)]
    pub(super) fn code_bytes(self) -> usize {
        if self.is_narrow { 1 } else { 2 }
    }

    /// The size of the head of a block, or of one side of a group of boxes.
    #[inline(always)]
    pub(super) fn block_bytes(self) -> usize {
        BLOCK * self.head_column_count() * self.code_bytes()
    }

    /// The number of columns in one cache line of a row's tail.
    #[inline(always)]
    pub(super) fn line_column_count(self) -> usize {
        size_of::<CacheLine>() / self.code_bytes()
    }

    /// The number of cache lines in a row's tail.
    pub(super) fn tail_line_count(self) -> usize {
        let tail_size =
            if self.has_tiles() { 0 } else { self.column_count.saturating_sub(HEAD_SIZE) };
        tail_size.div_ceil(self.line_column_count())
    }

    /// The number of cache lines in the heads of `row_count` rows.
    pub(super) fn count_head_lines(self, row_count: usize) -> usize {
        row_count.div_ceil(BLOCK) * self.block_bytes() / size_of::<CacheLine>()
    }

    /// The index of a code of the head. For L2, a row's codes fill the 32 bits of its sum.
    #[inline]
    fn get_head_index(self, row: usize, column: usize) -> usize {
        let lane = row % BLOCK;
        let offset = match (self.norm, self.is_narrow) {
            (Norm::L2, true) => (column / 4 * BLOCK + lane) * 4 + column % 4,
            (Norm::L2, false) => (column / 2 * BLOCK + lane) * 2 + column % 2,
            _ => column * BLOCK + lane,
        };
        (row - lane) * self.head_column_count() + offset
    }

    #[inline]
    fn read_code(self, lines: &[CacheLine], index: usize) -> u16 {
        if self.is_narrow {
            cast_slice::<_, u8>(lines)[index].into()
        } else {
            cast_slice(lines)[index]
        }
    }

    #[inline]
    fn write_code(self, packed: &mut [impl Pod], index: usize, code: u16) {
        if self.is_narrow {
            cast_slice_mut(packed)[index] = code as u8;
        } else {
            cast_slice_mut(packed)[index] = code;
        }
    }

    /// One column of the head, for all the rows of a block.
    #[inline(always)]
    pub(super) fn read_column(
        self,
        head: &[CacheLine],
        block: usize,
        column: usize,
    ) -> [u16; BLOCK] {
        #[inline(always)]
        fn read_strided<const STRIDE: usize, C: Copy + Into<u16>>(codes: &[C]) -> [u16; BLOCK] {
            let codes = &codes[..STRIDE * (BLOCK - 1) + 1];
            std::array::from_fn(|lane| codes[STRIDE * lane].into())
        }
        let start = self.get_head_index(block * BLOCK, column);
        match (self.norm, self.is_narrow) {
            (Norm::L2, true) => read_strided::<4, u8>(&cast_slice(head)[start..]),
            (Norm::L2, false) => read_strided::<2, u16>(&cast_slice(head)[start..]),
            (_, true) => read_strided::<1, u8>(&cast_slice(head)[start..]),
            (_, false) => read_strided::<1, u16>(&cast_slice(head)[start..]),
        }
    }

    #[inline]
    pub(super) fn read_head(self, head: &[CacheLine], row: usize, column: usize) -> u16 {
        self.read_code(head, self.get_head_index(row, column))
    }

    /// Unpacks the tail of a row.
    pub(super) fn read_tail(
        self,
        tail: &[HugePageBuffer<CacheLine>],
        row: usize,
        codes: &mut [u16],
    ) {
        for (lines, codes) in tail.iter().zip(codes.chunks_mut(self.line_column_count())) {
            let line = &lines[row..=row];
            for (index, code) in codes.iter_mut().enumerate() {
                *code = self.read_code(line, index);
            }
        }
    }

    pub(super) fn pack_heads<'a>(
        self,
        row_count: usize,
        get_row: impl Fn(usize) -> &'a [u16],
    ) -> HugePageBuffer<CacheLine> {
        let mut buffer = HugePageBuffer::zeroed(self.count_head_lines(row_count));
        let lines = &mut buffer[..];
        for row in 0..row_count {
            for (column, &code) in get_row(row).iter().take(HEAD_SIZE).enumerate() {
                self.write_code(lines, self.get_head_index(row, column), code);
            }
        }
        buffer
    }

    fn pack_codes(self, codes: &[u16], packed: &mut [impl Pod]) {
        for (index, &code) in codes.iter().enumerate() {
            self.write_code(packed, index, code);
        }
    }

    /// The first cache line of every row's tail, then the second, and so on.
    pub(super) fn pack_tails<'a>(
        self,
        row_count: usize,
        get_row: impl Fn(usize) -> &'a [u16],
    ) -> Vec<HugePageBuffer<CacheLine>> {
        let mut tail: Vec<_> =
            (0..self.tail_line_count()).map(|_| HugePageBuffer::zeroed(row_count)).collect();
        for row in 0..if tail.is_empty() { 0 } else { row_count } {
            let line_codes = get_row(row)[HEAD_SIZE..].chunks(self.line_column_count());
            for (lines, codes) in tail.iter_mut().zip(line_codes) {
                self.pack_codes(codes, &mut lines[row..=row]);
            }
        }
        tail
    }

    pub(super) fn pack_query(self, codes: &[u16]) -> QueryRow {
        let (head_codes, other_codes) = codes.split_at(codes.len().min(HEAD_SIZE));
        let lines = if other_codes.is_empty() { Vec::new() } else { acquire_buffer() };
        let mut query = QueryRow { head: [0; HEAD_SIZE], lines };
        if self.norm == Norm::L2 {
            self.pack_codes(head_codes, &mut query.head);
        } else {
            let multiplier = if self.is_narrow { 0x0101_0101 } else { 0x0001_0001 };
            for (word, &code) in query.head.iter_mut().zip(head_codes) {
                *word = u32::from(code) * multiplier;
            }
        }
        if self.has_tiles() {
            tiles::pack_query(other_codes, &mut query.lines);
        } else {
            query.lines.resize(self.tail_line_count(), CacheLine::zeroed());
            self.pack_codes(other_codes, &mut query.lines);
        }
        query
    }
}
