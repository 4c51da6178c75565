//! Large inputs that make a careless build quadratic, or its recursion deep.

use super::Suite;
use super::agreement::plain;
use crate::Indexed;
use crate::algorithm::Algorithm;
use crate::items::Item;
use crate::prelude::*;

impl<B: Builder> Suite<B> {
    pub(super) fn at_most(&self, items: usize) -> usize {
        self.quadratic_limit.map_or(items, |limit| limit.min(items))
    }
}

impl<B: Builder<Structure: Algorithm>> Suite<B> {
    /// Builds with near-linear work and checks the index, all on a small stack.
    fn check_large<T: Item + ?Sized, M: Metric<T>>(
        &self,
        space: Space<T, M>,
        check: impl FnOnce(Indexed<T, M, B::Structure>) + Send,
    ) {
        let work = || {
            let Some(index) = self.build(space, 0) else { return };
            let per_item = index.build_stats().calls / index.len() as u64;
            assert!(
                self.quadratic_limit.is_some() || per_item <= 400,
                "{per_item} calls for each item"
            );
            check(index);
        };
        std::thread::scope(|scope| {
            let thread =
                std::thread::Builder::new().stack_size(256 << 10).spawn_scoped(scope, work);
            thread
                .expect("a thread starts")
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        });
    }

    /// Many copies of one item, and then another.
    pub fn equal_items(&self) {
        let n = self.at_most(200_000);
        let words = std::iter::repeat_n("x", n).chain(["y"]);
        self.check_large(Space::strings(words, Levenshtein).unwrap(), |index| {
            assert_eq!(plain(&index.nearest("y", 1).unwrap()), [(n, 0.0)]);
            assert_eq!(plain(&index.nearest("x", 2).unwrap()), [(0, 0.0), (1, 0.0)]);
        });
        let points = std::iter::repeat_n([1.0, 1.0], n).chain([[1.0, 2.0]]);
        self.check_large(Space::vectors(points, Euclidean).unwrap(), |index| {
            let hits = plain(&index.nearest(&[1.0, 2.0], 2).unwrap());
            assert!(hits == [(n, 0.0), (0, 1.0)] || !index.is_exact() && hits == [(n, 0.0)]);
        });
    }

    /// Items that are all at distance 1 from each other.
    pub fn equidistant_items(&self) {
        let letters: Vec<String> = ('一'..).take(self.at_most(20_000)).map(String::from).collect();
        self.check_large(Space::strings(&letters, Levenshtein).unwrap(), |index| {
            assert_eq!(
                plain(&index.nearest(&letters[7], 3).unwrap()),
                [(7, 0.0), (0, 1.0), (1, 1.0)]
            );
        });
    }

    /// Points that share a coordinate, many of them both.
    pub fn shared_coordinate(&self) {
        let points = (0..1000).map(|y| [7.0, f64::from(y)]).chain([[7.0, 0.0]; 1000]);
        self.check_large(Space::vectors(points, Euclidean).unwrap(), |index| {
            assert_eq!(index.within(&[7.0, 0.0], 0.0).unwrap().len(), 1001);
        });
    }

    /// Points along a line, in order.
    pub fn sorted_input(&self) {
        let points = (0..self.at_most(1_000_000)).map(|x| [x as f64, 0.0]);
        self.check_large(Space::vectors(points, Euclidean).unwrap(), |index| {
            assert_eq!(
                plain(&index.nearest(&[500.25, 0.0], 2).unwrap()),
                [(500, 0.25), (501, 0.75)]
            );
        });
    }
}
