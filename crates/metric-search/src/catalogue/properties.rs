//! What each entry of the catalogue declares beyond its type, so that no code branches on its name.

use metric_core::algorithm::{Law, Profile};
use serde_json::Value;

/// The dimension up to which a kd-tree is more likely than a pivot table to win.
const MAX_LIKELY_TREE_DIMENSION: usize = 8;
/// The number of items past which deletion keys would take gigabytes.
const MAX_DEFAULT_KEYED_ITEMS: usize = 2_000_000;
const MAX_KEYED_RADIUS: f64 = 64.0;

/// The job for which `Auto` selects an index.
pub(crate) struct Job<'a> {
    pub(crate) profile: &'a Profile,
    pub(crate) item_count: usize,
    pub(crate) radius: Option<f64>,
}

/// The order in which `Auto` tries its candidates: the likeliest winner first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// It is designed for this job.
    Specialist,
    /// It supports almost any job, and plans itself on a sample, so it needs no screening.
    General,
    /// It wins on some data.
    Alternative,
}

#[derive(Debug)]
pub(crate) struct Properties {
    pub(crate) is_exact: bool,
    /// Converts the radius of the queries to the builder's `radius` setting, if it has one.
    pub(crate) convert_radius: Option<fn(f64) -> Value>,
    /// Its priority for a job, or `None` if `Auto` should not try it.
    pub(crate) get_priority: fn(&Job<'_>) -> Option<Priority>,
    /// Whether it answers k-NN queries only where neighbors are dense, as they are not in a sample.
    pub(crate) needs_dense_neighbors: bool,
}

pub(super) const DEFAULT: Properties = Properties {
    is_exact: true,
    convert_radius: None,
    get_priority: |_| None,
    needs_dense_neighbors: false,
};

pub(super) const APPROXIMATE: Properties = Properties { is_exact: false, ..DEFAULT };

pub(super) const PIVOT_TABLE: Properties =
    Properties { convert_radius: Some(|radius| radius.min(f64::MAX).into()), ..DEFAULT };

pub(super) const TLAESA: Properties = Properties {
    get_priority: |job| supports_table(job.profile).then_some(Priority::General),
    ..PIVOT_TABLE
};

pub(super) const KD_TREE: Properties = Properties {
    get_priority: |job| {
        let coordinates = job.profile.coordinates.filter(|_| job.profile.law.is_none())?;
        let is_likely = coordinates.dimension <= MAX_LIKELY_TREE_DIMENSION;
        Some(if is_likely { Priority::Specialist } else { Priority::Alternative })
    },
    ..DEFAULT
};

pub(super) const MULTI_INDEX: Properties = Properties {
    get_priority: |job| (job.profile.law == Some(Law::BitHamming)).then_some(Priority::Specialist),
    ..DEFAULT
};

pub(super) const INVERTED: Properties = Properties {
    get_priority: |job| (job.profile.law == Some(Law::Jaccard)).then_some(Priority::Specialist),
    ..DEFAULT
};

pub(super) const DELETIONS: Properties = Properties {
    convert_radius: Some(|radius| (radius.min(MAX_KEYED_RADIUS) as u32).into()),
    get_priority: |job| {
        if !matches!(job.profile.law?, Law::Levenshtein | Law::Damerau | Law::LetterHamming) {
            return None;
        }
        match job.radius {
            Some(radius) => (radius <= MAX_KEYED_RADIUS).then_some(Priority::Specialist),
            None => (job.item_count < MAX_DEFAULT_KEYED_ITEMS).then_some(Priority::Alternative),
        }
    },
    needs_dense_neighbors: true,
    ..DEFAULT
};

pub(super) const REFINE: Properties = Properties {
    get_priority: |job| {
        let has_bound = job.profile.summary > 0 || job.profile.has_bound;
        (has_bound && !supports_table(job.profile)).then_some(Priority::Specialist)
    },
    ..DEFAULT
};

pub(super) const GRAPH: Properties =
    Properties { get_priority: |_| Some(Priority::General), ..APPROXIMATE };

pub(super) const LSH: Properties = Properties {
    get_priority: |job| {
        matches!(job.profile.law?, Law::BitHamming | Law::Jaccard).then_some(Priority::Alternative)
    },
    ..APPROXIMATE
};

fn supports_table(profile: &Profile) -> bool {
    profile.triangle || profile.coordinates.is_some()
}
