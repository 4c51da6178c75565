//! Myers's bit-parallel edit distance (1999): 64 cells of the table in a few word operations.

use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

use fearless_simd::{Simd, u16x16, u32x8, u64x8};

/// A bit for each of some rows of the table: in an integer, or in each lane of a vector.
pub(super) trait Word:
    Copy
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// The position of the last row's bit.
    const LAST_BIT: u32;

    /// The sum, less any overflow.
    fn plus(self, other: Self) -> Self;
}

impl Word for u64 {
    const LAST_BIT: u32 = 63;

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }
}

macro_rules! implement_word {
    ($($vector:ident: $lane:ty),+) => {
        $(impl<S: Simd> Word for $vector<S> {
            const LAST_BIT: u32 = <$lane>::BITS - 1;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }
        })+
    };
}
implement_word!(u16x16: u16, u32x8: u32, u64x8: u64);

/// Up to 64 cells of a column of the table, as the steps of +1 and -1 from each to the next.
#[derive(Clone, Copy)]
pub(super) struct Steps<W = u64> {
    pub(super) up: W,
    pub(super) down: W,
}

impl<W: Word> Steps<W> {
    /// Moves one column to the right. `matches` marks the rows that have its character, and
    /// `above` is the step along the row above. Returns the step along the last row.
    #[inline(always)]
    pub(super) fn advance(&mut self, matches: W, above: Self) -> Self {
        let matches = matches | above.down;
        let level = ((matches & self.up).plus(self.up) ^ self.up) | matches | self.down;
        let (up, down) = (self.down | !(level | self.up), level & self.up);
        let (up_below, down_below) = (up << 1 | above.up, down << 1 | above.down);
        *self = Self { up: down_below | !(level | up_below), down: up_below & level };
        Self { up: up >> W::LAST_BIT, down: down >> W::LAST_BIT }
    }

    /// Like [`advance`](Self::advance), for cells that start at the table's top edge. Keeping one step
    /// complemented saves the edge's bit and two negations.
    #[inline(always)]
    pub(super) fn advance_from_edge(&mut self, matches: W) {
        let level = ((matches & self.up).plus(self.up) ^ self.up) | matches | self.down;
        let not_up_below = (!self.down & (level | self.up)) << 1;
        let down_below = (level & self.up) << 1;
        *self = Self { up: down_below | !level & not_up_below, down: !not_up_below & level };
    }

    /// The same as `advance` where only insertions and deletions are allowed (Hyyrö 2004). No step is then level.
    #[inline(always)]
    pub(super) fn advance_by_indels(&mut self, matches: W, above: Self) -> Self {
        let grown = self.up & matches;
        let sum = self.up.plus(grown).plus(above.down);
        let (carry, up) = (grown | self.up & !sum, sum | self.up & !matches);
        *self = Self { up, down: !up };
        Self { up: !carry >> W::LAST_BIT, down: carry >> W::LAST_BIT }
    }
}

impl Steps {
    /// The steps of the first column, and of any cells not yet computed.
    pub(super) const RISING: Self = Self { up: !0, down: 0 };
    /// The step along the table's top edge.
    pub(super) const EDGE: Self = Self { up: 1, down: 0 };

    /// The sum of the first `count` steps.
    #[inline(always)]
    pub(super) fn sum(self, count: usize) -> isize {
        let mask = u64::MAX.unbounded_shr(64 - count as u32);
        (self.up & mask).count_ones() as isize - (self.down & mask).count_ones() as isize
    }
}
