//! Each kernel against a naive oracle, at each SIMD level, in each form, at awkward lengths.

use approx::assert_abs_diff_eq;
use rand::RngExt;
use rapidfuzz::distance::{indel, jaro, jaro_winkler, levenshtein};

use crate::algorithm::{Ids, Rng};
use crate::items::{Item, Push};
use crate::prelude::*;
use crate::simd::testing::{at_each_level, seeded};
use crate::{CandidateBatch, Distance, Norm, Prepared};

use super::Scalar;

const LENGTHS: [usize; 16] = [1, 2, 3, 7, 8, 9, 15, 16, 31, 32, 33, 64, 100, 129, 257, 1000];

/// Holds every form of a metric to `oracle`, within its own tolerance.
fn check<T, M>(metric: M, items: &[&T], oracle: impl Fn(&T, &T) -> f64)
where
    T: Item<Store: Push<T>> + ?Sized,
    M: Metric<T>,
{
    let space = Space::copied(items.iter().copied(), metric).unwrap();
    let (metric, profile) = (space.metric(), space.profile());
    assert!(profile.is_built_in(), "{}", metric.name());
    let list: Vec<u32> = (0..items.len() as u32).collect();
    for query in space.iter().take(6) {
        let exact: Vec<_> =
            at_each_level(|| space.iter().map(|item| metric.distance(query, item)).collect());
        for (item, distance) in space.iter().zip(&exact) {
            let (distance, expected) = (distance.to_f64(), oracle(query, item));
            let allowed = profile.tolerance.low(distance)..=profile.tolerance.high(distance);
            assert!(allowed.contains(&expected), "{}: {distance} for {expected}", metric.name());
            if let Some(coordinates) = profile.coordinates {
                let point = |item| {
                    let mut point = vec![0.0; coordinates.dimension];
                    metric.coordinates(item, &mut point);
                    point
                };
                let span = norm(coordinates.norm, &point(query), &point(item));
                assert!(
                    span <= coordinates.span(*allowed.end()),
                    "{}: {span} > {distance}",
                    metric.name()
                );
            }
        }
        for &cutoff in exact.iter().take(8).chain([&M::Distance::from_f64(f64::INFINITY)]) {
            let expected: Vec<_> = exact.iter().map(|&d| (d <= cutoff).then_some(d)).collect();
            at_each_level(|| {
                let mut prepared = metric.prepare(query);
                let single = space.iter().map(|item| {
                    prepared.distance_with_cutoff(item, cutoff).filter(|&d| d <= cutoff)
                });
                assert_eq!(single.collect::<Vec<_>>(), expected, "{}", metric.name());
                for ids in [Ids::List(&list), Ids::Range(0, list.len() as u32)] {
                    let mut found = vec![None; items.len()];
                    prepared.distance_batch(CandidateBatch::new(
                        space.items(),
                        ids,
                        cutoff.to_f64(),
                        &mut |at, d| {
                            found[at] = Some(M::Distance::from_f64(d)).filter(|&d| d <= cutoff);
                            cutoff.to_f64()
                        },
                    ));
                    assert_eq!(found, expected, "{}", metric.name());
                }
            });
        }
    }
}

fn norm(norm: Norm, a: &[f64], b: &[f64]) -> f64 {
    let gaps = a.iter().zip(b).map(|(a, b)| (a - b).abs());
    match norm {
        Norm::L1 => gaps.sum(),
        Norm::L2 => gaps.fold(0.0, f64::hypot),
        Norm::LInfinity => gaps.fold(0.0, f64::max),
    }
}

fn scaled<E: Scalar>(vector: &[E], by: Option<Norm>) -> Vec<f64> {
    let wide: Vec<f64> = vector.iter().map(|&value| value.into()).collect();
    let size = by.map_or(1.0, |by| norm(by, &wide, &vec![0.0; wide.len()]));
    wide.iter().map(|value| value / size).collect()
}

fn angle<E: Scalar>(a: &[E], b: &[E]) -> f64 {
    let (u, v) = (scaled(a, Some(Norm::L2)), scaled(b, Some(Norm::L2)));
    let opposite: Vec<f64> = v.iter().map(|x| -x).collect();
    2.0 * norm(Norm::L2, &u, &v).atan2(norm(Norm::L2, &u, &opposite))
}

