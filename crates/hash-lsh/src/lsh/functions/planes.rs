//! Random hyperplanes about the center of the data, for L2 coordinates.
//!
//! A plane through the origin separates two points with a probability of their angle over π. Points
//! are centered first, and then lifted by one constant coordinate, which moves each plane a little
//! off the center so that points near it have a direction too.

use std::f64::consts::PI;

use fearless_simd::{dispatch, f32x8, prelude::*};
use metric_core::algorithm::{Build, Result, Rng, ScratchVec, simd_level};
use metric_core::engines::codes::Pca;
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;

use super::GROUP_SIZE;

/// The number of principal components that are kept, including the length of the residual.
const MAX_COLUMN_COUNT: usize = 64;
/// The maximum number of coordinates that are hashed when no few principal axes hold most of the variance.
const MAX_FOLDED_DIMENSION: usize = 128;

#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(in crate::lsh) struct Planes {
    axes: Pca,
    subspace: Subspace,
    lift: f32,
    /// The normals. Their numbers are independent, so the kernel reads them in its own order.
    normals: Vec<f32>,
}

/// The subspace in which the planes lie.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
enum Subspace {
    /// This many principal axes. Neighbors differ less along them than other items do.
    Leading(usize),
    /// All of them, each added with a random sign to one of a few sums, as in a count sketch. That
    /// roughly preserves distances. A coordinate's byte is twice its sum's index, plus its sign.
    Folded(Vec<u8>),
}

/// A point as the planes see it: projected on the subspace, with the lift as its last coordinate.
pub(in crate::lsh) struct LiftedPoint {
    coordinates: ScratchVec<f32>,
    length: f64,
}

impl Planes {
    pub(super) fn fit(build: &Build<'_>, sample: &[Vec<f64>], rng: &mut Rng) -> Result<Self> {
        let axes = Pca::fit(build, sample, MAX_COLUMN_COUNT)?;
        let mut variances = [0.0; MAX_COLUMN_COUNT];
        for point in sample {
            variances.iter_mut().zip(project(&axes, point)).for_each(|(sum, x)| *sum += x * x);
        }
        let sum_variances = |axis_count: usize| variances[..axis_count].iter().sum::<f32>();
        // On images and descriptors, fewer than 16 axes left more candidates, and more gained nothing.
        let leading_count =
            (16..=32).find(|&count| sum_variances(count) >= 0.6 * sum_variances(MAX_COLUMN_COUNT));
        let leading_count = leading_count.map(|count| count.min(axes.column_count()));
        let subspace = match leading_count {
            Some(count) => Subspace::Leading(count),
            None => {
                let draw_target = |index: usize| {
                    2 * (index % MAX_FOLDED_DIMENSION) as u8 + u8::from(rng.random::<bool>())
                };
                let mut targets: Vec<u8> = (0..sample[0].len()).map(draw_target).collect();
                targets.shuffle(rng);
                Subspace::Folded(targets)
            }
        };
        let mut planes = Self { axes, subspace, lift: 0.0, normals: Vec::new() };
        let kept_variance = sum_variances(leading_count.unwrap_or(MAX_COLUMN_COUNT));
        let value_count = sample.len() * (planes.lifted_dimension() - 1);
        planes.lift = (kept_variance / value_count as f32).sqrt().max(1.0);
        Ok(planes)
    }

    pub(super) fn column_count(&self) -> usize {
        self.axes.column_count()
    }

    /// The dimension of a normal.
    fn lifted_dimension(&self) -> usize {
        1 + match &self.subspace {
            Subspace::Leading(count) => *count,
            Subspace::Folded(targets) => targets.len().min(MAX_FOLDED_DIMENSION),
        }
    }

    pub(super) fn draw(&mut self, rng: &mut Rng, function_count: usize) {
        self.normals = (0..function_count * self.lifted_dimension())
            .map(|_| rng.sample(StandardNormal))
            .collect();
    }

    pub(super) fn lift_point(&self, point: &[f64]) -> LiftedPoint {
        let columns = project(&self.axes, point);
        let mut coordinates = ScratchVec::new();
        match &self.subspace {
            Subspace::Leading(count) => coordinates.extend_from_slice(&columns[..*count]),
            Subspace::Folded(targets) => {
                let mut sums = [[0.0; 2]; MAX_FOLDED_DIMENSION];
                for (x, &target) in self.axes.clip_to_radius(point).iter().zip(targets) {
                    sums.as_flattened_mut()[usize::from(target)] += x;
                }
                let sums = sums.iter().take(targets.len());
                coordinates.extend(sums.map(|[positive, negative]| positive - negative));
            }
        }
        coordinates.push(self.lift);
        let length = compute_squared_norm(&coordinates).sqrt().into();
        LiftedPoint { coordinates, length }
    }

