#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod blocks;
mod partition;

pub use metric_core::{self, Error, Result, prelude};

use metric_core::algorithm::{
    Algorithm, Block, Bound, Build, CandidateQueue, Flow, Id, Indexed, Need, PlainBuilder, Profile,
    ScratchVec, Search, Structure, cost,
};

use crate::blocks::{Blocks, Boxes};

/// Filter and refine. See the [crate's page](crate) for its costs, and when to choose it.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query", "fuzzy matching", "lower bound", "multi-step search"))]
pub type Refine<T, M> = Indexed<T, M, Summaries>;

/// What a [`Refine`] builds: the items' signatures, in blocks.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Summaries(Blocks);

impl Structure for Summaries {
    type Builder = PlainBuilder<Self>;
    const NAME: &'static str = "refine";
    const LAYOUT: u32 = 2;

    fn serves_non_metric(_: &Self::Builder, _: &Profile) -> bool {
        true
    }

    fn needs_triangle_inequality(&self) -> bool {
        false
    }

    fn order(&self) -> Vec<Id> {
        self.0.ids.clone()
    }

    fn bytes(&self) -> usize {
        self.0.heap_size()
    }

    fn summary(&self) -> String {
        match self.0.width {
            0 => "a bound for each item".into(),
            width => format!("summaries of {width} bytes"),
        }
    }

    fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        self.0.is_valid(item_count, profile)
    }
}

impl Algorithm for Summaries {
    fn build(_: &Self::Builder, build: &Build<'_>) -> Result<Self> {
        let profile = build.profile();
        if profile.summary == 0 && !profile.has_bound && !build.is_empty() {
            let reason = Need::View(
                "distance functions that provide a lower bound, such as those of strings and sets; use `Auto`",
            );
            return Err(Error::Unsupported { index: Self::NAME, reason });
        }
        Blocks::build(build).map(Self)
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        let signature = search.query().summary();
        let blocks = self.filter_blocks(&signature, search);
        let mut candidates = CandidateQueue::new();
        for block in blocks.iter() {
            if search.can_prune(block.bound(), 0) {
                continue;
            }
            self.filter_items(block.index() as usize, &signature, search, &mut candidates)?;
            if candidates.is_full() {
                candidates.evaluate_best(search.query().k, search)?;
            }
        }
        candidates.evaluate_best(usize::MAX, search)
    }
}

impl Summaries {
    /// The blocks that may hold a hit, in the order in which to read them.
    fn filter_blocks(
        &self,
        signature: &[u8],
        search: &mut Search<'_, '_>,
    ) -> ScratchVec<Candidate> {
        let Blocks { block_boxes, group_boxes, .. } = &self.0;
        let mut groups = ScratchVec::new();
        for index in 0..group_boxes.len.div_ceil(Block::LANES) {
            self.filter_boxes(group_boxes, index, signature, search, &mut groups);
        }
        let mut blocks = ScratchVec::new();
        for group in groups.iter() {
            self.filter_boxes(block_boxes, group.index() as usize, signature, search, &mut blocks);
        }
        // Hits cannot shrink the radius of a range query, so it reads the blocks in memory order.
        if search.query().k < search.ids().len() {
            blocks.sort_unstable();
        }
        blocks
    }

    /// Appends the boxes of a group that may hold a hit.
    fn filter_boxes(
        &self,
        boxes: &Boxes,
        group: usize,
        signature: &[u8],
        search: &mut Search<'_, '_>,
        candidates: &mut Vec<Candidate>,
    ) {
        let first_index = group * Block::LANES;
        let box_count = Block::LANES.min(boxes.len - first_index);
        let limit = get_limit(search);
        let mut bounds = [0.0; Block::LANES];
        search.query().bounds(signature, boxes.get_group(group, self.0.width, limit), &mut bounds);
        search.stats().bounds += box_count as u64;
        let lanes = find_lanes_within(&bounds, limit).take_while(|&lane| lane < box_count);
        candidates
            .extend(lanes.map(|lane| Candidate::new(bounds[lane], (first_index + lane) as Id)));
    }

    /// Appends the items of a block that may be hits.
    #[inline]
    fn filter_items(
        &self,
        block: usize,
        signature: &[u8],
        search: &mut Search<'_, '_>,
        candidates: &mut Vec<Candidate>,
    ) -> Flow {
        let (rows, ids) = self.0.get_rows(block, get_limit(search));
        let mut bounds = [0.0; Block::LANES];
        search.query().bounds(signature, rows, &mut bounds);
        search.stats().bounds += ids.len() as u64;
        let previous_len = candidates.len();
        for lane in find_lanes_within(&bounds, rows.limit).take_while(|&lane| lane < ids.len()) {
            let id = ids[lane];
            if search.query().passes_filter(id) {
                let item_bound = match search.profile().has_bound {
                    true => (search.query().bound(id) as f32).next_down(),
                    false => 0.0,
                };
                candidates.push(Candidate::new(bounds[lane].max(item_bound), id));
            }
        }
        search.charge(cost::TREE_NODE + cost::FILTER * (candidates.len() - previous_len) as f64)
    }
}

/// The pruning radius, rounded up to an `f32`.
fn get_limit(search: &Search<'_, '_>) -> f32 {
    (search.pruning_radius() as f32).next_up()
}

/// The lanes whose bounds do not exceed `limit`, ascending.
#[inline]
fn find_lanes_within(
    bounds: &[f32; Block::LANES],
    limit: f32,
) -> impl Iterator<Item = usize> + use<> {
    let is_pruned = bounds.map(|bound| u8::from(bound > limit));
    // A multiplication gathers the low bit of each of eight bytes.
    let pack_bits =
        |bytes: &[u8; 8]| u64::from_le_bytes(*bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    let mut mask =
        !is_pruned.as_chunks().0.iter().rev().fold(0, |mask, bytes| mask << 8 | pack_bits(bytes));
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// A lower bound and the index of an item or a box, as one integer that orders by them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate(u64);

impl Candidate {
    #[inline]
    fn new(bound: f32, index: Id) -> Self {
        Self(u64::from(if bound > 0.0 { bound.to_bits() } else { 0 }) << 32 | u64::from(index))
    }

    #[inline]
    fn bound(self) -> f64 {
        f32::from_bits((self.0 >> 32) as u32).into()
    }

    #[inline]
    fn index(self) -> Id {
        self.0 as Id
    }
}

impl From<Candidate> for (Bound, Id) {
    #[inline]
    fn from(candidate: Candidate) -> Self {
        (Bound::new(candidate.bound()), candidate.index())
    }
}
