#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod counting;
mod join;
mod lists;
mod prefix;
mod query;

pub use metric_core::{self, Error, Result, prelude};

use metric_core::algorithm::{
    Algorithm, Build, Flow, Indexed, Law, Need, Search, SelfJoin, Structure,
};

pub use crate::lists::Lists;
use crate::query::{QuerySet, compute_min_similarity};

/// The inverted index. See the [crate's page](crate) for its costs, and when to choose it.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query", "AllPairs", "Tanimoto search", "set similarity join"))]
pub type Inverted<T, M> = Indexed<T, M, Lists>;

impl Algorithm for Lists {
    fn build(_: &Self::Builder, build: &Build<'_>) -> Result<Self> {
        if build.profile().law != Some(Law::Jaccard) && !build.is_empty() {
            return Err(Error::Unsupported { index: Self::NAME, reason: Need::View("Jaccard") });
        }
        Self::new(build)
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        let query = QuerySet::new(self, search.query().view);
        // The size filter.
        let rows = query.find_rows(self, compute_min_similarity(search), 0);
        if rows.is_empty() {
            return Ok(());
        }
        match prefix::select_postings(self, &query, rows.len(), search) {
            Some(postings) => prefix::evaluate_postings(self, &query, &postings, search),
            None => counting::search(self, &query, rows, search),
        }
    }

    fn join_self(&self, join: &mut SelfJoin<'_>) -> Result<bool> {
        join::join_self(self, join)
    }
}