fn jensen_shannon<E: Scalar>(a: &[E], b: &[E]) -> f64 {
    let bins = scaled(a, Some(Norm::L1)).into_iter().zip(scaled(b, Some(Norm::L1)));
    let sum = bins.filter(|(p, q)| p + q > 0.0).map(|(p, q)| {
        let t = (p - q) / (p + q);
        let side = |t: f64| if t > -1.0 { (1.0 + t) * t.ln_1p() } else { 0.0 };
        let near = 2.0 * t * t.atanh() + (-t * t).ln_1p();
        (p + q) * if t.abs() < 0.5 { near } else { side(t) + side(-t) }
    });
    0.5 * sum.sum::<f64>().sqrt()
}

fn check_vectors<E: Scalar>(element: impl Fn(f64) -> E, negate: impl Fn(E) -> E) {
    let rng = &mut seeded(1);
    for len in LENGTHS {
        let mut rows: Vec<Vec<f64>> = (0..12)
            .map(|_| {
                (0..len)
                    .map(|at| {
                        if at > 0 && rng.random_bool(0.2) {
                            0.0
                        } else {
                            rng.random_range(0.1..1.0)
                        }
                    })
                    .collect()
            })
            .collect();
        rows[1] = rows[0].iter().map(|x| x * (1.0 + 1e-4 * rng.random::<f64>())).collect();
        let mut rows: Vec<Vec<E>> =
            rows.iter().map(|row| row.iter().map(|&x| element(x)).collect()).collect();
        check(JensenShannon, &rows.iter().map(Vec::as_slice).collect::<Vec<_>>(), jensen_shannon);

        rows[2] = rows[0].iter().map(|&x| negate(x)).collect();
        let rows: Vec<&[E]> = rows.iter().map(Vec::as_slice).collect();
        let by = |kind| move |a: &[E], b: &[E]| norm(kind, &scaled(a, None), &scaled(b, None));
        check(Euclidean, &rows, by(Norm::L2));
        check(Manhattan, &rows, by(Norm::L1));
        check(Chebyshev, &rows, by(Norm::LInfinity));
        check(Angular, &rows, angle);
    }
}

#[test]
fn vector_metrics_match_their_definitions_at_every_scale() {
    for scale in [1e-25, 1.0, 1e25] {
        check_vectors(|x| (x * scale) as f32, |x| -x);
    }
    for scale in [1e-148, 1.0, 1e148] {
        check_vectors(|x| x * scale, |x| -x);
    }
    check_vectors(|x| (x * 255.0) as u8, |x| 255 - x / 2);
}

#[test]
fn bit_metrics_match_their_definitions() {
    let rng = &mut seeded(2);
    let ones = |a: &Bits, b: &Bits, combine: fn(u8, u8) -> u8| -> f64 {
        a.as_bytes()
            .iter()
            .zip(b.as_bytes())
            .map(|(&a, &b)| f64::from(combine(a, b).count_ones()))
            .sum()
    };
    for len in LENGTHS {
        let mut rows: Vec<Vec<u8>> =
            (0..70).map(|_| (0..len).map(|_| rng.random()).collect()).collect();
        rows[1].fill(0);
        let rows: Vec<&Bits> = rows.iter().map(Bits::new).collect();
        check(Hamming, &rows, |a, b| ones(a, b, |a, b| a ^ b));
        check(Jaccard, &rows, |a, b| ones(a, b, |a, b| a ^ b) / ones(a, b, |a, b| a | b).max(1.0));
    }
    // Too long for counts of 16 bits.
    let long: Vec<Vec<u8>> = (0..20).map(|at| vec![[0, 0xff, 0x0f][at % 3]; 1 << 13]).collect();
    check(Hamming, &long.iter().map(Bits::new).collect::<Vec<_>>(), |a, b| {
        ones(a, b, |a, b| a ^ b)
    });
    let codes: Vec<u64> = (0..100).map(|_| rng.random()).collect();
    check(Hamming, &codes.iter().collect::<Vec<_>>(), |a, b| (a ^ b).count_ones().into());
}

