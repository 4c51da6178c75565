//! Edit distance to 16 long strings at once, one in each lane, in tiles of 64 by 64 cells.
//!
//! Within a tile the roles are swapped: 64 letters of each text make the masks, and the query's
//! letters are the steps. All lanes then look up the same letter, which takes one load and no gather.

use fearless_simd::{prelude::*, u8x64, u64x8};

use super::band::Band;
use super::is_cancelled_at;
use super::steps::Steps;
use crate::metrics::letters::Letters;
use crate::scratch::ScratchVec;
use crate::simd::vectorized;

pub(super) const LANES: usize = 16;

/// A word for each lane.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Words([u64; LANES]);

/// 64 cells of the current column, in each lane.
#[derive(Clone, Copy)]
struct Cells {
    /// The value of the cell above them.
    top: Words,
    steps: Steps<Words>,
}

const ZEROS: Words = Words([0; LANES]);
const RISING: Steps<Words> = Steps { up: Words([Steps::RISING.up; LANES]), down: ZEROS };

/// A query, and room for the work.
pub(super) struct Tiles {
    query: ScratchVec<u8>,
    /// The distinct letters of the query.
    alphabet: ScratchVec<u8>,
    /// For each of those, where it occurs among the current 64 letters of each text.
    masks: ScratchVec<[Words; 256]>,
    column: ScratchVec<Cells>,
}

impl Tiles {
    pub(super) fn new<T: Letters + ?Sized>(query: &T) -> Self {
        // A text in a lane has a byte to a letter, so this byte stands for all that take more.
        let widest = if T::MAX_LETTER_BYTES == 1 { 0xff } else { 0x80 };
        let query: ScratchVec<u8> =
            query.letters().map(|it| u32::from(it).min(widest) as u8).collect();
        let mut occurs = [false; 256];
        query.iter().for_each(|&letter| occurs[usize::from(letter)] = true);
        Self {
            alphabet: (0..=u8::MAX).filter(|&letter| occurs[usize::from(letter)]).collect(),
            masks: ScratchVec::from_elem([ZEROS; 256], 1),
            column: ScratchVec::from_elem(
                Cells { top: ZEROS, steps: RISING },
                query.len().div_ceil(64) + 1,
            ),
            query,
        }
    }

    /// For each text, none of them empty: its distance if that is within its band's limit, or else the
    /// column where that became impossible. A text has as many letters as its band has columns,
    /// and any bytes after those are ignored. All lanes compute the union of the open bands.
    #[inline(never)]
    pub(super) fn within(
        &mut self,
        substitutes: bool,
        texts: &mut [(&[u8], Band)],
    ) -> [Result<usize, usize>; LANES] {
        vectorized!(simd => self.sweep(simd, substitutes, texts))
    }

    #[inline(always)]
    fn sweep<S: Simd>(
        &mut self,
        simd: S,
        substitutes: bool,
        texts: &mut [(&[u8], Band)],
    ) -> [Result<usize, usize>; LANES] {
        let (mut outcomes, mut open) = ([Err(0); LANES], (1_u32 << texts.len()) - 1);
        let (mut at, mut end) = (0, 0);
        self.column[0].top = ZEROS;
        while open != 0 {
            if is_cancelled_at(at, self.query.len()) {
                return [Ok(0); LANES];
            }
            let (mut first, mut needed) = (usize::MAX, 0);
            for lane in lanes(open) {
                let (text, band) = texts[lane];
                let words = band.words(at..band.columns.min(at + 64));
                (first, needed) = (first.min(words.start), needed.max(words.end));
                self.mark(simd, lane, &text[at..]);
            }
            self.column[end.min(needed)..needed].iter_mut().for_each(|it| it.steps = RISING);
            end = needed;

            self.column[first].top.0.iter_mut().for_each(|top| *top += 64);
            let mut along = RISING;
            for word in first..end {
                match substitutes {
                    true => self.advance::<true, S>(simd, word, &mut along),
                    false => self.advance::<false, S>(simd, word, &mut along),
                }
            }

            for lane in lanes(open) {
                let band = &mut texts[lane].1;
                let value = |row: usize| {
                    let Cells { top, steps } = &self.column[row / 64];
                    top.0[lane] as isize + steps.lane(lane).sum(row % 64)
                };
                outcomes[lane] = if band.columns <= at + 64 {
                    let (along, letters) = (along.lane(lane), band.columns - at);
                    let distance = value(self.query.len()) - along.sum(64) + along.sum(letters);
                    Some(distance as usize).filter(|&it| it <= band.limit).ok_or(band.columns)
                } else if band.narrow(at + 64, value) {
                    continue;
                } else {
                    Err(at + 64)
                };
                open &= !(1 << lane);
            }
            at += 64;
        }
        outcomes
    }

