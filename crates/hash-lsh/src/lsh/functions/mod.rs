//! Hash functions drawn from a family, and their values for one item.

mod planes;
mod seeded;
mod unary;

use metric_core::Norm;
use metric_core::algorithm::{Build, Error, Id, Need, Profile, Result, Rng, ScratchVec, Search};
use rand::RngExt;

use self::planes::{LiftedPoint, Planes};
pub(super) use self::seeded::mix_bits;
use self::unary::UnaryCode;
use super::family::{Family, FamilyKind};

/// The number of tables that are hashed together, one to a lane.
pub(super) const GROUP_SIZE: usize = 8;

/// The number of functions for `table_count` tables whose keys are `hash_count` hashes.
pub(super) fn count_functions(hash_count: usize, table_count: usize) -> usize {
    hash_count * table_count.next_multiple_of(GROUP_SIZE)
}

/// A build, and its items as their family sees them.
pub(super) struct ItemSource<'a> {
    pub(super) build: &'a Build<'a>,
    pub(super) get_family: &'a (dyn Fn(Id) -> Family<'a> + Sync),
}

/// A list of hash functions, with the same number for each group of tables.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum HashFunctions {
    /// The seeds of a family that is independent of the data.
    Seeded(Vec<u64>),
    Unary(UnaryCode),
    Planes(Planes),
}

/// An item or a query, prepared for hashing.
pub(super) enum HashInput<'a> {
    Seeded(&'a [u64], FamilyKind<'a>),
    Unary(&'a UnaryCode, ScratchVec<f64>),
    Planes(&'a Planes, LiftedPoint),
}

impl HashFunctions {
    /// Fits the family to the items. No function is drawn yet.
    pub(super) fn fit(source: &ItemSource<'_>, rng: &mut Rng, is_classic: bool) -> Result<Self> {
        const SAMPLE_SIZE: usize = 2048;
        let Family(FamilyKind::Coordinates) = (source.get_family)(0) else {
            return Ok(Self::Seeded(Vec::new()));
        };
        let build = source.build;
        let get_point = |id| read_point(build.profile(), |point| build.coordinates(id, point));
        let mut sample_points = || -> Vec<_> {
            build.sample(rng, SAMPLE_SIZE).into_iter().map(|id| get_point(id).to_vec()).collect()
        };
        match build.profile().coordinates.map(|coordinates| coordinates.norm) {
            Some(Norm::L1) if is_classic => {
                Ok(Self::Unary(UnaryCode::fit_cube(build.ids().map(get_point))))
            }
            Some(Norm::L1) => Ok(Self::Unary(UnaryCode::fit_trimmed_ranges(&sample_points()))),
            Some(Norm::L2) => Ok(Self::Planes(Planes::fit(build, &sample_points(), rng)?)),
            _ => Err(Error::Unsupported { index: "lsh", reason: Need::Coordinates }),
        }
    }

    /// Replaces the functions by `function_count` new ones.
    pub(super) fn draw(&mut self, rng: &mut Rng, function_count: usize) {
        match self {
            Self::Seeded(seeds) => *seeds = (0..function_count).map(|_| rng.random()).collect(),
            Self::Unary(code) => code.draw(rng, function_count),
            Self::Planes(planes) => planes.draw(rng, function_count),
        }
    }

    pub(super) fn prepare_item<'a, 's: 'a>(
        &'a self,
        source: &ItemSource<'s>,
        id: Id,
    ) -> HashInput<'a> {
        let build = source.build;
        self.prepare_input((source.get_family)(id), build.profile(), |point| {
            build.coordinates(id, point)
        })
    }

    pub(super) fn prepare_query<'a>(
        &'a self,
        query: Family<'a>,
        search: &mut Search<'_, '_>,
    ) -> HashInput<'a> {
        if let Self::Planes(planes) = self {
            search.stats().projections += planes.column_count() as u64;
        }
        self.prepare_input(query, search.profile(), |point| search.query().coordinates(point))
    }

    fn prepare_input<'a>(
        &'a self,
        family: Family<'a>,
        profile: &Profile,
        write_coordinates: impl FnOnce(&mut [f64]),
    ) -> HashInput<'a> {
        match self {
            Self::Seeded(seeds) => HashInput::Seeded(seeds, family.0),
            Self::Unary(code) => HashInput::Unary(code, read_point(profile, write_coordinates)),
            Self::Planes(planes) => HashInput::Planes(
                planes,
                planes.lift_point(&read_point(profile, write_coordinates)),
            ),
        }
    }

    /// Whether these are `function_count` functions of the items of this profile.
    pub(super) fn is_valid(&self, function_count: usize, profile: &Profile) -> bool {
        match self {
            Self::Seeded(seeds) => seeds.len() == function_count,
            Self::Unary(code) => code.is_valid(function_count, get_dimension(profile)),
            Self::Planes(planes) => planes.is_valid(function_count, get_dimension(profile)),
        }
    }

    /// The heap size that it would have with `function_count` functions.
    pub(super) fn compute_heap_size(&self, function_count: usize) -> usize {
        match self {
            Self::Seeded(_) => function_count * size_of::<u64>(),
            Self::Unary(code) => code.compute_heap_size(function_count),
            Self::Planes(planes) => planes.compute_heap_size(function_count),
        }
    }
}

fn get_dimension(profile: &Profile) -> usize {
    profile.coordinates.map_or(0, |coordinates| coordinates.dimension)
}

fn read_point(profile: &Profile, write_coordinates: impl FnOnce(&mut [f64])) -> ScratchVec<f64> {
    let mut point = ScratchVec::from_elem(0.0, get_dimension(profile));
    write_coordinates(&mut point);
    point
}

impl HashInput<'_> {
    /// Writes the values of the functions of one group of tables.
    pub(super) fn compute_hashes(&self, group_index: usize, values: &mut [u32]) {
        match self {
            Self::Seeded(seeds, kind) => {
                seeded::compute_hashes(
                    kind,
                    &seeds[group_index * values.len()..][..values.len()],
                    values,
                );
            }
            Self::Unary(code, point) => code.compute_hashes(point, group_index, values),
            Self::Planes(planes, point) => planes.compute_hashes(point, group_index, values),
        }
    }

    /// The minimum probability that an item whose [span](metric_core::Coordinates::span) from this
    /// one is at most `distance` has the same value under a random function.
    pub(super) fn compute_collision_probability(&self, distance: f64) -> f64 {
        let probability = match self {
            Self::Seeded(_, kind) => seeded::compute_collision_probability(kind, distance),
            Self::Unary(code, _) => code.compute_collision_probability(distance),
            Self::Planes(planes, point) => planes.compute_collision_probability(point, distance),
        };
        if probability > 0.0 { probability.min(1.0) } else { 0.0 }
    }

    /// Whether a value is 0 or 1. Otherwise, unequal values are effectively random.
    pub(super) fn is_binary(&self) -> bool {
        !matches!(
            self,
            Self::Seeded(
                _,
                FamilyKind::Symbols(_) | FamilyKind::Tokens(_) | FamilyKind::Custom { .. }
            )
        )
    }

    /// What a key of `hash_count` hashes adds to the projections in a query's statistics.
    pub(super) fn count_projections(&self, hash_count: usize) -> u64 {
        if self.is_projection() { hash_count as u64 } else { 1 }
    }

    /// Whether a value costs more than reading one bit or one coordinate of the item.
    pub(super) fn is_projection(&self) -> bool {
        !matches!(self, Self::Seeded(_, FamilyKind::Bits(_)) | Self::Unary(..))
    }
}
