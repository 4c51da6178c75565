//! The build, one level of the tree at a time.

use metric_core::algorithm::{Bound, Build, Id, Result, RoundedDistance, cost};

use crate::tree::{MAX_CHILD_COUNT, Node, Tree};

/// The work per item that a subtree may take without halving. Past it, the distal order replaces the
/// classic one. Past twice as much, the subtree becomes a bucket.
const MAX_WORK_PER_ITEM: usize = 128;
/// The work counted for each level besides its distance computations, so that a chain of single
/// children soon reaches [`MAX_WORK_PER_ITEM`].
const WORK_PER_LEVEL: usize = 8;

/// A node that has its descendants, but no children yet.
struct PendingNode {
    node: Node,
    /// In ascending order of id.
    descendants: Vec<Descendant>,
    /// The size of the subtree when it last halved.
    size_at_halving: usize,
    /// The work per item since then.
    work_since_halving: usize,
}

struct Descendant {
    id: Id,
    node_distance: f64,
}

/// The children and the bucket of a node.
#[derive(Default)]
struct Split {
    children: Vec<PendingNode>,
    is_capped: bool,
    bucket: Vec<(RoundedDistance, Id)>,
    sibling_distances: Vec<RoundedDistance>,
}

/// A descendant that will become a child, or be assigned to one.
struct Candidate {
    id: Id,
    node_distance: f64,
    /// The position of its closest child so far.
    child_position: usize,
    child_distance: f64,
}

struct SplitSettings {
    is_classic: bool,
    max_child_count: usize,
    /// Subtrees up to this size are buckets.
    bucket_size: usize,
}

impl SplitSettings {
    fn new(build: &Build<'_>, is_classic: bool) -> Self {
        if is_classic {
            return Self { is_classic, max_child_count: MAX_CHILD_COUNT, bucket_size: 0 };
        }
        // Expanding a small node takes as long as dozens of cheap distances, but saves only a few.
        let bucket_size = if cost::is_expensive(build.profile()) { 16 } else { 128 };
        Self { is_classic, max_child_count: 48, bucket_size }
    }
}

pub(crate) fn build_tree(build: &Build<'_>, is_classic: bool) -> Result<Tree> {
    let mut tree = Tree { is_classic, ..Tree::default() };
    let Some(root_id) = build.sample(&mut build.rng(), 1).pop() else { return Ok(tree) };
    let other_ids: Vec<Id> = build.ids().filter(|&id| id != root_id).collect();
    let distances = build.distances_in_parallel(root_id, &other_ids)?;
    let descendants = other_ids.into_iter().zip(distances);
    let mut level = vec![PendingNode {
        node: Node { id: root_id, ..Node::default() },
        descendants: descendants
            .map(|(id, node_distance)| Descendant { id, node_distance })
            .collect(),
        size_at_halving: build.len(),
        work_since_halving: 0,
    }];
    let settings = SplitSettings::new(build, is_classic);

    while !level.is_empty() {
        let split_node = |index: usize| level[index].split(build, &settings);
        let splits = build.map("building a level", level.len(), split_node)?;
        let next_level_start = tree.nodes.len() + level.len();
        for (pending, split) in std::mem::take(&mut level).into_iter().zip(splits) {
            let bucket_start = tree.bucket_ids.len() as u32;
            let distances = pending.descendants.iter().map(|descendant| descendant.node_distance);
            let min_descendant_id = pending.descendants.first().map_or(Id::MAX, |first| first.id);
            tree.nodes.push(Node {
                radius: RoundedDistance::new(distances.fold(0.0, f64::max)),
                min_id: min_descendant_id.min(pending.node.id),
                first_child: (next_level_start + level.len()) as u32,
                child_count: split.children.len() as u16,
                is_capped: split.is_capped,
                bucket: bucket_start..bucket_start + split.bucket.len() as u32,
                sibling_offset: tree.sibling_distances.len(),
                ..pending.node
            });
            tree.bucket_distances.extend(split.bucket.iter().map(|&(distance, _)| distance));
            tree.bucket_ids.extend(split.bucket.iter().map(|&(_, id)| id));
            tree.sibling_distances.extend(split.sibling_distances);
            level.extend(split.children);
        }
    }
    Ok(tree)
}

