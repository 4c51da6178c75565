//! The distance between every two items, in one or three bytes.

use metric_core::algorithm::{Build, Id, QuadraticLimits, Result, Tolerance};

#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Matrix(Vec<Row>);

/// The distances from one item to all.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Row {
    Narrow(Box<[u8]>),
    Wide(Box<[WideCode]>),
}

/// A stored distance, which stands for an interval of distances.
pub(crate) trait DistanceCode: Copy {
    /// The start of the interval.
    fn min_distance(self) -> f64;
    /// The end of the interval that starts at `min_distance`.
    fn get_max_distance(min_distance: f64) -> f64;
}

impl DistanceCode for u8 {
    #[inline(always)]
    fn min_distance(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn get_max_distance(min_distance: f64) -> f64 {
        min_distance
    }
}

/// The leading bits of an `f64` after its sign: its complete range, to one part in 8,192.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct WideCode([u8; 3]);

impl WideCode {
    const DROPPED_BITS: u32 = 39;

    fn new(distance: f64) -> Self {
        let [a, b, c, ..] = (distance.to_bits() >> Self::DROPPED_BITS).to_le_bytes();
        Self([a, b, c])
    }
}

impl DistanceCode for WideCode {
    #[inline(always)]
    fn min_distance(self) -> f64 {
        let [a, b, c] = self.0;
        f64::from_bits(u64::from(u32::from_le_bytes([a, b, c, 0])) << Self::DROPPED_BITS)
    }

    #[inline(always)]
    fn get_max_distance(min_distance: f64) -> f64 {
        f64::from_bits(min_distance.to_bits() + (1 << Self::DROPPED_BITS))
    }
}

impl Matrix {
    pub(crate) fn build(build: &Build<'_>, limits: &QuadraticLimits) -> Result<Self> {
        let code_count = (build.len() as u64).pow(2);
        let wide_bytes = code_count.saturating_mul(size_of::<WideCode>() as u64);
        let min_bytes = if build.profile().integer { code_count } else { wide_bytes };
        limits.admit("aesa", build, min_bytes)?;
        // If only one-byte codes fit the limit, every distance must fit a byte. By the triangle
        // inequality, no distance exceeds twice the greatest from one item.
        if wide_bytes > limits.bytes
            && build.distances_in_parallel(0, build.ids())?.iter().any(|&distance| distance > 127.0)
        {
            limits.admit("aesa", build, wide_bytes)?;
        }

        let mut rows: Vec<Row> =
            build.ids().map(|_| Row::Narrow(vec![0; build.len()].into())).collect();
        build.compute_all_pairs(&mut rows, |row, ids, distances| {
            row.write_distances(ids.start as usize, distances)
        })?;
        Ok(Self(rows))
    }

    pub(crate) fn row(&self, id: Id) -> &Row {
        &self.0[id as usize]
    }

    /// The error of a stored distance, given that of a computed one.
    pub(crate) fn widen_tolerance(tolerance: Tolerance) -> Tolerance {
        let Tolerance { relative, absolute } = tolerance;
        Tolerance::new(relative + (1.0 - relative) / 4096.0, absolute)
    }

    pub(crate) fn is_valid(&self, item_count: usize) -> bool {
        let is_full = |row: &Row| match row {
            Row::Narrow(codes) => codes.len() == item_count,
            Row::Wide(codes) => codes.len() == item_count,
        };
        self.0.len() == item_count && self.0.iter().all(is_full)
    }

    pub(crate) fn heap_size(&self) -> usize {
        let get_row_size = |row: &Row| match row {
            Row::Narrow(codes) => size_of_val(&**codes),
            Row::Wide(codes) => size_of_val(&**codes),
        };
        size_of_val(&*self.0) + self.0.iter().map(get_row_size).sum::<usize>()
    }
}

impl Row {
    #[inline]
    pub(crate) fn get_distance(&self, id: Id) -> f64 {
        match self {
            Self::Narrow(codes) => codes[id as usize].min_distance(),
            Self::Wide(codes) => codes[id as usize].min_distance(),
        }
    }

    /// A row is narrow until it gets a distance that is not an integer up to 255.
    fn write_distances(&mut self, start: usize, distances: &[f64]) {
        if let Self::Narrow(codes) = self
            && distances.iter().any(|&distance| f64::from(distance as u8) != distance)
        {
            *self = Self::Wide(codes.iter().map(|&code| WideCode::new(code.into())).collect());
        }
        match self {
            Self::Narrow(codes) => codes[start..]
                .iter_mut()
                .zip(distances)
                .for_each(|(code, &distance)| *code = distance as u8),
            Self::Wide(codes) => codes[start..]
                .iter_mut()
                .zip(distances)
                .for_each(|(code, &distance)| *code = WideCode::new(distance)),
        }
    }
}
