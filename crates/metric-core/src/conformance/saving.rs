//! A saved index loads whole, or not at all.

use std::hint::black_box;

use rand::RngExt;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Suite;
use super::agreement::{oracle, plain, refs};
use crate::algorithm::{Algorithm, TypedAlgorithm};
use crate::index::saved::read_structure;
use crate::items::{Item, Push};
use crate::prelude::*;
use crate::{Distance, Error, Indexed};

impl<B> Suite<B>
where
    B: Builder<Structure: Serialize + DeserializeOwned> + Serialize + DeserializeOwned,
{
    /// Saving, of points in the plane.
    pub fn saved_points(&self)
    where
        B::Structure: TypedAlgorithm<[f64], Counted<Euclidean>>,
    {
        self.saves(Euclidean, &refs::<[f64]>(&self.lattice(self.at_most(1500))));
    }

    /// Saving, of hashes.
    pub fn saved_hashes(&self)
    where
        B::Structure: TypedAlgorithm<u64, Counted<Hamming>>,
    {
        self.saves(Hamming, &refs(&self.hashes(self.at_most(1500))));
    }

    /// A closure that has changed for one item in 500 gets no stale structure.
    pub fn saved_closures(&self)
    where
        B::Structure: Algorithm,
    {
        let weighted = |weight: f64| {
            metric_fn(move |a: &[f64; 2], b: &[f64; 2]| {
                (a[0] - b[0]).abs() + weight * (a[1] - b[1]).abs()
            })
        };
        let items = (0..500).map(|at| [f64::from(at), f64::from(at == 77)]);
        let Some(index) = self.build(Space::new(items, weighted(900.0)).unwrap(), 0) else {
            return;
        };
        let mut file = Vec::new();
        index.save(&mut file).unwrap();
        let load = |weight| Indexed::<[f64; 2], _, B::Structure>::load(&file[..], weighted(weight));
        assert!(!load(900.0).unwrap().was_rebuilt());

        let (loaded, query) = (load(0.5).unwrap(), [77.0, 0.0]);
        let all = oracle(&weighted(0.5), loaded.space().iter().enumerate(), &query);
        assert!(loaded.was_rebuilt());
        assert_eq!(plain(&loaded.nearest(&query, 3).unwrap()), all[..3]);
    }

    /// Changes the bytes of a structure at random. One that still passes its check may answer
    /// wrongly, but must not panic or hang. `FUZZ_ROUNDS` sets how many are tried.
    fn forge<T, M>(&self, index: &Indexed<T, M, B::Structure>, queries: &[&T])
    where
        T: Item + ?Sized,
        M: Metric<T>,
        B::Structure: TypedAlgorithm<T, M>,
    {
        let (bytes, rng) = (postcard::to_vec(&index.structure).unwrap(), &mut self.rng(50));
        let rounds = std::env::var("FUZZ_ROUNDS").map_or(300, |it| it.parse().expect("a number"));
        for _ in 0..rounds.min(rounds * 50_000 / bytes.len()) {
            let (mut forged, space) = (bytes.clone(), index.space().clone());
            // Sizes and settings lie near the ends, and would be hit too seldom.
            let reach = if rng.random() { bytes.len().min(200) } else { bytes.len() };
            let depth = rng.random_range(..reach);
            let at = if rng.random() { depth } else { bytes.len() - 1 - depth };
            forged[at] = [0, 0x7f, forged[at] ^ 1, rng.random()][rng.random_range(..4_usize)];
            let Some(structure) = read_structure(&forged, space.len(), space.profile()) else {
                continue;
            };
            let forged = Indexed { space, structure, settings: index.settings.clone(), ..*index };
            for query in queries {
                for request in [Request::nearest(3), Request::within(Distance::UNBOUNDED)] {
                    let _ = black_box((forged.search(query, &request), forged.bytes()));
                }
            }
        }
    }

    /// Checks that an index of `items` loads as it was saved, with no build, and that a damaged
    /// file is refused.
    pub fn saves<T, M>(&self, metric: M, items: &[&T])
    where
        T: Item<Store: Push<T> + Serialize + DeserializeOwned> + ?Sized,
        M: Metric<T> + Clone,
        B::Structure: TypedAlgorithm<T, Counted<M>>,
    {
        let counted = || Counted::new(metric.clone());
        let load = |file: &mut &[u8]| Indexed::<T, _, B::Structure>::load(file, counted());
        let answers = |index: &dyn MetricIndex<Item = T, Distance = M::Distance>| {
            index.search_batch(&items[..items.len().min(30)], &Request::nearest(5)).unwrap()
        };
        for count in [0, items.len().min(3), items.len()] {
            let space = Space::copied(items[..count].iter().copied(), counted()).unwrap();
            if !(self.serves)(&space.metric().profile(items[0])) {
                return;
            }
            let Some(index) = self.build(space, 7) else { return };
            let mut file = Vec::new();
            index.save(&mut file).unwrap();

            let mut stream = &[&file[..], b"rest"].concat()[..];
            let loaded = load(&mut stream).unwrap();
            assert_eq!(stream, b"rest", "loading reads more than its own bytes");
            assert!(!loaded.was_rebuilt(), "the saved structure is not used");
            assert_eq!(answers(&loaded), answers(&index));

            for at in (0..file.len()).step_by(file.len().div_ceil(200)) {
                let mut flipped = file.clone();
                flipped[at] ^= 1 << (at % 8);
                for mut damaged in [&file[..at], &flipped] {
                    assert!(matches!(load(&mut damaged), Err(Error::File(_))), "at byte {at}");
                }
            }

            self.forge(&index, &items[..count.min(3)]);

            // The same updates give the same answers only if the settings were saved too.
            let (mut index, mut loaded) = (Updatable::new(index), Updatable::new(loaded));
            for index in [&mut index, &mut loaded] {
                index.extend::<T>(items.iter().copied().take(200)).unwrap();
                index.insert(items[0]).unwrap();
            }
            assert_eq!(answers(&loaded), answers(&index));

            assert!(index.remove(1));
            file.clear();
            index.save(&mut file).unwrap();
            let loaded =
                Updatable::<Indexed<T, _, B::Structure>>::load(&file[..], counted()).unwrap();
            assert!(loaded.ids().eq(index.ids()));
            let mut both = answers(&loaded).into_iter().zip(answers(&index));
            assert!(!index.is_exact() || both.all(|(a, b)| a.neighbors == b.neighbors));
        }
    }
}
