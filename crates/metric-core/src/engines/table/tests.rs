//! The jobs of a tiled table, against the scan.

use rand::RngExt;

use super::Table;
use super::plan::Plan;
use super::projection::Projection;
use crate::JobContext;
use crate::algorithm::{
    Algorithm, Build, Flow, Indexed, KnnGraph, PlainBuilder, QueryBatch, Result, Search, SelfJoin,
    Structure,
};
use crate::engines::codes::Pca;
use crate::prelude::*;
use crate::simd::testing::{at_each_level, seeded};

/// A table of tiles whose single queries read every block, so that every job sweeps the tiles.
struct TiledTable(Table);

impl Structure for TiledTable {
    type Builder = PlainBuilder<Self>;
    const NAME: &'static str = "tiled";

    fn bytes(&self) -> usize {
        0
    }

    fn preferred_batch_size(&self) -> usize {
        self.0.preferred_batch_size()
    }
}

impl Algorithm for TiledTable {
    fn build(_: &Self::Builder, build: &Build<'_>) -> Result<Self> {
        let mut points =
            vec![vec![0.0; build.profile().coordinates.unwrap().dimension]; build.len()];
        build.ids().zip(&mut points).for_each(|(id, point)| build.coordinates(id, point));
        let projection = Projection::fit_narrow(Pca::fit(build, &points, 150)?, &[&points]);
        let (codes, mut errors) = projection.encode_all(build)?;
        // These become outliers.
        errors[3..5].fill(f64::INFINITY);
        let plan = Plan { item_count: build.len(), max_radius: f64::INFINITY };
        Table::assemble(build, projection, plan, &codes, &errors, false).map(Self)
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        let mut scanner = self.0.create_scanner(search)?;
        (0..self.0.blocks.len()).try_for_each(|block| scanner.visit_block(block))?;
        scanner.finish()
    }

    fn search_batch(&self, batch: &mut QueryBatch<'_, '_>) {
        self.0.search_batch(batch, |search| self.search(search));
    }

    fn join_self(&self, join: &mut SelfJoin<'_>) -> Result<bool> {
        self.0.join_self(join, &|search| self.search(search))
    }

    fn build_knn_graph(&self, graph: &mut KnnGraph<'_>) -> Result<bool> {
        self.0.build_knn_graph(graph, &|search| self.search(search))
    }
}

#[test]
fn tiled_jobs_match_the_scan_at_each_simd_level() {
    let rng = &mut seeded(3);
    for (item_count, dimension) in [(1153, 200), (960, 21), (33, 40)] {
        let mut create_point = |_| {
            (0..dimension).map(|axis| rng.random_range(0..40 / (1 + axis as u8 / 20))).collect()
        };
        let mut points: Vec<Vec<u8>> = (0..item_count + 100).map(&mut create_point).collect();
        let duplicate = points[0].clone();
        points[9..20].fill(duplicate);
        points[300 % item_count] = vec![255; dimension];
        let space = Space::vectors(&points[..item_count], Euclidean).unwrap();
        let scan = Scan::new(space.clone()).unwrap();
        let index = Indexed::<_, _, TiledTable>::new(space).unwrap();
        let queries: Vec<_> = points.iter().rev().take(121).map(|point| &point[..]).collect();
        let radius = scan.nearest(&points[1], 5).unwrap()[4].distance;
        let context = JobContext::new(|| false).single_threaded();

        for request in [
            Request::nearest(7),
            Request::within(radius),
            Request::nearest(3).filter(|id| id % 9 != 0),
        ] {
            let answers = at_each_level(|| {
                context.clone().run(|| index.search_batch(&queries, &request).unwrap())
            });
            assert_eq!(answers.len(), queries.len());
            for (answer, query) in answers.iter().zip(&queries) {
                assert_eq!(answer.neighbors, scan.search(query, &request).unwrap().neighbors);
            }
            // The seed blocks are bounded twice, which shows that the batch used the tiles.
            assert!(request.k != 7 || answers[5].stats.bounds > item_count as u64);
        }

        let pairs = at_each_level(|| {
            context.clone().run(|| index.find_pairs_by_hook(radius.into()).unwrap())
        });
        let expected = scan.pairs(radius).map(|pair| pair.unwrap().widen());
        assert!(pairs.unwrap().concat().into_iter().eq(expected));
        let graph =
            at_each_level(|| context.clone().run(|| index.find_graph_by_hook(6).unwrap())).unwrap();
        let expected = scan.neighbor_graph_flat(6).unwrap();
        assert_eq!((graph.ids, graph.distances), (expected.ids, expected.distances));
    }
}
