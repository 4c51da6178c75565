//! Points as rows of bytes, for the many distances between items that a build needs.

use bytemuck::Zeroable;
use fearless_simd::{i32x16, prelude::*};
use prefetch_index::prefetch_index;

use super::product::{LANE_COUNT, add_byte_products, load_line};
use super::quantize;
use crate::buffer::{CacheLine, HugePageBuffer};
use crate::metric::Id;
use crate::simd::vectorized;

const PANEL_SIZE: usize = 2 * LANE_COUNT;
const MAX_COLUMN_COUNT: usize = 256;
/// Flipping these bits subtracts 128 from each byte of a word, and makes it signed.
const SIGN_BITS: u32 = 0x8080_8080;

/// What a row adds to each of its squared distances.
#[derive(Clone, Copy, Default)]
struct Totals {
    squared_norm: i32,
    code_sum: i32,
}

/// Rows whose squared distances estimate those of their points, in units of their own.
/// Every processor gets the same sums.
pub struct ByteRows {
    lines: HugePageBuffer<CacheLine>,
    /// The lines in a row.
    width: usize,
    totals: Vec<Totals>,
}

/// One of the [`ByteRows`], to be written.
pub struct ByteRowMut<'a> {
    lines: &'a mut [CacheLine],
    totals: &'a mut Totals,
}

impl ByteRowMut<'_> {
    /// Quantizes `point` times `scale`. `residual` is the squared length that its columns omit.
    pub fn fill(&mut self, point: &[f32], residual: f32, scale: f32) {
        let mut codes = [0; MAX_COLUMN_COUNT];
        quantize(point, scale, 128, &mut codes);
        let bytes = bytemuck::cast_slice_mut::<_, u8>(self.lines);
        bytes.iter_mut().zip(codes).for_each(|(byte, code)| *byte = code as u8);
        let squared_norm: i32 = codes.iter().map(|&code| i32::from(code).pow(2)).sum();
        self.totals.squared_norm = squared_norm + (residual * scale * scale).min(1e8) as i32;
        self.totals.code_sum = codes.iter().map(|&code| i32::from(code)).sum();
    }
}

impl ByteRows {
    /// The number of rows that [`sweep`](Self::sweep) compares with each of the others.
    pub const PANEL_SIZE: usize = PANEL_SIZE;

    /// Rows of zeros.
    ///
    /// # Panics
    ///
    /// If `column_count` exceeds 256.
    pub fn new(row_count: usize, column_count: usize) -> Self {
        assert!(column_count <= MAX_COLUMN_COUNT, "invalid `column_count`: {column_count}");
        let width = column_count.div_ceil(64).max(1);
        Self {
            lines: HugePageBuffer::zeroed(row_count * width),
            width,
            totals: vec![Totals::default(); row_count],
        }
    }

