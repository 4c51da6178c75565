//! The shared suite, records, and a score with a bound.

use list_refine::{Error, Refine, prelude::*};
use metric_core::algorithm::Rng;
use metric_core::conformance_tests;
use rand::{RngExt, SeedableRng};

conformance_tests!(default: Refine::builder(), serves: |profile| profile.summary > 0);

#[derive(Clone)]
struct Row {
    name: String,
    street: String,
    tags: TokenSet,
    position: Vec<f32>,
}

/// Every third row is a copy of an earlier one, without the last character of its name.
fn generate_rows() -> Vec<Row> {
    let rng = &mut Rng::seed_from_u64(1);
    let mut rows = Vec::<Row>::new();
    for index in 0..3000 {
        let mut generate_word =
            |length| String::from_iter((0..length).map(|_| rng.random_range('a'..='z')));
        let name = generate_word(4 + index % 9);
        let street = generate_word(index % 20);
        let tags = TokenSet::new([generate_word(1), generate_word(1)]);
        let mut row = Row { name, street, tags, position: vec![rng.random(), rng.random()] };
        if index % 3 == 2 {
            row = rows[index / 2].clone();
            row.name.pop();
        }
        rows.push(row);
    }
    rows
}

fn assert_matches_scan(metric: Record<Row>, radius: f64) {
    let space = Space::new(generate_rows(), metric).unwrap();
    let index = Refine::new(space.clone()).unwrap();
    let scan = Scan::new(space.clone()).unwrap();
    for query in space.iter().step_by(41) {
        assert_eq!(index.nearest(query, 5).unwrap(), scan.nearest(query, 5).unwrap());
        let answer = index.search(query, &Request::within(radius)).unwrap();
        let expected_ids =
            (0..space.len()).filter(|&id| space.metric().distance(query, &space[id]) <= radius);
        assert_eq!(answer.neighbors, scan.within(query, radius).unwrap());
        assert!(
            answer.neighbors.len() == expected_ids.count() && answer.stats.calls < 150,
            "{:?}",
            answer.stats
        );
    }
}

#[test]
fn records_prune_by_the_bounds_of_their_fields() -> Result<(), Error> {
    let add_other_fields = |metric: Record<Row>| {
        metric.field(|row| &row.tags, Jaccard, 1.0)?.field(|row| &*row.position, Euclidean, 0.5)
    };
    let names = Record::new().field(|row: &Row| &*row.name, JaroWinkler, 2.0)?;
    assert_matches_scan(
        add_other_fields(names.field(|row| &*row.street, NormalizedIndel, 1.0)?)?,
        Record::radius(0.85)?,
    );
    assert_matches_scan(
        add_other_fields(Record::new().field(|row: &Row| &*row.name, Levenshtein, 0.5)?)?,
        0.3,
    );
    Ok(())
}

#[test]
fn invalid_weights_and_fields_are_rejected() {
    let create_metric = |weight| Record::new().field(|row: &Row| &*row.position, Euclidean, weight);
    assert!([0.0, -1.0, f64::NAN, f64::INFINITY].map(create_metric).iter().all(Result::is_err));
    let mut rows = generate_rows();
    rows[7].position.pop();
    let result = Space::new(rows, create_metric(1.0).unwrap());
    assert!(matches!(result, Err(Error::Item { id: 7, .. })));

    let bits = Record::new().field(|bytes: &Vec<u8>| Bits::new(bytes), Hamming, 1.0).unwrap();
    assert!(matches!(Space::new([vec![1, 2], vec![1]], bits), Err(Error::Item { id: 1, .. })));
}

#[test]
fn bound_above_the_distance_is_an_error() {
    let score = score_fn(|a: &f64, b: &f64| (a - b).powi(2)).bound(|a, b| (a - b).abs());
    let index = Refine::new(Space::new([0.0, 0.5, 3.0], score).unwrap()).unwrap();
    assert!(matches!(index.nearest(&0.4, 1), Err(Error::Bound { id: 1, .. })));
}
