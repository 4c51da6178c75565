//! What a user's first closure may be.

use std::error::Error as _;

use metric_core::{Error, prelude::*};

#[derive(Debug, thiserror::Error)]
#[error("no route")]
struct NoRoute;

fn route(a: &u64, b: &u64) -> Result<u64, NoRoute> {
    if *a.max(b) == 999 { Err(NoRoute) } else { Ok(a.abs_diff(*b)) }
}

#[test]
fn the_error_of_a_closure_reaches_the_caller() {
    let index = Scan::new(Space::new(0..50, metric_fn(route)).unwrap()).unwrap();
    assert_eq!(index.nearest(&60, 1).unwrap(), [Neighbor { id: 49, distance: 11 }]);
    let from_query = index.nearest(&999, 1).unwrap_err();
    let from_insertion = Updatable::new(index).insert(&999).unwrap_err();
    let from_space = Space::new([1, 999], metric_fn(route)).unwrap_err();
    for error in [from_query, from_insertion, from_space] {
        assert!(matches!(error, Error::Metric { .. }) && error.source().unwrap().is::<NoRoute>());
    }
}

#[test]
fn forwarding_profile_and_name_does_not_make_a_metric_built_in() {
    struct Doubled;
    impl Metric<str> for Doubled {
        type Distance = u32;

        fn distance(&self, a: &str, b: &str) -> u32 {
            2 * Levenshtein.distance(a, b)
        }

        fn name(&self) -> &str {
            Metric::<str>::name(&Levenshtein)
        }

        fn profile(&self, typical: &str) -> metric_core::Profile {
            Levenshtein.profile(typical)
        }
    }
    assert!(!Space::strings(["cat"], Doubled).unwrap().profile().is_built_in());
    assert!(Space::strings(["cat"], Counted::new(Levenshtein)).unwrap().profile().is_built_in());
}

#[test]
fn a_record_checks_tokens_against_a_set_that_has_some() {
    let measure = Record::new().field(|set: &(TokenSet,)| &set.0, Jaccard, 1.0).unwrap();
    let sets = [TokenSet::new([0_u32; 0]), TokenSet::new([1_u32])].map(|set| (set,));
    let index = Scan::new(Space::new(sets, measure).unwrap()).unwrap();
    assert!(matches!(index.nearest(&(TokenSet::new([1_u64]),), 1), Err(Error::Query(_))));
}
