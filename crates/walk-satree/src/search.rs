//! The search.

use std::iter;

use metric_core::algorithm::{Bound, Flow, Id, Search, cost};

use crate::Traversal;
use crate::bounds::{covering_bound, fast_max, hyperbola_bound, hyperplane_bound, ring_bound};
use crate::queue::{NodeQueue, QueuedNode};
use crate::tree::{MAX_CHILD_COUNT, Node, Tree};

pub(crate) fn search_tree(tree: &Tree, traversal: Traversal, search: &mut Search<'_, '_>) -> Flow {
    let tolerance = search.tolerance();
    let mut children = EvaluatedChildren::new();
    let mut queue = NodeQueue::new(traversal);
    let distance = Bound::new(search.distance(tree.nodes[0].id)?);
    let root =
        QueuedNode { bound: Bound::new(0.0), distance, min_distance: distance, node_index: 0 };
    queue.push_children(iter::once(root));

    while let Some(queued) = queue.pop(search.pruning_radius()) {
        let node = &tree.nodes[queued.node_index as usize];
        if search.can_prune(queued.bound.get(), node.min_id) {
            continue;
        }
        if !tree.is_classic {
            search.charge(2.0 * cost::TREE_NODE + cost::SORT * f64::from(node.child_count))?;
        }
        search_bucket(tree, node, queued, search)?;
        children.evaluate(tree, node, queued, search)?;
        let Some(closest) = children.find_closest() else { continue };
        let min_distance = match node.is_capped {
            true => closest.distance,
            false => closest.distance.min(queued.min_distance.get()),
        };
        let sibling_distances = tree.sibling_distances(node, closest.position);
        let pruning_radius = search.pruning_radius();

        queue.push_children(children.iter().filter_map(|Child { position, bound, distance }| {
            let child = &tree.children(node)[position];
            let mut bound = fast_max(bound, covering_bound(child, distance, tolerance));
            bound = fast_max(bound, hyperbola_bound(child, distance, min_distance, tolerance));
            if let Some(row) = sibling_distances
                && position != closest.position
            {
                let hilbert_bound =
                    hyperplane_bound(child, distance, closest.distance, row[position], tolerance);
                bound = fast_max(bound, hilbert_bound);
            }
            (bound <= pruning_radius && !child.is_leaf()).then(|| {
                tree.prefetch_contents(child);
                QueuedNode {
                    bound: Bound::new(bound),
                    distance: Bound::new(distance),
                    min_distance: Bound::new(min_distance),
                    node_index: node.first_child + position as u32,
                }
            })
        }));
    }
    Ok(())
}

/// Evaluates the items of a node's bucket that lie about as far from it as the query does.
fn search_bucket(
    tree: &Tree,
    node: &Node,
    queued: QueuedNode,
    search: &mut Search<'_, '_>,
) -> Flow {
    let (ids, distances) = tree.bucket(node);
    let tolerance = search.tolerance();
    let get_bound = |position: usize| {
        let ring = [distances[position]; 2];
        fast_max(queued.bound.get(), ring_bound(ring, queued.distance.get(), tolerance))
    };
    let is_candidate = |&position: &usize| !search.can_prune(get_bound(position), ids[position]);
    let Some(first) = (0..ids.len()).find(is_candidate) else { return Ok(()) };
    let last = (first..ids.len()).rfind(is_candidate).unwrap_or(first);
    search.evaluate_candidates(&ids[first..=last], |offset| get_bound(first + offset))
}

#[derive(Clone, Copy)]
struct Child {
    /// Its position among its siblings.
    position: usize,
    /// The lower bound for its subtree from before it was evaluated.
    bound: f64,
    distance: f64,
}

/// The children of one node that their rings did not prune, as parallel arrays.
struct EvaluatedChildren {
    count: usize,
    positions: [usize; MAX_CHILD_COUNT],
    bounds: [f64; MAX_CHILD_COUNT],
    ids: [Id; MAX_CHILD_COUNT],
    distances: [f64; MAX_CHILD_COUNT],
}

impl EvaluatedChildren {
    fn new() -> Self {
        Self { count: 0, positions: [0; _], bounds: [0.0; _], ids: [0; _], distances: [0.0; _] }
    }

    /// Replaces the contents with the children of `node`.
    fn evaluate(
        &mut self,
        tree: &Tree,
        node: &Node,
        queued: QueuedNode,
        search: &mut Search<'_, '_>,
    ) -> Flow {
        let tolerance = search.tolerance();
        let mut count = 0;
        for (position, child) in tree.children(node).iter().enumerate() {
            let bound = match tree.is_classic {
                true => 0.0,
                false => ring_bound(child.ring, queued.distance.get(), tolerance),
            };
            self.positions[count] = position;
            self.bounds[count] = fast_max(queued.bound.get(), bound);
            self.ids[count] = child.id;
            count += usize::from(!search.can_prune(bound, child.min_id));
        }
        self.count = count;
        if count == 0 {
            return Ok(());
        }
        let get_bound = |index: usize| self.bounds[index];
        search.distances(&self.ids[..count], get_bound, &mut self.distances[..count])
    }

    fn iter(&self) -> impl Iterator<Item = Child> {
        let columns = self.positions[..self.count].iter().zip(&self.bounds).zip(&self.distances);
        columns.map(|((&position, &bound), &distance)| Child { position, bound, distance })
    }

    fn find_closest(&self) -> Option<Child> {
        self.iter().min_by_key(|child| Bound::new(child.distance))
    }
}
