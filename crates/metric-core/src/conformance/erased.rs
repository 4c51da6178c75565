//! The suite on any algorithm, compiled here once and not again in each crate that runs it.

use std::sync::Arc;

use super::Suite;
use crate::algorithm::*;

struct Tested(AnyStructure);

type Recipe = dyn Fn(&Build<'_>) -> Result<AnyStructure> + Send + Sync;

#[derive(Clone)]
struct AnyBuilder {
    recipe: Arc<Recipe>,
    options: Options,
}

impl AnyBuilder {
    fn new<B: Builder<Structure: Algorithm> + 'static>(settings: B) -> Self {
        let recipe = move |build: &Build<'_>| AnyStructure::build::<B::Structure>(&settings, build);
        Self { recipe: Arc::new(recipe), options: Options::default() }
    }
}

impl Default for AnyBuilder {
    fn default() -> Self {
        Self::new(crate::Scan::builder())
    }
}

impl Builder for AnyBuilder {
    type Structure = Tested;

    fn options(&mut self) -> &mut Options {
        &mut self.options
    }
}

impl Structure for Tested {
    type Builder = AnyBuilder;
    const NAME: &'static str = "the index under test";

    fn serves_non_metric(_: &Self::Builder, _: &Profile) -> bool {
        true
    }

    fn needs_triangle_inequality(&self) -> bool {
        self.0.needs_triangle_inequality()
    }

    fn is_exact(&self) -> bool {
        self.0.is_exact()
    }

    fn preferred_batch_size(&self) -> usize {
        self.0.preferred_batch_size()
    }

    fn order(&self) -> Vec<Id> {
        self.0.order()
    }

    fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

impl Algorithm for Tested {
    fn build(settings: &AnyBuilder, build: &Build<'_>) -> Result<Self> {
        (settings.recipe)(build).map(Self)
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        self.0.search(search)
    }

    fn search_batch(&self, searches: &mut QueryBatch<'_, '_>) {
        self.0.search_batch(searches);
    }

    fn join_self(&self, join: &mut SelfJoin<'_>) -> Result<bool> {
        self.0.join_self(join)
    }

    fn build_knn_graph(&self, graph: &mut KnnGraph<'_>) -> Result<bool> {
        self.0.build_knn_graph(graph)
    }
}

/// What [`conformance_tests`](crate::conformance_tests) runs the whole suite through.
#[doc(hidden)]
pub struct AnySuite(Suite<AnyBuilder>);

impl AnySuite {
    pub fn new<B: Builder<Structure: Algorithm> + 'static>(suite: Suite<B>) -> Self {
        let Suite { builder, quadratic_limit, serves, recall, seed } = suite;
        Self(Suite { builder: AnyBuilder::new(builder), quadratic_limit, serves, recall, seed })
    }
}

macro_rules! forward {
    ($($test:ident)+) => {
        impl AnySuite {
            $(#[inline(never)]
            pub fn $test(&self) {
                self.0.$test();
            })+
        }
    };
}
crate::with_each_test!(forward);
