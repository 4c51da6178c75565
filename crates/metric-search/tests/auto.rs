//! `Auto` is an index like any other, and chooses as its page says.

use metric_core::conformance_tests;
use metric_search::catalogue::INDEXES;
use metric_search::{Auto, AutoBuilder, Error, prelude::*};

conformance_tests!(default: Auto::builder());
conformance_tests!(small_radius: Auto::builder().radius(2.0));

fn hashes(count: u64) -> impl Iterator<Item = u64> {
    (0..count).map(|i| (i * i).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

fn points(count: u64, dimension: usize) -> Space<[u8], Euclidean> {
    let point = |hash: u64| hash.to_be_bytes().repeat(8)[..dimension].to_vec();
    Space::vectors(hashes(count).map(point), Euclidean).unwrap()
}

#[test]
fn the_choice_follows_the_metric_and_the_job() {
    macro_rules! chosen {
        ($builder:expr, $space:expr) => {
            $builder.build($space).unwrap().structure().unwrap().index().name
        };
    }
    let auto = Auto::builder;
    assert_eq!(chosen!(auto(), points(2000, 3)), "kd");
    assert_eq!(chosen!(auto(), points(12_000, 40)), "tlaesa");
    assert_ne!(chosen!(auto(), points(2000, 40)), "tlaesa");
    assert_eq!(chosen!(auto(), points(5, 40)), "scan");
    assert_eq!(chosen!(auto().queries(3), points(2000, 3)), "scan");
    assert_eq!(chosen!(auto(), Space::new(hashes(5000), Hamming).unwrap()), "multi-index");
    let sets = Space::sets(hashes(2000).map(u64::to_be_bytes), Jaccard).unwrap();
    assert_eq!(chosen!(auto().recall(0.9), sets), "inverted");
    let long = Space::bits(points(2000, 64).iter(), Hamming).unwrap();
    assert_eq!(chosen!(auto().recall(0.9), points(12_000, 40)), "tlaesa");
    assert_eq!(chosen!(auto().recall(0.8), embeddings()), "graph");
    assert!(auto().recall(1.0).build(long).unwrap().is_exact());
    assert_eq!(chosen!(auto().radius(1.0), words()), "deletions");
    assert_eq!(chosen!(auto(), Space::strings(words().iter(), JaroWinkler).unwrap()), "refine");
}

/// Points of 24 free numbers, each repeated four times.
fn embeddings() -> Space<[f32], Angular> {
    let numbers = hashes(24 * 30_000)
        .map(|hash| (hash.rotate_left(29).wrapping_mul(hash) >> 40) as f32 - 8e6);
    Space::flat(numbers.flat_map(|x| [x; 4]).collect(), 96, Angular).unwrap()
}

fn words() -> Space<str, Levenshtein> {
    Space::strings(hashes(9000).map(|hash| format!("{:x}", hash >> (24 + hash % 32))), Levenshtein)
        .unwrap()
}

#[test]
fn the_table_goes_on_where_deletions_leave_off() {
    let (index, scan) = (Auto::new(words()).unwrap(), Scan::new(words()).unwrap());
    assert!(index.summary().starts_with("deletions, then"));
    for k in [1, 2] {
        assert!(index.neighbor_graph(k).unwrap() == scan.neighbor_graph(k).unwrap());
    }
    assert!(index.pairs(2).map(Result::unwrap).eq(scan.pairs(2).map(Result::unwrap)));
}

#[test]
fn every_index_of_the_catalogue_builds_by_name_and_saves() {
    for entry in INDEXES.iter().filter(|entry| entry.name != "auto") {
        let builder = Auto::builder().index(entry.name);
        let mut file = Vec::new();
        match builder.build(points(300, 2)) {
            Ok(index) => index.save(&mut file).unwrap(),
            Err(Error::Unsupported { .. })
                if ["hash_lsh", "hash_deletion", "list_inverted", "list_refine"]
                    .contains(&entry.library) =>
            {
                continue;
            }
            Err(error) => panic!("{}: {error}", entry.name),
        }
        let index = Auto::<[u8], _>::load(&file[..], Euclidean).unwrap();
        assert!(!index.was_rebuilt());
        assert_eq!(index.structure().unwrap().index().name, entry.name);
        assert_eq!(index.is_exact(), entry.is_exact);
        assert_eq!(index.nearest(&index.space()[7], 1).unwrap()[0].distance, 0.0);
    }
}

#[test]
fn settings_reach_the_index_and_bad_ones_are_named() {
    let build = |builder: AutoBuilder| builder.build(points(2000, 40));
    let laesa = Auto::builder().index("laesa");
    let index = build(laesa.clone().setting("pivots", 5).setting("real_pivots", true)).unwrap();
    assert!(index.summary().contains("5 pivots"), "{}", index.summary());
    for (builder, word) in [
        (laesa.clone().setting("pivot", 5), "pivot"),
        (laesa.setting("pivots", "five"), "five"),
        (Auto::builder().index("vp-tree"), "tlaesa"),
        (Auto::builder().radius(f64::NAN), "radius"),
        (Auto::builder().recall(0.0), "recall"),
    ] {
        let error = build(builder).unwrap_err();
        assert!(
            matches!(error, Error::Parameter { .. }) && error.to_string().contains(word),
            "{error}"
        );
    }
}
