//! The nodes that a walk has scored, nearest first, and the rule that stops it.

use metric_core::algorithm::{Id, ScratchVec};

use crate::layers::DEGREE;

/// From the high bits down: a score truncated to about six digits, the node, and one bit for whether
/// it has been expanded. So keys order by score, and then by node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key(u64);

impl Key {
    pub(crate) const MAX: Self = Self(u64::MAX);
    const SCORE_MASK: u64 = u64::MAX << 33;

    #[inline]
    pub(crate) fn new(score: f64, node: Id) -> Self {
        // Adding zero turns -0.0, whose sign bit would sort it last, into 0.0.
        Self((score + 0.0).to_bits() & Self::SCORE_MASK | u64::from(node) << 1)
    }

    #[inline]
    pub(crate) fn score(self) -> f64 {
        f64::from_bits(self.0 & Self::SCORE_MASK)
    }

    #[inline]
    pub(crate) fn node(self) -> Id {
        (self.0 >> 1) as Id
    }

    /// The key of `factor` times this score, or this key if that is greater.
    #[inline]
    pub(crate) fn scale(self, factor: f64) -> Self {
        self.max(Self::new(self.score() * factor, 0))
    }

    #[inline]
    fn is_expanded(self) -> bool {
        self.0 & 1 == 1
    }
}

/// The minimum ratio of the best score to the second best, in the mean that the stopping rule uses.
const MIN_FIRST_SCORE_RATIO: f64 = 0.9;

/// A walk expands the `width` best nodes, and every node whose score is within `expansion_factor` times
/// the mean score of the `depth` best.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct StoppingRule {
    pub(crate) width: usize,
    pub(crate) depth: usize,
    pub(crate) expansion_factor: f64,
    /// Nodes within this factor of the `depth`-th best score stay in order, as candidates for re-ranking.
    pub(crate) rerank_factor: f64,
}

impl StoppingRule {
    /// The classic beam search.
    pub(crate) fn from_width(width: usize) -> Self {
        Self { width, depth: width, expansion_factor: 0.0, rerank_factor: 1.0 }
    }

    /// The greatest key to expand, given the best keys and the sum of the first `depth` scores.
    #[inline]
    pub(crate) fn compute_limit(&self, best: &[Key], score_sum: f64) -> Key {
        if best.len() < self.width.max(self.depth) {
            return Key::MAX;
        }
        // A near-duplicate of the query says nothing about how far the other hits are, and would end the
        // walk early by lowering the mean. So the best score counts as nearly the second best.
        let correction = match best[..self.depth] {
            [first, second, ..] => {
                (MIN_FIRST_SCORE_RATIO * second.score() - first.score()).max(0.0)
            }
            _ => 0.0,
        };
        let mean_score = (score_sum + correction).max(0.0) / self.depth as f64;
        best[self.width - 1].max(Key::new(mean_score * self.expansion_factor, 0))
    }
}

pub(crate) struct Beam {
    rule: StoppingRule,
    /// Ascending. Every node before `first_unexpanded` has been expanded.
    best: ScratchVec<Key>,
    first_unexpanded: usize,
    /// The sum of the first `rule.depth` scores.
    score_sum: f64,
    /// The other scored nodes, in no order. They are kept in case the rule is widened.
    overflow: ScratchVec<Key>,
    /// The greatest key that may be expanded.
    limit: Key,
    /// The greatest key that belongs in `best`, to be expanded or re-ranked.
    threshold: Key,
}

impl Beam {
    pub(crate) fn new() -> Self {
        Self {
            rule: StoppingRule::from_width(1),
            best: ScratchVec::new(),
            first_unexpanded: 0,
            score_sum: 0.0,
            overflow: ScratchVec::new(),
            limit: Key::MAX,
            threshold: Key::MAX,
        }
    }

    /// Up to `count` of the best nodes, in order. Past the rule's limits, a better node may be missing.
    pub(crate) fn get_best(&self, count: usize) -> &[Key] {
        &self.best[..count.min(self.best.len())]
    }

