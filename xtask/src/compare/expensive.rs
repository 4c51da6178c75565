//! The choice of an index for an expensive metric.
//!
//! The table's counts do not predict it. A built-in metric is cheap, so indexes spend distances to save
//! time, and it offers coordinates and bounds that a user's function lacks. So the candidates are built
//! again under an [`OpaqueMetric`].

use std::marker::PhantomData;
use std::time::Instant;

use anyhow::Result;
use metric_cli::invocation::Invocation;
use metric_cli::terminal::create_progress_bar;
use metric_core::{Builder, Distance, Metric, MetricIndex, Profile, Space};
use metric_search::AutoBuilder;
use metric_search::any::{AnySpace, Items};
use metric_search::catalogue::IndexEntry;

use super::MAX_TIE_RATIO;
use super::evaluator::{Measurements, Work};

/// The distance computations of an index under an opaque metric.
pub struct DistanceCounts {
    pub entry: &'static IndexEntry,
    pub description: String,
    pub build_distances: u64,
    pub distances_per_query: f64,
}

impl DistanceCounts {
    fn from_measurements(measurements: &Measurements) -> Self {
        Self {
            entry: measurements.entry(),
            description: measurements.description.clone(),
            build_distances: measurements.build_distances,
            distances_per_query: measurements.timed_work.distances_per_query(),
        }
    }

    /// The count for the build and for one query per item.
    fn compute_total(&self, item_count: usize) -> f64 {
        self.build_distances as f64 + item_count as f64 * self.distances_per_query
    }
}

/// The exact index that computes the fewest distances, in its build and in one query per item. A tie goes
/// to the earliest of `measured`, which starts with the scan and lists default forms before classic ones.
pub fn select_index(invocation: &Invocation, measured: &[Measurements]) -> Result<DistanceCounts> {
    let item_count = invocation.space.items().len();
    let profile = invocation.space.profile();
    let mut best = DistanceCounts::from_measurements(&measured[0]);
    for measurements in measured[1..].iter().filter(|candidate| candidate.is_recommendable()) {
        let max_total = best.compute_total(item_count) / MAX_TIE_RATIO;
        // This avoids repeating a quadratic build that cannot win.
        if measurements.build_distances as f64 >= max_total {
            continue;
        }
        let counts = if invocation.metric().is_precomputed() {
            // A matrix is opaque already, and declares the default cost.
            Some(DistanceCounts::from_measurements(measurements))
        } else if !profile.triangle {
            // Without the triangle inequality, distances alone give no lower bound.
            None
        } else if profile.integer {
            count_distances::<u32>(invocation, measurements, max_total)?
        } else {
            count_distances::<f64>(invocation, measurements, max_total)?
        };
        if let Some(counts) = counts.filter(|counts| counts.compute_total(item_count) < max_total) {
            best = counts;
        }
    }
    Ok(best)
}

/// Builds and queries an index under the opaque metric. Returns `None` if it does not support that, or
/// as soon as its [total](DistanceCounts::compute_total) is certain to exceed `max_total`.
fn count_distances<D: Distance>(
    invocation: &Invocation,
    measurements: &Measurements,
    max_total: f64,
) -> Result<Option<DistanceCounts>> {
    let plan = measurements.plan;
    let item_count = invocation.space.items().len();
    let metric = OpaqueMetric {
        space: &invocation.space,
        items: invocation.space.items(),
        queries: invocation.queries().dataset.items(),
        distance_type: PhantomData::<D>,
    };
    let space = Space::new((0..item_count).map(Operand::Item), metric)?;
    let build = |settings: &AutoBuilder| settings.build(space);
    let Ok((index, _)) = plan.build_index(invocation, build)? else { return Ok(None) };
    let build_distances = index.build_stats().calls;

    let query_count = measurements.timed_work.query_count;
    let max_per_query = (max_total - build_distances as f64) / item_count as f64;
    let progress_bar = create_progress_bar(plan.index.name, "counting", query_count);
    let request = invocation.query.to_request().convert::<D>()?;
    let mut work = Work::default();
    let start = Instant::now();
    while work.query_count < query_count {
        work.add_query(index.search(&Operand::Query(work.query_count), &request)?.stats);
        progress_bar.inc(1);
        if work.distance_count() as f64 > max_per_query * query_count as f64 {
            return Ok(None);
        }
        if plan.exceeds_query_timeout(start.elapsed()) {
            break;
        }
    }
    Ok(Some(DistanceCounts {
        entry: plan.index,
        description: index.summary(),
        build_distances,
        distances_per_query: work.distances_per_query(),
    }))
}

/// A position in the items or in the queries.
#[derive(Clone, Copy)]
enum Operand {
    Item(usize),
    Query(usize),
}

/// The distances of a space, as a `metric_fn` would offer them: at its default cost, and with no
/// coordinates, views, bounds or Hilbert embedding.
struct OpaqueMetric<'a, D> {
    space: &'a AnySpace,
    items: Items,
    queries: &'a Items,
    distance_type: PhantomData<D>,
}

impl<D: Distance> Metric<Operand> for OpaqueMetric<'_, D> {
    type Distance = D;

    fn distance(&self, a: &Operand, b: &Operand) -> D {
        let distance = match (*a, *b) {
            (Operand::Item(position), Operand::Item(id)) => {
                self.space.distance(&self.items, position, id)
            }
            (Operand::Query(position), Operand::Item(id))
            | (Operand::Item(id), Operand::Query(position)) => {
                self.space.distance(self.queries, position, id)
            }
            (Operand::Query(_), Operand::Query(_)) => {
                unreachable!("queries are compared only with items")
            }
        };
        D::from_f64(distance.expect("the scan has accepted every operand"))
    }

    fn profile(&self, _: &Operand) -> Profile {
        let tolerance = self.space.profile().tolerance;
        Profile::of::<D>().tolerance(tolerance.relative, tolerance.absolute).trusted()
    }
}
