use fearless_simd::{prelude::*, u8x32, u64x4};

use super::kernel::{Kernel, Vectorized, unbounded};
use super::letters::{Letters, for_each_string};
use super::{hamming_block, popcount};
use crate::error::ItemError;
use crate::items::{Bits, Item};
use crate::metric::{CandidateBatch, DistanceBlock, Ids, Law, Metric, Prepared, Profile, View};
use crate::simd::vectorized;

/// The number of places where two items differ: the bits of a `u64` or of a [`Bits`] string, or
/// the letters of strings of equal length: the characters of a `str`, or the bytes of a `[u8]` or a
/// `Vec<u8>`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hamming;

impl Metric<u64> for Hamming {
    type Distance = u32;
    const IS_BUILT_IN: bool = true;

    #[inline]
    fn distance(&self, a: &u64, b: &u64) -> u32 {
        (a ^ b).count_ones()
    }

    fn name(&self) -> &str {
        "hamming"
    }

    fn profile(&self, _: &u64) -> Profile {
        Profile::of::<u32>().cost(0.3).law(Law::BitHamming).built_in()
    }

    #[inline]
    fn view<'a>(&'a self, item: &'a u64) -> View<'a> {
        View::Bits(item.bytes())
    }

    #[inline]
    fn prepare<'a>(&'a self, query: &'a u64) -> impl Prepared<u64, u32> {
        Code(bytemuck::bytes_of(query))
    }

    fn distance_block(&self, block: DistanceBlock<'_, u64, u32>) -> bool {
        hamming_block::fill_block(block, Packed::bytes)
    }
}

impl Metric<Bits> for Hamming {
    type Distance = u32;
    const IS_BUILT_IN: bool = true;

    #[inline]
    fn distance(&self, a: &Bits, b: &Bits) -> u32 {
        unbounded(self.prepare(a), b)
    }

    fn name(&self) -> &str {
        "hamming"
    }

    fn profile(&self, typical: &Bits) -> Profile {
        Profile::of::<u32>()
            .cost(cost(size_of_val(typical)))
            .prefers_batches()
            .law(Law::BitHamming)
            .built_in()
    }

    #[inline]
    fn view<'a>(&'a self, item: &'a Bits) -> View<'a> {
        View::Bits(item.as_bytes())
    }

    #[inline]
    fn check(&self, item: &Bits, first: &Bits) -> Result<(), ItemError> {
        popcount::check_length(item.as_bytes(), first.as_bytes())
    }

    #[inline]
    fn prepare<'a>(&'a self, query: &'a Bits) -> impl Prepared<Bits, u32> {
        Code(query.as_bytes())
    }

    fn distance_block(&self, block: DistanceBlock<'_, Bits, u32>) -> bool {
        hamming_block::fill_block(block, Packed::bytes)
    }
}

fn cost(bytes: usize) -> f64 {
    if bytes == 8 { 0.3 } else { 0.5 + bytes.div_ceil(32) as f64 }
}

macro_rules! hamming {
    ($string:ty) => {
        impl Metric<$string> for Hamming {
            type Distance = u32;
            const IS_BUILT_IN: bool = true;

            fn distance(&self, a: &$string, b: &$string) -> u32 {
                unbounded(self.prepare(a), b)
            }

            fn name(&self) -> &str {
                "hamming"
            }

            fn profile(&self, typical: &$string) -> Profile {
                let cost = 5.0 + 0.1 * typical.len() as f64;
                Profile::of::<u32>().cost(cost).prefers_batches().law(Law::LetterHamming).built_in()
            }

            fn check(&self, item: &$string, first: &$string) -> Result<(), ItemError> {
                let (found, expected) = (item.letters().count(), first.letters().count());
                if found == expected { Ok(()) } else { Err(ItemError::Length { found, expected }) }
            }

            fn prepare<'a>(&'a self, query: &'a $string) -> impl Prepared<$string, u32> {
                Vectorized(Text { query, is_bytes: query.letters().count() == query.len() })
            }

            #[inline]
            fn view<'a>(&'a self, item: &'a $string) -> View<'a> {
                item.view()
            }
        }
    };
}
for_each_string!(hamming);

struct Text<'a, T: ?Sized> {
    query: &'a T,
    /// Whether each letter is one byte.
    is_bytes: bool,
}

