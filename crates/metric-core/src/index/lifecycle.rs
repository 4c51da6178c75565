//! Builds and rebuilds a static index, with its item, metric and structure types erased, so that
//! this logic compiles once.

use crate::build::{Build, NearPairs, Options, validate_triangle_inequality};
use crate::error::{Error, Result};
use crate::metric::{Calibration, Profile};
use crate::space::{ErasedSpace, calibrate};

/// The primitive operations on an [`Indexed`](super::Indexed), from which its build and its
/// persistence are composed. The implementation is compiled for each item type and metric, so keep
/// every method trivial.
pub(super) trait StaticIndex {
    fn erased_space(&self) -> &dyn ErasedSpace;
    fn item_count(&self) -> usize;
    fn metric_profile(&self) -> &Profile;
    fn calibration(&self) -> Calibration;
    fn set_calibration(&mut self, calibration: Calibration);
    fn options_mut(&mut self) -> &mut Options;
    /// The distance computations of the build.
    fn distance_count_mut(&mut self) -> &mut u64;
    fn check_metric_supported(&self) -> Result<()>;
    /// Builds and stores the structure, adds its distance computations to the count, and returns
    /// whether it relies on the triangle inequality.
    fn build_structure(
        &mut self,
        options: &Options,
        near_pairs: Option<&NearPairs>,
    ) -> Result<bool>;
    fn clear_structure(&mut self);
    /// The result of [`Metric::distance`](crate::Metric::distance), even if it is invalid.
    #[cfg(feature = "serde")]
    fn compute_raw_distance(&self, a: usize, b: usize) -> f64;
    /// The result of [`Metric::coordinates`](crate::Metric::coordinates), without a score transform.
    #[cfg(feature = "serde")]
    fn compute_raw_coordinates(&self, id: usize, point: &mut [f64]);
}

impl dyn StaticIndex + '_ {
    fn start_build<'a>(&'a self, options: &'a Options) -> Build<'a> {
        Build::new(self.erased_space(), self.item_count(), self.metric_profile(), options)
    }

    /// Calibrates and validates the metric on a sample of the items.
    pub(super) fn calibrate(&mut self) -> Result<()> {
        let calibration = calibrate(self.erased_space(), self.item_count(), self.metric_profile())?;
        self.set_calibration(calibration);
        Ok(())
    }

    /// Builds the structure of an index that has none. If it relies on the triangle inequality, a
    /// custom metric is then validated on the nearest pairs that the build has evaluated.
    pub(super) fn build(&mut self) -> Result<()> {
        let options = self.options_mut().clone();
        self.check_metric_supported()?;
        let profile = self.metric_profile();
        let near_pairs = (profile.triangle && !profile.trusted)
            .then(|| NearPairs::new(self.calibration().typical_distance));
        if let Some(calibration) = self.build_and_validate(&options, near_pairs.as_ref())? {
            self.clear_structure();
            self.set_calibration(calibration);
            self.build_and_validate(&options, None)?;
        }
        // The flag applies to this build only, and not to later rebuilds.
        self.options_mut().cancel = None;
        Ok(())
    }

    /// Returns a calibration with a wider tolerance if the structure must be built again with it.
    fn build_and_validate(
        &mut self,
        options: &Options,
        near_pairs: Option<&NearPairs>,
    ) -> Result<Option<Calibration>> {
        self.start_build(options).progress("building", 0, 1)?;
        let needs_validation = self.build_structure(options, near_pairs)?;

        let distance_count = *self.distance_count_mut();
        let calibration = self.calibration();
        let build = self.start_build(options);
        let validated_calibration = match near_pairs {
            Some(near_pairs) if needs_validation => {
                validate_triangle_inequality(&build, distance_count, near_pairs, calibration)?
            }
            _ => Some(calibration),
        };
        build.progress("building", 1, 1)?;
        *self.distance_count_mut() += build.calls();

        if validated_calibration.is_none() {
            self.clear_structure();
        }
        Ok(validated_calibration.filter(|validated| validated.tolerance != calibration.tolerance))
    }

    /// Like [`build`](Self::build), for items that an index has already accepted. They must stay
    /// searchable, so if the metric now fails validation, the index falls back to the scan.
    pub(super) fn rebuild(&mut self) -> Result<()> {
        let calibration = self.calibration();
        match self.build() {
            Err(Error::NotAMetric { .. }) => {
                self.clear_structure();
                self.set_calibration(calibration);
                *self.distance_count_mut() = 0;
                Ok(())
            }
            result => result,
        }
    }
}
