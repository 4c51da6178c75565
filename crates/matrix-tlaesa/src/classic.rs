//! TLAESA as Micó, Oncina and Carrasco published it (1996): a binary bisector tree, depth first.

use std::ops::Range;

use metric_core::algorithm::{Build, Flow, Id, Result, ScratchVec, Search, is_permutation};
use metric_core::engines::table::PivotMatrix;

/// The depth at which every node is a leaf, whose items are bounded one by one. Without it, data that
/// splits off one item at each level would make the build quadratic.
const MAX_DEPTH: usize = 128;

#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct BisectorTree {
    pub(crate) matrix: PivotMatrix,
    /// The items, in an order that makes each subtree a range.
    ids: Vec<Id>,
    nodes: Vec<Node>,
}

#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Node {
    representative: Id,
    /// The distance from the representative to the farthest item of the subtree.
    radius: f64,
    min_id: Id,
    /// The positions of the subtree's items in `ids`.
    positions: Range<u32>,
    /// The index of the left child, which keeps this node's representative, or 0 for a leaf. The right
    /// child follows it.
    left_child: usize,
}

/// An item of a subtree, during the build.
#[derive(Clone, Copy)]
struct Member {
    id: Id,
    /// The distance to the subtree's representative.
    distance: f64,
}

impl Node {
    /// A leaf whose `members` begin at position `start`.
    fn new(representative: Id, start: usize, members: &[Member]) -> Self {
        Self {
            representative,
            radius: members.iter().map(|member| member.distance).fold(0.0, f64::max),
            min_id: members.iter().map(|member| member.id).min().unwrap_or(0),
            positions: start as u32..(start + members.len()) as u32,
            left_child: 0,
        }
    }

    fn range(&self) -> Range<usize> {
        self.positions.start as usize..self.positions.end as usize
    }

    fn is_leaf(&self) -> bool {
        self.left_child == 0
    }
}

impl BisectorTree {
    pub(crate) fn build(build: &Build<'_>, pivot_count: Option<usize>) -> Result<Self> {
        let matrix = PivotMatrix::build(build, pivot_count)?;
        let root = matrix.pivots().first().copied().unwrap_or(0);
        let distances = build.distances_in_parallel(root, build.ids())?;
        let mut members: Vec<Member> =
            build.ids().zip(distances).map(|(id, distance)| Member { id, distance }).collect();
        let mut nodes = vec![Node::new(root, 0, &members)];

        let mut stack = vec![(0, 0)];
        while let Some((index, depth)) = stack.pop() {
            let Node { representative, radius, .. } = nodes[index];
            let range = nodes[index].range();
            if range.len() < 2 || radius == 0.0 || depth == MAX_DEPTH {
                continue;
            }
            if range.len() > 1000 {
                build.progress("splitting", build.len() - range.end, build.len())?;
            }
            let subtree = &mut members[range.clone()];
            let farthest = subtree.iter().max_by(|a, b| a.distance.total_cmp(&b.distance));
            let right_representative = farthest.map_or(representative, |member| member.id);
            let left_count = bisect_members(build, subtree, right_representative)?;
            let (left, right) = subtree.split_at(left_count);

            let left_child = nodes.len();
            nodes[index].left_child = left_child;
            nodes.push(Node::new(representative, range.start, left));
            nodes.push(Node::new(right_representative, range.start + left_count, right));
            stack.extend([(left_child, depth + 1), (left_child + 1, depth + 1)]);
        }
        Ok(Self { matrix, ids: members.iter().map(|member| member.id).collect(), nodes })
    }

    pub(crate) fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        let Self { matrix, ids, nodes } = self;
        let pivot_distances = matrix.compute_pivot_distances(search)?;

        // An entry is the index of a node, and a lower bound on the distance to its representative.
        let mut stack = ScratchVec::new();
        stack.push((0, matrix.compute_bound(&pivot_distances, nodes[0].representative, search)));
        while let Some((index, bound)) = stack.pop() {
            let node = &nodes[index];
            if search.can_prune(bound - search.tolerance().high(node.radius), node.min_id) {
                continue;
            }
            if node.is_leaf() {
                for &id in ids[node.range()].iter().filter(|&&id| !matrix.is_pivot(id)) {
                    let bound = matrix.compute_bound(&pivot_distances, id, search);
                    search.measure_bounded(id, bound)?;
                }
            } else {
                let right_representative = nodes[node.left_child + 1].representative;
                let right_bound =
                    matrix.compute_bound(&pivot_distances, right_representative, search);
                let left = (node.left_child, bound);
                let right = (node.left_child + 1, right_bound);
                // The child with the lesser bound is popped first.
                stack.extend(if bound <= right_bound { [right, left] } else { [left, right] });
            }
        }
        Ok(())
    }

    pub(crate) fn is_valid(&self, item_count: usize) -> bool {
        let parents = self.nodes.iter().filter(|node| !node.is_leaf());
        let children = parents
            .flat_map(|node| [node.left_child as Id, (node.left_child as Id).wrapping_add(1)]);
        let is_in_range = |node: &Node| {
            (node.representative.max(node.min_id) as usize) < item_count
                && node.left_child < self.nodes.len()
                && self.ids.get(node.range()).is_some()
        };
        self.matrix.is_valid(item_count)
            && is_permutation(self.ids.iter().copied(), item_count)
            && is_permutation(children.chain([0]), self.nodes.len())
            && self.nodes.iter().all(is_in_range)
    }

    pub(crate) fn heap_size(&self) -> usize {
        self.matrix.heap_size() + size_of_val(&*self.ids) + size_of_val(&*self.nodes)
    }
}

/// Moves to the end the `members` that are nearer to `right_representative` than to their own, and
/// updates their distances. Returns the number of the others.
fn bisect_members(
    build: &Build<'_>,
    members: &mut [Member],
    right_representative: Id,
) -> Result<usize> {
    let ids: Vec<Id> = members.iter().map(|member| member.id).collect();
    let right_distances = build.distances_in_parallel(right_representative, &ids)?;
    let mut left = Vec::new();
    let mut right = Vec::new();
    for (&member, distance) in members.iter().zip(right_distances) {
        // Ties go to the smaller side, or equidistant items would form a chain.
        if member.distance < distance || member.distance == distance && left.len() <= right.len() {
            left.push(member);
        } else {
            right.push(Member { distance, ..member });
        }
    }
    members[..left.len()].copy_from_slice(&left);
    members[left.len()..].copy_from_slice(&right);
    Ok(left.len())
}
