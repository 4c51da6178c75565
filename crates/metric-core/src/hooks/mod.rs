//! The self-join and the k-NN graph, as an algorithm sees them when it does all the items at once.
//!
//! A hook only proposes candidates. The metric accepts each hit here, so a hook that misses no
//! candidate gives what the queries would.

mod knn_graph;
mod self_join;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(crate) use self::knn_graph::run_graph_hook;
pub use self::knn_graph::{GraphRow, KnnGraph};
pub(crate) use self::self_join::run_join_hook;
pub use self::self_join::{PairCollector, SelfJoin};
use crate::build::{Build, Options, Progress};
use crate::error::{Error, Operand, Result};
use crate::job;
use crate::metric::{Id, Profile, ScoreKind};
use crate::search::Hit;
use crate::space::ErasedSpace;

/// Runs `job` on the items, unless their metric must be validated by queries, or treats queries and
/// items differently. Its progress counts as completed queries until it ends.
fn run_hook<R>(
    space: &dyn ErasedSpace,
    item_count: usize,
    profile: &Profile,
    job: impl FnOnce(&Build<'_>) -> Result<Option<R>>,
) -> Result<Option<R>> {
    if item_count < 2 || !profile.trusted || profile.is_signed() {
        return Ok(None);
    }
    let reported_count = Arc::new(AtomicUsize::new(0));
    let shared_count = reported_count.clone();
    let report_progress = move |Progress { done, total, .. }| {
        let count = item_count.saturating_mul(done) / total.max(1);
        job::add_completed_queries(count.saturating_sub(shared_count.fetch_max(count, Relaxed)));
    };
    let options = Options { on_progress: Some(Arc::new(report_progress)), ..Options::default() };
    let result = job(&Build::new(space, item_count, profile, &options));
    // The caller counts the queries from here on.
    job::add_completed_queries(reported_count.load(Relaxed).wrapping_neg());
    job::check_not_cancelled()?;
    // The queries that then do the job will name the item that has failed.
    result.or_else(|error| match error {
        Error::Distance { .. } | Error::Metric { .. } => Ok(None),
        _ => Err(error),
    })
}

/// See [`Search::pruning_radius`](crate::search::Search::pruning_radius).
#[inline]
fn compute_pruning_radius(profile: &Profile, radius: f64) -> f64 {
    profile.tolerance.high(profile.to_embedding_distance(radius))
}

/// Appends to `hits` those `candidates` that are within `radius` of the item `from`.
#[inline]
fn collect_hits(
    items: &Build<'_>,
    from: Id,
    candidates: &[Id],
    radius: f64,
    hits: &mut Vec<Hit>,
) -> Result<()> {
    let profile = items.profile();
    let cutoff = if profile.score_kind() == ScoreKind::Direct {
        profile.widen_cutoff(radius)
    } else {
        radius
    };
    let mut invalid = None;
    items.space.with_computer(from, &mut |computer| {
        computer.distance_batch(candidates.into(), cutoff, &mut |position, distance| {
            let id = candidates[position] as usize;
            if !profile.is_valid_distance(distance) {
                invalid = Some((id, distance));
            } else if distance <= radius {
                hits.push(Hit::new(id, distance));
            }
            cutoff
        });
    });
    invalid.map_or(Ok(()), |(to, value)| {
        Err(Error::Distance { from: Operand::Item(from as usize), to, value })
    })
}
