//! The default variant: a best-first tree of boxes, 32 to a node, with the table's blocks as leaves.

use metric_core::algorithm::{Flow, Profile, Search};
use metric_core::engines::table::{Boxes, Frontier, Table};

#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct WideTree {
    pub(crate) table: Table,
    /// The levels above the blocks, upward. The last is one group: the root's children.
    upper_levels: Vec<Boxes>,
}

/// A box, by its height above the blocks and its index in that level.
#[derive(Clone, Copy)]
struct Node {
    height: u8,
    index: u32,
}

impl WideTree {
    /// The table's rows are already in the order of a tree, so this computes only the boxes.
    pub(crate) fn from_table(table: Table) -> Self {
        let mut tree = Self { table, upper_levels: Vec::new() };
        while tree.top_level().group_count() > 1 {
            tree.upper_levels.push(tree.top_level().create_parents());
        }
        tree
    }

    pub(crate) fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        let mut scanner = self.table.create_scanner(search)?;
        let mut frontier = Frontier::new();
        if !self.top_level().is_empty() {
            let height = self.upper_levels.len() as u8;
            for (bound, index) in scanner.compute_block_bounds(self.top_level(), 0).iter() {
                frontier.push(bound, Node { height, index: index as u32 });
            }
        }

        while let Some((bound, node)) = frontier.pop(scanner.limit()) {
            let index = node.index as usize;
            if scanner.can_prune(bound, self.get_level(node.height.into()), index) {
                continue;
            }
            if let Some(height) = node.height.checked_sub(1) {
                let children = scanner.compute_block_bounds(self.get_level(height.into()), index);
                for (bound, child) in children.iter() {
                    frontier.push(bound, Node { height, index: child as u32 });
                }
            } else {
                if let Some(Node { height: 0, index: next_block }) = frontier.peek() {
                    scanner.prefetch_block(next_block as usize);
                }
                scanner.visit_block(index)?;
            }
        }
        scanner.finish()
    }

    pub(crate) fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        let covers_children = |(child_height, level): (usize, &Boxes)| {
            level.len() > 1
                && self.table.are_valid_boxes(level, self.get_level(child_height).group_count())
        };
        self.table.is_valid(item_count, profile)
            && self.upper_levels.iter().enumerate().all(covers_children)
            && self.top_level().group_count() <= 1
    }

    pub(crate) fn heap_size(&self) -> usize {
        self.table.heap_size() + self.upper_levels.iter().map(Boxes::heap_size).sum::<usize>()
    }

    fn get_level(&self, height: usize) -> &Boxes {
        height.checked_sub(1).map_or(self.table.blocks(), |index| &self.upper_levels[index])
    }

    fn top_level(&self) -> &Boxes {
        self.get_level(self.upper_levels.len())
    }
}
