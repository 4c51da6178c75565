//! A batch of long strings, sorted into groups of similar length for the [`Tiles`].

use prefetch_index::prefetch_index;
use smallvec::SmallVec;

use super::band::Band;
use super::tiles::{LANES, Tiles};
use crate::items::Store;
use crate::metric::{CandidateBatch, Distance};
use crate::metrics::letters::Letters;
use crate::scratch::ScratchVec;

/// Fewer strings than this are faster one at a time.
const MIN_BATCH_SIZE: usize = 5;
/// How many are sorted together. More make groups more alike, but let their cutoffs go stale.
const SORTED_COUNT: usize = 1024;

/// A distance that follows from a count of edits and the two lengths.
pub(super) trait Scoring {
    type Distance: Distance;
    /// Whether a substitution is one edit, and not two.
    const SUBSTITUTES: bool;

    /// The maximum number of edits that can be within `cutoff`.
    fn compute_max_edits(cutoff: Self::Distance, lengths: [usize; 2]) -> usize;
    fn score(edits: usize, lengths: [usize; 2]) -> Self::Distance;
}

/// Evaluates a batch for a query of `len` letters. `single` takes the items that no lane does.
pub(super) fn evaluate_batch<C: Scoring, T: Letters + ?Sized>(
    (query, len): (&T, usize),
    tiles: &mut Option<Tiles>,
    mut single: impl FnMut(&T, C::Distance) -> Option<C::Distance>,
    mut batch: CandidateBatch<'_, T, C::Distance>,
) {
    let (items, ids) = (batch.items(), batch.ids());
    if ids.len() < MIN_BATCH_SIZE || len == 0 {
        return batch.for_each(single);
    }
    let mut evaluate_singly = |position: usize, batch: &mut CandidateBatch<'_, T, C::Distance>| {
        if let Some(distance) = single(items.get(ids.at(position) as usize), batch.cutoff()) {
            batch.report(position, distance);
        }
    };
    let letters = |position: usize| T::byte_letters(items, ids.at(position) as usize);

    let mut pending = ScratchVec::new();
    let mut group = SmallVec::<_, LANES>::new();
    let mut texts = SmallVec::<_, LANES>::new();
    for start in (0..ids.len()).step_by(SORTED_COUNT) {
        for position in start..ids.len().min(start + SORTED_COUNT) {
            match letters(position) {
                Some((text, len @ 1..)) => {
                    // A fixed number of lines, since a branch on the length would be mispredicted.
                    [0, 64, len].into_iter().for_each(|offset| prefetch_index(text, offset));
                    pending.push((((len - 1) / 64) as u32, position as u32));
                }
                _ => evaluate_singly(position, &mut batch),
            }
        }
        pending.sort_unstable_by_key(|&(tiles_across, _)| tiles_across);
        let mut untried = pending.drain(..).map(|(_, position)| (position as usize, None));
        // Each with the band that was too narrow for it, and the column where that closed.
        let mut failed = ScratchVec::<(usize, Option<(Band, usize)>)>::new();
        let mut retried_count = 0;
        loop {
            while group.len() < LANES
                && let Some((position, previous_attempt)) = untried.next().or_else(|| {
                    failed[..].get(retried_count).copied().inspect(|_| retried_count += 1)
                })
                && let Some((text, other)) = letters(position)
            {
                let max_edits = C::compute_max_edits(batch.cutoff(), [len, other]);
                let band = match previous_attempt {
                    None => Band::first(len, other, max_edits),
                    Some((band, reached)) => band.wider(reached, max_edits),
                };
                if let Some(band) = band {
                    group.push((position, max_edits));
                    texts.push((text, band));
                }
            }
            if group.len() < MIN_BATCH_SIZE {
                group.drain(..).for_each(|(position, _)| evaluate_singly(position, &mut batch));
                texts.clear();
                break;
            }
            let tiles = tiles.get_or_insert_with(|| Tiles::new(query));
            let outcomes = tiles.within(C::SUBSTITUTES, &mut texts);
            for (((position, max_edits), (_, band)), outcome) in
                group.drain(..).zip(texts.drain(..)).zip(outcomes)
            {
                match outcome {
                    Ok(edits) => batch.report(position, C::score(edits, [len, band.columns])),
                    Err(offset) if band.limit < max_edits => {
                        failed.push((position, Some((band, offset))))
                    }
                    Err(_) => {}
                }
            }
        }
    }
}
