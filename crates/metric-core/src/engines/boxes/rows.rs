//! The points under one node while the tree is built. They lie together, so that dividing them
//! stays within the cache, and in order of id, so that ties are split by it.

use super::{Group, SplitFn, WIDTH};
use crate::metric::Id;

pub(super) struct Rows<'a> {
    pub(super) ids: &'a mut [Id],
    pub(super) values: &'a mut [f32],
}

impl Rows<'_> {
    pub(super) fn len(&self) -> usize {
        self.ids.len()
    }

    fn dimension(&self) -> usize {
        self.values.len() / self.len()
    }

    pub(super) fn points(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(self.dimension())
    }

    /// Lets `split` choose the parts, and moves the rows of each together.
    pub(super) fn split(mut self, split: SplitFn<'_>) -> Vec<Self> {
        let len = self.len();
        let dimension = self.dimension();
        let mut part_indexes = vec![0; len];
        let mut sizes = Vec::with_capacity(WIDTH);
        let mut entries: Vec<u64> = (0..len as u64).collect();
        for part in split(Group::new(&mut entries, self.values, dimension)) {
            part.positions().for_each(|position| part_indexes[position] = sizes.len() as u8);
            sizes.push(part.len());
        }
        drop(entries);
        let is_partition = !sizes.contains(&0) && sizes.iter().sum::<usize>() == len;
        assert!(
            is_partition && (2..=WIDTH).contains(&sizes.len()),
            "invalid split: the parts have the sizes {sizes:?}"
        );

        let mut cursors: Vec<usize> =
            (0..sizes.len()).map(|index| sizes[..index].iter().sum()).collect();
        let (ids, values) = (self.ids.to_vec(), self.values.to_vec());
        for ((part, id), point) in
            part_indexes.into_iter().zip(ids).zip(values.chunks_exact(dimension))
        {
            let cursor = &mut cursors[usize::from(part)];
            self.ids[*cursor] = id;
            self.values[*cursor * dimension..][..dimension].copy_from_slice(point);
            *cursor += 1;
        }
        let split_off = |size| {
            let ids = self.ids.split_off_mut(..size)?;
            Some(Self { ids, values: self.values.split_off_mut(..size * dimension)? })
        };
        sizes.into_iter().filter_map(split_off).collect()
    }
}
