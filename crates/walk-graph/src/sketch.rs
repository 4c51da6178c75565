//! Quantized codes of two cache lines, which estimate Euclidean distance and give no bound.
//!
//! A sketch is 248 nibbles. They are allocated to the principal axes by variance, up to three to an
//! axis. A query gives each nibble a weight, so one kernel serves any allocation. All sums are of
//! integers.

use bytemuck::{Pod, Zeroable, cast_ref};
use fearless_simd::{dispatch, i16x32, i32x16, prelude::*};
use metric_core::algorithm::{
    Build, HugePageBuffer, Id, Profile, Result, ScratchVec, Search, simd_level,
};
use metric_core::engines::codes::{ByteRows, CLIP_RADIUS, Pca};
use prefetch_index::prefetch_index;

const NIBBLE_COUNT: usize = 248;
const PADDED_AXIS_COUNT: usize = 256;
/// The number of 32-bit sums in a vector.
const LANE_COUNT: usize = 16;
/// An axis is multiplied by this before it is rounded.
const AXIS_SCALE: f32 = 32_767.0;
/// Adding 1.5 × 2²³ rounds to an integer and leaves it in the low bits.
const ROUNDING_BIAS: f32 = 12_582_912.0;
/// How much an axis's first, second and third nibble reduce the error, as a fraction of its variance.
const NIBBLE_GAINS: [f32; 3] = [1.0, 0.1, 0.0005];
/// How many standard deviations from the center one, two and three nibbles cover.
const NIBBLE_RANGES: [f32; 3] = [2.7, 5.0, 8.0];
/// The weight of the residual, the squared length that the axes omit. It is below 1 since the
/// residuals of near points are correlated.
const RESIDUAL_WEIGHT: f32 = 0.5;

/// The code of one point: its nibbles, and in the last word its own term of a squared distance.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(128))]
pub(crate) struct Sketch([u32; 32]);

impl Sketch {
    /// Starts to load the sketches of these nodes.
    #[inline]
    pub(crate) fn prefetch(sketches: &[Self], nodes: &[Id]) {
        let lines = bytemuck::cast_slice::<_, [i16; 32]>(sketches);
        for &node in nodes {
            prefetch_index(lines, 2 * node as usize);
            prefetch_index(lines, 2 * node as usize + 1);
        }
    }
}

/// The scalar quantizer of one axis.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct AxisQuantizer {
    nibble_count: u8,
    step: f32,
}

impl AxisQuantizer {
    fn max_code(self) -> i32 {
        (1 << (4 * self.nibble_count)) - 1
    }

    fn center_code(self) -> f32 {
        self.max_code() as f32 / 2.0
    }

    /// The number of standard deviations from the center that the codes cover.
    fn range(self) -> f32 {
        NIBBLE_RANGES[usize::from(self.nibble_count - 1)]
    }
}

/// Makes [`Sketch`]es of points with L2 coordinates, and [`QueryWeights`] of queries.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Sketcher {
    /// The center and the scale. Its own axes have been removed.
    transform: Pca,
    /// For each pair of coordinates, that pair of every axis.
    axes: Vec<[i16; 2]>,
    quantizers: Vec<AxisQuantizer>,
}

/// A point's principal components, and its squared length including the residual.
struct Projection {
    components: [f32; PADDED_AXIS_COUNT],
    squared_norm: f32,
}

impl Projection {
    /// The weighted residual, given the squared length of the components that are kept.
    fn compute_residual(&self, kept_squared_norm: f32) -> f32 {
        RESIDUAL_WEIGHT * (self.squared_norm - kept_squared_norm).max(0.0)
    }
}

