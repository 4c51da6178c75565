//! Locality-sensitive hashing.
//!
//! A [`Family`] says how to hash an item. `functions` draws hash functions from it, `keys` packs
//! their values into a key for each `table`, and `forest` or `classic` probes the tables.

mod builder;
mod classic;
mod family;
mod forest;
mod functions;
mod keys;
mod table;

use metric_core::Space;
use metric_core::algorithm::{
    Algorithm, Build, Error, Flow, Id, Indexed, Need, Profile, Result, Search, Structure,
    TypedAlgorithm, cost,
};
use metric_core::items::Item;
#[cfg(doc)]
use metric_core::{Builder, prelude};

pub use self::builder::LshBuilder;
use self::classic::Classic;
pub use self::classic::collision_probability;
pub use self::family::{Family, Hashable};
use self::forest::Forest;
use self::functions::ItemSource;

/// An approximate index, which finds each true hit with the probability that you ask for.
/// See the [crate's page](crate).
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query", "locality-sensitive hashing", "MinHash", "approximate"))]
pub type Lsh<T, M> = Indexed<T, M, LshTables>;

/// An [`Lsh`] whose hash functions come from your own [`Hashable`] metric.
pub type CustomLsh<T, M> = Indexed<T, M, LshTables<true>>;

/// What an [`Lsh`] builds.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct LshTables<const CUSTOM: bool = false>(Variant);

#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
enum Variant {
    Forest(Box<Forest>),
    Classic(Box<Classic>),
}

impl<const CUSTOM: bool> Structure for LshTables<CUSTOM> {
    type Builder = LshBuilder<CUSTOM>;
    const NAME: &'static str = "lsh";
    const IS_EXACT: bool = false;
    const LAYOUT: u32 = 2;

    fn needs_triangle_inequality(&self) -> bool {
        false
    }

    fn bytes(&self) -> usize {
        match &self.0 {
            Variant::Forest(forest) => forest.heap_size,
            Variant::Classic(classic) => classic.heap_size,
        }
    }

    fn summary(&self) -> String {
        let tables = match &self.0 {
            Variant::Forest(forest) => &forest.tables,
            Variant::Classic(classic) => &classic.tables,
        };
        format!("{} hash tables", tables.len())
    }

    fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        match &self.0 {
            Variant::Forest(forest) => forest.is_valid(item_count, profile),
            Variant::Classic(classic) => classic.is_valid(item_count, profile),
        }
    }
}

impl Algorithm for LshTables {
    fn build(settings: &LshBuilder, build: &Build<'_>) -> Result<Self> {
        if !Family::supports(build.profile()) && !build.is_empty() {
            let reason = Need::View(
                "Hamming, Jaccard and L1 or L2 distances (`CustomLsh` takes a family of your own)",
            );
            return Err(Error::Unsupported { index: Self::NAME, reason });
        }
        let get_family = |id| Family::from_view(build.view(id), build.profile());
        Self::build_tables(settings, &ItemSource { build, get_family: &get_family })
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        self.probe_tables(Family::from_view(search.query().view, search.profile()), search)
    }
}

impl<T: Item + ?Sized, M: Hashable<T>> TypedAlgorithm<T, M> for LshTables<true> {
    fn build_on(
        settings: &LshBuilder<true>,
        space: &Space<T, M>,
        build: &Build<'_>,
    ) -> Result<Self> {
        let get_family = |id: Id| space.metric().family(&space[id as usize]);
        Self::build_tables(settings, &ItemSource { build, get_family: &get_family })
    }

    fn search_for(&self, space: &Space<T, M>, query: &T, search: &mut Search<'_, '_>) -> Flow {
        self.probe_tables(space.metric().family(query), search)
    }
}

impl<const CUSTOM: bool> LshTables<CUSTOM> {
    fn probe_tables(&self, query: Family<'_>, search: &mut Search<'_, '_>) -> Flow {
        match &self.0 {
            Variant::Forest(forest) => forest.search(query, search),
            Variant::Classic(classic) => classic.search(query, search),
        }
    }

    fn build_tables(settings: &LshBuilder<CUSTOM>, source: &ItemSource<'_>) -> Result<Self> {
        settings.validate()?;
        let build = source.build;
        let is_scan_faster = cost::scan(build.len(), build.profile()) < cost::MIN_QUERY;
        if build.is_empty() || is_scan_faster && !settings.classic && settings.tables.is_none() {
            return Err(Error::NoStructure);
        }
        Ok(Self(if settings.classic {
            Variant::Classic(Classic::build(settings, source)?.into())
        } else {
            Variant::Forest(Forest::build(settings, source)?.into())
        }))
    }
}
