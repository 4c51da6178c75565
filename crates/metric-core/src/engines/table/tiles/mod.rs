//! Euclidean rows as 7-bit codes, laid out so that bounding them is a matrix product.
//!
//! A *tile* holds 16 rows, and a *stage* holds 64 of their columns: the leading principal components
//! come first, so most rows are pruned by the first stages. Within a stage the columns are rotated by
//! a Hadamard transform, which gives them all the same variance. Few are then clamped at ±63, and
//! `vpmaddubsw` multiplies them without saturating.
//!
//! The kernel computes |q − x|²/2 = |q|²/2 + |x|²/2 − q·x modulo 2¹⁶. A true hit is below the limit,
//! so it does not wrap and always passes. Wrapping can only add a candidate, and lower its bound.

mod kernel;
mod sweep;
#[cfg(test)]
mod tests;

use bytemuck::{Zeroable, cast, cast_slice};

pub(super) use self::kernel::{NO_THRESHOLD, PendingTile, convert_to_threshold};
pub(super) use self::sweep::{Survivor, TileSweep};
use crate::buffer::{CacheLine, HugePageBuffer};
use crate::engines::codes::{CLIP_RADIUS, quantile, quantize};
use crate::simd::{prefetch, vectorized};

/// The number of rows in a tile.
pub(super) const TILE_SIZE: usize = 16;
/// The number of columns in a stage.
pub(super) const STAGE_SIZE: usize = 64;
/// The number of stages after which every row has been checked. Few rows that wrap later have passed.
const MAX_FIRST_CHECKED_STAGE: usize = 3;
/// The code of 0.
pub(super) const ORIGIN: u16 = 64;
/// The number of 32-bit words that a row has in a stage.
const WORD_COUNT: usize = STAGE_SIZE / 4;

/// One stage of a tile: a line for each word of its rows, and then their [norm terms](iterate_norm_terms).
type Stage = [CacheLine; WORD_COUNT + 1];

/// The tiles of a table, one after another.
#[derive(Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Tiles {
    stage_count: usize,
    row_count: usize,
    lines: HugePageBuffer<CacheLine>,
}

impl Tiles {
    /// Packs rows of `column_count` codes, which is a multiple of [`STAGE_SIZE`].
    pub(super) fn pack<'a>(
        row_count: usize,
        column_count: usize,
        get_row: impl Fn(usize) -> &'a [u16],
    ) -> Self {
        let stage_count = column_count / STAGE_SIZE;
        let mut lines = HugePageBuffer::<CacheLine>::zeroed(count_lines(row_count, stage_count));
        let all_stages: &mut [Stage] = lines.as_chunks_mut().0;
        vectorized!(_ => for row in 0..row_count {
            prefetch(get_row((row + 2).min(row_count - 1)));
            let codes = get_row(row);
            let lane = row % TILE_SIZE;
            let stages = &mut all_stages[row / TILE_SIZE * stage_count..];
            for ((stage, codes), term) in stages.iter_mut().zip(codes.as_chunks().0).zip(iterate_norm_terms(codes)) {
                let words = pack_words(codes, |code| code as u8);
                for (line, word) in stage.iter_mut().zip(words) {
                    line.0[lane] = word;
                }
                stage[WORD_COUNT].0[lane] = term;
            }
        });
        Self { stage_count, row_count, lines }
    }

    pub(super) fn tile_count(&self) -> usize {
        self.row_count.div_ceil(TILE_SIZE)
    }

    /// The stages of a tile, or none if there is no such tile.
    #[inline(always)]
    fn get_stages(&self, tile: usize) -> &[Stage] {
        let range = tile * self.stage_count..(tile + 1) * self.stage_count;
        self.lines.as_chunks().0.get(range).unwrap_or_default()
    }

    /// The mask of the lanes of a tile that hold a row.
    #[inline(always)]
    fn get_lane_mask(&self, tile: usize) -> u32 {
        (1 << self.row_count.saturating_sub(tile * TILE_SIZE).min(TILE_SIZE)) - 1
    }

    /// Unpacks the codes of a row.
    pub(super) fn read_row(&self, row: usize, codes: &mut [u16]) {
        for (stage, codes) in self.get_stages(row / TILE_SIZE).iter().zip(codes.as_chunks_mut().0) {
            let words: [u32; WORD_COUNT] =
                std::array::from_fn(|word| stage[word].0[row % TILE_SIZE]);
            *codes = cast::<_, [u8; STAGE_SIZE]>(words).map(u16::from);
        }
    }

    pub(super) fn is_valid(&self, row_count: usize, column_count: usize) -> bool {
        self.row_count == row_count
            && self.stage_count == column_count / STAGE_SIZE
            && self.lines.len() == count_lines(row_count, self.stage_count)
    }

    pub(super) fn heap_size(&self) -> usize {
        cast_slice::<_, u8>(&self.lines).len()
    }
}

