#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod lists;
mod walk;

pub use metric_core::{self, Error, Result, prelude};

use metric_core::algorithm::{
    Algorithm, Build, Builder, Flow, Indexed, Options, Profile, QuadraticLimits, Search, Structure,
};

use crate::lists::NeighborLists;
use crate::walk::Walk;

const DEFAULT_LIST_LENGTH: usize = 100;
const DEFAULT_ALPHA: usize = 16;

/// Orchard's index. See the [crate's page](crate) for its costs, and when to choose it.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query"))]
pub type Orchard<T, M> = Indexed<T, M, OrchardLists<false>>;

/// Orchard's index over nested samples, each of which finds the start for the next.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query"))]
pub type HierarchicalOrchard<T, M> = Indexed<T, M, OrchardLists<true>>;

/// The settings of an [`Orchard`], or with `true` of a [`HierarchicalOrchard`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default = "OrchardBuilder::<HIERARCHICAL>::default")
)]
pub struct OrchardBuilder<const HIERARCHICAL: bool = false> {
    list_length: Option<usize>,
    alpha: Option<usize>,
    classic: bool,
    limits: QuadraticLimits,
    options: Options,
}

impl<const HIERARCHICAL: bool> OrchardBuilder<HIERARCHICAL> {
    /// Truncates each list to this many neighbors, of 8 bytes each. Answers are exact at any length.
    /// The default is 100, or unlimited in the classic form.
    pub fn list_length(self, max_length: usize) -> Self {
        Self { list_length: Some(max_length), ..self }
    }

    /// Builds the algorithm as published: complete lists, and no pruning of single entries.
    pub fn classic(self) -> Self {
        Self { classic: true, ..self }
    }

    /// Rejects a build that needs more than this many bytes. The default is 2 GiB.
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.limits.bytes = bytes;
        self
    }

    /// Rejects a build of more than this many distance computations. The default is 3 billion, or
    /// 25 minutes at the metric's declared cost if that is fewer.
    pub fn call_limit(mut self, distance_count: u64) -> Self {
        self.limits.calls = Some(distance_count);
        self
    }
}

impl OrchardBuilder<true> {
    /// Sets α, how many times larger each sample is than the one before: at least 2.
    /// The default is 16.
    pub fn alpha(self, alpha: usize) -> Self {
        Self { alpha: Some(alpha), ..self }
    }
}

impl<const HIERARCHICAL: bool> Builder for OrchardBuilder<HIERARCHICAL> {
    type Structure = OrchardLists<HIERARCHICAL>;

    fn options(&mut self) -> &mut Options {
        &mut self.options
    }

    fn within_memory(self, bytes: u64) -> Self {
        self.memory_limit(bytes)
    }
}

/// The structure of an [`Orchard`], or with `true` of a [`HierarchicalOrchard`].
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct OrchardLists<const HIERARCHICAL: bool> {
    lists: NeighborLists,
    is_classic: bool,
}

impl<const HIERARCHICAL: bool> Structure for OrchardLists<HIERARCHICAL> {
    type Builder = OrchardBuilder<HIERARCHICAL>;
    const NAME: &'static str = if HIERARCHICAL { "orchard-hierarchical" } else { "orchard" };

    fn bytes(&self) -> usize {
        self.lists.heap_size()
    }

    fn summary(&self) -> String {
        "neighbor lists".into()
    }

    fn is_valid(&self, item_count: usize, _: &Profile) -> bool {
        self.lists.is_valid(item_count)
    }
}

impl<const HIERARCHICAL: bool> Algorithm for OrchardLists<HIERARCHICAL> {
    fn build(settings: &Self::Builder, build: &Build<'_>) -> Result<Self> {
        let alpha = settings.alpha.unwrap_or(DEFAULT_ALPHA);
        if alpha < 2 {
            return Err(Error::parameter("alpha", alpha, "an integer >= 2"));
        }
        let mut level_sizes = vec![build.len()];
        while HIERARCHICAL && let Some(size @ 2..) = level_sizes.last().map(|size| size / alpha) {
            level_sizes.push(size);
        }
        let default_length = if settings.classic { usize::MAX } else { DEFAULT_LIST_LENGTH };
        let max_length = settings.list_length.unwrap_or(default_length);
        let peak_bytes = NeighborLists::estimate_peak_bytes(&level_sizes, max_length);
        settings.limits.admit(Self::NAME, build, peak_bytes)?;
        let lists = NeighborLists::build(build, &level_sizes, max_length)?;
        Ok(Self { lists, is_classic: settings.classic })
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        let mut walk = Walk::start(&self.lists, self.is_classic, search)?;
        for level in (1..self.lists.level_count()).rev() {
            walk.search_sample(level)?;
        }
        let is_complete = walk.search_lists()?;
        if is_complete { Ok(()) } else { walk.search_unvisited() }
    }
}
