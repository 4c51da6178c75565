//! The shared suite, and strings at the edge of each radius.

use hash_deletion::{Deletions, Error, prelude::*};
use metric_core::algorithm::Rng;
use metric_core::{Law, Profile, conformance_tests};
use rand::{RngExt, SeedableRng};

fn is_edit_distance(profile: &Profile) -> bool {
    matches!(profile.law, Some(Law::Levenshtein | Law::Damerau | Law::LetterHamming))
}

conformance_tests!(default: Deletions::builder(), serves: is_edit_distance);
conformance_tests!(pieces: Deletions::builder().radius(5), serves: is_edit_distance);

/// Clusters of strings a few edits apart, with lengths on both sides of the change from variants to pieces.
fn create_clusters(keeps_length: bool) -> Vec<String> {
    let rng = &mut Rng::seed_from_u64(1);
    let draw_character = |rng: &mut Rng| ['a', 'b', 'c', 'é', '日'][rng.random_range(..5_usize)];
    let mut strings = Vec::new();
    for cluster_index in 0..90 {
        let length = if keeps_length { 13 } else { cluster_index / 3 };
        let center: Vec<_> = (0..length).map(|_| draw_character(rng)).collect();
        for member_index in 0..14 {
            let mut characters = center.clone();
            for _ in 0..member_index / 2 {
                let position = rng.random_range(..=characters.len());
                match rng.random_range(..if keeps_length { 2_u8 } else { 4 }) {
                    0 if position + 1 < characters.len() => characters.swap(position, position + 1),
                    1 if position < characters.len() => characters[position] = draw_character(rng),
                    2 if position < characters.len() => drop(characters.remove(position)),
                    3 => characters.insert(position, draw_character(rng)),
                    _ => {}
                }
            }
            strings.push(String::from_iter(characters));
        }
    }
    strings
}

fn assert_matches_scan(space: Space<str, impl Metric<str, Distance = u32>>) {
    let scan = Scan::new(space.clone()).unwrap();
    let all_pairs: Vec<_> = scan.pairs(5).map(Result::unwrap).collect();
    let expected_graph = scan.neighbor_graph(2).unwrap();
    for build_radius in 0..=5 {
        let index = Deletions::builder().radius(build_radius).build(space.clone()).unwrap();
        for radius in 0..=build_radius {
            let expected = all_pairs.iter().copied().filter(|pair| pair.distance <= radius);
            let pairs = index.pairs(radius).map(Result::unwrap);
            assert!(pairs.eq(expected), "radius {radius}, build radius {build_radius}");
        }
        assert!(index.neighbor_graph(2).unwrap() == expected_graph, "build radius {build_radius}");
        let answer = index.search(&space[space.len() - 1], &Request::within(build_radius)).unwrap();
        assert!(build_radius > 2 || answer.stats.calls < 100, "{:?}", answer.stats);
    }
}

#[test]
fn pairs_match_the_scan_at_every_length_and_radius() {
    assert_matches_scan(Space::strings(create_clusters(false), Levenshtein).unwrap());
    assert_matches_scan(Space::strings(create_clusters(false), Damerau).unwrap());
    assert_matches_scan(Space::strings(create_clusters(true), Hamming).unwrap());
}

#[test]
fn full_buckets_fall_back_to_the_scan_unless_disabled() {
    let index = Deletions::new(Space::strings(["abcdef"; 2000], Levenshtein).unwrap()).unwrap();
    for allows_fallback in [true, false] {
        let request = Request::within(2).scan_fallback(allows_fallback);
        let answer = index.search("abcdef", &request).unwrap();
        assert_eq!(answer.neighbors.len(), 2000);
        assert_eq!(answer.stats.fallbacks > 0, allows_fallback);
    }
}

#[test]
fn build_rejects_a_radius_above_64() {
    let result = Deletions::builder().radius(65).build(Space::strings(["a"], Levenshtein).unwrap());
    assert!(matches!(result, Err(Error::Parameter { name: "radius", .. })));
}

#[test]
fn search_for_duplicates_skips_the_items_that_share_a_piece() {
    let codes: Vec<_> = (0..3000).map(|number| format!("SKU-2024-{number:06}")).collect();
    let index = Deletions::new(Space::strings(&codes, Levenshtein).unwrap()).unwrap();
    let answer = index.search(&codes[1234], &Request::within(0)).unwrap();
    assert_eq!(answer.neighbors, [Neighbor { id: 1234, distance: 0 }]);
    assert_eq!((answer.stats.calls, answer.stats.bounds), (1, 0));
}
