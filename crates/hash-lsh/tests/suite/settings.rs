//! Limits, invalid settings, determinism and cancellation.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hash_lsh::prelude::*;
use hash_lsh::{CustomLsh, Error, Family, Hashable, Lsh, MultiIndex};

use crate::create_random_words;

fn create_space() -> Space<u64, Hamming> {
    Space::new(create_random_words(1, 20_000), Hamming).unwrap()
}

#[test]
fn build_rejects_invalid_settings_even_without_items() {
    let empty_space = Space::new([0_u64; 0], Hamming).unwrap();
    let recalls = [0.0, 1.0, -0.5, f64::NAN, f64::INFINITY]
        .map(|recall| (Lsh::builder().recall(recall), "recall"));
    let counts = [
        (Lsh::builder().tables(0), "tables"),
        (Lsh::builder().tables(usize::MAX), "tables"),
        (Lsh::builder().classic().hashes(0), "hashes"),
        (Lsh::builder().classic().hashes(4097), "hashes"),
        (Lsh::builder().classic().bucket_capacity(0), "bucket_capacity"),
        (Lsh::builder().bucket_capacity(100), "bucket_capacity"),
    ];
    for (builder, expected_name) in recalls.into_iter().chain(counts) {
        let error = builder.build(empty_space.clone()).unwrap_err();
        assert!(matches!(error, Error::Parameter { name, .. } if name == expected_name), "{error}");
    }
    for table_count in [0, 65] {
        let error =
            MultiIndex::builder().tables(table_count).build(empty_space.clone()).unwrap_err();
        assert!(matches!(error, Error::Parameter { name: "tables", .. }), "{error}");
    }
}

#[test]
fn memory_limit_preserves_the_recall() {
    let space = create_space();
    for limit in [0, 100_000, 300_000, 1_000_000] {
        let index = Lsh::builder().memory_limit(limit).build(space.clone()).unwrap();
        assert!((limit / 2..=limit).contains(&index.bytes()), "{} of {limit}", index.bytes());
        let finds_item = |&id: &usize| {
            let query = space[id] ^ 0b1011_u64.rotate_left(id as u32);
            !index.within(&query, 3).unwrap().is_empty()
        };
        assert!((0..1000).filter(finds_item).count() >= 930, "within {limit} bytes");
    }
    let error = Lsh::builder().classic().memory_limit(100_000).build(space).unwrap_err();
    assert!(matches!(error, Error::TooLarge { .. }), "{error}");
}

#[test]
fn seed_determines_the_answers_and_statistics() {
    let space = create_space();
    let search_with_seed = |seed| {
        let index = Lsh::builder().seed(seed).build(space.clone()).unwrap();
        index.search_batch(&create_random_words(2, 20), &Request::within(6)).unwrap()
    };
    assert_eq!(search_with_seed(1), search_with_seed(1));
    assert_ne!(search_with_seed(1), search_with_seed(2));
}

#[test]
fn builds_can_be_cancelled_midway() {
    fn cancel_at_stage<B: Builder>(builder: B, stage: &'static str) -> B {
        let flag = Arc::new(AtomicBool::new(false));
        builder.cancel_on(flag.clone()).on_progress(move |progress| {
            flag.fetch_or(progress.stage == stage && progress.done > 0, Relaxed);
        })
    }
    let lsh = cancel_at_stage(Lsh::builder(), "hashing").build(create_space());
    let multi_index =
        cancel_at_stage(MultiIndex::builder(), "filling tables").build(create_space());
    assert!(matches!((lsh, multi_index), (Err(Error::Cancelled), Err(Error::Cancelled))));
}

#[test]
fn coordinate_family_requires_coordinates() {
    struct AbsoluteDifference;
    impl Metric<u64> for AbsoluteDifference {
        type Distance = usize;

        fn distance(&self, a: &u64, b: &u64) -> usize {
            a.abs_diff(*b) as usize
        }
    }
    impl Hashable<u64> for AbsoluteDifference {
        fn family(&self, _: &u64) -> Family<'_> {
            Family::coordinates()
        }
    }
    let error = CustomLsh::new(Space::new(0..100, AbsoluteDifference).unwrap()).unwrap_err();
    assert!(matches!(error, Error::Unsupported { .. }), "{error}");
}
