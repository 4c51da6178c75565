//! The recall guarantee, for each family, on queries that the build never saw.

use std::borrow::Borrow;

use hash_lsh::Lsh;
use hash_lsh::prelude::*;
use metric_core::Distance;
use metric_core::algorithm::Rng;
use metric_core::items::{Item, Push};
use rand::RngExt;
use rand_distr::StandardNormal;

const ITEM_COUNT: usize = 10_000;
const QUERY_COUNT: usize = 300;

/// Draws items in clusters, where `perturb` moves one by an amount from 0 to 1, and queries of three
/// kinds. Near-duplicates are made by `edit`, which need not vary an item as the data does.
fn assert_recall<T, M, Owned: Borrow<T>>(
    metric: M,
    draw_center: impl Fn(&mut Rng) -> Owned,
    perturb: impl Fn(&mut Rng, &Owned, f64) -> Owned,
    edit: impl Fn(&mut Rng, &Owned) -> Owned,
) where
    T: Item<Store: Push<T>> + ?Sized,
    M: Metric<T>,
{
    let rng = &mut crate::create_rng(1);
    let centers: Vec<Owned> = (0..ITEM_COUNT / 25).map(|_| draw_center(rng)).collect();
    let mut draw_member = |index: usize| {
        let amount = rng.random_range(0.05..0.2);
        perturb(rng, &centers[index % centers.len()], amount)
    };
    let items: Vec<Owned> = (0..ITEM_COUNT).map(&mut draw_member).collect();
    let held_out: Vec<Owned> = (0..QUERY_COUNT).map(&mut draw_member).collect();
    let duplicates: Vec<Owned> = items[..QUERY_COUNT].iter().map(|item| edit(rng, item)).collect();
    let far: Vec<Owned> =
        items[..QUERY_COUNT / 3].iter().map(|item| perturb(rng, item, 1.0)).collect();

    let space = Space::copied(items.iter().map(Owned::borrow), metric).unwrap();
    let scan = Scan::new(space.clone()).unwrap();
    let indexes =
        [0.5, 0.9, 0.99].map(|p| (p, Lsh::builder().recall(p).build(space.clone()).unwrap()));
    for (kind, queries) in [("duplicate", duplicates), ("held-out", held_out), ("far", far)] {
        let queries: Vec<&T> = queries.iter().map(Owned::borrow).collect();
        let ground_truth: Vec<_> =
            queries.iter().map(|query| scan.nearest(query, 10).unwrap()).collect();
        for (target_recall, index) in &indexes {
            // The radius is that of the nearest item, which is as hard to find as a hit can be.
            for (k, by_radius) in [(1, false), (10, false), (1, true)] {
                let (recall, distance_count) =
                    compute_recall(index, &queries, &ground_truth, k, by_radius);
                let case = format!(
                    "{kind} queries, k = {k}, by radius: {by_radius}, target recall {target_recall}"
                );
                assert!(recall >= target_recall - 0.02, "recall {recall} for {case}");
                // A scan would reach any recall.
                let must_hash = kind == "duplicate" && k == 1;
                assert!(
                    !must_hash || distance_count < ITEM_COUNT / 4,
                    "{distance_count} distances for {case}"
                );
            }
        }
    }
}

/// The recall, where a hit as near as the true k-th counts, and the mean number of distances.
fn compute_recall<T: Item + ?Sized, D: Distance>(
    index: &dyn MetricIndex<Item = T, Distance = D>,
    queries: &[&T],
    ground_truth: &[Vec<Neighbor<D>>],
    k: usize,
    by_radius: bool,
) -> (f64, usize) {
    let mut found_count = 0;
    let mut distance_count = 0;
    for (query, ground_truth) in queries.iter().zip(ground_truth) {
        let radius = ground_truth[k - 1].distance;
        let request = if by_radius { Request::within(radius) } else { Request::nearest(k) };
        let answer = index.search(query, &request).unwrap();
        found_count += answer.neighbors.iter().take(k).filter(|hit| hit.distance <= radius).count();
        distance_count += answer.stats.calls as usize;
    }
    (found_count as f64 / (k * queries.len()) as f64, distance_count / queries.len())
}

