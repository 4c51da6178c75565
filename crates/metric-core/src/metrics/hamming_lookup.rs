//! Hamming distances from many bit strings to many, by table look-up.
//!
//! The items are stored as columns of nibbles, and each nibble of a query is a table of its 16
//! distances. One byte shuffle and one addition then cover a nibble of 32 items.

use fearless_simd::{Avx2, prelude::*, u8x16, u8x32};

use super::popcount;
use crate::scratch::ScratchVec;

/// The size of a block that repays transposing its items and making its tables.
pub(super) const MIN_QUERY_COUNT: usize = 48;
pub(super) const MIN_ITEM_COUNT: usize = 6 * TILE_SIZE;

/// The number of queries that share each load of a tile.
const PANEL_SIZE: usize = 6;
/// The number of vectors in a column of a tile. A panel's sums then fill 12 of the 16 registers.
const VECTOR_COUNT: usize = 2;
const TILE_SIZE: usize = 32 * VECTOR_COUNT;
/// The number of nibbles that are summed in a byte. Only a sum of 256 saturates.
const MAX_SUMMED_NIBBLE_COUNT: usize = 64;

/// One nibble of each item of a tile.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
struct Column([[u8; 32]; VECTOR_COUNT]);

/// The distance between each two nibbles.
const NIBBLE_DISTANCES: [[u8; 16]; 16] = {
    let mut distances = [[0; 16]; 16];
    let mut index = 0;
    while index < 256 {
        distances[index / 16][index % 16] = ((index / 16) ^ (index % 16)).count_ones() as u8;
        index += 1;
    }
    distances
};

/// Calls `report` with the index of each query and its distances to the `items`. All have one length.
pub(super) fn compute_rows(
    simd: Avx2,
    queries: &[&[u8]],
    items: &[&[u8]],
    report: &mut dyn FnMut(usize, &[u32]),
) {
    let nibble_count = 2 * items[0].len();
    let columns = simd.vectorize(
        #[inline(always)]
        || transpose_items(items),
    );
    let tile_count = items.len().div_ceil(TILE_SIZE);
    let mut tables = ScratchVec::from_elem([[0; 16]; PANEL_SIZE], nibble_count);
    let mut rows = ScratchVec::from_elem([0; TILE_SIZE], PANEL_SIZE * tile_count);
    for (panel_index, panel) in queries.chunks(PANEL_SIZE).enumerate() {
        for (index, query) in panel.iter().enumerate() {
            for ([low, high], &byte) in tables.as_chunks_mut().0.iter_mut().zip(*query) {
                low[index] = NIBBLE_DISTANCES[usize::from(byte & 15)];
                high[index] = NIBBLE_DISTANCES[usize::from(byte >> 4)];
            }
        }
        let is_saturated = simd.vectorize(
            #[inline(always)]
            || sum_lookups(simd, &tables, &columns, &mut rows),
        );
        for (index, (query, row)) in panel.iter().zip(rows.chunks_mut(tile_count)).enumerate() {
            let row = &mut row.as_flattened_mut()[..items.len()];
            if is_saturated {
                simd.vectorize(
                    #[inline(always)]
                    || {
                        for (distance, item) in row.iter_mut().zip(items) {
                            *distance = popcount::count(query, item, |a, b| a ^ b);
                        }
                    },
                );
            }
            report(panel_index * PANEL_SIZE + index, row);
        }
    }
}

/// For each tile, a column for each nibble.
#[inline(always)]
fn transpose_items(items: &[&[u8]]) -> ScratchVec<Column> {
    let nibble_count = 2 * items[0].len();
    let mut columns = ScratchVec::from_elem(
        Column([[0; 32]; VECTOR_COUNT]),
        items.len().div_ceil(TILE_SIZE) * nibble_count,
    );
    for (tile, items) in columns.chunks_mut(nibble_count).zip(items.chunks(TILE_SIZE)) {
        let column_pairs: &mut [[[u8; TILE_SIZE]; 2]] = bytemuck::cast_slice_mut(tile);
        for (lane, item) in (0..TILE_SIZE).zip(items) {
            column_pairs.iter_mut().zip(*item).for_each(|([low, _], &byte)| low[lane] = byte);
        }
        for [low, high] in column_pairs {
            *high = low.map(|byte| byte >> 4);
            *low = low.map(|byte| byte & 15);
        }
    }
    columns
}

