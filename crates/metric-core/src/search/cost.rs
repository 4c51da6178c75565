//! The cost model: approximate nanoseconds for each kind of step. Indexes decide by it, and never by
//! a clock, so that one seed gives one index on every machine.
//!
//! Only the ratios matter. The values were tuned for query time on an AMD EPYC. Each group names the
//! rows of the benchmark, `cargo race`, to check after changing them.

use crate::metric::{Law, Profile};

// Any index: `uniform/` and `survey/`.

/// The minimum cost of a query in any structure. A scan that is as fast needs no structure.
pub const MIN_QUERY: f64 = 400.0;
/// Keeping one candidate in strict order of bounds. It is worthwhile only if a distance costs more.
pub const STRICT_ORDER: f64 = 300.0;
/// Waiting for memory that was not prefetched, such as a list, or starting a batch of items.
pub const CACHE_MISS: f64 = 60.0;
/// Reading one id from a list, and looking it up among the [visited](super::VisitedSet).
pub const VISIT: f64 = 2.0;
/// Testing one id against a filter.
pub const FILTER: f64 = 1.0;
/// The extra cost of a distance to an item that an index has selected, over one in a scan: `cliffs/`.
pub const OUT_OF_ORDER: f64 = 6.0;
/// Taking a node from a tree's queue or stack, and bounding it.
pub const TREE_NODE: f64 = 40.0;

// Hashing: `hashing/`.

/// Looking up a bucket, where many look-ups overlap.
pub const BUCKET: f64 = 10.0;
/// Finding a run of keys in a sorted bucket.
pub const SORTED_BUCKET: f64 = 30.0;
/// Comparing one entry of a bucket with the query, in a vector of them.
pub const ENTRY: f64 = 0.35;
/// Sorting one candidate by its bound.
pub const SORT: f64 = 10.0;

// Tables and codes: `defaults/`.

/// Bounding a row by a cache line of its codes: in sequence, prefetched, and for the first line of
/// a row.
pub const LINE_IN_ORDER: f64 = 3.0;
/// See [`LINE_IN_ORDER`].
pub const LINE_PREFETCHED: f64 = 4.0;
/// See [`LINE_IN_ORDER`].
pub const LINE_FIRST: f64 = 7.0;
/// Bounding a block of 32 rows by 8 columns, of one byte and of two.
pub const STRIP: [f64; 2] = [9.0, 16.0];
/// Bounding a row or a box that a tree has selected, without the cost of its bytes: `cliffs/`.
pub const ROW_IN_TREE: f64 = 1.4;
/// Projecting on an axis, for each coordinate.
pub const PROJECTION: f64 = 0.1;

// The graph: `graphs/`.

/// Scoring a node by its sketch, and inserting it in the beam.
pub const NODE: f64 = 16.0;
/// Scoring a sketch in a scan of them all.
pub const SKETCH_IN_ORDER: f64 = 6.0;

// Batches: `batches/`.

/// Bounding a row for a single query: a fixed cost, and a cost for each byte of the row. The latter
/// is low since a query reads only some of them.
pub const ROW: f64 = 0.8;
/// See [`ROW`].
pub const ROW_BYTE: f64 = 0.015;
/// Reading one stage of a tile, which is 64 codes of 16 rows, for a single query.
pub const TILE_STAGE: f64 = 45.0;
/// The same for each query of a batch, which shares the read.
pub const SHARED_TILE_STAGE: f64 = 9.0;

/// A linear scan of `item_count` items.
pub fn scan(item_count: usize, profile: &Profile) -> f64 {
    item_count as f64 * profile.cost
}

/// One item in the linear scan of a batch, whose queries share the work on it.
pub fn shared_distance(profile: &Profile) -> f64 {
    match profile.coordinates {
        Some(coordinates) if super::quantized::supports(profile) => {
            0.35 + 0.015 * coordinates.dimension as f64
        }
        // Short strings share their match masks.
        _ if profile.law == Some(Law::Levenshtein)
            && profile.is_built_in()
            && !profile.has_lanes =>
        {
            1.0 + profile.cost / 6.0
        }
        _ => profile.cost,
    }
}

/// A distance to an item that does not follow the previous one in memory.
pub fn scattered_distance(profile: &Profile) -> f64 {
    8.0 + 2.0 * profile.cost
}

/// Whether an index should spend time to save each distance computation.
pub fn is_expensive(profile: &Profile) -> bool {
    profile.cost >= STRICT_ORDER && !profile.prefers_batches
}
