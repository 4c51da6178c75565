//! The rate of each kernel in a complete query, against that of its AVX2 instructions alone.

use std::arch::x86_64::{
    __m256i, _mm256_add_epi8, _mm256_add_epi16, _mm256_maddubs_epi16, _mm256_set1_epi8,
    _mm256_shuffle_epi8,
};
use std::hint::black_box;

use anyhow::{Context, Result};
use benches::generate;
use metric_core::algorithm::{HugePageBuffer, fearless_simd, simd_level};
use metric_core::prelude::*;

use crate::Settings;
use crate::data::{Files, Set};
use crate::markdown::{self, number};
use crate::protocol::{Ask, best_of};
use crate::workload::{Question, builder};

const STEP_COUNT: usize = 1 << 20;
/// Enough independent sums to hide the latency of each.
const SUM_COUNT: usize = 12;
const QUERY_COUNT: usize = 1000;
/// The bytes in one stage of a tile.
const STAGE_BYTES: usize = 17 * 64;

fearless_simd::kernel!(
    #[inline(always)]
    fn run_instructions(avx2: Avx2, is_product: bool) -> [__m256i; SUM_COUNT] {
        let mut sums = black_box([_mm256_set1_epi8(1); SUM_COUNT]);
        let operand = black_box(_mm256_set1_epi8(3));
        for _ in 0..STEP_COUNT {
            for sum in &mut sums {
                *sum = match is_product {
                    true => _mm256_add_epi16(*sum, _mm256_maddubs_epi16(operand, *sum)),
                    false => _mm256_add_epi8(*sum, _mm256_shuffle_epi8(operand, *sum)),
                };
            }
        }
        sums
    }
);

pub fn compare_with_peak(settings: &Settings, files: &Files) -> Result<()> {
    let avx2 = simd_level().as_avx2().context("the processor has no AVX2")?;
    markdown::table(
        "kernels/: in units per nanosecond",
        &["Kernel", "Unit", "Rate", "Peak", "Fraction"],
    );
    let compute_rate =
        |count: usize, run: &dyn Fn()| count as f64 / best_of(settings.seconds, run) / 1e9;
    let print_row = |kernel: &str, unit: &str, rate: f64, peak: f64| {
        markdown::row(&[
            kernel,
            unit,
            &number(rate),
            &number(peak),
            &format!("{:.2}", rate / peak),
        ]);
    };
    let measure_peak = |is_product| {
        compute_rate(32 * SUM_COUNT * STEP_COUNT, &|| {
            _ = black_box(run_instructions(avx2, is_product))
        })
    };
    let as_batch = |ask: Ask| Question { batch: QUERY_COUNT, ..ask.into() };

    // At this radius no box prunes, and no row survives the table's only stage.
    let points = Set::made(100_000, |count| generate::uniform(count, 64)).vectors(Euclidean)?;
    let index = points.build(&builder("tlaesa:pivots=64")?)?;
    let product_count = 64 * points.items() * QUERY_COUNT;
    let rate = compute_rate(product_count, &|| index.pass(as_batch(Ask::Within(1.9)), QUERY_COUNT));
    print_row("tiles, in a batch", "products", rate, measure_peak(true));

    let descriptors = files.bits("orb256")?.bits(Hamming)?;
    let index = descriptors.build(&builder("scan")?)?;
    let lookup_count = 64 * descriptors.items() * QUERY_COUNT;
    let rate = compute_rate(lookup_count, &|| index.pass(as_batch(Ask::Nearest(2)), QUERY_COUNT));
    print_row("Hamming look-up", "nibbles", rate, measure_peak(false));

    let index = files.floats("glosses384")?.vectors(Angular)?.build(&builder("tlaesa")?)?;
    let question = Question::from(Ask::Nearest(10));
    let query_count = QUERY_COUNT / 10;
    let mut byte_count = 0;
    for query in 0..query_count {
        let (_, stats) = index.answer(question, query)?;
        byte_count += stats.pages as usize * STAGE_BYTES;
    }
    let rate = compute_rate(byte_count, &|| index.pass(question, query_count));
    let words = HugePageBuffer::from_elements((0..index.built.bytes() / 8).map(|word| word as u64));
    let sum_words = || _ = black_box(words.iter().fold(0, |sum, word| sum ^ word));
    print_row(
        "tiles, for one query",
        "bytes",
        rate,
        compute_rate(size_of_val(&*words), &sum_words),
    );
    Ok(())
}