#[test]
fn jaccard_of_token_sets_matches_its_definition() {
    let rng = &mut seeded(3);
    let sets: Vec<TokenSet> =
        (0..40).map(|len| (0..len * 2).map(|_| rng.random_range(0..60)).collect()).collect();
    check(Jaccard, &sets.iter().collect::<Vec<_>>(), |a, b| {
        let shared = a.hashes().iter().filter(|hash| b.hashes().contains(hash)).count();
        let union = a.hashes().len() + b.hashes().len() - shared;
        (union - shared) as f64 / union.max(1) as f64
    });
}

/// Strings that descend from one another by a few edits, or by many.
fn family(rng: &mut Rng, alphabet: &[char], len: usize, count: usize) -> Vec<String> {
    let letter = |rng: &mut Rng| alphabet[rng.random_range(0..alphabet.len())];
    let mut family: Vec<Vec<char>> = vec![(0..len).map(|_| letter(rng)).collect()];
    while family.len() < count {
        let mut child = family[rng.random_range(0..family.len())].clone();
        let most = [2, len / 8 + 2, len + 2][rng.random_range(0..3)];
        for _ in 0..rng.random_range(0..most) {
            let at = rng.random_range(0..=child.len());
            let removed = if rng.random_bool(0.01) { len / 3 } else { rng.random_range(0..2) };
            let inserted: Vec<char> = (0..rng.random_range(0..2)).map(|_| letter(rng)).collect();
            child.splice(at..child.len().min(at + removed), inserted);
        }
        family.push(child);
    }
    family.iter().map(String::from_iter).collect()
}

#[test]
fn edit_distances_match_the_textbook_table() {
    let rng = &mut seeded(4);
    for alphabet in ["ab", "acgt", "abcdefghijklmnop\0\u{80}", "aä日本🦀"] {
        let alphabet: Vec<char> = alphabet.chars().collect();
        for len in [0, 1, 5, 15, 17, 31, 33, 63, 65, 128, 200, 700] {
            let family = family(rng, &alphabet, len, if len < 300 { 70 } else { 24 });
            let family: Vec<&str> = family.iter().map(String::as_str).collect();
            check(Levenshtein, &family, |a, b| strsim::levenshtein(a, b) as f64);
            let normalized =
                |a: &str, b: &str| levenshtein::normalized_distance(a.chars(), b.chars());
            check(NormalizedLevenshtein, &family, normalized);
            check(NormalizedIndel, &family, |a, b| {
                indel::normalized_distance(a.chars(), b.chars())
            });
            let bytes: Vec<Vec<u8>> = family[..12].iter().map(|&text| text.into()).collect();
            let by_byte = |a: &Vec<u8>, b: &Vec<u8>| strsim::generic_levenshtein(a, b) as f64;
            check(Levenshtein, &Vec::from_iter(&bytes), by_byte);
            if len < 40 {
                check(Damerau, &family[..30], |a, b| strsim::damerau_levenshtein(a, b) as f64);
            }
        }
    }
}

#[test]
fn hamming_of_strings_counts_characters() {
    let words = ["karolin", "kathrin", "käthrin", "日本語ではない"];
    check(Hamming, &words, |a, b| strsim::hamming(a, b).unwrap() as f64);
    assert_eq!(Hamming.distance("aä".as_bytes(), "bö".as_bytes()), 2);
    let error = Space::strings(["abc", "ab"], Hamming).unwrap_err();
    assert_eq!(error.to_string(), "item 1 has length 2, but the items have length 3");
}

#[test]
fn haversine_matches_the_spherical_formula() {
    let rng = &mut seeded(5);
    let mut places = vec![LatLon { lat: 90.0, lon: 0.0 }, LatLon { lat: -90.0, lon: 360.0 }];
    places.extend((0..200).map(|_| LatLon {
        lat: rng.random_range(-90.0..90.0),
        lon: rng.random_range(-360.0..360.0),
    }));
    places[3] = LatLon { lat: places[2].lat + 1e-7, ..places[2] };
    // Each side of where the formula changes: some hundreds of kilometres, and the antipode.
    let LatLon { lat, lon } = places[2];
    for step in (0..60).map(|step| 0.1 * f64::from(step)) {
        places.push(LatLon { lat: lat - step.copysign(lat), lon });
        places.push(LatLon { lat: -lat, lon: lon - (180.0 + step).copysign(lon) });
    }
    check(Haversine, &places.iter().collect::<Vec<_>>(), |a, b| {
        let ((sin_a, cos_a), (sin_b, cos_b)) =
            (a.lat.to_radians().sin_cos(), b.lat.to_radians().sin_cos());
        let (sin, cos) = (a.lon - b.lon).to_radians().sin_cos();
        let across = (cos_b * sin).hypot(cos_a * sin_b - sin_a * cos_b * cos);
        Haversine::RADIUS * across.atan2(sin_a * sin_b + cos_a * cos_b * cos)
    });
}

