//! Dirty data: duplicates, sentinel values, heavy tails, shared affixes and skewed bits.

use rand::RngExt;

use super::Suite;
use super::agreement::refs;
use crate::algorithm::{Algorithm, Rng};
use crate::prelude::*;

/// Generators of dirty data, for tests and benchmarks. Each gives the same items for the same state of `rng`.
pub struct DirtyData<'a>(pub &'a mut Rng);

impl DirtyData<'_> {
    /// Approximately normal, by the central limit theorem.
    fn sample_normal(&mut self) -> f32 {
        (0..12).map(|_| self.0.random::<f32>()).sum::<f32>() - 6.0
    }

    fn sample_rows(&mut self, row_count: usize, dimension: usize) -> Vec<Vec<f32>> {
        (0..row_count).map(|_| (0..dimension).map(|_| self.sample_normal()).collect()).collect()
    }

    /// Points of 32 coordinates in a linear subspace.
    fn sample_subspace(&mut self, count: usize, latent_dimension: usize) -> Vec<Vec<f32>> {
        let loadings = self.sample_rows(32, latent_dimension);
        let embed = |latent: Vec<f32>| {
            loadings.iter().map(|row| row.iter().zip(&latent).map(|(a, b)| a * b).sum()).collect()
        };
        self.sample_rows(count, latent_dimension).into_iter().map(embed).collect()
    }

    /// Points on 3 latent dimensions, every second of which is the same.
    pub fn create_half_identical(&mut self, count: usize) -> Vec<Vec<f32>> {
        let points = self.sample_subspace(count, 3);
        (0..count).map(|id| points[if id % 2 == 0 { 0 } else { id }].clone()).collect()
    }

    /// Points on 4 latent dimensions, with -99999 in 1% of the values.
    pub fn create_with_sentinels(&mut self, count: usize) -> Vec<Vec<f32>> {
        let mut points = self.sample_subspace(count, 4);
        for value in points.iter_mut().flatten() {
            if self.0.random_ratio(1, 100) {
                *value = -99_999.0;
            }
        }
        points
    }

    /// Points of 16 coordinates, each `exp(3 * normal)`.
    pub fn create_heavy_tailed(&mut self, count: usize) -> Vec<Vec<f32>> {
        let mut points = self.sample_rows(count, 16);
        points.iter_mut().flatten().for_each(|value| *value = libm::expf(3.0 * *value));
        points
    }

    /// Strings of the form `SKU-2024-NNNNNN`.
    pub fn create_product_codes(&mut self, count: usize) -> Vec<String> {
        (0..count).map(|_| format!("SKU-2024-{:06}", self.0.random_range(0..1_000_000))).collect()
    }

    /// Words of 4 to 11 random letters between a prefix and a suffix.
    pub fn create_affixed_words(
        &mut self,
        count: usize,
        prefix: &str,
        suffix: &str,
    ) -> Vec<String> {
        let mut create_word = || {
            let length = self.0.random_range(4..12);
            String::from_iter((0..length).map(|_| self.0.random_range('a'..='z')))
        };
        (0..count).map(|_| format!("{prefix}{}{suffix}", create_word())).collect()
    }

    /// Strings of 128 bits, 3% of which are set.
    pub fn create_sparse_bits(&mut self, count: usize) -> Vec<Vec<u8>> {
        let mut create_byte =
            || (0..8).fold(0, |byte, _| byte << 1 | u8::from(self.0.random_ratio(3, 100)));
        (0..count).map(|_| (0..16).map(|_| create_byte()).collect()).collect()
    }
}

impl<B: Builder<Structure: Algorithm>> Suite<B> {
    /// The answers on each kind of [`DirtyData`]. The first queries are not among the items.
    pub fn dirty_data(&self) {
        const HELD_OUT_COUNT: usize = 4;
        const QUERY_COUNT: usize = 6;
        let count = self.at_most(700).max(QUERY_COUNT);
        let mut data = DirtyData(&mut self.rng(80));
        for points in [data.create_half_identical(count), data.create_with_sentinels(count)] {
            let points = refs::<[f32]>(&points);
            self.agrees(Euclidean, &points[HELD_OUT_COUNT..], &points[..QUERY_COUNT]);
        }
        let points = data.create_heavy_tailed(count);
        let points = refs::<[f32]>(&points);
        self.agrees(Euclidean, &points[HELD_OUT_COUNT..], &points[..QUERY_COUNT]);
        self.serves_or_refuses(InnerProduct, &points, -1e6);

        let codes = data.create_product_codes(count);
        let codes = refs::<str>(&codes);
        self.agrees(Damerau, &codes[HELD_OUT_COUNT..], &codes[..QUERY_COUNT]);
        self.agrees(Hamming, &codes[HELD_OUT_COUNT..], &codes[..QUERY_COUNT]);
        let mut urls = data.create_affixed_words(count, "https://example.org/", ".é");
        // An edit inside the shared prefix shifts every piece.
        urls[0] = urls[HELD_OUT_COUNT].replacen("tt", "t", 1);
        let urls = refs::<str>(&urls);
        self.agrees(Levenshtein, &urls[HELD_OUT_COUNT..], &urls[..QUERY_COUNT]);

        let bits = data.create_sparse_bits(count);
        let bits: Vec<&Bits> = bits.iter().map(Bits::new).collect();
        self.agrees(Hamming, &bits[HELD_OUT_COUNT..], &bits[..QUERY_COUNT]);
    }
}
