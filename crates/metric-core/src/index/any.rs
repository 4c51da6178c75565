//! A structure whose type is chosen at run time.

use std::any::Any;

use super::{Algorithm, NoStructure, Structure};
use crate::build::Build;
use crate::error::{Error, Result};
use crate::hooks::{KnnGraph, SelfJoin};
use crate::metric::{Id, Profile};
use crate::query::QueryStats;
use crate::search::{Flow, QueryBatch, Search};

/// Any built [`Algorithm`], with its methods and those of its [`Structure`].
pub struct AnyStructure(Box<dyn DynStructure>);

impl AnyStructure {
    /// Erases the type of a structure.
    pub fn new(structure: impl Algorithm + 'static) -> Self {
        Self(Box::new(structure))
    }

    /// Builds a structure and erases its type. If the algorithm builds none, the result is the scan's.
    pub fn build<A: Algorithm + 'static>(settings: &A::Builder, build: &Build<'_>) -> Result<Self> {
        A::check_metric_supported(settings, build.profile())?;
        match A::build(settings, build) {
            Err(Error::NoStructure) => Ok(Self::new(NoStructure)),
            result => result.map(Self::new),
        }
    }

    /// See [`Algorithm::replan`].
    pub fn replan(&self, build: &Build<'_>) -> Result<Option<Self>> {
        self.0.replan(build)
    }

    /// See [`Algorithm::retain`]. The structure is given its default settings.
    pub fn retain(&self, build: &Build<'_>, new_ids: &[Option<Id>]) -> Result<Option<Self>> {
        self.0.retain(build, new_ids)
    }

    /// The structure, if it is of this type.
    pub fn downcast<A: 'static>(&self) -> Option<&A> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    /// The structure for modification, if it is of this type.
    pub fn downcast_mut<A: 'static>(&mut self) -> Option<&mut A> {
        (&mut *self.0 as &mut dyn Any).downcast_mut()
    }
}

macro_rules! delegate_methods {
    ($($trait:ident::$method:ident($($name:ident: $type:ty),*) $(-> $result:ty)?;)+) => {
        trait DynStructure: Any + Send + Sync {
            fn replan(&self, build: &Build<'_>) -> Result<Option<AnyStructure>>;
            fn retain(&self, build: &Build<'_>, new_ids: &[Option<Id>]) -> Result<Option<AnyStructure>>;
            $(fn $method(&self $(, $name: $type)*) $(-> $result)?;)+
        }

        impl<A: Algorithm + 'static> DynStructure for A {
            fn replan(&self, build: &Build<'_>) -> Result<Option<AnyStructure>> {
                Ok(Algorithm::replan(self, build)?.map(AnyStructure::new))
            }

            fn retain(&self, build: &Build<'_>, new_ids: &[Option<Id>]) -> Result<Option<AnyStructure>> {
                Ok(Algorithm::retain(self, &A::Builder::default(), build, new_ids)?.map(AnyStructure::new))
            }

            $(fn $method(&self $(, $name: $type)*) $(-> $result)? {
                $trait::$method(self $(, $name)*)
            })+
        }

        impl AnyStructure {
            $(#[doc = concat!("See [`", stringify!($trait), "::", stringify!($method), "`].")]
            #[inline]
            pub fn $method(&self $(, $name: $type)*) $(-> $result)? {
                self.0.$method($($name),*)
            })+
        }
    };
}

delegate_methods! {
    Algorithm::search(search: &mut Search<'_, '_>) -> Flow;
    Algorithm::search_batch(batch: &mut QueryBatch<'_, '_>);
    Algorithm::join_self(join: &mut SelfJoin<'_>) -> Result<bool>;
    Algorithm::build_knn_graph(graph: &mut KnnGraph<'_>) -> Result<bool>;
    Algorithm::search_nearby(search: &mut Search<'_, '_>, radius: f64) -> Flow<bool>;
    Structure::estimate_overhead(stats: &QueryStats, profile: &Profile) -> f64;
    Structure::preferred_batch_size() -> usize;
    Structure::order() -> Vec<Id>;
    Structure::bytes() -> usize;
    Structure::summary() -> String;
    Structure::is_exact() -> bool;
    Structure::needs_triangle_inequality() -> bool;
    Structure::is_valid(item_count: usize, profile: &Profile) -> bool;
}
