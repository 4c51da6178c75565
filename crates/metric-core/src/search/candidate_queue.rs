//! The queue in which candidates wait until the best of them have shrunk the radius.

use std::cmp::Reverse;
use std::ops::{Deref, DerefMut};

use super::{Flow, Search};
use crate::metric::{Bound, Id};
use crate::scratch::ScratchVec;

/// The number of candidates in the first round of selection.
const FIRST_ROUND_SIZE: usize = 16;
/// The ratio of the sizes of consecutive rounds. The first rounds determine the radius, so the later
/// ones gain little from order.
const ROUND_GROWTH: usize = 4;
/// The maximum number of candidates that the metric gets at once. A position among them fits a byte.
const MAX_BATCH_SIZE: usize = 256;

/// Candidates that have a lower bound and have not been evaluated, as an unordered `Vec` of keys in
/// the thread's scratch space. A key orders by its bound.
///
/// Evaluating in strict order of bounds computes the fewest distances, but then nothing is pruned
/// until every bound is known. So an index pushes candidates until the queue [is full](Self::is_full),
/// and then [evaluates the best few](Self::evaluate_best), which prunes most of the others.
#[derive(Debug)]
pub struct CandidateQueue<K: Copy + Ord + 'static> {
    keys: ScratchVec<K>,
    full_len: usize,
}

impl<K: Copy + Ord + 'static> CandidateQueue<K> {
    /// An empty queue that is full at its first key.
    #[inline]
    pub fn new() -> Self {
        Self { keys: ScratchVec::new(), full_len: 1 }
    }

    /// Whether it is time to evaluate some candidates. A full queue still accepts keys.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.keys.len() >= self.full_len
    }

    /// Removes the `count` least keys, or all if there are fewer, and passes them to `consume` in no
    /// particular order. `count` must be at least 1.
    #[inline]
    pub(crate) fn remove_best<R>(
        &mut self,
        count: usize,
        consume: impl FnOnce(&mut [K]) -> R,
    ) -> R {
        let start = self.move_best_to_end(count);
        let result = consume(&mut self.keys[start..]);
        self.keys.truncate(start);
        result
    }

    /// Moves the `count` least keys to the front, and returns them and the others. If there are no
    /// more than `count`, they are all among the others.
    #[inline]
    pub(crate) fn split_best(&mut self, count: usize) -> (&[K], &[K]) {
        if count >= self.keys.len() {
            return (&[], &self.keys);
        }
        self.keys.select_nth_unstable(count);
        self.keys.split_at(count)
    }

    /// Returns the position at which the `count` least keys then start.
    #[inline]
    fn move_best_to_end(&mut self, count: usize) -> usize {
        let start = self.keys.len().saturating_sub(count);
        if start > 0 {
            self.keys.select_nth_unstable_by_key(start, |&key| Reverse(key));
        }
        start
    }
}

/// For keys that hold a lower bound on the distance, and the id of the item.
impl<K: Copy + Ord + Into<(Bound, Id)> + 'static> CandidateQueue<K> {
    /// Evaluates up to `count` candidates, least bounds first, and removes all that are then pruned.
    /// The queue is next full when it has about doubled.
    pub fn evaluate_best(&mut self, mut count: usize, search: &mut Search<'_, '_>) -> Flow {
        let mut round_size = FIRST_ROUND_SIZE;
        while count > 0 && !self.keys.is_empty() {
            count -= self.remove_best(round_size.min(count), |best| {
                if search.query().minimizes_distance_count {
                    best.sort_unstable();
                }
                evaluate_unpruned(best, search).map(|()| best.len())
            })?;
            self.keys.retain(|&key| {
                let (bound, id) = key.into();
                !search.can_prune(bound.get(), id)
            });
            round_size *= ROUND_GROWTH;
        }
        self.full_len = 2 * self.keys.len() + FIRST_ROUND_SIZE + 1;
        Ok(())
    }

    /// Evaluates the candidates that the query needs for its first radius, and then those of the others
    /// that are not pruned, in any order. It suits a metric that is too fast to repay more selection.
    pub fn evaluate_all(mut self, search: &mut Search<'_, '_>) -> Flow {
        let (best, others) = self.split_best(search.query().missing_count);
        evaluate_unpruned(best, search)?;
        evaluate_unpruned(others, search)
    }
}

