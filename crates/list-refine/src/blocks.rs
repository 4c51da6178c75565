//! The signatures, in blocks of similar items, with a bounding box around each block and each group of blocks.

use metric_core::algorithm::{
    Block, Build, Cells, Id, Profile, Result, check_available_memory, is_permutation,
};

use crate::partition::partition;

const LANES: usize = Block::LANES;

/// For each 64 rows in turn, their first codes, then their second, and so on.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Columns(Vec<u8>);

impl Columns {
    /// The last row is repeated to fill the last block.
    fn new(row_count: usize, width: usize, get_code: impl Fn(usize, usize) -> u8) -> Self {
        let mut codes = Vec::with_capacity(row_count.next_multiple_of(LANES) * width);
        for first_row in (0..row_count).step_by(LANES) {
            for column in 0..width {
                codes.extend(
                    (first_row..first_row + LANES)
                        .map(|row| get_code(row.min(row_count - 1), column)),
                );
            }
        }
        Self(codes)
    }

    #[inline]
    fn get_block(&self, index: usize, width: usize) -> &[Cells] {
        &self.0.as_chunks().0[index * width..][..width]
    }

    fn has_shape(&self, row_count: usize, width: usize) -> bool {
        self.0.len() == row_count.next_multiple_of(LANES) * width
    }
}

/// The least and the greatest codes of some blocks.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Boxes {
    pub(crate) len: usize,
    low: Columns,
    high: Columns,
}

impl Boxes {
    /// A box around each of the `len` blocks of `low` and `high`.
    fn new(len: usize, width: usize, low: &Columns, high: &Columns) -> Self {
        let reduce_blocks = |columns: &Columns, select: fn(u8, u8) -> u8| {
            Columns::new(len, width, |block, column| {
                columns.get_block(block, width)[column].into_iter().reduce(select).unwrap_or(0)
            })
        };
        Self { len, low: reduce_blocks(low, u8::min), high: reduce_blocks(high, u8::max) }
    }

    /// The 64 boxes of a group.
    #[inline]
    pub(crate) fn get_group(&self, group: usize, width: usize, limit: f32) -> Block<'_> {
        Block {
            low: self.low.get_block(group, width),
            high: self.high.get_block(group, width),
            limit,
        }
    }

    fn has_shape(&self, len: usize, width: usize) -> bool {
        self.len == len && self.low.has_shape(len, width) && self.high.has_shape(len, width)
    }
}

#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Blocks {
    /// The number of codes in a signature.
    pub(crate) width: usize,
    /// The items, block by block.
    pub(crate) ids: Vec<Id>,
    /// The offset in `ids` of each block, and then their number. A block holds from 1 to 64 items.
    offsets: Vec<u32>,
    rows: Columns,
    pub(crate) block_boxes: Boxes,
    pub(crate) group_boxes: Boxes,
}

impl Blocks {
    pub(crate) fn build(build: &Build<'_>) -> Result<Self> {
        let width = build.profile().summary;
        check_available_memory(3 * build.len() * width)?;
        let mut signatures = vec![0; build.len() * width];
        build.for_each_chunk(
            "summarizing",
            &mut signatures,
            1024 * width.max(1),
            |start, chunk| {
                let ids = (start / width) as Id..;
                chunk
                    .chunks_mut(width)
                    .zip(ids)
                    .for_each(|(signature, id)| build.summarize(id, signature));
                Ok(())
            },
        )?;
        let mut ids = Vec::from_iter(build.ids());
        let mut offsets = vec![0];
        partition(build, &mut ids, &signatures, &mut offsets)?;

        let block_count = offsets.len() - 1;
        let rows = Columns::new(block_count * LANES, width, |row, column| {
            let block = row / LANES;
            let lane = row % LANES;
            let position = (offsets[block] as usize + lane).min(offsets[block + 1] as usize - 1);
            signatures[ids[position] as usize * width + column]
        });
        let block_boxes = Boxes::new(block_count, width, &rows, &rows);
        let group_boxes =
            Boxes::new(block_count.div_ceil(LANES), width, &block_boxes.low, &block_boxes.high);
        Ok(Self { width, ids, offsets, rows, block_boxes, group_boxes })
    }

    /// The signatures in a block, and their items.
    #[inline]
    pub(crate) fn get_rows(&self, block: usize, limit: f32) -> (Block<'_>, &[Id]) {
        let codes = self.rows.get_block(block, self.width);
        let ids = &self.ids[self.offsets[block] as usize..self.offsets[block + 1] as usize];
        (Block { low: codes, high: codes, limit }, ids)
    }

    pub(crate) fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        let block_count = self.offsets.len().saturating_sub(1);
        self.width == profile.summary
            && is_permutation(self.ids.iter().copied(), item_count)
            && self.offsets.first() == Some(&0)
            && self.offsets.last() == Some(&(item_count as u32))
            && self.offsets.is_sorted_by(|start, end| start < end && end - start <= LANES as u32)
            && self.rows.has_shape(block_count * LANES, self.width)
            && self.block_boxes.has_shape(block_count, self.width)
            && self.group_boxes.has_shape(block_count.div_ceil(LANES), self.width)
    }

    pub(crate) fn heap_size(&self) -> usize {
        let box_bytes = 2 * (self.block_boxes.low.0.len() + self.group_boxes.low.0.len());
        size_of_val(&*self.ids) + size_of_val(&*self.offsets) + self.rows.0.len() + box_bytes
    }
}
