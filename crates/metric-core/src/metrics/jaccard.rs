use super::kernel::unbounded;
use super::{counts, popcount};
use crate::error::{ItemError, Result};
use crate::items::{Bits, Store, TokenSet};
use crate::metric::{
    Block, CandidateBatch, Ids, Law, Metric, Prepared, Profile, View, similarity_to_distance,
};
use crate::scratch::ScratchVec;
use crate::simd::{prefetch, vectorized};

/// The share of two sets' union that is not in both: of [`TokenSet`]s, or of the set bits of
/// [`Bits`] strings (the Tanimoto distance). Two empty sets are at 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Jaccard;

impl Jaccard {
    /// The radius that admits a similarity of at least `similarity`, rounded outward.
    pub fn radius(similarity: f64) -> Result<f64> {
        Ok(similarity_to_distance(similarity)? + f64::EPSILON)
    }

    /// The similarity at this distance.
    pub fn similarity(distance: f64) -> f64 {
        1.0 - distance
    }
}

fn profile(cost: f64) -> Profile {
    Profile::of::<f64>().cost(cost).tolerance(f64::EPSILON, 0.0).law(Law::Jaccard).built_in()
}

/// One division of exact counts, so that 3 of 10 equals the literal `0.3` and lies within that
/// radius.
#[inline(always)]
fn distance(shared: usize, sizes: usize) -> f64 {
    (sizes - 2 * shared) as f64 / (sizes - shared).max(1) as f64
}

impl Metric<Bits> for Jaccard {
    type Distance = f64;
    const IS_BUILT_IN: bool = true;

    fn distance(&self, a: &Bits, b: &Bits) -> f64 {
        unbounded(self.prepare(a), b)
    }

    fn name(&self) -> &str {
        "jaccard"
    }

    fn profile(&self, typical: &Bits) -> Profile {
        profile(2.0 + 0.05 * size_of_val(typical) as f64).prefers_batches()
    }

    #[inline]
    fn view<'a>(&'a self, item: &'a Bits) -> View<'a> {
        View::Bits(item.as_bytes())
    }

    fn check(&self, item: &Bits, first: &Bits) -> Result<(), ItemError> {
        popcount::check_length(item.as_bytes(), first.as_bytes())
    }

    fn prepare<'a>(&'a self, query: &'a Bits) -> impl Prepared<Bits, f64> {
        Fingerprint(query.as_bytes())
    }
}

struct Fingerprint<'a>(&'a [u8]);

impl Prepared<Bits, f64> for Fingerprint<'_> {
    fn distance_with_cutoff(&mut self, item: &Bits, _: f64) -> Option<f64> {
        vectorized!(_ => {
            let shared = popcount::count(self.0, item.as_bytes(), |a, b| a & b) as usize;
            let union = popcount::count(self.0, item.as_bytes(), |a, b| a | b) as usize;
            Some(distance(shared, shared + union))
        })
    }

    /// The union has at least the query's bits, so the distance is at least the share of those that
    /// an item lacks. That one count rules out most items.
    fn distance_batch(&mut self, mut run: CandidateBatch<'_, Bits, f64>) {
        let (query, items, ids) = (self.0, run.items(), run.ids());
        vectorized!(simd => {
            let own = popcount::count(query, query, |a, _| a);
            let most_missing = |cutoff: f64| own - ((1.0 - cutoff) * f64::from(own)) as u32;
            popcount::differences::<true, _>(
                simd,
                query,
                (items.as_flat(), ids),
                most_missing(run.cutoff()),
                #[inline(always)]
                |position, missing| {
                    let item = items.get(ids.at(position) as usize).as_bytes();
                    let sizes = own as usize + popcount::count(item, item, |a, _| a) as usize;
                    let distance = distance((own - missing) as usize, sizes);
                    if distance <= run.cutoff() {
                        run.report(position, distance);
                    }
                    most_missing(run.cutoff())
                },
            );
        });
    }
}

impl Metric<TokenSet> for Jaccard {
    type Distance = f64;
    const IS_BUILT_IN: bool = true;

    fn distance(&self, a: &TokenSet, b: &TokenSet) -> f64 {
        let (a, b) = (a.hashes(), b.hashes());
        distance(count_shared(a, b), a.len() + b.len())
    }

    fn name(&self) -> &str {
        "jaccard"
    }