impl Sketcher {
    /// Fits the axes to a sample of the items, of which there must be at least one.
    pub(crate) fn fit(build: &Build<'_>, dimension: usize) -> Result<Self> {
        const SAMPLE_SIZE: usize = 3072;
        let read_point = |&id: &Id| {
            let mut point = vec![0.0; dimension];
            build.coordinates(id, &mut point);
            point
        };
        let sample: Vec<_> =
            build.sample(&mut build.rng(), SAMPLE_SIZE).iter().map(read_point).collect();
        // The variances come from held-out points, since the training points would overstate them.
        let (training, held_out) = sample.split_at((2 * sample.len()).div_ceil(3));
        let mut transform = Pca::fit(build, training, NIBBLE_COUNT + 1)?;
        let principal_axes = transform.take_axes();
        let axis_count = (principal_axes.len() / dimension).min(NIBBLE_COUNT);
        let mut axes = vec![[0; 2]; dimension.div_ceil(2) * PADDED_AXIS_COUNT];
        for (axis_index, axis) in principal_axes.chunks(dimension).take(axis_count).enumerate() {
            for (coordinate, x) in axis.iter().enumerate() {
                let pair = &mut axes[coordinate / 2 * PADDED_AXIS_COUNT + axis_index];
                pair[coordinate % 2] = (x * AXIS_SCALE).round() as i16;
            }
        }
        let mut sketcher = Self { transform, axes, quantizers: Vec::new() };

        let mut variances = vec![1.0; axis_count];
        for point in held_out {
            for (variance, x) in variances.iter_mut().zip(sketcher.project(point).components) {
                *variance += x * x / held_out.len() as f32;
            }
        }
        sketcher.quantizers = allocate_nibbles(&variances);
        Ok(sketcher)
    }

    fn project(&self, point: &[f64]) -> Projection {
        const VECTOR_COUNT: usize = PADDED_AXIS_COUNT / LANE_COUNT;
        let offset = self.transform.clip_to_radius(point);
        let offset = offset.as_slice();
        let mut pairs = ScratchVec::from_elem([0_i16; 2], offset.len().div_ceil(2));
        let pairs = pairs.as_mut_slice();
        let mut sums = [[0; LANE_COUNT]; VECTOR_COUNT];
        let squared_norm = dispatch!(simd_level(), simd => {
            let mut squared_norm = 0_i32;
            for (rounded, x) in pairs.as_flattened_mut().iter_mut().zip(offset) {
                *rounded = (x + ROUNDING_BIAS).to_bits() as i16;
                squared_norm = squared_norm.wrapping_add(i32::from(*rounded) * i32::from(*rounded));
            }
            // Half of the axes at a time, so that their sums stay in registers.
            for (half, sums) in sums.chunks_mut(8).enumerate() {
                let mut accumulators = [i32x16::splat(simd, 0); 8];
                let axes = bytemuck::cast_slice::<_, [[i16; 32]; VECTOR_COUNT]>(&self.axes);
                for (axes, &pair) in axes.iter().zip(&*pairs) {
                    let pair: i16x32<_> = i32x16::splat(simd, bytemuck::cast(pair)).bitcast();
                    for (index, accumulator) in accumulators.iter_mut().enumerate() {
                        let axes = i16x32::load_array_ref(simd, &axes[8 * (half % 2) + index]);
                        *accumulator += axes.pairwise_dot_product(pair);
                    }
                }
                sums.iter_mut().zip(accumulators).for_each(|(sum, lanes)| *sum = lanes.into());
            }
            squared_norm
        });
        let sums: [i32; PADDED_AXIS_COUNT] = bytemuck::cast(sums);
        Projection {
            components: sums.map(|sum| sum as f32 / AXIS_SCALE),
            squared_norm: squared_norm as f32,
        }
    }

    /// The sketch, and its squared quantization error.
    fn encode(&self, projection: &Projection) -> (Sketch, f32) {
        let mut words = [0; 32];
        let mut nibble_index = 0;
        let mut decoded_squared_norm = 0.0;
        let mut kept_squared_norm = 0.0;
        let mut squared_error = 0.0;
        for (quantizer, &x) in self.quantizers.iter().zip(&projection.components) {
            let code = (x / quantizer.step + quantizer.center_code() + 0.5) as i32;
            let code = code.clamp(0, quantizer.max_code()) as u32;
            let decoded = (code as f32 - quantizer.center_code()) * quantizer.step;
            decoded_squared_norm += decoded * decoded;
            kept_squared_norm += x * x;
            squared_error += (x - decoded) * (x - decoded);
            for digit in 0..quantizer.nibble_count {
                words[nibble_index / 8] |= (code >> (4 * digit) & 15) << (4 * (nibble_index % 8));
                nibble_index += 1;
            }
        }
        words[31] =
            (decoded_squared_norm + projection.compute_residual(kept_squared_norm)).to_bits();
        (Sketch(words), squared_error)
    }