    /// Makes a lane's masks from the first 64 letters of `text`.
    #[inline(always)]
    fn mark<S: Simd>(&mut self, simd: S, lane: usize, text: &[u8]) {
        let letters = text.first_chunk().copied().unwrap_or_else(|| {
            let mut letters = [0; 64];
            letters[..text.len()].copy_from_slice(text);
            letters
        });
        let letters = u8x64::load_array(simd, letters);
        for &letter in self.alphabet.iter() {
            self.masks[0][usize::from(letter)].0[lane % LANES] =
                letters.simd_eq(letter).to_bitmask();
        }
    }

    /// Moves one word of the column 64 letters on. `along` holds the steps along the row above the
    /// tile, and then those along its last row.
    #[inline(always)]
    fn advance<const SUBSTITUTES: bool, S: Simd>(
        &mut self,
        simd: S,
        word: usize,
        along: &mut Steps<Words>,
    ) {
        let letters = &self.query[64 * word..self.query.len().min(64 * word + 64)];
        let (mut rows, mut sides) = (along.load(simd), self.column[word].steps.load(simd));
        for &letter in letters {
            let matches = self.masks[0][usize::from(letter)].load(simd);
            for half in 0..2 {
                // The old column's steps leave at the low end, and the new one's enter at the high.
                let (row, Steps { up, down }) = (&mut rows[half], sides[half]);
                let before = Steps { up: up & 1, down: down & 1 };
                let after = match SUBSTITUTES {
                    true => row.advance(matches[half], before),
                    false => row.advance_by_indels(matches[half], before),
                };
                sides[half] =
                    Steps { up: up >> 1 | after.up << 63, down: down >> 1 | after.down << 63 };
            }
        }
        let (unused, mut tops) = (64 - letters.len() as u32, self.column[word].top.load(simd));
        for (side, top) in sides.iter_mut().zip(&mut tops) {
            *side = Steps { up: side.up >> unused, down: side.down >> unused };
            *top += side.up.count_ones() - side.down.count_ones();
        }
        (*along, self.column[word].steps) = (Steps::store(rows), Steps::store(sides));
        self.column[word + 1].top = Words::store(tops);
    }
}

/// The lanes whose bits are set.
#[inline(always)]
fn lanes(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (set != 0).then(|| set.trailing_zeros() as usize % LANES)?;
        set &= set - 1;
        Some(lane)
    })
}

impl Words {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> [u64x8<S>; 2] {
        [u64x8::from_slice(simd, &self.0[..8]), u64x8::from_slice(simd, &self.0[8..])]
    }

    #[inline(always)]
    fn store<S: Simd>([low, high]: [u64x8<S>; 2]) -> Self {
        Self(bytemuck::cast::<[[u64; 8]; 2], _>([low.into(), high.into()]))
    }
}

impl Steps<Words> {
    #[inline(always)]
    fn lane(&self, lane: usize) -> Steps {
        Steps { up: self.up.0[lane], down: self.down.0[lane] }
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> [Steps<u64x8<S>>; 2] {
        let (up, down) = (self.up.load(simd), self.down.load(simd));
        [Steps { up: up[0], down: down[0] }, Steps { up: up[1], down: down[1] }]
    }

    #[inline(always)]
    fn store<S: Simd>([low, high]: [Steps<u64x8<S>>; 2]) -> Self {
        Self { up: Words::store([low.up, high.up]), down: Words::store([low.down, high.down]) }
    }
}