    fn profile(&self, typical: &TokenSet) -> Profile {
        profile(10.0 + typical.hashes().len() as f64).summary(counts::CELLS)
    }

    fn summarize(&self, item: &TokenSet, summary: &mut [u8]) {
        if let View::Tokens(tokens) = self.view(item) {
            counts::summarize(tokens.iter().copied(), summary);
        }
    }

    fn bounds(&self, query: &[u8], block: Block<'_>, bounds: &mut [f32; Block::LANES]) {
        counts::bounds(query, block, bounds, |shared, own, other, _| {
            1.0 - shared / (own + other - shared)
        });
    }

    fn check(&self, item: &TokenSet, first: &TokenSet) -> Result<(), ItemError> {
        item.check_against(first)
    }

    #[inline]
    fn view<'a>(&'a self, item: &'a TokenSet) -> View<'a> {
        View::Tokens(item.hashes())
    }

    fn is_untyped(&self, item: &TokenSet) -> bool {
        !item.has_known_encoding()
    }

    fn prepare<'a>(&'a self, query: &'a TokenSet) -> impl Prepared<TokenSet, f64> {
        Tokens::new(query.hashes())
    }
}

struct Tokens<'a> {
    query: &'a [u64],
    /// A filter of the query's hashes, with false positives. Its look-ups are independent of each
    /// other, so they are quicker than a merge, where each step waits for the last.
    slots: ScratchVec<bool>,
}

impl<'a> Tokens<'a> {
    fn new(query: &'a [u64]) -> Self {
        let mut slots = ScratchVec::from_elem(false, (32 * query.len()).next_power_of_two());
        let mask = slots.len() - 1;
        query.iter().for_each(|&hash| slots[hash as usize & mask] = true);
        Self { query, slots }
    }

    #[inline(always)]
    fn count_absent(&self, hashes: &[u64]) -> usize {
        let mask = self.slots.len() - 1;
        hashes.iter().map(|&hash| usize::from(!self.slots[hash as usize & mask])).sum()
    }
}

impl Prepared<TokenSet, f64> for Tokens<'_> {
    #[inline(always)]
    fn distance_with_cutoff(&mut self, item: &TokenSet, cutoff: f64) -> Option<f64> {
        let item = item.hashes();
        let sizes = self.query.len() + item.len();
        let similarity = (1.0 - cutoff).max(0.0);
        // The fewest shared tokens that can make a hit, rounded down.
        let needed = (similarity / (1.0 + similarity) * sizes as f64) as usize;
        if needed > self.query.len().min(item.len()) {
            return None;
        }
        let (groups, rest) = item.as_chunks::<8>();
        let mut at_most = item.len();
        for group in groups {
            at_most -= self.count_absent(group);
            if at_most < needed {
                return None;
            }
        }
        at_most = self.query.len().min(at_most - self.count_absent(rest));
        let shared = || if at_most == 0 { 0 } else { count_shared(self.query, item) };
        (distance(at_most, sizes) <= cutoff).then(|| distance(shared(), sizes))
    }

    /// Each set has its own allocation, so its hashes are prefetched a few items ahead.
    fn distance_batch(&mut self, mut run: CandidateBatch<'_, TokenSet, f64>) {
        const AHEAD: usize = 8;
        let (items, ids) = (run.items(), run.ids());
        let item = |position: usize| &items[ids.at(position) as usize];
        for position in 0..ids.len() + AHEAD {
            if let Ids::List(list) = ids
                && let Some(&id) = list.get(position + AHEAD)
            {
                items.prefetch(id as usize);
            }
            if position < ids.len() {
                // A scan rejects most sets after a few hashes. Listed candidates are likely to be
                // read to the end.
                let hashes = item(position).hashes();
                let is_scan = matches!(ids, Ids::Range(..));
                prefetch(if is_scan { &hashes[..hashes.len().min(24)] } else { hashes });
            }
            if let Some(position) = position.checked_sub(AHEAD)
                && let Some(distance) = self.distance_with_cutoff(item(position), run.cutoff())
            {
                run.report(position, distance);
            }
        }
    }
}

#[inline]
fn count_shared(a: &[u64], b: &[u64]) -> usize {
    let (mut i, mut j, mut shared) = (0, 0, 0);
    while let (Some(x), Some(y)) = (a.get(i), b.get(j)) {
        shared += usize::from(x == y);
        i += usize::from(x <= y);
        j += usize::from(y <= x);
    }
    shared
}