    /// The quantization error of each of these items, in the coordinates' units.
    pub(crate) fn compute_errors(&self, build: &Build<'_>, ids: &[Id]) -> Vec<f64> {
        let mut point = vec![0.0; self.transform.dimension()];
        let compute_error = |&id: &Id| {
            build.coordinates(id, &mut point);
            let (_, squared_error) = self.encode(&self.project(&point));
            f64::from(squared_error).sqrt() / self.transform.scale()
        };
        ids.iter().map(compute_error).collect()
    }

    /// The sketch of each of these items, and its finer row of bytes for distances between items.
    pub(crate) fn encode_all(
        &self,
        build: &Build<'_>,
        ids: &[Id],
    ) -> Result<(HugePageBuffer<Sketch>, ByteRows)> {
        let compute_deviation = |quantizer: &AxisQuantizer| {
            quantizer.step * (quantizer.center_code() + 0.5) / quantizer.range()
        };
        let max_deviation = self.quantizers.iter().map(compute_deviation).fold(1.0, f32::max);
        let row_scale = 127.0 / (4.0 * max_deviation);
        let mut sketches = HugePageBuffer::zeroed(ids.len());
        let mut rows = ByteRows::new(ids.len(), self.axis_count());
        let mut outputs: Vec<_> = sketches.iter_mut().zip(rows.rows_mut()).collect();
        build.for_each_chunk("encoding", &mut outputs, 256, |start, outputs| {
            let mut point = vec![0.0; self.transform.dimension()];
            for ((sketch, row), &id) in outputs.iter_mut().zip(&ids[start..]) {
                build.coordinates(id, &mut point);
                let projection = self.project(&point);
                let components = &projection.components[..self.axis_count()];
                let residual = projection.compute_residual(components.iter().map(|x| x * x).sum());
                row.fill(components, residual, row_scale);
                (**sketch, _) = self.encode(&projection);
            }
            Ok(())
        })?;
        drop(outputs);
        Ok((sketches, rows))
    }

    /// Projects the query of a search.
    pub(crate) fn compute_weights(&self, search: &mut Search<'_, '_>) -> QueryWeights {
        let mut point = ScratchVec::from_elem(0.0, self.transform.dimension());
        search.query().coordinates(&mut point);
        search.stats().projections += self.axis_count() as u64;
        let projection = self.project(&point);

        let mut exact_weights = [0.0_f32; PADDED_AXIS_COUNT];
        let mut nibble_index = 0;
        let mut kept_squared_norm = 0.0;
        let mut center_term = 0.0;
        let mut max_weight = 1e-6_f32;
        for (quantizer, &x) in self.quantizers.iter().zip(&projection.components) {
            let mut weight = x * quantizer.step;
            kept_squared_norm += x * x;
            center_term += 2.0 * weight * quantizer.center_code();
            for _ in 0..quantizer.nibble_count {
                exact_weights[nibble_index % PADDED_AXIS_COUNT] = weight;
                max_weight = max_weight.max(weight.abs());
                weight *= 16.0;
                nibble_index += 1;
            }
        }
        let scale = 32_767.0 / max_weight;
        let mut weights = [[[0; 32]; 4]; 2];
        for (index, weight) in exact_weights.into_iter().enumerate() {
            weights[index / 128][index % 4][index / 4 % 32] =
                (weight * scale + ROUNDING_BIAS).to_bits() as i16;
        }
        let residual = projection.compute_residual(kept_squared_norm);
        QueryWeights {
            weights,
            product_factor: -2.0 / scale,
            query_term: kept_squared_norm + residual + center_term,
            is_clipped: f64::from(projection.squared_norm) >= 0.99 * CLIP_RADIUS * CLIP_RADIUS,
        }
    }