/// Fills the row of each query of a panel. Returns whether a sum may have saturated.
#[inline(always)]
fn sum_lookups(
    simd: Avx2,
    tables: &[[[u8; 16]; PANEL_SIZE]],
    columns: &[Column],
    rows: &mut [[u32; TILE_SIZE]],
) -> bool {
    let tile_count = rows.len() / PANEL_SIZE;
    let mut max_sums = u8x32::splat(simd, 0);
    for (tile_index, tile) in columns.chunks(tables.len()).enumerate() {
        let groups =
            tile.chunks(MAX_SUMMED_NIBBLE_COUNT).zip(tables.chunks(MAX_SUMMED_NIBBLE_COUNT));
        for (group_index, (columns, tables)) in groups.enumerate() {
            let mut sums = [[u8x32::splat(simd, 0); VECTOR_COUNT]; PANEL_SIZE];
            // Only the last addition can overflow, and plain ones are faster.
            let last_index = columns.len() - 1;
            for (column, tables) in columns[..last_index].iter().zip(tables) {
                add_column::<false>(simd, column, tables, &mut sums);
            }
            add_column::<true>(simd, &columns[last_index], &tables[last_index], &mut sums);
            for (index, sums) in sums.into_iter().enumerate() {
                max_sums = sums.into_iter().fold(max_sums, |max_sums, sum| max_sums.max(sum));
                let sums: [u8; TILE_SIZE] = bytemuck::cast(sums.map(|sum| sum.to_array()));
                let distances = &mut rows[index * tile_count + tile_index];
                if group_index == 0 {
                    distances
                        .iter_mut()
                        .zip(sums)
                        .for_each(|(distance, sum)| *distance = sum.into());
                } else {
                    distances
                        .iter_mut()
                        .zip(sums)
                        .for_each(|(distance, sum)| *distance += u32::from(sum));
                }
            }
        }
    }
    max_sums.reduce_max() == u8::MAX
}

#[inline(always)]
fn add_column<const SATURATES: bool>(
    simd: Avx2,
    column: &Column,
    tables: &[[u8; 16]; PANEL_SIZE],
    sums: &mut [[u8x32<Avx2>; VECTOR_COUNT]; PANEL_SIZE],
) {
    for (sums, table) in sums.iter_mut().zip(tables) {
        let table = u8x32::block_splat(u8x16::load_array_ref(simd, table));
        for (sum, nibbles) in sums.iter_mut().zip(&column.0) {
            let distances = table.swizzle_dyn_within_blocks(u8x32::load_array_ref(simd, nibbles));
            *sum = if SATURATES { sum.saturating_add(distances) } else { *sum + distances };
        }
    }
}

#[cfg(test)]
#[test]
fn lookup_matches_popcount_even_for_complements() {
    use rand::RngExt;

    let Some(simd) = fearless_simd::Level::new().as_avx2() else { return };
    let rng = &mut crate::simd::testing::seeded(1);
    for (byte_count, item_count) in [(1, 1), (8, 97), (31, 96), (32, 200), (33, 5), (100, 130)] {
        let mut create_bytes = |_| -> Vec<u8> { (0..byte_count).map(|_| rng.random()).collect() };
        let items: Vec<_> = (0..item_count).map(&mut create_bytes).collect();
        let mut queries: Vec<_> = (0..10).map(&mut create_bytes).collect();
        queries[5] = items[0].iter().map(|byte| !byte).collect();
        let [queries, items] =
            [&queries, &items].map(|list| list.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let mut rows = Vec::new();
        compute_rows(simd, &queries, &items, &mut |row_index, row| {
            rows.push((row_index, row.to_vec()))
        });
        let compute_row = |query: &&[u8]| {
            items.iter().map(|item| popcount::count(query, item, |a, b| a ^ b)).collect()
        };
        assert_eq!(rows, queries.iter().map(compute_row).enumerate().collect::<Vec<_>>());
    }
}
