//! The item types, and how a space stores each.

mod bits;
mod strings;
mod token_set;
mod vectors;

pub use bits::{BitStrings, Bits};
pub use strings::Strings;
pub use token_set::TokenSet;
pub use vectors::Vectors;

use crate::error::ItemError;

/// A type that a space can hold: `str`, a slice, [`Bits`], or any sized type.
pub trait Item: Send + Sync {
    /// The storage for such items in a space.
    type Store: Store<Self>;
}

/// A list of items.
pub trait Store<T: ?Sized>: Default + Send + Sync {
    /// The number of items.
    fn len(&self) -> usize;

    /// Whether there are no items.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The item at `id`, which must be less than the length.
    fn get(&self, id: usize) -> &T;

    /// Hints that the item at `id` is about to be read.
    fn prefetch(&self, id: usize);

    /// Rejects an item whose length differs from the others'.
    fn check(&self, item: &T) -> Result<(), ItemError> {
        let _ = item;
        Ok(())
    }
}

/// A list that can copy items in.
pub trait Push<T: ?Sized>: Store<T> {
    /// Appends a copy of an item that passes [`Store::check`].
    fn push(&mut self, item: &T);
}

impl<T: Send + Sync> Item for T {
    type Store = Vec<T>;
}

impl<T: Send + Sync> Store<T> for Vec<T> {
    #[inline]
    fn len(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn get(&self, id: usize) -> &T {
        &self[id]
    }

    #[inline(always)]
    fn prefetch(&self, id: usize) {
        prefetch_index::prefetch_index(self, id);
    }
}

impl<T: Clone + Send + Sync> Push<T> for Vec<T> {
    fn push(&mut self, item: &T) {
        self.push(item.clone());
    }
}