    /// Each row, in order.
    pub fn rows_mut(&mut self) -> impl Iterator<Item = ByteRowMut<'_>> {
        self.lines
            .chunks_mut(self.width)
            .zip(&mut self.totals)
            .map(|(lines, totals)| ByteRowMut { lines, totals })
    }

    #[inline(always)]
    fn row(&self, index: Id) -> &[CacheLine] {
        &self.lines[index as usize * self.width..][..self.width]
    }

    /// Starts to load these rows.
    #[inline(always)]
    pub fn prefetch(&self, rows: &[Id]) {
        for &index in rows {
            (0..self.width)
                .for_each(|line| prefetch_index(&*self.lines, index as usize * self.width + line));
            prefetch_index(&self.totals, index as usize);
        }
    }

    /// Writes the squared distance from one row to each of the others.
    #[inline]
    pub fn compute_squared_distances(&self, from: Id, to: &[Id], squared_distances: &mut [f64]) {
        vectorized!(simd => self.compute_squared_distances_with(simd, from, to, squared_distances));
    }

    #[inline(always)]
    fn compute_squared_distances_with<S: Simd>(
        &self,
        simd: S,
        from: Id,
        to: &[Id],
        squared_distances: &mut [f64],
    ) {
        let query_norm = self.totals[from as usize].squared_norm;
        let query = self.row(from);
        for (&index, squared_distance) in to.iter().zip(squared_distances) {
            let mut sums = i32x16::splat(simd, 0);
            for (row, query) in self.row(index).iter().zip(query) {
                let query = load_line(simd, query) ^ SIGN_BITS.cast_signed();
                sums = add_byte_products(sums, load_line(simd, row), query);
            }
            *squared_distance = (query_norm + self.totals[index as usize].compute_norm_term()
                - 2 * sums.reduce_sum())
            .into();
        }
    }

    /// Compares at most [`PANEL_SIZE`](Self::PANEL_SIZE) rows with all the `others`, as one matrix product. `on_candidate` gets a
    /// position in the panel, another row, and their squared distance, if that is below the limit
    /// which it last returned for that position.
    pub fn sweep(
        &self,
        panel: &[Id],
        others: &[Id],
        mut on_candidate: impl FnMut(usize, Id, f64) -> f64,
    ) {
        vectorized!(simd => self.sweep_with(simd, panel, others, &mut on_candidate));
    }

    #[inline(always)]
    fn sweep_with<S: Simd>(
        &self,
        simd: S,
        panel: &[Id],
        others: &[Id],
        on_candidate: &mut impl FnMut(usize, Id, f64) -> f64,
    ) {
        /// How many of the others meet the panel at once. Their sums then fill half of the registers.
        const GROUP_SIZE: usize = 8;
        let mut words = [[CacheLine::zeroed(); 2]; MAX_COLUMN_COUNT / 4];
        let mut panel_norms = [0; PANEL_SIZE];
        let mut limits = [i32::MIN; PANEL_SIZE];
        for (lane, &index) in panel.iter().enumerate() {
            for (words, &word) in
                words.iter_mut().zip(bytemuck::cast_slice::<_, u32>(self.row(index)))
            {
                words[lane / LANE_COUNT].0[lane % LANE_COUNT] = word ^ SIGN_BITS;
            }
            panel_norms[lane] = self.totals[index as usize].squared_norm;
            limits[lane] = i32::MAX;
        }
        let words = &words[..self.width * LANE_COUNT];
        for (group_index, group) in others.chunks(GROUP_SIZE).enumerate() {
            self.prefetch(others.chunks(GROUP_SIZE).nth(group_index + 2).unwrap_or_default());
            let mut rows: [&[i32]; GROUP_SIZE] = [&[]; GROUP_SIZE];
            for (index, row) in rows.iter_mut().enumerate() {
                *row = &bytemuck::cast_slice(self.row(group[index.min(group.len() - 1)]))
                    [..words.len()];
            }
            let mut sums = [[i32x16::splat(simd, 0); 2]; GROUP_SIZE];
            for (index, words) in words.iter().enumerate() {
                for (row, sums) in rows.iter().zip(&mut sums) {
                    let word = i32x16::splat(simd, row[index]);
                    for (sum, words) in sums.iter_mut().zip(words) {
                        *sum = add_byte_products(*sum, word, load_line(simd, words));
                    }
                }
            }
            let mut squared_distances = [[0; PANEL_SIZE]; GROUP_SIZE];
            let mut masks = [0; GROUP_SIZE];
            for index in 0..GROUP_SIZE {
                let norm_term =
                    self.totals[group[index.min(group.len() - 1)] as usize].compute_norm_term();
                for (half, &sum) in sums[index].iter().enumerate() {
                    let lanes = half * LANE_COUNT..(half + 1) * LANE_COUNT;
                    let squared_distance = i32x16::from_slice(simd, &panel_norms[lanes.clone()])
                        + norm_term
                        - sum
                        - sum;
                    let is_near =
                        squared_distance.simd_lt(i32x16::from_slice(simd, &limits[lanes.clone()]));
                    masks[index] |= is_near.to_bitmask() << lanes.start;
                    squared_distance.store_slice(&mut squared_distances[index][lanes]);
                }
            }
            for ((&other, mut mask), squared_distances) in
                group.iter().zip(masks).zip(&squared_distances)
            {
                while mask != 0 {
                    let lane = mask.trailing_zeros() as usize % PANEL_SIZE;
                    mask &= mask - 1;
                    limits[lane] = on_candidate(lane, other, squared_distances[lane].into()) as i32;
                }
            }
        }
    }
}

impl Totals {
    /// The row's own term of a squared distance: its sum of squares, corrected for the 128 that
    /// was subtracted from each code of the other row.
    #[inline(always)]
    fn compute_norm_term(self) -> i32 {
        self.squared_norm - 2 * 128 * self.code_sum
    }
}
