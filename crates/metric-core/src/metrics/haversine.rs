use std::f64::consts::PI;
use std::ops::{Add, Mul, Sub};

use fearless_simd::{f64x4, prelude::*};

use super::kernel::unbounded;
use crate::error::ItemError;
use crate::items::Store;
use crate::metric::{CandidateBatch, Coordinates, Metric, Norm, Prepared, Profile};
use crate::simd::vectorized;

/// A place on the Earth, in degrees.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct LatLon {
    /// Degrees north, from -90 to 90.
    pub lat: f64,
    /// Degrees east, from -360 to 360.
    pub lon: f64,
}

/// The great-circle distance between places, in kilometres.
#[derive(Clone, Copy, Debug, Default)]
pub struct Haversine;

impl Haversine {
    /// The Earth's mean radius in kilometres.
    pub const RADIUS: f64 = 6371.0088;
}

/// The rounding error of a distance, in kilometres.
const ERROR: f64 = 1e-10;

impl Metric<LatLon> for Haversine {
    type Distance = f64;
    const IS_BUILT_IN: bool = true;

    fn distance(&self, a: &LatLon, b: &LatLon) -> f64 {
        unbounded(self.prepare(a), b)
    }

    fn name(&self) -> &str {
        "haversine"
    }

    fn profile(&self, _: &LatLon) -> Profile {
        Profile::of::<f64>()
            .cost(15.0)
            .tolerance(0.0, ERROR)
            .coordinates(Coordinates::new(3, Norm::L2).on_sphere(Self::RADIUS))
            .built_in()
    }

    #[inline]
    fn check(&self, &LatLon { lat, lon }: &LatLon, _: &LatLon) -> Result<(), ItemError> {
        if !(-90.0..=90.0).contains(&lat) {
            return Err(ItemError::Other(format!(
                "has latitude {lat}, which must be from -90 to 90"
            )));
        }
        if !(-360.0..=360.0).contains(&lon) {
            return Err(ItemError::Other(format!(
                "has longitude {lon}, which must be from -360 to 360"
            )));
        }
        Ok(())
    }

    #[inline]
    fn prepare<'a>(&'a self, query: &'a LatLon) -> impl Prepared<LatLon, f64> {
        Origin(*query)
    }

    #[inline]
    fn coordinates(&self, &LatLon { lat, lon }: &LatLon, point: &mut [f64]) {
        vectorized!(simd => {
            let east = shorter_way(lon);
            let (along, across) = (east.abs(), 180.0 - east.abs());
            let acute = if along < across { along } else { across }.copysign(east);
            let angles = [lat, 90.0 - lat.abs(), acute, 90.0 - along];
            let [sin_lat, cos_lat, sin_lon, cos_lon] = sines(angles.simd_into(simd)).to_array();
            let ring = Self::RADIUS * cos_lat;
            (point[0], point[1], point[2]) = (ring * cos_lon, ring * sin_lon, Self::RADIUS * sin_lat);
        });
    }
}

/// The place that distances are measured from.
struct Origin(LatLon);

impl Prepared<LatLon, f64> for Origin {
    #[inline]
    fn distance_with_cutoff(&mut self, item: &LatLon, cutoff: f64) -> Option<f64> {
        self.may_reach(item, cutoff).then(|| {
            vectorized!(simd => {
                let angles = angles(self.0.lat, item.lat, shorter_way(item.lon - self.0.lon));
                self.distance(simd, item, haversine(sines(angles.simd_into(simd)).to_array()))
            })
        })
    }

    /// Gathers places first, so that their loads overlap, and then takes four at a time.
    fn distance_batch(&mut self, mut run: CandidateBatch<'_, LatLon, f64>) {
        const BATCH: usize = 16;
        let (items, ids, origin) = (run.items(), run.ids(), self.0);
        let (mut positions, mut lats, mut lons) = ([0; BATCH], [0.0; BATCH], [0.0; BATCH]);
        let mut next = 0;
        vectorized!(simd => {
            let cos_origin = sines(f64x4::splat(simd, 90.0 - origin.lat.abs()));
            while next < ids.len() {
                let mut count = 0;
                while next < ids.len() && count < BATCH {
                    let item = Store::get(items, ids.at(next) as usize);
                    if self.may_reach(item, run.cutoff()) {
                        (positions[count], lats[count], lons[count]) = (next, item.lat, item.lon);
                        count += 1;
                    }
                    next += 1;
                }
                let mut haversines = [0.0; BATCH];
                for at in (0..count).step_by(4) {
                    let lat = f64x4::from_slice(simd, &lats[at..at + 4]);
                    let east = wrapped(f64x4::from_slice(simd, &lons[at..at + 4]) - origin.lon);
                    let (north, east) = (sines((lat - origin.lat) * 0.5), sines(east * 0.5));
                    let cos_item = sines(-lat.abs() + 90.0);
                    haversine([north, east, cos_origin, cos_item]).store_slice(&mut haversines[at..at + 4]);
                }
                for at in 0..count {
                    let item = LatLon { lat: lats[at], lon: lons[at] };
                    run.report(positions[at], self.distance(simd, &item, haversines[at]));
                }
            }
        });
    }
}