    /// Changes the rule, and takes back the overflow nodes that the new one needs.
    pub(crate) fn set_rule(&mut self, rule: StoppingRule) {
        if rule == self.rule {
            return;
        }
        self.rule = rule;
        self.score_sum = self.get_best(rule.depth).iter().map(|key| key.score()).sum();
        self.update_limits();
        // The latest nodes tend to be the nearest, so taking them first lowers the threshold soonest.
        for index in (0..self.overflow.len()).rev() {
            if self.overflow[index] <= self.threshold {
                let key = self.overflow.swap_remove(index);
                self.insert(key);
                self.update_limits();
            }
        }
    }

    /// Takes new nodes, and calls `on_accept` with each that joins the best.
    #[inline]
    pub(crate) fn push_nodes(
        &mut self,
        nodes: &[Id],
        scores: &[f64; DEGREE],
        on_accept: impl Fn(Id),
    ) {
        // No branch, since few are accepted and they cannot be predicted.
        let mut accepted = [Key::MAX; DEGREE];
        let mut rejected = [Key::MAX; DEGREE];
        let mut accepted_count = 0;
        for (index, (&node, &score)) in nodes.iter().zip(scores).enumerate() {
            let key = Key::new(score, node);
            accepted[accepted_count % DEGREE] = key;
            rejected[(index - accepted_count) % DEGREE] = key;
            accepted_count += usize::from(key <= self.threshold);
        }
        let overflow_length = self.overflow.len() + nodes.len() - accepted_count;
        self.overflow.extend_from_slice(&rejected);
        self.overflow.truncate(overflow_length);
        for &key in &accepted[..accepted_count] {
            on_accept(key.node());
            self.insert(key);
        }
        if accepted_count > 0 {
            self.update_limits();
        }
    }

    #[inline]
    fn insert(&mut self, key: Key) {
        let index = self.best.partition_point(|&other| other < key);
        self.best.insert(index, key);
        self.first_unexpanded = self.first_unexpanded.min(index);
        if index < self.rule.depth {
            let displaced_score = self.best.get(self.rule.depth).map_or(0.0, |key| key.score());
            self.score_sum += key.score() - displaced_score;
        }
    }

    #[inline]
    fn update_limits(&mut self) {
        self.limit = self.rule.compute_limit(&self.best, self.score_sum);
        let deepest = self.best.get(self.rule.depth - 1);
        self.threshold =
            self.limit.max(deepest.map_or(Key::MAX, |key| key.scale(self.rule.rerank_factor)));
    }

    /// The best node that is not yet expanded, unless the rule says to stop.
    #[inline]
    pub(crate) fn peek(&mut self) -> Option<Key> {
        while self.best.get(self.first_unexpanded)?.is_expanded() {
            self.first_unexpanded += 1;
        }
        Some(self.best[self.first_unexpanded]).filter(|&key| key <= self.limit)
    }

    /// Like `peek`, and marks it as expanded.
    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Key> {
        let key = self.peek()?;
        self.best[self.first_unexpanded].0 |= 1;
        while let Some(worst) = self.best.pop_if(|worst| worst.0 & !1 > self.threshold.0) {
            self.overflow.push(worst);
        }
        Some(key)
    }
}

#[cfg(test)]
#[test]
fn near_duplicate_does_not_lower_the_expansion_limit() {
    let rule = StoppingRule { width: 7, depth: 10, expansion_factor: 1.1, rerank_factor: 1.0 };
    let compute_limit = |first_score: f64| {
        let get_score = |node| if node == 0 { first_score } else { 100.0 };
        let best: Vec<Key> = (0..10).map(|node| Key::new(get_score(node), node)).collect();
        rule.compute_limit(&best, first_score + 900.0).score()
    };
    assert_eq!(compute_limit(0.0), compute_limit(90.0));
    assert!(compute_limit(0.0) > 108.0);
}
