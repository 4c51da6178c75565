//! Near-duplicate images, by their hashes: `cargo run --release --example duplicate_images`

use hash_lsh::{MultiIndex, Result, prelude::*};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// An image shrunk to 9 by 8 gray pixels.
type Thumbnail = [[u8; 9]; 8];

/// A bit for each pixel that is darker than the next. Small changes to an image flip few bits.
fn difference_hash(image: &Thumbnail) -> u64 {
    let steps = image.iter().flat_map(|row| row.windows(2));
    steps.fold(0, |hash, pair| hash << 1 | u64::from(pair[0] < pair[1]))
}

fn main() -> Result<()> {
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(1);
    let mut images: Vec<Thumbnail> = (0..50_000).map(|_| rng.random()).collect();
    for original in [7, 7, 1234, 40_000] {
        let mut retouch = |pixel: u8| pixel.saturating_add(rng.random_range(0..10));
        images.push(images[original].map(|row| row.map(&mut retouch)));
    }

    let index = MultiIndex::new(Space::new(images.iter().map(difference_hash), Hamming)?)?;
    for pair in index.pairs(6) {
        let Pair { a, b, distance } = pair?;
        println!("images {a} and {b} differ in {distance} of 64 bits");
    }
    println!("groups: {:?}", index.groups(6)?);
    Ok(())
}
