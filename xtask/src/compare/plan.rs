//! One index's build, within the limits.

use std::time::Duration;

use anyhow::Result;
use indicatif::HumanCount;
use metric_cli::build::build_with_progress;
use metric_cli::invocation::Invocation;
use metric_core::{Builder, Error};
use metric_search::catalogue::IndexEntry;
use metric_search::{Auto, AutoBuilder};

#[derive(Clone, Copy)]
pub struct BuildPlan {
    pub index: &'static IndexEntry,
    pub seed: u64,
    pub recall: f64,
    pub limits: Option<Limits>,
}

/// The resources that one index may take.
#[derive(Clone, Copy)]
pub struct Limits {
    pub build_timeout: Duration,
    pub max_bytes: u64,
    /// For one pass over the queries.
    pub query_timeout: Duration,
}

/// A value, or the reason that its index is skipped.
pub type OrSkipped<T> = Result<T, String>;

impl BuildPlan {
    /// Calls `build` with the settings of this plan, and returns the index and its build time.
    pub fn build_index<I>(
        self,
        invocation: &Invocation,
        build: impl FnOnce(&AutoBuilder) -> metric_core::Result<I>,
    ) -> Result<OrSkipped<(I, Duration)>> {
        let timeout = self.limits.map_or(Duration::MAX, |limits| limits.build_timeout);
        let max_bytes = self.limits.map(|limits| limits.max_bytes);
        let mut builder = Auto::builder().index(self.index.name).seed(self.seed);
        if let Some(max_bytes) = max_bytes {
            builder = builder.within_memory(max_bytes);
        }
        if let Some(radius) = invocation.query.radius {
            builder = builder.radius(radius);
        }
        if self.index.takes_recall() {
            builder = builder.recall(self.recall);
        }
        let (result, build_time) = build_with_progress(builder, self.index.name, timeout, build);
        let reason = match result {
            Ok(index) => return Ok(Ok((index, build_time))),
            Err(Error::Unsupported { reason, .. }) => reason.to_string(),
            Err(Error::TooLarge { limit, .. }) if Some(limit) == max_bytes => format!(
                "its build needs over {} MB; name it in --index to allow more, or try fewer items with --limit",
                limit / 1_000_000
            ),
            Err(Error::TooLarge { unit, needed, limit, .. }) => format!(
                "its build needs {} {unit}, past the limit of {}; try fewer items with --limit",
                HumanCount(needed),
                HumanCount(limit)
            ),
            Err(Error::Cancelled) => format!(
                "its build would take over {} s; name it in --index to wait, or try fewer items with --limit",
                timeout.as_secs()
            ),
            Err(error) => return Err(invocation.data.explain_error(error)),
        };
        Ok(Err(reason))
    }

    /// Whether a pass over the queries must stop after this time.
    pub fn exceeds_query_timeout(self, elapsed: Duration) -> bool {
        self.limits.is_some_and(|limits| elapsed > limits.query_timeout)
    }
}
