#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod initial_bounds;
mod live_set;
mod matrix;

pub use metric_core::{self, Error, Result, prelude};

use metric_core::algorithm::{
    Algorithm, Build, Builder, Flow, Indexed, Options, OverheadBudget, Profile, QuadraticLimits,
    ScratchVec, Search, Structure, cost,
};
use metric_core::engines::table::Table;

use crate::initial_bounds::{build_table, create_live_set, evaluate_pivot};
use crate::live_set::LiveSet;
use crate::matrix::Matrix;

/// The cost of raising one bound, in nanoseconds.
const BOUND_COST: f64 = 4.0;

/// The AESA index. See the [crate's page](crate) for its costs, and when to choose it.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query"))]
pub type Aesa<T, M> = Indexed<T, M, AesaMatrix>;

/// The settings of an [`Aesa`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
pub struct AesaBuilder {
    pivots: Option<usize>,
    real_pivots: bool,
    classic: bool,
    limits: QuadraticLimits,
    options: Options,
}

impl AesaBuilder {
    /// Sets the number of fixed pivots that each search begins with, or of the axes that stand in
    /// for them: at most 1,024. By default it is chosen from the data.
    pub fn pivots(self, count: usize) -> Self {
        Self { pivots: Some(count), ..self }
    }

    /// Begins each search with the distances to pivots, even where the metric allows a tighter bound.
    pub fn real_pivots(self) -> Self {
        Self { real_pivots: true, ..self }
    }

    /// Builds the algorithm as its paper has it: with no fixed pivots, and eliminating to the end
    /// however fast the metric is.
    pub fn classic(self) -> Self {
        Self { classic: true, ..self }
    }

    /// Rejects a build whose matrix needs more than this many bytes. The default is 2 GiB.
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.limits.bytes = bytes;
        self
    }

    /// Rejects a build that needs more than this many distance computations. The default is 3 billion,
    /// or 25 minutes at the metric's declared cost if that is fewer.
    pub fn call_limit(mut self, distance_count: u64) -> Self {
        self.limits.calls = Some(distance_count);
        self
    }
}

impl Builder for AesaBuilder {
    type Structure = AesaMatrix;

    fn options(&mut self) -> &mut Options {
        &mut self.options
    }

    fn within_memory(self, bytes: u64) -> Self {
        self.memory_limit(bytes)
    }
}

/// What an [`Aesa`] builds.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct AesaMatrix {
    matrix: Matrix,
    /// The table of initial bounds. Without it, they are all 0.
    table: Option<Table>,
    is_classic: bool,
}

impl Structure for AesaMatrix {
    type Builder = AesaBuilder;
    const NAME: &'static str = "aesa";

    fn bytes(&self) -> usize {
        self.matrix.heap_size() + self.table.as_ref().map_or(0, Table::heap_size)
    }

    fn summary(&self) -> String {
        self.table
            .as_ref()
            .map_or("all pairs".into(), |table| format!("all pairs, {}", table.description()))
    }

    fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        self.matrix.is_valid(item_count)
            && self.table.iter().all(|table| table.is_valid(item_count, profile))
    }
}

impl Algorithm for AesaMatrix {
    fn build(settings: &AesaBuilder, build: &Build<'_>) -> Result<Self> {
        let matrix = Matrix::build(build, &settings.limits)?;
        let table = if settings.classic { None } else { build_table(build, &matrix, settings)? };
        Ok(Self { matrix, table, is_classic: settings.classic })
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        let mut initial_pivots = ScratchVec::new();
        let mut live_set = match &self.table {
            Some(table) => create_live_set(table, search, &mut initial_pivots)?,
            None => LiveSet::from_all_items(search),
        };
        let mut initial_pivots = initial_pivots.iter().copied();
        let mut budget = self.create_budget(search);

        loop {
            budget.add_cost(BOUND_COST * live_set.len() as f64);
            if budget.is_exhausted() {
                return live_set.evaluate_remaining(search);
            }
            let (pivot, distance) = match initial_pivots.next() {
                Some(evaluated_pivot) => evaluated_pivot,
                None => {
                    let Some((pivot, bound)) = live_set.pop_min(search) else { return Ok(()) };
                    (pivot, evaluate_pivot(search, pivot, bound)?)
                }
            };
            live_set.eliminate(self.matrix.row(pivot), distance, search);
        }
    }
}

impl AesaMatrix {
    /// The budget for raising bounds. Where few items are eliminated, the number of bounds is
    /// quadratic, which only an expensive metric repays.
    fn create_budget(&self, search: &Search<'_, '_>) -> OverheadBudget {
        let is_unlimited = self.is_classic || search.query().minimizes_distance_count;
        let mut budget =
            OverheadBudget::new(search, if is_unlimited { f64::INFINITY } else { 0.0 });
        // The limit is the cost of an unfiltered scan. A ratio would lower it under a filter, where
        // elimination would then end sooner and leave more distances to compute.
        budget.add_cost(-cost::scan(search.ids().len(), search.profile()));
        budget
    }
}