/// For the table, whose bounds are in its own units, so that it evaluates and prunes the keys itself.
#[cfg(feature = "table")]
impl<K: Copy + Ord + 'static> CandidateQueue<K> {
    /// The length at which the queue is full.
    #[inline]
    pub(crate) fn full_len(&self) -> usize {
        self.full_len
    }

    #[inline]
    pub(crate) fn set_full_len(&mut self, full_len: usize) {
        self.full_len = full_len;
    }

    /// Moves the queue out, and leaves a placeholder that has no buffer.
    #[inline]
    pub(crate) fn take(&mut self) -> Self {
        Self { keys: std::mem::replace(&mut self.keys, ScratchVec::unallocated()), ..*self }
    }

    /// Removes keys in ascending order, for as long as the iterator is advanced. It sorts them a round
    /// at a time, since most are never reached.
    pub(crate) fn pop_ascending(&mut self) -> impl Iterator<Item = K> {
        let mut round_size = FIRST_ROUND_SIZE;
        let mut unsorted_len = self.keys.len();
        std::iter::from_fn(move || {
            if self.keys.len() == unsorted_len {
                unsorted_len = self.move_best_to_end(round_size);
                self.keys[unsorted_len..].sort_unstable_by_key(|&key| Reverse(key));
                round_size = round_size.saturating_mul(ROUND_GROWTH);
            }
            self.keys.pop()
        })
    }
}

impl<K: Copy + Ord + 'static> Default for CandidateQueue<K> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Copy + Ord + 'static> Deref for CandidateQueue<K> {
    type Target = Vec<K>;

    #[inline(always)]
    fn deref(&self) -> &Vec<K> {
        &self.keys
    }
}

impl<K: Copy + Ord + 'static> DerefMut for CandidateQueue<K> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Vec<K> {
        &mut self.keys
    }
}

fn evaluate_unpruned<K: Copy + Into<(Bound, Id)>>(keys: &[K], search: &mut Search<'_, '_>) -> Flow {
    for batch in keys.chunks(MAX_BATCH_SIZE) {
        let mut ids = [0; MAX_BATCH_SIZE];
        let mut positions = [0_u8; MAX_BATCH_SIZE];
        let mut count = 0;
        // Pruning is unpredictable, so this does not branch on it.
        for (position, &key) in batch.iter().enumerate() {
            let (bound, id) = key.into();
            ids[count % MAX_BATCH_SIZE] = id;
            positions[count % MAX_BATCH_SIZE] = position as u8;
            count += usize::from(!search.can_prune(bound.get(), id));
        }
        let get_bound = |index: usize| batch[usize::from(positions[index])].into().0.get();
        search.evaluate_candidates(&ids[..count], get_bound)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The keys `0..key_count`, out of order.
    fn create_queue(key_count: usize) -> CandidateQueue<usize> {
        let mut queue = CandidateQueue::new();
        queue.extend((0..key_count).map(|index| index * 7919 % key_count));
        queue
    }

    #[test]
    fn remove_best_removes_the_least_keys() {
        for count in [1, 7, 100, usize::MAX] {
            let mut queue = create_queue(100);
            let mut best = queue.remove_best(count, |best| best.to_vec());
            best.sort_unstable();
            queue.sort_unstable();
            assert_eq!(best.len(), count.min(100));
            assert!(best.iter().chain(queue.iter()).copied().eq(0..100));
        }
    }

    #[cfg(feature = "table")]
    #[test]
    fn pop_ascending_resumes_in_order() {
        for key_count in [0, 1, 16, 17, 80, 81, 1000] {
            let mut queue = create_queue(key_count);
            let mut keys: Vec<usize> = queue.pop_ascending().take(20).collect();
            keys.extend(queue.pop_ascending());
            assert!(keys.into_iter().eq(0..key_count), "key_count = {key_count}");
        }
    }
}
