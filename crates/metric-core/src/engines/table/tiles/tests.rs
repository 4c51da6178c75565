//! Properties of the tile kernels and their codes.

use rand::RngExt;

use super::*;
use crate::simd::testing::{at_each_level, seeded};

fn compute_squared_distance(a: &[u16], b: &[u16]) -> u32 {
    a.iter().zip(b).map(|(a, b)| u32::from(a.abs_diff(*b)).pow(2)).sum()
}

/// The query, the row and the bound of each survivor, by the batch kernel or the single one.
fn find_survivors(
    tiles: &Tiles,
    queries: &[Vec<u16>],
    limit: u32,
    is_batch: bool,
) -> Vec<[u32; 3]> {
    let mut lines = Vec::new();
    queries.iter().for_each(|query| pack_query(query, &mut lines));
    let packed_queries = lines.chunks(tiles.stage_count + 1);
    let mut survivors = Vec::new();
    if is_batch {
        let mut sweep = TileSweep::new(tiles, packed_queries);
        sweep.thresholds.fill(convert_to_threshold(limit));
        for tile in 0..tiles.tile_count() {
            sweep.bound_tile(tile, tile + 1, &[NO_THRESHOLD; TILE_SIZE], &mut survivors);
        }
    } else {
        for (query_index, query) in (0..).zip(packed_queries) {
            let mut pending = (0..tiles.tile_count())
                .filter_map(|tile| tiles.start_tile(tile, u32::MAX))
                .collect();
            let push =
                |bound, row| survivors.push(Survivor { query_index, row: row as u32, bound });
            tiles.finish_tiles(&mut pending, query, limit, push);
        }
    }
    survivors.iter().map(|survivor| [survivor.query_index, survivor.row, survivor.bound]).collect()
}

#[test]
fn kernels_keep_every_row_within_the_limit_even_if_sums_wrap() {
    let rng = &mut seeded(1);
    let mut wrapped_count = 0;
    for (stage_count, spread, row_count) in
        [(1, 3, 1), (1, 63, 37), (3, 20, 900), (6, 63, 50), (16, 63, 17)]
    {
        let column_count = stage_count * STAGE_SIZE;
        let mut create_row = |_| -> Vec<u16> {
            (0..column_count).map(|_| rng.random_range(ORIGIN - spread..=ORIGIN + spread)).collect()
        };
        let mut rows: Vec<_> = (0..row_count).map(&mut create_row).collect();
        let mut queries: Vec<_> = (0..11).map(&mut create_row).collect();
        // The extreme codes give the greatest products.
        rows.push(vec![2 * ORIGIN - 1; column_count]);
        queries.extend([rows[0].clone(), vec![1; column_count], rows[row_count].clone()]);
        let tiles = Tiles::pack(rows.len(), column_count, |row| &rows[row]);
        let mut unpacked = vec![0; column_count];
        tiles.read_row(row_count - 1, &mut unpacked);
        assert_eq!(unpacked, rows[row_count - 1]);

        let typical_limit = compute_squared_distance(&queries[0], &rows[0]);
        for limit in [0, typical_limit / 2, typical_limit, 131_069, 131_072, u32::MAX] {
            for is_batch in [false, true] {
                let survivors = at_each_level(|| find_survivors(&tiles, &queries, limit, is_batch));
                let mut hit_count = 0;
                for &[query_index, row, bound] in &survivors {
                    let exact = compute_squared_distance(
                        &queries[query_index as usize],
                        &rows[row as usize],
                    );
                    assert!(
                        bound <= exact && bound <= limit,
                        "bound {bound}, exact {exact}, limit {limit}"
                    );
                    assert!(exact >= 131_068 || exact - bound <= 3, "bound {bound}, exact {exact}");
                    hit_count += usize::from(exact <= limit);
                    wrapped_count += usize::from(exact - bound > 3);
                }
                let count_hits = |query: &Vec<u16>| {
                    rows.iter().filter(|row| compute_squared_distance(query, row) <= limit).count()
                };
                assert_eq!(hit_count, queries.iter().map(count_hits).sum::<usize>());
            }
        }
    }
    assert!(wrapped_count > 0);
}

#[test]
fn codes_exceed_the_true_distance_by_at_most_their_errors() {
    let rng = &mut seeded(2);
    let mut clamped_count = 0;
    let mut overstated_count = 0;
    for _ in 0..500 {
        let scale = [0.002, 0.03, 0.5][rng.random_range(0..3)];
        let offset = [0.01, 30.0, 1000.0][rng.random_range(0..3)];
        let a: Vec<f32> = (0..2 * STAGE_SIZE).map(|_| rng.random_range(-1000.0..1000.0)).collect();
        let b: Vec<f32> = a.iter().map(|x| x + rng.random_range(-offset..offset)).collect();
        let [(a_codes, a_error), (b_codes, b_error)] = [&a, &b].map(|point| {
            let mut codes = vec![0; point.len()];
            let error = encode(&mut point.clone(), scale, &mut codes);
            (codes, error)
        });
        assert!(a_codes.iter().all(|code| (1..2 * ORIGIN).contains(code)));
        let squared_distance: f64 = a.iter().zip(&b).map(|(a, b)| f64::from(a - b).powi(2)).sum();
        let distance = f64::from(scale) * squared_distance.sqrt();
        let code_distance = f64::from(compute_squared_distance(&a_codes, &b_codes)).sqrt();
        assert!(code_distance <= distance + a_error + b_error, "{code_distance} > {distance}");
        let is_clamped =
            a_codes.iter().chain(&b_codes).any(|code| code.abs_diff(ORIGIN) == ORIGIN - 1);
        assert!(
            is_clamped || code_distance >= distance - a_error - b_error,
            "the rotation is no isometry"
        );
        clamped_count += usize::from(is_clamped);
        overstated_count += usize::from(code_distance > distance);
    }
    assert!(clamped_count > 0 && overstated_count > 0);
}
