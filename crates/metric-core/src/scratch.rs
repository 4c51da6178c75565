//! Buffers that a thread reuses from one query to the next, so that a query allocates nothing.

use std::any::{Any, type_name};
use std::cell::RefCell;
use std::collections::BinaryHeap;
use std::ops::{Deref, DerefMut};

/// The maximum total size of a thread's idle buffers. A buffer that would exceed it is freed.
const MAX_IDLE_BYTES: usize = 32 << 20;

const BUCKET_COUNT: usize = 128;

thread_local! {
    static SEARCH_SCRATCH: RefCell<SearchScratch> = const {
        RefCell::new(SearchScratch { buckets: [const { Vec::new() }; BUCKET_COUNT], idle_bytes: 0 })
    };
}

/// The idle buffers of one thread.
struct SearchScratch {
    /// A hash table with a stack for each element type `T`, which is a `Vec<Vec<T>>`.
    buckets: [Vec<Box<dyn Any>>; BUCKET_COUNT],
    idle_bytes: usize,
}

impl SearchScratch {
    #[inline(always)]
    fn find_stack<T: 'static>(&mut self) -> Option<&mut Vec<Vec<T>>> {
        self.buckets[hash_type::<T>()].iter_mut().find_map(|stack| stack.downcast_mut())
    }
}

/// The bucket of a type, which folds to a constant. Collisions only cost time.
#[inline(always)]
fn hash_type<T>() -> usize {
    let name = type_name::<T>().as_bytes();
    (usize::from(name[0]) + 7 * name.len() + 13 * size_of::<T>()) % BUCKET_COUNT
}

/// Takes an idle buffer, with the contents that it was released with, or else an empty `Vec`.
#[inline]
pub(crate) fn acquire_buffer<T: 'static>() -> Vec<T> {
    let pop_buffer = |scratch: &RefCell<SearchScratch>| {
        let mut scratch = scratch.borrow_mut();
        let buffer: Vec<T> = scratch.find_stack().and_then(Vec::pop).unwrap_or_default();
        scratch.idle_bytes -= buffer.capacity() * size_of::<T>();
        buffer
    };
    SEARCH_SCRATCH.try_with(pop_buffer).unwrap_or_default()
}

/// Makes a buffer available to [`acquire_buffer`].
#[inline]
pub(crate) fn release_buffer<T: 'static>(buffer: Vec<T>) {
    let byte_count = buffer.capacity() * size_of::<T>();
    // The access fails only while the thread is exiting.
    let _ = SEARCH_SCRATCH.try_with(|scratch| {
        let mut scratch = scratch.borrow_mut();
        if scratch.idle_bytes + byte_count > MAX_IDLE_BYTES {
            return;
        }
        scratch.idle_bytes += byte_count;
        match scratch.find_stack() {
            Some(stack) => stack.push(buffer),
            None => scratch.buckets[hash_type::<T>()].push(Box::new(vec![buffer])),
        }
    });
}

/// A `Vec` whose memory comes from the thread's scratch space, and returns there when it is dropped.
#[derive(Debug)]
pub struct ScratchVec<T: Copy + 'static>(Vec<T>);

impl<T: Copy + 'static> ScratchVec<T> {
    /// An empty vector.
    #[inline]
    pub fn new() -> Self {
        Self(acquire_buffer())
    }

    /// A vector of `len` copies of `value`.
    #[inline]
    pub fn from_elem(value: T, len: usize) -> Self {
        let mut vector = Self::new();
        vector.resize(len, value);
        vector
    }

    /// A placeholder that has no buffer, and so costs nothing to create or drop.
    pub(crate) const fn unallocated() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy + 'static> Default for ScratchVec<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Copy + 'static> FromIterator<T> for ScratchVec<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        let mut vector = Self::new();
        vector.extend(elements);
        vector
    }
}

impl<T: Copy + 'static> Deref for ScratchVec<T> {
    type Target = Vec<T>;

    #[inline(always)]
    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T: Copy + 'static> DerefMut for ScratchVec<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<T: Copy + 'static> Drop for ScratchVec<T> {
    #[inline]
    fn drop(&mut self) {
        if self.0.capacity() > 0 {
            self.0.clear();
            release_buffer(std::mem::take(&mut self.0));
        }
    }
}

/// A `BinaryHeap` in the thread's scratch space, such as the frontier of a best-first search.
#[derive(Debug)]
pub struct ScratchHeap<T: Copy + Ord + 'static>(BinaryHeap<T>);

impl<T: Copy + Ord + 'static> ScratchHeap<T> {
    /// An empty heap.
    #[inline]
    pub fn new() -> Self {
        Self(acquire_buffer::<T>().into())
    }
}

impl<T: Copy + Ord + 'static> Default for ScratchHeap<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Copy + Ord + 'static> Deref for ScratchHeap<T> {
    type Target = BinaryHeap<T>;

    #[inline(always)]
    fn deref(&self) -> &BinaryHeap<T> {
        &self.0
    }
}

impl<T: Copy + Ord + 'static> DerefMut for ScratchHeap<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut BinaryHeap<T> {
        &mut self.0
    }
}

impl<T: Copy + Ord + 'static> Drop for ScratchHeap<T> {
    #[inline]
    fn drop(&mut self) {
        drop(ScratchVec(std::mem::take(&mut self.0).into_vec()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropped_buffer_is_reused_empty() {
        let address = ScratchVec::from_elem(7_u32, 100).as_ptr();
        let reused = ScratchVec::<u32>::new();
        assert!(reused.is_empty());
        assert_eq!(reused.as_ptr(), address);
        assert_eq!(ScratchVec::<u32>::new().capacity(), 0);
    }

    #[test]
    fn oversized_buffer_is_freed() {
        drop(ScratchVec::from_elem(0_u8, MAX_IDLE_BYTES + 1));
        assert_eq!(ScratchVec::<u8>::new().capacity(), 0);
    }
}
