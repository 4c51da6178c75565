//! Small inputs are scanned by default, so fixed counts of tables and the classic forms are what
//! reach the buckets.

use hash_lsh::prelude::*;
use hash_lsh::{Lsh, LshBuilder, MultiIndex};
use metric_core::conformance::Suite;
use metric_core::{Law, Norm, Profile, conformance_tests};
use rand::RngExt;

fn is_bitwise(profile: &Profile) -> bool {
    profile.law == Some(Law::BitHamming)
}

fn is_hashable(profile: &Profile) -> bool {
    matches!(profile.law, Some(Law::BitHamming | Law::LetterHamming | Law::Jaccard))
        || profile
            .coordinates
            .is_some_and(|coordinates| coordinates.tight && coordinates.norm != Norm::LInfinity)
}

conformance_tests!(multi_index: MultiIndex::builder(), serves: is_bitwise);
conformance_tests!(multi_index_classic: MultiIndex::builder().classic(), serves: is_bitwise);
#[cfg(feature = "serde")]
conformance_tests!(multi_index_saved: MultiIndex::builder().classic(), only: [saved_hashes]);
#[cfg(feature = "serde")]
conformance_tests!(lsh_saved: Lsh::builder().tables(11), only: [saved_hashes]);
conformance_tests!(one_table: MultiIndex::builder().classic().tables(1), only: [random_bits]);
conformance_tests!(many_tables: MultiIndex::builder().tables(64), only: [random_bits]);
conformance_tests!(lsh: Lsh::builder().tables(11), serves: is_hashable, recall: 0.95);
conformance_tests!(lsh_classic: Lsh::builder().classic().hashes(5).tables(3), serves: is_hashable);

fn create_suites() -> [Suite<LshBuilder>; 2] {
    [Lsh::builder().tables(8), Lsh::builder().classic()].map(Suite::new)
}

#[test]
fn vectors_of_every_scale_and_dimension_get_true_distances() {
    let rng = &mut crate::create_rng(1);
    for (dimension, scale) in [(1, 1.0), (3, 1e-160), (20, 1e130), (70, 1.0), (200, 1.0), (5, 0.0)]
    {
        let mut draw_point = |_| (0..dimension).map(|_| scale * rng.random::<f64>()).collect();
        let mut points: Vec<Vec<f64>> = (0..400).map(&mut draw_point).collect();
        for outlier in [0, 9] {
            points[outlier].iter_mut().for_each(|x| *x *= 1e9);
        }
        let points: Vec<&[f64]> = points.iter().map(Vec::as_slice).collect();
        for suite in create_suites() {
            for items in [&points[3..], &points[3..4]] {
                suite.agrees(Euclidean, items, &points[..5]);
                suite.agrees(Manhattan, items, &points[..5]);
            }
            #[cfg(feature = "serde")]
            suite.saves(Manhattan, &points[..30]);
        }
    }
}

#[test]
fn strings_get_true_distances() {
    for suite in create_suites() {
        suite.agrees(Hamming, &["日本語", "日本人", "abc", "abc"], &["日本x", "abc"]);
        suite.agrees(Hamming, &["", ""], &[""]);
    }
}
