//! Distances as a user would write them, for us and for the peers alike.

pub type Closure = fn(&[f32], &[f32]) -> f32;

/// A cheap one.
pub fn city_block(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum()
}

/// A costly one: the discrete Fréchet distance between tracks of x, y, x, y…
pub fn frechet(a: &[f32], b: &[f32]) -> f32 {
    let mut row = vec![f32::INFINITY; b.len() / 2];
    let mut corner = 0.0_f32;
    for p in a.as_chunks::<2>().0 {
        let mut left = f32::INFINITY;
        for (q, cell) in b.as_chunks::<2>().0.iter().zip(&mut row) {
            let square = (p[0] - q[0]).powi(2) + (p[1] - q[1]).powi(2);
            left = square.max(corner.min(*cell).min(left));
            corner = std::mem::replace(cell, left);
        }
        corner = f32::INFINITY;
    }
    row[row.len() - 1].sqrt()
}
