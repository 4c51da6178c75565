//! An expensive metric of your own: `cargo run --release --example tracks`

use matrix_laesa::{Laesa, Result, prelude::*};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

struct Track(Vec<[f64; 2]>);

/// The discrete Fréchet distance: the least maximum distance over the monotone pairings of the points.
fn compute_frechet(a: &Track, b: &Track) -> f64 {
    let mut row = vec![f64::INFINITY; b.0.len()];
    for (i, p) in a.0.iter().enumerate() {
        let mut diagonal = if i == 0 { 0.0 } else { f64::INFINITY };
        let mut left = f64::INFINITY;
        for (above, q) in row.iter_mut().zip(&b.0) {
            left = (p[0] - q[0]).hypot(p[1] - q[1]).max(diagonal.min(left).min(*above));
            diagonal = std::mem::replace(above, left);
        }
    }
    row[row.len() - 1]
}

/// A random walk in a square of side 20.
fn generate_track(rng: &mut Xoshiro256PlusPlus) -> Track {
    let mut position = [rng.random_range(0.0..20.0), rng.random_range(0.0..20.0)];
    let mut heading = rng.random_range(0.0..std::f64::consts::TAU);
    let step = |_| {
        heading += rng.random_range(-0.3..0.3);
        position = [position[0] + 0.3 * heading.cos(), position[1] + 0.3 * heading.sin()];
        position
    };
    Track((0..30).map(step).collect())
}

fn main() -> Result<()> {
    const TRACK_COUNT: u64 = 5000;
    const QUERY_COUNT: u64 = 200;
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(1);
    // The index selects its number of pivots from the cost of a distance, in nanoseconds.
    let metric = metric_fn(compute_frechet).cost(5000.0);
    let index = Laesa::new(Space::new((0..TRACK_COUNT).map(|_| generate_track(rng)), metric)?)?;

    let mut query_distance_count = 0;
    for _ in 0..QUERY_COUNT {
        query_distance_count +=
            index.search(&generate_track(rng), &Request::nearest(3))?.stats.calls;
    }
    let build_distance_count = index.build_stats().calls;
    let scan_distance_count = TRACK_COUNT * QUERY_COUNT;
    let mean_count = query_distance_count / QUERY_COUNT;
    let saved_count = scan_distance_count - query_distance_count - build_distance_count;
    println!("The 3 nearest of {TRACK_COUNT} tracks took {mean_count} distances for each query.");
    println!(
        "{QUERY_COUNT} queries took {query_distance_count}, and the build {build_distance_count}."
    );
    println!("A scan takes {scan_distance_count}, so {saved_count} were saved.");
    Ok(())
}
