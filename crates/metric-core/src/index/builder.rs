//! The settings of an index, and its build.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::{Indexed, Structure, TypedAlgorithm};
use crate::build::{Options, Progress};
use crate::error::Result;
use crate::items::Item;
use crate::metric::Metric;
use crate::space::Space;

/// The settings of an index.
pub trait Builder: Clone + Default + Send + Sync {
    /// What it builds.
    type Structure: Structure<Builder = Self>;

    /// The settings that all builders share.
    fn options(&mut self) -> &mut Options;

    /// Sets the seed of every random choice. The same seed gives the same index. The default is 0.
    fn seed(mut self, seed: u64) -> Self {
        self.options().seed = seed;
        self
    }

    /// Calls `report` as the build advances, perhaps from several threads.
    fn on_progress(mut self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.options().on_progress = Some(Arc::new(report));
        self
    }

    /// Ends the build with [`Cancelled`](crate::Error::Cancelled) soon after `flag` is set.
    /// The flag has no effect on the index that is built, nor on its later rebuilds.
    fn cancel_on(mut self, flag: Arc<AtomicBool>) -> Self {
        self.options().cancel = Some(flag);
        self
    }

    /// Sets the `memory_limit` of an index that has one, for code that does not know which it builds.
    fn within_memory(self, bytes: u64) -> Self {
        let _ = bytes;
        self
    }

    /// Builds the index, on all threads if the `rayon` feature is on.
    ///
    /// # Errors
    ///
    /// Those of [`Indexed::new`], and [`Parameter`](crate::Error::Parameter) for an invalid setting.
    fn build<T, M>(&self, space: Space<T, M>) -> Result<Indexed<T, M, Self::Structure>>
    where
        T: Item + ?Sized,
        M: Metric<T>,
        Self::Structure: TypedAlgorithm<T, M>,
    {
        let mut index = Indexed::without_structure(self, space);
        index.erase_types().build()?;
        Ok(index)
    }
}

/// The builder of a structure `S` that has no settings of its own.
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default, bound = "")
)]
pub struct PlainBuilder<S> {
    options: Options,
    #[cfg_attr(feature = "serde", serde(skip))]
    structure: PhantomData<fn() -> S>,
}

impl<S: Structure<Builder = Self>> Builder for PlainBuilder<S> {
    type Structure = S;

    fn options(&mut self) -> &mut Options {
        &mut self.options
    }
}

impl<S> Default for PlainBuilder<S> {
    fn default() -> Self {
        Self { options: Options::default(), structure: PhantomData }
    }
}

impl<S> Clone for PlainBuilder<S> {
    fn clone(&self) -> Self {
        Self { options: self.options.clone(), ..*self }
    }
}

impl<S> fmt::Debug for PlainBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.options.fmt(f)
    }
}
