//! The settings of the indexes that are built on pivots.

use std::fmt;
use std::marker::PhantomData;

use super::Layout;
use crate::algorithm::{Builder, Options, Profile, Structure};

/// The builder of an index on pivots, whose structure is `S`.
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default, bound = "")
)]
pub struct PivotSettings<S> {
    pivots: Option<usize>,
    radius: Option<f64>,
    real_pivots: bool,
    classic: bool,
    options: Options,
    #[cfg_attr(feature = "serde", serde(skip))]
    structure: PhantomData<fn() -> S>,
}

impl<S> PivotSettings<S> {
    /// Sets the number of columns, at most 1,024: pivots, or the axes or coordinates that stand in
    /// for them unless [`real_pivots`](Self::real_pivots) is set.
    /// By default it is chosen from sampled queries and the metric's cost.
    pub fn pivots(self, count: usize) -> Self {
        Self { pivots: Some(count), ..self }
    }

    /// Fits the table to queries of about this radius, and not to those for the nearest few.
    /// All are still answered exactly.
    pub fn radius(self, radius: f64) -> Self {
        Self { radius: Some(radius), ..self }
    }

    /// Makes each column the distance to a pivot, as in the papers, even where the metric allows a
    /// tighter bound.
    pub fn real_pivots(self) -> Self {
        Self { real_pivots: true, ..self }
    }

    /// Builds the algorithm as its paper has it. That is slower, and meant for study.
    pub fn classic(self) -> Self {
        Self { classic: true, ..self }
    }

    /// The table that has been asked for.
    pub fn layout(&self) -> Layout {
        Layout { radius: self.radius, ..Layout::new(self.pivots) }.real_pivots(self.real_pivots)
    }

    /// Whether the table can be made from the metric's coordinates alone.
    pub fn needs_no_pivots(&self, profile: &Profile) -> bool {
        profile.coordinates.is_some() && !self.classic && !self.real_pivots
    }

    /// Whether the paper's form has been asked for.
    pub fn is_classic(&self) -> bool {
        self.classic
    }
}

impl<S: Structure<Builder = Self>> Builder for PivotSettings<S> {
    type Structure = S;

    fn options(&mut self) -> &mut Options {
        &mut self.options
    }
}

impl<S> Default for PivotSettings<S> {
    fn default() -> Self {
        Self {
            pivots: None,
            radius: None,
            real_pivots: false,
            classic: false,
            options: Options::default(),
            structure: PhantomData,
        }
    }
}

impl<S> Clone for PivotSettings<S> {
    fn clone(&self) -> Self {
        Self { options: self.options.clone(), ..*self }
    }
}

impl<S> fmt::Debug for PivotSettings<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { classic, options, .. } = self;
        f.debug_tuple("PivotSettings").field(&self.layout()).field(classic).field(options).finish()
    }
}