impl Origin {
    /// The difference in latitude alone rules out most places, with no trigonometry.
    #[inline(always)]
    fn may_reach(&self, item: &LatLon, cutoff: f64) -> bool {
        (item.lat - self.0.lat).abs() * Haversine::RADIUS.to_radians() <= cutoff + 2.0 * ERROR
    }

    /// The distance to an item, from the haversine of the angle to it.
    #[inline(always)]
    fn distance<S: Simd>(&self, simd: S, item: &LatLon, haversine_to_item: f64) -> f64 {
        if haversine_to_item <= 0.75 {
            return Haversine::RADIUS * arc(haversine_to_item);
        }
        // The arcsine loses precision near the antipode, so measure to the item's antipode and
        // subtract from π.
        let east = 180.0 - wrapped(item.lon - self.0.lon).abs();
        let sines = sines(angles(self.0.lat, -item.lat, east).simd_into(simd));
        Haversine::RADIUS * (PI - arc(haversine(sines.to_array())))
    }
}

/// The angles whose sines [`haversine`] takes, for two latitudes that lie `east` degrees apart.
#[inline(always)]
fn angles(a: f64, b: f64, east: f64) -> [f64; 4] {
    [0.5 * (b - a), 0.5 * east, 90.0 - a.abs(), 90.0 - b.abs()]
}

/// The haversine formula: the square of half the chord, on the unit sphere.
#[inline(always)]
fn haversine<V>([north, east, cos_a, cos_b]: [V; 4]) -> V
where
    V: Copy + Add<Output = V> + Mul<Output = V>,
{
    north * north + (cos_a * cos_b) * (east * east)
}

/// The same angle, from -180 to 180 degrees.
#[inline(always)]
fn wrapped<V>(degrees: V) -> V
where
    V: Copy + Add<f64, Output = V> + Mul<f64, Output = V> + Sub<Output = V>,
{
    // Adding and subtracting this rounds to a whole number. `round` would be a library call on the
    // default x86 target.
    const WHOLE: f64 = 1.5 / f64::EPSILON;
    degrees - (degrees * (1.0 / 360.0) + WHOLE + -WHOLE) * 360.0
}

/// Like [`wrapped`], with a fast path for an angle that is in range already.
#[inline(always)]
fn shorter_way(degrees: f64) -> f64 {
    if degrees.abs() < 179.0 {
        return degrees;
    }
    std::hint::cold_path();
    wrapped(degrees)
}

/// The sines of four angles from -90 to 90 degrees, by their series. The standard library would
/// take four calls, which cost more than the search of a tree.
#[inline(always)]
fn sines<S: Simd>(degrees: f64x4<S>) -> f64x4<S> {
    /// The next term is below 2e-18.
    const TERMS: [f64; 11] = {
        let (mut terms, mut at) = ([PI / 180.0; 11], 1);
        while at < terms.len() {
            terms[at] = -terms[at - 1] * (terms[0] * terms[0]) / (2 * at * (2 * at + 1)) as f64;
            at += 1;
        }
        terms
    };
    let [a, b, c, d, e, f, g, h, i, j, k] = TERMS;
    let x2 = degrees * degrees;
    let x4 = x2 * x2;
    let x8 = x4 * x4;
    // Grouped so that the products need not wait for each other.
    let low = (x2 * b + a) + (x2 * d + c) * x4;
    let middle = (x2 * f + e) + (x2 * h + g) * x4;
    let high = (x2 * j + i) + x4 * k;
    degrees * (low + (middle * x8 + high * (x8 * x8)))
}

/// The angle over a chord of the unit sphere, from the square of half its length.
#[inline(always)]
fn arc(h: f64) -> f64 {
    // Up to about 570 km, these terms of the arcsine's series give every digit.
    if h > 0.002 {
        return 2.0 * libm::asin(h.sqrt());
    }
    let tail = (5.0 / 112.0 + h * (35.0 / 1152.0)) + h * h * (63.0 / 2816.0);
    h.sqrt() * (2.0 + 2.0 * h * ((1.0 / 6.0 + h * (3.0 / 40.0)) + h * h * tail))
}