impl<T: Letters + ?Sized> Kernel<T, u32> for Text<'_, T> {
    #[inline(always)]
    fn distance_with_cutoff<S: Simd>(&self, _: S, item: &T, cutoff: u32) -> Option<u32> {
        // The item has as many letters as the query. If it also has as many bytes as a query of
        // one-byte letters, then its letters are single bytes too.
        let (own, other) = (self.query.view().as_bytes(), item.view().as_bytes());
        let distance = if self.is_bytes && own.len() == other.len() {
            own.iter().zip(other).map(|(a, b)| u32::from(a != b)).sum()
        } else {
            self.query.letters().zip(item.letters()).map(|(a, b)| u32::from(a != b)).sum()
        };
        (distance <= cutoff).then_some(distance)
    }
}

/// An item that is a string of bits.
trait Packed: Item {
    fn bytes(&self) -> &[u8];
    fn all_bytes(items: &Self::Store) -> &[u8];
}

impl Packed for u64 {
    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }

    fn all_bytes(items: &Vec<u64>) -> &[u8] {
        bytemuck::cast_slice(items)
    }
}

impl Packed for Bits {
    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        self.as_bytes()
    }

    fn all_bytes(items: &Self::Store) -> &[u8] {
        items.as_flat()
    }
}

#[derive(Clone, Copy)]
struct Code<'a>(&'a [u8]);

impl<T: Packed + ?Sized> Kernel<T, u32> for Code<'_> {
    #[inline(always)]
    fn distance_with_cutoff<S: Simd>(&self, _: S, item: &T, cutoff: u32) -> Option<u32> {
        let distance = popcount::count(self.0, item.bytes(), |a, b| a ^ b);
        (distance <= cutoff).then_some(distance)
    }
}

impl<T: Packed + ?Sized> Prepared<T, u32> for Code<'_> {
    #[inline]
    fn distance_with_cutoff(&mut self, item: &T, cutoff: u32) -> Option<u32> {
        Vectorized(*self).distance_with_cutoff(item, cutoff)
    }

    fn distance_batch(&mut self, run: CandidateBatch<'_, T, u32>) {
        let flat = T::all_bytes(run.items());
        match (self.0.try_into(), run.ids()) {
            (Ok(word), Ids::Range(start, end)) => {
                let codes = &flat.as_chunks().0[start as usize..end as usize];
                vectorized!(simd => sweep_words(simd, word, codes, run));
            }
            (Ok(_), _) => Vectorized(*self).distance_batch(run),
            _ => vectorized!(simd => sweep(simd, self.0, flat, run)),
        }
    }
}

#[inline(always)]
fn sweep<T: Item + ?Sized, S: Simd>(
    simd: S,
    query: &[u8],
    flat: &[u8],
    mut run: CandidateBatch<'_, T, u32>,
) {
    popcount::differences::<false, S>(simd, query, (flat, run.ids()), run.cutoff(), |at, count| {
        run.report(at, count);
        run.cutoff()
    });
}

#[inline(always)]
fn measure_words<T: Item + ?Sized>(
    query: &[u8; 8],
    codes: &[[u8; 8]],
    first: usize,
    run: &mut CandidateBatch<'_, T, u32>,
) {
    for (offset, code) in codes.iter().enumerate() {
        let distance = popcount::count(query, code, |a, b| a ^ b);
        if distance <= run.cutoff() {
            run.report(first + offset, distance);
        }
    }
}

/// Screens 64-bit codes a group at a time, since nearly every group holds no hit.
#[inline(always)]
fn sweep_words<T: Item + ?Sized, S: Simd>(
    simd: S,
    query: &[u8; 8],
    codes: &[[u8; 8]],
    mut run: CandidateBatch<'_, T, u32>,
) {
    const GROUP: usize = 32;
    let pattern = u64x4::splat(simd, u64::from_ne_bytes(*query));
    let (groups, rest) = codes.as_chunks::<GROUP>();
    for (number, group) in groups.iter().enumerate() {
        // A count fills the low byte of its lane, so the cheap minimum of bytes serves.
        let mut least = u8x32::splat(simd, u8::MAX);
        for four in group.as_flattened().as_chunks::<32>().0 {
            let four: u64x4<S> = u8x32::load_array_ref(simd, four).bitcast();
            least = least.min((four ^ pattern).count_ones().to_bytes());
        }
        let cutoff = u64x4::splat(simd, run.cutoff().min(64).into()).to_bytes();
        if least.saturating_sub(cutoff).bitcast::<u64x4<S>>().simd_eq(0).any_true() {
            measure_words(query, group, number * GROUP, &mut run);
        }
    }
    measure_words(query, rest, groups.len() * GROUP, &mut run);
}
