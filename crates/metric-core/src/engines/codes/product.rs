//! Dot products of bytes, with the fastest instructions that the processor has.
//!
//! A 32-bit lane holds four bytes of one point. Every processor gets the same sums.

use fearless_simd::{i16x32, i32x16, prelude::*};

use crate::buffer::CacheLine;

/// The number of 32-bit lanes in a vector.
pub(crate) const LANE_COUNT: usize = 16;

#[inline(always)]
pub(crate) fn load_line<S: Simd>(simd: S, line: &CacheLine) -> i32x16<S> {
    i32x16::load_array_ref(simd, bytemuck::cast_ref(line))
}

/// Adds to each lane of `sums` the four products of its `unsigned` and its `signed` bytes.
#[inline(always)]
pub(crate) fn add_byte_products<S: Simd>(
    sums: i32x16<S>,
    unsigned: i32x16<S>,
    signed: i32x16<S>,
) -> i32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = sums.simd.level().as_avx512() {
        let convert = |vector: i32x16<S>| i32x16::load_array(avx512, vector.to_array()).into();
        let result = x86::add_by_vnni(avx512, convert(sums), convert(unsigned), convert(signed));
        return i32x16::load_array(sums.simd, i32x16::simd_from(avx512, result).to_array());
    }
    let unsigned: i16x32<S> = unsigned.bitcast();
    let signed: i16x32<S> = signed.bitcast();
    let even_products = (unsigned & 0xff).pairwise_dot_product(signed << 8 >> 8);
    let odd_bytes = (unsigned.cast_unsigned() >> 8).cast_signed();
    sums + even_products + odd_bytes.pairwise_dot_product(signed >> 8)
}

/// Like [`add_byte_products`], modulo 2¹⁶, for `unsigned` bytes below 128. Only
/// [`finish_wrapping_sums`] can read the result, since AVX2 keeps two 16-bit sums in each lane.
#[cfg(feature = "table")]
#[inline(always)]
pub(crate) fn add_wrapping_products<S: Simd>(
    sums: i32x16<S>,
    unsigned: i32x16<S>,
    signed: i32x16<S>,
) -> i32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = crate::simd::require_only_avx2(sums.simd.level()) {
        let [sums_low, sums_high] = bytemuck::cast(sums.to_array());
        let [unsigned_low, unsigned_high] = bytemuck::cast(unsigned.to_array());
        let [signed_low, signed_high] = bytemuck::cast(signed.to_array());
        let low = x86::add_in_pairs(avx2, sums_low, unsigned_low, signed_low);
        let high = x86::add_in_pairs(avx2, sums_high, unsigned_high, signed_high);
        return i32x16::load_array(sums.simd, bytemuck::cast([low, high]));
    }
    add_byte_products(sums, unsigned, signed)
}

/// Moves the sum of each lane to its high 16 bits. The low 16 bits are unspecified.
#[cfg(feature = "table")]
#[inline(always)]
pub(crate) fn finish_wrapping_sums<S: Simd>(sums: i32x16<S>) -> i32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if crate::simd::require_only_avx2(sums.simd.level()).is_some() {
        return sums + (sums << 16);
    }
    sums << 16
}

#[cfg(target_arch = "x86_64")]
#[cfg_attr(not(feature = "table"), expect(dead_code, reason = "only tiles have 7-bit codes"))]
mod x86 {
    use std::arch::x86_64::{
        __m256i, __m512i, _mm256_add_epi16, _mm256_maddubs_epi16, _mm512_dpbusd_epi32,
    };

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn add_by_vnni(
            avx512: Avx512,
            sums: __m512i,
            unsigned: __m512i,
            signed: __m512i,
        ) -> __m512i {
            _mm512_dpbusd_epi32(sums, unsigned, signed)
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn add_in_pairs(
            avx2: Avx2,
            sums: __m256i,
            unsigned: __m256i,
            signed: __m256i,
        ) -> __m256i {
            // A pair of products is at most 2 × 127 × 128, so it cannot saturate.
            _mm256_add_epi16(sums, _mm256_maddubs_epi16(unsigned, signed))
        }
    );
}
