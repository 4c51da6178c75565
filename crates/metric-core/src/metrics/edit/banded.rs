//! Edit distance to one long string, within a [`Band`].

use super::band::Band;
use super::is_cancelled_at;
use super::masks::Masks;
use super::steps::Steps;
use crate::simd::vectorized;

/// How many columns pass between narrowings.
const STRIDE: usize = 32;

/// The distance between a pattern of `m` characters and a text of `n`, unless it exceeds `cutoff`.
/// `rows` gives the row in `masks` of each character of the text.
pub(super) fn distance(
    masks: &mut impl Masks,
    column: &mut [Steps],
    (m, n): (usize, usize),
    rows: impl Iterator<Item = usize> + Clone,
    cutoff: u32,
) -> Option<u32> {
    let cutoff = m.max(n).min(cutoff as usize);
    let mut band = Band::first(m, n, cutoff)?;
    loop {
        match vectorized!(_ => within(masks, column, m, rows.clone(), band)) {
            Ok(distance) => return Some(distance),
            Err(reached) => band = band.wider(reached, cutoff)?,
        }
    }
}

/// The distance if it is within the band's limit, or else the column where that became impossible.
#[inline(always)]
fn within(
    masks: &mut impl Masks,
    column: &mut [Steps],
    m: usize,
    mut rows: impl Iterator<Item = usize>,
    mut band: Band,
) -> Result<u32, usize> {
    // The words `first..end` are live, and `top` is the value of the cell above them.
    let (mut first, mut end, mut top) = (0, 0, 0);
    let mut at = 0;

    while at < band.columns {
        if is_cancelled_at(at, m) {
            return Ok(band.limit as u32);
        }
        let stride = STRIDE.min(band.columns - at);
        let words = band.words(at..at + stride);
        column[end.min(words.end)..words.end].fill(Steps::RISING);
        top += column[first..words.start].iter().map(|steps| steps.sum(64)).sum::<isize>();
        (first, end) = (words.start, words.end);

        advance(&mut column[first..end], masks, first, rows.by_ref().take(stride));
        at += stride;
        top += stride as isize;
        if !band.narrow(at, |row| top + sum_steps(&column[first..end], row - 64 * first)) {
            return Err(at);
        }
    }
    Ok(if at == 0 { m as isize } else { top + sum_steps(&column[first..end], m - 64 * first) }
        as u32)
}

#[inline(always)]
fn sum_steps(column: &[Steps], count: usize) -> isize {
    let mut sum = 0;
    for (word, steps) in column.iter().enumerate() {
        sum += steps.sum(count.saturating_sub(64 * word).min(64));
    }
    sum
}

/// Moves the words of a column from the `first` on past some characters.
#[inline(always)]
fn advance(
    column: &mut [Steps],
    masks: &mut impl Masks,
    first: usize,
    rows: impl Iterator<Item = usize>,
) {
    // A narrow band of known width stays in registers.
    match column {
        [a] => [*a] = advance_copy([*a], masks, first, rows),
        [a, b] => [*a, *b] = advance_copy([*a, *b], masks, first, rows),
        [a, b, c] => [*a, *b, *c] = advance_copy([*a, *b, *c], masks, first, rows),
        _ => advance_in_place(column, masks, first, rows),
    }
}

#[inline(always)]
fn advance_copy<const N: usize>(
    mut column: [Steps; N],
    masks: &mut impl Masks,
    first: usize,
    rows: impl Iterator<Item = usize>,
) -> [Steps; N] {
    advance_in_place(&mut column, masks, first, rows);
    column
}

#[inline(always)]
fn advance_in_place(
    column: &mut [Steps],
    masks: &mut impl Masks,
    first: usize,
    rows: impl Iterator<Item = usize>,
) {
    for row in rows {
        let mut above = Steps::EDGE;
        let masks = &masks.words(row, first..first + column.len())[..column.len()];
        for (steps, &matches) in column.iter_mut().zip(masks) {
            above = steps.advance(matches, above);
        }
    }
}
