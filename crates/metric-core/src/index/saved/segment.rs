//! One static index in a file: its items, which every release can read, and its structure, which is
//! rebuilt if its fingerprint no longer matches.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::fingerprint::compute_fingerprint;
use crate::error::{Error, LoadError, Result};
use crate::index::lifecycle::StaticIndex;
use crate::metric::{Calibration, Profile, Tolerance};
use crate::metrics::with_format_2_rounding;

/// The number of distances that are saved to verify the metric on loading.
const DISTANCE_SAMPLE_COUNT: usize = 16;

/// Two positions and the distance between their items.
type DistanceSample = (usize, usize, f64);

/// A segment in format 1: its items, ids and distance samples, and then the distance count, layout
/// and structure of its build.
pub(super) type Format1Segment<'a> =
    (&'a [u8], Vec<usize>, Vec<DistanceSample>, u64, &'a str, &'a [u8]);

#[derive(Serialize, Deserialize)]
pub(super) struct SavedSegment<'a> {
    #[serde(borrow, serialize_with = "serialize_bytes")]
    pub(super) items: Cow<'a, [u8]>,
    pub(super) schema_hash: Option<u64>,
    /// The external ids, or empty in a static index, where they are the positions.
    pub(super) ids: Vec<usize>,
    distance_samples: Vec<DistanceSample>,
    #[serde(borrow)]
    build: Option<SavedBuild<'a>>,
}

/// The output of a build, and its calibration of the metric.
#[derive(Serialize, Deserialize)]
struct SavedBuild<'a> {
    distance_count: u64,
    relative_tolerance: f64,
    absolute_tolerance: f64,
    typical_distance: f64,
    /// An encoded `Option` of the structure.
    #[serde(borrow, serialize_with = "serialize_bytes")]
    structure: Cow<'a, [u8]>,
    fingerprint: u32,
}

fn serialize_bytes<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

impl<'a> SavedSegment<'a> {
    /// A segment without ids, from the encoded `items` and `structure` of `index`.
    pub(super) fn new(
        index: &dyn StaticIndex,
        items: Vec<u8>,
        schema_hash: Option<u64>,
        structure: Vec<u8>,
        layout: u32,
        distance_count: u64,
    ) -> Self {
        let Calibration { tolerance, typical_distance } = index.calibration();
        let build = SavedBuild {
            distance_count,
            relative_tolerance: tolerance.relative,
            absolute_tolerance: tolerance.absolute,
            typical_distance,
            fingerprint: compute_fingerprint(index, &items, &structure, layout, distance_count),
            structure: structure.into(),
        };
        Self {
            items: items.into(),
            schema_hash,
            ids: Vec::new(),
            distance_samples: sample_distances(index),
            build: Some(build),
        }
    }

    /// Format 1 has no fingerprint, so its structure is always rebuilt.
    pub(super) fn from_format_1(segment: Format1Segment<'a>) -> Self {
        let (items, ids, distance_samples, ..) = segment;
        Self { items: items.into(), schema_hash: None, ids, distance_samples, build: None }
    }

    /// Completes an `index` on this segment's items, and returns whether it had to be rebuilt.
    /// `decode_structure` receives the saved structure if it is current, and returns whether it is valid.
    pub(super) fn restore(
        &self,
        index: &mut dyn StaticIndex,
        layout: u32,
        decode_structure: &mut dyn FnMut(&[u8], &Profile) -> bool,
    ) -> Result<bool> {
        self.verify_metric(index)?;
        if let Some(build) = &self.build {
            let initial_calibration = index.calibration();
            let tolerance = Tolerance::new(build.relative_tolerance, build.absolute_tolerance);
            index.set_calibration(Calibration {
                tolerance,
                typical_distance: build.typical_distance,
            });
            let SavedBuild { structure, distance_count, .. } = build;
            let fingerprint =
                compute_fingerprint(index, &self.items, structure, layout, *distance_count);
            if fingerprint == build.fingerprint
                && decode_structure(structure, index.metric_profile())
            {
                *index.distance_count_mut() = *distance_count;
                return Ok(false);
            }
            index.set_calibration(initial_calibration);
        }
        match index.calibrate() {
            // The items must stay searchable, so the index falls back to the scan.
            Err(Error::NotAMetric { .. }) => {}
            Err(error) => return Err(error),
            Ok(()) => index.rebuild()?,
        }
        Ok(true)
    }

    /// Fails unless the metric reproduces the saved distances.
    fn verify_metric(&self, index: &dyn StaticIndex) -> Result<()> {
        let item_count = index.item_count();
        let tolerance = index.metric_profile().tolerance;
        let get_id = |position: usize| self.ids.get(position).copied().unwrap_or(position);
        for &(a, b, saved) in &self.distance_samples {
            if a.max(b) >= item_count {
                return Err(LoadError::Items(format!("only {item_count} items were read")).into());
            }
            let compute_distance = || index.compute_raw_distance(a, b);
            let matches_saved = |distance: f64| {
                tolerance.gap(saved, distance) <= 0.0 || saved.to_bits() == distance.to_bits()
            };
            let measured = compute_distance();
            if !matches_saved(measured) && !matches_saved(with_format_2_rounding(compute_distance))
            {
                let error = LoadError::Distance { a: get_id(a), b: get_id(b), saved, measured };
                return Err(error.into());
            }
        }
        Ok(())
    }
}

fn sample_distances(index: &dyn StaticIndex) -> Vec<DistanceSample> {
    let item_count = index.item_count();
    let create_sample = |a| {
        let b = (a + item_count / 3 + 1) % item_count;
        (a, b, index.compute_raw_distance(a, b))
    };
    let step = item_count.div_ceil(DISTANCE_SAMPLE_COUNT).max(1);
    (0..item_count).step_by(step).map(create_sample).collect()
}