impl PendingNode {
    fn split(&self, build: &Build<'_>, settings: &SplitSettings) -> Result<Split> {
        let mut split = Split::default();
        let mut candidates = Vec::new();
        let is_bucket = self.descendants.len() <= settings.bucket_size
            || self.work_since_halving > 2 * MAX_WORK_PER_ITEM;
        for &Descendant { id, node_distance } in &self.descendants {
            // Duplicates of the node's item would form a chain.
            if is_bucket || node_distance == 0.0 {
                split.bucket.push((RoundedDistance::new(node_distance), id));
            } else {
                let child_distance = f64::INFINITY;
                candidates.push(Candidate { id, node_distance, child_position: 0, child_distance });
            }
        }
        split.bucket.sort_unstable();

        let is_nearest_first = settings.is_classic && self.work_since_halving <= MAX_WORK_PER_ITEM;
        // Children with only a few items each cost more to expand than they save.
        let min_mean_size = (settings.bucket_size / 8).max(1);
        let max_child_count = (candidates.len() / min_mean_size).clamp(2, settings.max_child_count);
        let mut children = Vec::new();
        while let Some(index) = find_next_child(&candidates, is_nearest_first) {
            if children.len() == max_child_count {
                split.is_capped = true;
                break;
            }
            let child = candidates.remove(index);
            assign_to_child(build, &child, children.len(), &mut candidates)?;
            children.push(child);
        }

        if build.profile().hilbert && !settings.is_classic {
            split.sibling_distances = compute_sibling_distances(build, &children)?;
        }
        split.children = self.partition_candidates(&children, &candidates);
        Ok(split)
    }

    /// Makes each candidate a descendant of its closest child.
    fn partition_candidates(&self, children: &[Candidate], candidates: &[Candidate]) -> Vec<Self> {
        let create_subtree = |child: &Candidate| Self {
            node: Node {
                id: child.id,
                ring: [RoundedDistance::new(child.node_distance); 2],
                ..Node::default()
            },
            descendants: Vec::new(),
            size_at_halving: self.size_at_halving,
            work_since_halving: self.work_since_halving + children.len() + WORK_PER_LEVEL,
        };
        let mut subtrees: Vec<Self> = children.iter().map(create_subtree).collect();
        for &Candidate { id, node_distance, child_position, child_distance } in candidates {
            let subtree = &mut subtrees[child_position];
            let parent_distance = RoundedDistance::new(node_distance);
            let [inner, outer] = subtree.node.ring;
            subtree.node.ring = [inner.min(parent_distance), outer.max(parent_distance)];
            subtree.descendants.push(Descendant { id, node_distance: child_distance });
        }
        for subtree in &mut subtrees {
            if subtree.descendants.len() <= self.size_at_halving / 2 {
                subtree.size_at_halving = subtree.descendants.len();
                subtree.work_since_halving = 0;
            }
        }
        subtrees
    }
}

/// The index of the nearest or the farthest candidate that is closer to the node than to every child.
fn find_next_child(candidates: &[Candidate], is_nearest_first: bool) -> Option<usize> {
    let keys = candidates
        .iter()
        .enumerate()
        .filter(|(_, candidate)| candidate.node_distance < candidate.child_distance)
        .map(|(index, candidate)| (Bound::new(candidate.node_distance), index));
    let (_, index) = if is_nearest_first { keys.min() } else { keys.max() }?;
    Some(index)
}

/// Assigns to a new child the candidates that are closer to it than to any earlier child.
fn assign_to_child(
    build: &Build<'_>,
    child: &Candidate,
    child_position: usize,
    candidates: &mut [Candidate],
) -> Result<()> {
    let tolerance = build.profile().tolerance;
    let may_be_closer = |candidate: &&mut Candidate| {
        tolerance.gap(candidate.node_distance, child.node_distance) <= candidate.child_distance
    };
    let unpruned: Vec<&mut Candidate> = candidates.iter_mut().filter(may_be_closer).collect();
    let ids: Vec<Id> = unpruned.iter().map(|candidate| candidate.id).collect();
    let distances = build.distances_in_parallel(child.id, &ids)?;
    for (candidate, distance) in unpruned.into_iter().zip(distances) {
        if distance < candidate.child_distance {
            candidate.child_position = child_position;
            candidate.child_distance = distance;
        }
    }
    Ok(())
}

/// The square matrix of the distances between `children`.
fn compute_sibling_distances(
    build: &Build<'_>,
    children: &[Candidate],
) -> Result<Vec<RoundedDistance>> {
    let ids: Vec<Id> = children.iter().map(|child| child.id).collect();
    let mut matrix = vec![RoundedDistance::default(); ids.len() * ids.len()];
    for row in 1..ids.len() {
        for (column, distance) in build.distances(ids[row], &ids[..row])?.into_iter().enumerate() {
            matrix[row * ids.len() + column] = RoundedDistance::new(distance);
            matrix[column * ids.len() + row] = RoundedDistance::new(distance);
        }
    }
    Ok(matrix)
}