    pub(super) fn compute_hashes(
        &self,
        point: &LiftedPoint,
        group_index: usize,
        values: &mut [u32],
    ) {
        let size = values.len() * self.lifted_dimension();
        let normals = &self.normals[group_index * size..][..size];
        dispatch!(simd_level(), simd => compute_signs(simd, &point.coordinates, normals, values));
    }

    /// The factor by which a distance is inflated, to cover what folding adds to it.
    ///
    /// All the tables share one folding, which scales each squared distance by a random factor of variance
    /// at most `2 / MAX_FOLDED_DIMENSION`. The miss rate is convex in the distance, so that raises its mean.
    /// One standard deviation covers the rise for recalls of up to 0.99999.
    fn distortion(&self) -> f64 {
        match &self.subspace {
            Subspace::Folded(targets) if targets.len() > MAX_FOLDED_DIMENSION => {
                1.0 + (0.5 / MAX_FOLDED_DIMENSION as f64).sqrt()
            }
            _ => 1.0,
        }
    }

    /// The widest angle to a point within `distance` is that of a tangent to the ball of them all.
    pub(super) fn compute_collision_probability(&self, point: &LiftedPoint, distance: f64) -> f64 {
        let sine = self.distortion() * distance * self.axes.scale() / point.length;
        if sine < 1.0 { 1.0 - libm::asin(sine) / PI } else { 0.0 }
    }

    pub(super) fn is_valid(&self, function_count: usize, dimension: usize) -> bool {
        let is_subspace_valid = match &self.subspace {
            Subspace::Leading(count) => *count <= MAX_COLUMN_COUNT,
            Subspace::Folded(targets) => targets.len() == dimension,
        };
        self.axes.is_valid(dimension)
            && self.column_count() <= MAX_COLUMN_COUNT
            && is_subspace_valid
            && self.normals.len() == function_count * self.lifted_dimension()
    }

    pub(super) fn compute_heap_size(&self, function_count: usize) -> usize {
        let target_count =
            if let Subspace::Folded(targets) = &self.subspace { targets.len() } else { 0 };
        self.axes.heap_size()
            + target_count
            + function_count * self.lifted_dimension() * size_of::<f32>()
    }
}

/// The point on the principal axes, padded with zeros.
fn project(axes: &Pca, point: &[f64]) -> [f32; MAX_COLUMN_COUNT] {
    let mut columns = [0.0; MAX_COLUMN_COUNT];
    axes.project(point, &mut columns[..axes.column_count()]);
    columns
}

/// It keeps four running sums, so that it vectorizes.
fn compute_squared_norm(point: &[f32]) -> f32 {
    let (chunks, remainder) = point.as_chunks::<4>();
    let add_squares = |sums: [f32; 4], chunk: &[f32; 4]| {
        std::array::from_fn(|lane| sums[lane] + chunk[lane] * chunk[lane])
    };
    let sums = chunks.iter().fold([0.0; 4], add_squares);
    sums.into_iter().chain(remainder.iter().map(|x| x * x)).sum()
}

/// The side of each plane that the point lies on.
#[inline(always)]
fn compute_signs<S: Simd>(simd: S, point: &[f32], normals: &[f32], values: &mut [u32]) {
    /// Several sums at once hide the latency of an addition.
    #[inline(always)]
    fn compute_block<const N: usize, S: Simd>(
        simd: S,
        point: &[f32],
        normals: &[f32],
        values: &mut [u32],
    ) {
        let mut sums = [f32x8::splat(simd, 0.0); N];
        for (&x, normals) in
            point.iter().zip(normals.as_chunks::<GROUP_SIZE>().0.as_chunks::<N>().0)
        {
            for (sum, normals) in sums.iter_mut().zip(normals) {
                *sum += f32x8::load_array_ref(simd, normals) * x;
            }
        }
        for (sum, values) in sums.iter().zip(values.as_chunks_mut::<GROUP_SIZE>().0) {
            *values = std::array::from_fn(|lane| sum.as_slice()[lane].to_bits() >> 31);
        }
    }
    const BLOCK_SIZE: usize = 7;
    let (blocks, remainder) = values.as_chunks_mut::<{ BLOCK_SIZE * GROUP_SIZE }>();
    let (block_normals, remainder_normals) =
        normals.split_at(blocks.len() * BLOCK_SIZE * GROUP_SIZE * point.len());
    for (values, normals) in
        blocks.iter_mut().zip(block_normals.chunks(BLOCK_SIZE * GROUP_SIZE * point.len()))
    {
        compute_block::<BLOCK_SIZE, S>(simd, point, normals, values);
    }
    for (values, normals) in
        remainder.chunks_mut(GROUP_SIZE).zip(remainder_normals.chunks(GROUP_SIZE * point.len()))
    {
        compute_block::<1, S>(simd, point, normals, values);
    }
}
