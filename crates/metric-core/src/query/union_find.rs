//! Disjoint sets of ids.

/// Union-find by size. It does not compress paths, so that threads can read it concurrently.
pub(super) struct UnionFind {
    /// The ids, ascending. The other arrays are indexed by position in this one.
    ids: Vec<usize>,
    parents: Vec<usize>,
    sizes: Vec<usize>,
    /// Whether all the neighbors of each id are known to be in its set.
    is_complete: Vec<bool>,
    largest_root: usize,
}

impl UnionFind {
    pub(super) fn new(ids: Vec<usize>) -> Self {
        let count = ids.len();
        Self {
            ids,
            parents: (0..count).collect(),
            sizes: vec![1; count],
            is_complete: vec![false; count],
            largest_root: 0,
        }
    }

    fn find_position(&self, id: usize) -> usize {
        // Ids are positions until an item is removed.
        if self.ids.get(id) == Some(&id) {
            id
        } else {
            self.ids.partition_point(|&other| other < id)
        }
    }

    pub(super) fn is_complete(&self, id: usize) -> bool {
        self.is_complete[self.find_position(id)]
    }

    pub(super) fn mark_complete(&mut self, id: usize) {
        let position = self.find_position(id);
        self.is_complete[position] = true;
    }

    pub(super) fn is_in_largest_set(&self, id: usize) -> bool {
        self.find_root(id) == self.largest_root
    }

    pub(super) fn find_root(&self, id: usize) -> usize {
        let mut position = self.find_position(id);
        while self.parents[position] != position {
            position = self.parents[position];
        }
        position
    }

    pub(super) fn union(&mut self, a: usize, b: usize) {
        let mut smaller_root = self.find_root(a);
        let mut larger_root = self.find_root(b);
        if smaller_root == larger_root {
            return;
        }
        if self.sizes[smaller_root] >= self.sizes[larger_root] {
            std::mem::swap(&mut smaller_root, &mut larger_root);
        }
        self.parents[smaller_root] = larger_root;
        self.sizes[larger_root] += self.sizes[smaller_root];
        if self.sizes[larger_root] >= self.sizes[self.largest_root] {
            self.largest_root = larger_root;
        }
    }

    /// The sets of two or more ids, each ascending, in the order of their first ids.
    pub(super) fn into_sets(self) -> Vec<Vec<usize>> {
        let mut sets = Vec::new();
        let mut set_indexes = vec![None; self.ids.len()];
        for &id in &self.ids {
            let root = self.find_root(id);
            if self.sizes[root] > 1 {
                let set_index = *set_indexes[root].get_or_insert(sets.len());
                if set_index == sets.len() {
                    sets.push(Vec::with_capacity(self.sizes[root]));
                }
                sets[set_index].push(id);
            }
        }
        sets
    }
}