    /// The number of axes that the sketches cover.
    pub(crate) fn axis_count(&self) -> usize {
        self.quantizers.len()
    }

    /// Whether it can project the queries of this metric.
    pub(crate) fn is_valid(&self, profile: &Profile) -> bool {
        let dimension = profile.coordinates.map_or(0, |coordinates| coordinates.dimension);
        self.transform.is_valid(dimension)
            && self.axes.len() == dimension.div_ceil(2) * PADDED_AXIS_COUNT
            && self.quantizers.iter().all(|quantizer| (1..=3).contains(&quantizer.nibble_count))
    }

    pub(crate) fn heap_size(&self) -> usize {
        self.transform.heap_size() + size_of_val(&*self.axes) + size_of_val(&*self.quantizers)
    }
}

/// Greedily gives each nibble to the axis that gains most. Axes get their first nibble in order, so
/// those with none are the trailing ones.
fn allocate_nibbles(variances: &[f32]) -> Vec<AxisQuantizer> {
    let mut quantizers: Vec<AxisQuantizer> = Vec::new();
    for _ in 0..NIBBLE_COUNT.min(3 * variances.len()) {
        let compute_gain = |axis: usize| {
            let nibble_count = quantizers.get(axis).map_or(0, |quantizer| quantizer.nibble_count);
            variances[axis] * NIBBLE_GAINS.get(usize::from(nibble_count)).unwrap_or(&0.0)
        };
        let candidates = 0..variances.len().min(quantizers.len() + 1);
        let axis =
            candidates.max_by(|&a, &b| compute_gain(a).total_cmp(&compute_gain(b))).unwrap_or(0);
        if axis == quantizers.len() {
            quantizers.push(AxisQuantizer { nibble_count: 0, step: 0.0 });
        }
        let quantizer = &mut quantizers[axis];
        quantizer.nibble_count += 1;
        quantizer.step =
            quantizer.range() * variances[axis].sqrt() / (quantizer.center_code() + 0.5);
    }
    quantizers
}

/// A query, prepared for comparison with sketches.
#[repr(align(64))]
pub(crate) struct QueryWeights {
    /// Indexed by cache line, by the nibble's position in a 16-bit lane, and by lane.
    weights: [[[i16; 32]; 4]; 2],
    product_factor: f32,
    /// The part of a squared distance that does not depend on the sketch.
    query_term: f32,
    is_clipped: bool,
}

impl QueryWeights {
    /// Whether the query lies too far from the items to be represented, so that its estimates are wrong.
    pub(crate) fn is_clipped(&self) -> bool {
        self.is_clipped
    }

    /// Writes an estimate of the squared distance to each of `nodes`, at the sketcher's scale.
    pub(crate) fn estimate_distances(
        &self,
        sketches: &[Sketch],
        nodes: &[Id],
        estimates: &mut [f64],
    ) {
        dispatch!(simd_level(), simd => for (&node, estimate) in nodes.iter().zip(estimates) {
            let sketch = &sketches[node as usize];
            let lines = cast_ref::<_, [[i16; 32]; 2]>(sketch);
            let mut sums = [i32x16::splat(simd, 0); 2];
            for ((line, weights), sum) in lines.iter().zip(&self.weights).zip(&mut sums) {
                let lanes = i16x32::load_array_ref(simd, line).cast_unsigned();
                let nibbles = [lanes & 15, lanes >> 4 & 15, lanes >> 8 & 15, lanes >> 12];
                for (nibbles, weights) in nibbles.into_iter().zip(weights) {
                    let weights = i16x32::load_array_ref(simd, weights);
                    *sum += nibbles.cast_signed().pairwise_dot_product(weights);
                }
            }
            let product = (sums[0] + sums[1]).reduce_sum() as f32;
            let item_term = f32::from_bits(sketch.0[31]);
            *estimate = (self.query_term + item_term + self.product_factor * product).max(0.0).into();
        });
    }
}