/// Replaces each element with probability `mutation_rate`.
fn mutate<E: Copy>(
    rng: &mut Rng,
    item: &[E],
    mutation_rate: f64,
    draw: fn(&mut Rng) -> E,
) -> Vec<E> {
    item.iter().map(|&old| if rng.random_bool(mutation_rate) { draw(rng) } else { old }).collect()
}

struct Code(Vec<u8>);

impl Borrow<Bits> for Code {
    fn borrow(&self) -> &Bits {
        Bits::new(&self.0)
    }
}

fn assert_bit_recall(metric: impl Metric<Bits>, byte: fn(&mut Rng) -> u8) {
    let perturb =
        |rng: &mut Rng, code: &Code, mutation_rate| Code(mutate(rng, &code.0, mutation_rate, byte));
    let draw_center = |rng: &mut Rng| perturb(rng, &Code(vec![0; 64]), 1.0);
    assert_recall(metric, draw_center, perturb, |rng, code| perturb(rng, code, 0.1));
}

#[test]
fn recall_of_bit_sampling() {
    assert_bit_recall(Hamming, |rng| rng.random());
}

#[test]
fn recall_of_min_hash_of_bits() {
    assert_bit_recall(Jaccard, |rng| rng.random::<u8>() & rng.random::<u8>() & rng.random::<u8>());
}

#[test]
fn recall_of_min_hash_of_tokens() {
    struct Text(Vec<u32>, TokenSet);
    impl Borrow<TokenSet> for Text {
        fn borrow(&self) -> &TokenSet {
            &self.1
        }
    }
    let perturb = |rng: &mut Rng, words: &[u32], mutation_rate| {
        // A few words are in nearly every text.
        let words = mutate(rng, words, mutation_rate, |rng| 1e5_f64.powf(rng.random()) as u32);
        Text(words.clone(), TokenSet::new(words))
    };
    assert_recall::<TokenSet, _, _>(
        Jaccard,
        |rng| perturb(rng, &[0; 40], 1.0),
        |rng, text, mutation_rate| perturb(rng, &text.0, mutation_rate),
        |rng, text| perturb(rng, &text.0[..35], 0.02),
    );
}

#[test]
fn recall_of_symbol_sampling() {
    let perturb = |rng: &mut Rng, gene: &String, mutation_rate| {
        String::from_utf8(mutate(rng, gene.as_bytes(), mutation_rate, |rng| {
            b"acgt"[rng.random_range(0..4)]
        }))
        .unwrap()
    };
    let draw_center = |rng: &mut Rng| perturb(rng, &"a".repeat(60), 1.0);
    assert_recall::<str, _, _>(Hamming, draw_center, perturb, |rng, gene| perturb(rng, gene, 0.08));
}

#[test]
fn recall_of_unary_coding_of_bytes() {
    let perturb = |rng: &mut Rng, item: &Vec<u8>, mutation_rate| {
        mutate(rng, item, mutation_rate, |rng| rng.random())
    };
    let draw_center = |rng: &mut Rng| perturb(rng, &vec![0; 48], 1.0);
    let brighten = |_: &mut Rng, item: &Vec<u8>| item.iter().map(|x| x.saturating_add(6)).collect();
    assert_recall::<[u8], _, _>(Manhattan, draw_center, perturb, brighten);
}

/// Cluster centers spread along axis `i` by `decay` to the `i`, and members vary alike along all axes.
/// Duplicates differ only along the first few, which is what hashes of the leading axes see best.
fn assert_vector_recall(metric: impl Metric<[f32]>, dimension: i32, decay: f32) {
    let draw_normal = |rng: &mut Rng| rng.sample::<f32, _>(StandardNormal);
    let draw_center = |rng: &mut Rng| {
        (0..dimension).map(|index| 1.0 + decay.powi(index) * draw_normal(rng)).collect()
    };
    let perturb = |rng: &mut Rng, item: &Vec<f32>, amount: f64| -> Vec<f32> {
        item.iter().map(|x| x + amount as f32 * draw_normal(rng)).collect()
    };
    let edit = |rng: &mut Rng, item: &Vec<f32>| {
        [&perturb(rng, &item[..8].to_vec(), 0.025 * f64::from(dimension).sqrt()), &item[8..]]
            .concat()
    };
    assert_recall::<[f32], _, _>(metric, draw_center, perturb, edit);
}

