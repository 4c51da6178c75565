//! What validation learns about a metric, as opposed to what its [`Profile`] declares.

use super::{Profile, Tolerance};

/// The properties of a metric that are estimated from a sample of its distances.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Calibration {
    /// The declared tolerance, or else one that covers the rounding errors observed.
    pub(crate) tolerance: Tolerance,
    /// The distance between unrelated items, or 0 if the metric has not been sampled.
    pub(crate) typical_distance: f64,
}

impl Calibration {
    /// The calibration of a metric that has not been sampled.
    pub(crate) fn from_profile(profile: &Profile) -> Self {
        Self { tolerance: profile.tolerance, typical_distance: 0.0 }
    }
}
