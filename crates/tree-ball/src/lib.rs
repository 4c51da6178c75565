#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod build;

pub use metric_core::{self, Error, Result, prelude};

use metric_core::algorithm::{
    Algorithm, Build, Flow, Id, Indexed, PlainBuilder, Profile, ScratchVec, Search, Structure,
    cost, is_permutation,
};

/// The maximum number of items in a ball that is not split.
const MAX_LEAF_SIZE: usize = 32;

/// The ball tree. See the [crate's page](crate) for its costs, and when to choose it.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query"))]
pub type BallTree<T, M> = Indexed<T, M, Balls>;

/// The settings of a [`BallTree`].
pub type BallTreeBuilder = PlainBuilder<Balls>;

/// The structure of a [`BallTree`].
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Balls(Vec<Entry>);

/// An item. A ball is a slice of entries: its center, and then its two children, or in a leaf the
/// other items by ascending distance from the center.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Entry {
    id: Id,
    /// For a center, the minimum id in its ball.
    min_id: Id,
    /// For a center, the number of entries in its left child.
    left_size: u32,
    /// For a center, the radius of its ball. Otherwise the distance to the center of its leaf.
    distance: f64,
}

/// A ball whose center has been evaluated.
#[derive(Clone, Copy)]
struct PendingBall {
    /// The range of its entries.
    start: usize,
    end: usize,
    center_distance: f64,
    parent_bound: f64,
}

impl Structure for Balls {
    type Builder = BallTreeBuilder;
    const NAME: &'static str = "ball";

    fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }

    fn summary(&self) -> String {
        "nested balls".into()
    }

    fn is_valid(&self, item_count: usize, _: &Profile) -> bool {
        let mut balls = vec![&self.0[..]];
        while let Some(ball) = balls.pop() {
            if ball.len() > MAX_LEAF_SIZE {
                match ball[1..].split_at_checked(ball[0].left_size as usize) {
                    Some((left, right)) if !left.is_empty() && !right.is_empty() => {
                        balls.extend([left, right])
                    }
                    _ => return false,
                }
            }
        }
        is_permutation(self.0.iter().map(|entry| entry.id), item_count)
            && self.0.iter().all(|entry| (entry.min_id as usize) < item_count)
    }
}

impl Algorithm for Balls {
    fn build(_: &BallTreeBuilder, build: &Build<'_>) -> Result<Self> {
        build::build_tree(build).map(Self)
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        let entries = &self.0[..];
        let tolerance = search.tolerance();
        let evaluate_center = |start: usize, end, parent_bound, search: &mut Search<'_, '_>| {
            let distance =
                search.distance_with_cutoff(entries[start].id, parent_bound, f64::INFINITY)?;
            let center_distance = distance.unwrap_or(f64::INFINITY);
            Flow::Ok(PendingBall { start, end, center_distance, parent_bound })
        };
        let mut stack = ScratchVec::new();
        stack.push(evaluate_center(0, entries.len(), 0.0, search)?);

        while let Some(PendingBall { start, end, center_distance, parent_bound }) = stack.pop() {
            let center = entries[start];
            let is_leaf = end - start <= MAX_LEAF_SIZE;
            let bound = tolerance.minus(center_distance, center.distance).max(parent_bound);
            search.stats().bounds += 1;
            let leaf_cost = if is_leaf { cost::VISIT * (end - start) as f64 } else { 0.0 };
            search.charge(cost::TREE_NODE + leaf_cost)?;
            if search.can_prune(bound, center.min_id) {
                continue;
            }
            if is_leaf {
                search_leaf(&entries[start + 1..end], center_distance, search)?;
                continue;
            }
            let middle = start + 1 + center.left_size as usize;
            let left = evaluate_center(start + 1, middle, bound, search)?;
            let right = evaluate_center(middle, end, bound, search)?;
            // The nearer child is popped first.
            let is_left_nearer = left.center_distance <= right.center_distance;
            stack.extend(if is_left_nearer { [right, left] } else { [left, right] });
        }
        Ok(())
    }
}

/// Evaluates the members whose distance from the center is close enough to the query's.
fn search_leaf(members: &[Entry], center_distance: f64, search: &mut Search<'_, '_>) -> Flow {
    let tolerance = search.tolerance();
    search.stats().bounds += members.len() as u64;
    let mut ids = [0; MAX_LEAF_SIZE];
    let mut bounds = [0.0; MAX_LEAF_SIZE];
    let mut count = 0;
    for member in members {
        let bound = tolerance.gap(center_distance, member.distance);
        ids[count] = member.id;
        bounds[count] = bound;
        count += usize::from(!search.can_prune(bound, member.id));
    }
    search.evaluate_candidates(&ids[..count], |position| bounds[position])
}
