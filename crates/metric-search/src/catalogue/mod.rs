//! Every index and every metric, a line to each. The command, Python and `compare` read these lists.
//!
//! They are statics, since a constant would be compiled again in each crate that reads it.

mod index_entry;
#[cfg(feature = "any")]
mod metric_entry;
mod properties;

pub use self::index_entry::IndexEntry;
use self::index_entry::indexes;
#[cfg(feature = "any")]
pub use self::metric_entry::{MetricEntry, Similarity};
pub(crate) use self::properties::{Job, Priority};

/// The indexes: a name, a type, any calls on its builder, and any properties.
pub static INDEXES: &[IndexEntry] = indexes! {
    "scan" => metric_core::Scan;
    "auto" => metric_search::Auto;
    "laesa" => matrix_laesa::Laesa, PIVOT_TABLE;
    "laesa-classic" => matrix_laesa::Laesa.classic();
    "tlaesa" => matrix_tlaesa::Tlaesa, TLAESA;
    "tlaesa-classic" => matrix_tlaesa::Tlaesa.classic();
    "aesa" => matrix_aesa::Aesa;
    "aesa-classic" => matrix_aesa::Aesa.classic();
    "shapiro" => matrix_shapiro::Shapiro, PIVOT_TABLE;
    "shapiro-classic" => matrix_shapiro::Shapiro.classic();
    "orchard" => walk_orchard::Orchard;
    "orchard-classic" => walk_orchard::Orchard.classic();
    "orchard-hierarchical" => walk_orchard::HierarchicalOrchard;
    "orchard-hierarchical-classic" => walk_orchard::HierarchicalOrchard.classic();
    "satree" => walk_satree::SaTree;
    "satree-classic" => walk_satree::SaTree.classic();
    "delaunay" => walk_delaunay::Delaunay;
    "delaunay-classic" => walk_delaunay::Delaunay.classic();
    "graph" => walk_graph::Graph, GRAPH;
    "lsh" => hash_lsh::Lsh, LSH;
    "lsh-classic" => hash_lsh::Lsh.classic(), APPROXIMATE;
    "multi-index" => hash_lsh::MultiIndex, MULTI_INDEX;
    "multi-index-classic" => hash_lsh::MultiIndex.classic();
    "deletions" => hash_deletion::Deletions, DELETIONS;
    "inverted" => list_inverted::Inverted, INVERTED;
    "refine" => list_refine::Refine, REFINE;
    "kd" => tree_kd::KdTree, KD_TREE;
    "ball" => tree_ball::BallTree;
    "sr" => tree_sr::SrTree;
    "quad" => tree_quad::QuadTree;
};

/// The metrics: a name, a type, the types of item that it measures, and any similarity.
#[cfg(feature = "any")]
pub static METRICS: &[MetricEntry] = metric_entry::metrics! {
    "euclidean" => Euclidean: [u8], [f32], [f64];
    "manhattan" => Manhattan: [u8], [f32], [f64];
    "chebyshev" => Chebyshev: [u8], [f32], [f64];
    "angular" => Angular: [u8], [f32], [f64] => Similarity::ANGULAR;
    "cosine" => Cosine: [f32], [f64] => Similarity::COSINE;
    "inner-product" => InnerProduct: [f32], [f64] => Similarity::PRODUCT;
    "jensen-shannon" => JensenShannon: [u8], [f32], [f64];
    "haversine" => Haversine: LatLon;
    "hamming" => Hamming: u64, Bits, str;
    "jaccard" => Jaccard: Bits, TokenSet => Similarity::JACCARD;
    "levenshtein" => Levenshtein: str;
    "damerau" => Damerau: str;
    "normalized-levenshtein" => NormalizedLevenshtein: str => Similarity::STRINGS;
    "normalized-indel" => NormalizedIndel: str => Similarity::STRINGS;
    "jaro-winkler" => JaroWinkler: str => Similarity::STRINGS;
};