fn count_lines(row_count: usize, stage_count: usize) -> usize {
    row_count.div_ceil(TILE_SIZE) * stage_count * (WORD_COUNT + 1)
}

#[inline(always)]
fn pack_words(codes: &[u16; STAGE_SIZE], to_byte: impl Fn(u16) -> u8) -> [u32; WORD_COUNT] {
    let mut bytes = [0; STAGE_SIZE];
    bytes.iter_mut().zip(codes).for_each(|(byte, &code)| *byte = to_byte(code));
    cast(bytes)
}

/// After each stage, half of the squared length so far, rounded down, in the high 16 bits.
#[inline(always)]
fn iterate_norm_terms(codes: &[u16]) -> impl Iterator<Item = u32> {
    codes.as_chunks::<STAGE_SIZE>().0.iter().scan(
        0,
        #[inline(always)]
        |squared_length, codes| {
            for &code in codes {
                let value = i32::from(code.wrapping_sub(ORIGIN).cast_signed());
                *squared_length += (value * value).cast_unsigned();
            }
            Some((*squared_length / 2) << 16)
        },
    )
}

/// Appends a line of negated codes for each stage, and then a line with the query's term after each stage.
pub(super) fn pack_query(codes: &[u16], lines: &mut Vec<CacheLine>) {
    let mut terms = CacheLine::zeroed();
    let mut code_sum = 0_i32;
    for ((term, codes), norm_term) in
        terms.0.iter_mut().zip(codes.as_chunks().0).zip(iterate_norm_terms(codes))
    {
        lines.push(CacheLine(pack_words(codes, |code| ORIGIN.wrapping_sub(code) as u8)));
        code_sum += codes.iter().map(|&code| i32::from(code) - i32::from(ORIGIN)).sum::<i32>();
        // This cancels the `ORIGIN` in the rows' codes. The 1 makes up for rounding both norms down,
        // and 2¹⁵ lets a signed comparison order the unsigned sums.
        let offset = i32::from(ORIGIN) * code_sum + 1 + (1 << 15);
        *term = norm_term.wrapping_add(offset.cast_unsigned() << 16);
    }
    lines.push(terms);
}

/// Rotates each stage of a projected point in place, and writes its codes at `scale`. Returns the
/// rounding error, in units of a code.
#[inline(always)]
pub(super) fn encode(point: &mut [f32], scale: f32, codes: &mut [u16]) -> f64 {
    for stage in point.as_chunks_mut().0 {
        apply_hadamard_transform(stage);
    }
    // Each of the six levels of the transform errs by half an ulp.
    let rotation_error = 3.0 * f64::from(f32::EPSILON * scale) * CLIP_RADIUS;
    // The transform multiplies lengths by 8.
    rotation_error + quantize(point, scale / 8.0, ORIGIN, codes)
}

#[inline(always)]
fn apply_hadamard_transform(values: &mut [f32; STAGE_SIZE]) {
    const HALF: usize = STAGE_SIZE / 2;
    // Every level has the same shuffle, which vectorizes.
    for _ in 0..STAGE_SIZE.ilog2() {
        let previous = *values;
        for index in 0..HALF {
            values[2 * index] = previous[index] + previous[HALF + index];
            values[2 * index + 1] = previous[index] - previous[HALF + index];
        }
    }
}

/// The greatest scale at which few codes of these projected points are clamped, and few of their sums wrap.
pub(super) fn fit_scale(points: &[&[f32]]) -> f64 {
    /// The number of standard deviations that the codes of the first stage cover.
    const COVERED_DEVIATIONS: f64 = 2.7;
    /// The ratio to the upper quartile above which a distance is an outlier's, and may wrap.
    const MAX_DISTANCE_RATIO: f64 = 1.4;
    let square = |x: f32| f64::from(x * x);
    let compute_deviation = |point: &&[f32]| {
        (point.iter().copied().take(STAGE_SIZE).map(square).sum::<f64>() / STAGE_SIZE as f64).sqrt()
    };
    let deviation = quantile(&mut points.iter().map(compute_deviation).collect::<Vec<_>>(), 0.6);
    let compute_distance = |(a, b): (&&[f32], &&[f32])| {
        a.iter()
            .zip(*b)
            .take(MAX_FIRST_CHECKED_STAGE * STAGE_SIZE)
            .map(|(x, y)| square(x - y))
            .sum::<f64>()
            .sqrt()
    };
    let mut distances: Vec<f64> =
        points.iter().zip(points.iter().cycle().skip(1)).map(compute_distance).collect();
    let max_distance =
        quantile(&mut distances, 0.997).min(MAX_DISTANCE_RATIO * quantile(&mut distances, 0.75));
    let max_code = f64::from(ORIGIN - 1);
    let wrapping_distance = f64::from(2 << 16).sqrt();
    (max_code / (COVERED_DEVIATIONS * deviation)).min(wrapping_distance / max_distance)
}
