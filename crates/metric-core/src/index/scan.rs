//! The linear scan, as an index.

use super::{Algorithm, Indexed, NO_STRUCTURE, PlainBuilder, Structure};
use crate::build::Build;
use crate::error::Result;
use crate::metric::Profile;
use crate::search::{Flow, QueryBatch, SCAN_BATCH_SIZE, Search, scan_all};
#[cfg(doc)]
use crate::{Builder, Error, prelude};

/// A linear scan: the reference for correctness, and the baseline for speed.
///
/// It takes no memory and no time to build. Choose it for a few hundred items, for a few queries,
/// or for data of such high intrinsic dimension that no bound prunes anything.
///
#[doc = crate::methods_by_task!()]
#[doc(alias("brute force", "linear scan", "flat"))]
pub type Scan<T, M> = Indexed<T, M, NoStructure>;

/// What a [`Scan`] builds.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct NoStructure;

impl Structure for NoStructure {
    type Builder = PlainBuilder<Self>;
    const NAME: &'static str = "scan";

    fn serves_non_metric(_: &Self::Builder, _: &Profile) -> bool {
        true
    }

    fn needs_triangle_inequality(&self) -> bool {
        false
    }

    fn preferred_batch_size(&self) -> usize {
        SCAN_BATCH_SIZE
    }

    fn bytes(&self) -> usize {
        0
    }

    fn summary(&self) -> String {
        NO_STRUCTURE.into()
    }
}

impl Algorithm for NoStructure {
    fn build(_: &Self::Builder, _: &Build<'_>) -> Result<Self> {
        Ok(Self)
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        search.scan_except(&[])
    }

    fn search_batch(&self, batch: &mut QueryBatch<'_, '_>) {
        scan_all(batch);
    }
}
