//! **For the authors of indexes.** A program that only searches needs nothing here.
//!
//! An algorithm sees neither the items nor the metric: it knows items by [`Id`] and distances as
//! `f64`, so it is compiled once. It is given a [`Build`], and then a [`Search`] for each query.

/// The versions of these crates that the core's own types come from.
pub use {fearless_simd, rand};

pub use crate::buffer::HugePageBuffer;
pub use crate::build::{BucketOffsets, Build, Options, Progress, QuadraticLimits, RoundedDistance};
pub use crate::error::{Error, Need, Resource, Result};
pub use crate::executor::{join, map_in_parallel};
pub use crate::hooks::{GraphRow, KnnGraph, PairCollector, SelfJoin};
#[cfg(feature = "serde")]
pub use crate::index::saved::envelope;
pub use crate::index::{
    Algorithm, AnyStructure, Builder, Indexed, NO_STRUCTURE, PlainBuilder, Structure,
    TypedAlgorithm,
};
pub use crate::job::check_available_memory;
pub use crate::metric::{
    Block, Bound, Cells, Id, Ids, Law, Profile, Tolerance, View, is_permutation,
};
pub use crate::query::QueryStats;
pub use crate::scratch::{ScratchHeap, ScratchVec};
pub use crate::search::{
    CandidateQueue, EarlyExit, Flow, OverheadBudget, Query, QueryBatch, SCAN_BATCH_SIZE, Search,
    TopK, VisitedSet, cost, scan_batch,
};
pub use crate::simd::{iterate_lanes, level as simd_level};
pub use crate::space::Rng;