#[test]
fn jensen_shannon_of_disjoint_histograms_is_the_root_of_ln_2() {
    let distance = JensenShannon.distance(&[3.0, 0.0][..], &[0.0, 5.0][..]);
    assert_abs_diff_eq!(distance, std::f64::consts::LN_2.sqrt(), epsilon = 1e-15);
}

#[test]
fn the_token_hash_never_changes() {
    assert_eq!(TokenSet::new(["word"]).hashes(), [10_139_825_865_761_353_237]);
    assert_eq!(TokenSet::new([7_u32]).hashes(), [4554278145398409317]);
    assert_eq!(TokenSet::new([Box::<str>::from("word")]), TokenSet::new([String::from("word")]));
}

/// The C library's arcsine differs in its last digit between processors.
#[test]
fn arcs_have_the_same_bits_everywhere() {
    let angle = |at: u32| Angular.distance(&[1.0, 0.0][..], &[3000.0, f64::from(at)][..]);
    let place = |at: u32| LatLon { lat: 0.0, lon: f64::from(at) / 100.0 };
    let arcs = (0..10_000).flat_map(|at| [angle(at), Haversine.distance(&place(0), &place(at))]);
    assert_eq!(arcs.fold(0_u64, |sum, arc| sum.wrapping_add(arc.to_bits())), 13197601461376430122);
}

#[test]
fn halves_and_signed_bytes_measure_as_their_floats_do() {
    let halves: Vec<_> =
        (0..=u16::MAX).map(super::f16::from_bits).filter(|x| x.is_finite()).collect();
    let floats: Vec<_> = halves.iter().map(|x| x.to_f32()).collect();
    for (halves, floats) in halves.as_chunks::<38>().0.iter().zip(floats.as_chunks::<38>().0) {
        let distance = Manhattan.distance(&floats[..19], &floats[19..]);
        assert_eq!(at_each_level(|| Manhattan.distance(&halves[..19], &halves[19..])), distance);
    }
    assert_eq!(Euclidean.distance(&[-128_i8; 9][..], &[127; 9][..]), 765.0);
}

#[test]
fn string_similarities_equal_rapidfuzz() {
    let rng = &mut seeded(5);
    let mut string = |most: usize| -> String {
        let mut pick = |count| rng.random_range(0..count);
        (0..pick(most)).map(|_| ['a', 'b', 'c', 'é', '日'][pick(5)]).collect()
    };
    for most in [3, 12, 70, 150].into_iter().cycle().take(8000) {
        let (a, b) = (string(most), string(most));
        let expected = [
            levenshtein::normalized_distance(a.chars(), b.chars()),
            indel::normalized_distance(a.chars(), b.chars()),
        ];
        // This crate of RapidFuzz sums three ratios, which can lift an exact 0.7 over the prefix threshold.
        let expected_jaro_winkler = match jaro::distance(a.chars(), b.chars()) {
            distance if (distance - 0.3).abs() < 1e-12 => distance,
            _ => jaro_winkler::distance(a.chars(), b.chars()),
        };
        for (a, b) in [(&*a, &*b), (&*b, &*a)] {
            let found = [NormalizedLevenshtein.distance(a, b), NormalizedIndel.distance(a, b)];
            assert_eq!(found, expected, "{a:?} and {b:?}");
            assert!(
                (JaroWinkler.distance(a, b) - expected_jaro_winkler).abs() < 1e-15,
                "{a:?} and {b:?}"
            );
        }
    }
    assert!(
        NormalizedLevenshtein.distance("abcdefghij", "abcdefghix")
            <= NormalizedLevenshtein::radius(0.9).unwrap()
    );
}