#[test]
fn recall_of_unary_coding_of_floats() {
    assert_vector_recall(Manhattan, 24, 0.9);
}

#[test]
fn recall_of_hyperplanes_on_leading_axes() {
    assert_vector_recall(Euclidean, 96, 0.95);
}

#[test]
fn recall_of_hyperplanes_on_few_dimensions() {
    assert_vector_recall(Euclidean, 8, 0.8);
}

#[test]
fn recall_of_hyperplanes_where_no_axis_leads() {
    assert_vector_recall(Angular, 200, 1.0);
}

/// Past 128 dimensions the coordinates are folded, which changes each distance a little. Each hit is at
/// the radius, and at a right angle to its query, where the collision model has no other margin.
#[test]
fn recall_of_hyperplanes_on_folded_coordinates() {
    const DIMENSION: usize = 512;
    const COUNT: usize = 6000;
    let rng = &mut crate::create_rng(3);
    let items: Vec<Vec<f32>> =
        (0..COUNT).map(|_| (0..DIMENSION).map(|_| rng.sample(StandardNormal)).collect()).collect();
    let add_noise = |item: &Vec<f32>| {
        item.iter().map(|x| x + 0.3 * rng.sample::<f32, _>(StandardNormal)).collect()
    };
    let queries: Vec<Vec<f32>> = items.iter().map(add_noise).collect();
    let queries: Vec<&[f32]> = queries.iter().map(Vec::as_slice).collect();
    let find_original =
        |id: usize| vec![Neighbor { id, distance: Euclidean.distance(queries[id], &items[id]) }];
    let expected: Vec<_> = (0..COUNT).map(find_original).collect();
    for expected_recall in [0.95, 0.99] {
        let index = Lsh::builder()
            .recall(expected_recall)
            .build(Space::vectors(&items, Euclidean).unwrap())
            .unwrap();
        let (recall, distance_count) = compute_recall(&index, &queries, &expected, 1, true);
        assert!(
            recall >= expected_recall && distance_count < COUNT / 4,
            "recall {recall}, {distance_count} distances"
        );
    }
}

/// The true neighbors differ from the query only along the leading axes, and the first hits do not.
#[test]
fn recall_of_hyperplanes_where_a_few_items_have_no_noise() {
    let rng = &mut crate::create_rng(2);
    let mut draw_normals =
        |count| -> Vec<f32> { (0..count).map(|_| rng.sample(StandardNormal)).collect() };
    let loadings = draw_normals(128 * 8);
    let mut draw_row = |noise: f32| -> Vec<f32> {
        let factors = draw_normals(8);
        let noises = draw_normals(128);
        let compute_signal =
            |loading: &[f32]| loading.iter().zip(&factors).map(|(a, b)| a * b).sum::<f32>();
        loadings
            .chunks(8)
            .zip(noises)
            .map(|(loading, x)| compute_signal(loading) / 8_f32.sqrt() + noise * x)
            .collect()
    };
    let items: Vec<_> =
        (0..20_000).map(|index| draw_row(if index % 500 == 0 { 0.0 } else { 0.8 })).collect();
    let queries: Vec<_> = (0..QUERY_COUNT).map(|_| draw_row(0.0)).collect();
    let queries: Vec<&[f32]> = queries.iter().map(Vec::as_slice).collect();
    let space = Space::vectors(items, Euclidean).unwrap();
    let index = Lsh::new(space.clone()).unwrap();
    let scan = Scan::new(space).unwrap();
    let ground_truth: Vec<_> =
        queries.iter().map(|query| scan.nearest(query, 10).unwrap()).collect();
    for k in [1, 10] {
        let (recall, _) = compute_recall(&index, &queries, &ground_truth, k, false);
        assert!(recall >= 0.95, "recall {recall} for k = {k}");
    }
}
