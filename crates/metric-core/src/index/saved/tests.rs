use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::envelope;
use crate::algorithm::Rng;
use crate::items::TokenSet;
use crate::metrics::{Euclidean, Hamming, Jaccard, Levenshtein, Manhattan, metric_fn};
use crate::{Builder, Error, LoadError, MetricIndex, Queries, Result, Scan, Space, Updatable};

fn expect_load_error<V>(result: Result<V>) -> LoadError {
    match result {
        Err(Error::File(cause)) => cause,
        other => panic!("expected a load error, got {:?}", other.map(drop)),
    }
}

fn save_points() -> Vec<u8> {
    let mut file = Vec::new();
    let space = Space::vectors([[0.0_f32, 1.0], [2.0, 3.0], [5.0, 8.0]], Euclidean).unwrap();
    Scan::new(space).unwrap().save(&mut file).unwrap();
    file
}

#[test]
fn load_reports_each_kind_of_mismatch() {
    let file = save_points();
    let load = |file: &[u8]| expect_load_error(Scan::<[f32], _>::load(file, Euclidean));
    assert_eq!(load(b"id,x,y\n0,1,2\n"), LoadError::Magic);
    assert_eq!(load(&[&file[..8], &[3], &file[9..]].concat()), LoadError::Version(3));
    assert_eq!(load(&[&file[..12], &[0xff; 8], &file[20..]].concat()), LoadError::Truncated);

    let file = &file[..];
    assert!(matches!(
        expect_load_error(Scan::<[f32], _>::load(file, Manhattan)),
        LoadError::Metric { .. }
    ));
    assert!(matches!(
        expect_load_error(Scan::<[f64], _>::load(file, Euclidean)),
        LoadError::Items(_)
    ));
    assert!(matches!(
        expect_load_error(Scan::<[u8], _>::load(file, Euclidean)),
        LoadError::Items(_)
    ));
    let updatable = Updatable::<Scan<[f32], _>>::load(file, Euclidean).unwrap();
    let mut file = Vec::new();
    updatable.save(&mut file).unwrap();
    assert!(matches!(load(&file), LoadError::Index { .. }));
}

#[test]
fn load_rejects_different_custom_metric() {
    let scaled = |scale: u32| metric_fn(move |a: &u32, b: &u32| a.abs_diff(*b) * scale);
    let mut file = Vec::new();
    Scan::new(Space::new([1, 4, 9], scaled(1)).unwrap()).unwrap().save(&mut file).unwrap();
    assert_eq!(Scan::<u32, _>::load(&file[..], scaled(1)).unwrap().get(2), Some(&9));
    assert_eq!(
        expect_load_error(Scan::<u32, _>::load(&file[..], scaled(2))),
        LoadError::Distance { a: 0, b: 2, saved: 8.0, measured: 16.0 }
    );
}

#[test]
fn save_rejects_items_that_do_not_round_trip() {
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Code {
        Number(u32),
    }
    let metric = metric_fn(|Code::Number(a): &Code, Code::Number(b): &Code| a.abs_diff(*b));
    let mut file = Vec::new();
    let index = Scan::new(Space::new([Code::Number(1)], metric).unwrap()).unwrap();
    assert!(matches!(expect_load_error(index.save(&mut file)), LoadError::Items(_)));
    assert!(file.is_empty());
}

#[test]
fn load_rejects_different_item_type() {
    fn convert<A, B>(item: A) -> Result<()>
    where
        A: Serialize + DeserializeOwned + Send + Sync,
        B: Serialize + DeserializeOwned + Send + Sync,
    {
        let mut file = Vec::new();
        Scan::new(Space::new([item], metric_fn(|_: &A, _: &A| 0_u32))?)?.save(&mut file)?;
        Scan::<B, _>::load(&file[..], metric_fn(|_: &B, _: &B| 0_u32)).map(drop)
    }
    #[derive(Serialize, Deserialize)]
    struct Size<N> {
        width: N,
        height: N,
    }
    #[derive(Serialize, Deserialize)]
    struct Swapped {
        height: u32,
        width: u32,
    }
    let size = || Size { width: 100_u32, height: 7 };
    assert!(matches!(expect_load_error(convert::<_, Size<i32>>(size())), LoadError::Items(_)));
    assert!(matches!(expect_load_error(convert::<_, Swapped>(size())), LoadError::Items(_)));
    assert!(matches!(expect_load_error(convert::<_, [u8; 4]>(1.5_f32)), LoadError::Items(_)));
    convert::<_, Size<u64>>(size()).unwrap();

    type Map = std::collections::HashMap<u32, Vec<u8>>;
    convert::<Map, Map>((0..50).map(|key| (key, vec![1; key as usize])).collect()).unwrap();
}

#[test]
fn token_type_is_saved() {
    let mut file = Vec::new();
    let space = Space::sets([vec![], vec![1_u32, 2]], Jaccard).unwrap();
    Scan::new(space).unwrap().save(&mut file).unwrap();
    let index = Scan::<TokenSet, _>::load(&file[..], Jaccard).unwrap();
    assert_eq!(index.within(&TokenSet::new([1_u32, 2]), 0.0).unwrap().len(), 1);
    assert_eq!(
        index.nearest(&TokenSet::new([1_usize, 2]), 1).unwrap_err().to_string(),
        "the query has 64-bit integer tokens, but the items have 32-bit integer tokens; use \
         one token type for both"
    );
}

#[test]
fn build_cancellation_flag_does_not_cancel_save() {
    let flag = Arc::new(std::sync::atomic::AtomicBool::new(false));
    let space = Space::new(0..100_u64, Hamming).unwrap();
    let mut index = Updatable::new(Scan::builder().cancel_on(flag.clone()).build(space).unwrap());
    index.remove(5);
    flag.store(true, std::sync::atomic::Ordering::Relaxed);
    index.save(Vec::new()).unwrap();
}

#[test]
fn save_omits_removed_items() {
    let words = (0..50).map(|number| format!("word{number}")).chain(["secret".into()]);
    let mut index = Updatable::new(Scan::new(Space::strings(words, Levenshtein).unwrap()).unwrap());
    assert!(index.remove(50));
    let mut file = Vec::new();
    index.save(&mut file).unwrap();
    assert!(!file.windows(6).any(|bytes| bytes == b"secret"));
    let mut loaded = Updatable::<Scan<str, _>>::load(&file[..], Levenshtein).unwrap();
    assert_eq!(loaded.insert("next").unwrap(), 51);
}

#[test]
fn load_does_not_panic_on_mutated_body() {
    let mut index = Updatable::new(Scan::<[f32], _>::load(&save_points()[..], Euclidean).unwrap());
    index.remove(1);
    let mut updatable = Vec::new();
    index.save(&mut updatable).unwrap();

    let (mut rng, mut rejected_count) = (Rng::seed_from_u64(0), 0);
    for file in [save_points(), updatable].iter().cycle().take(40_000) {
        let mut body = envelope::read(&file[..]).unwrap().1;
        for _ in 0..rng.random_range(1..4) {
            let position = rng.random_range(0..body.len());
            let bytes = [rng.random(), 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f];
            body.splice(position..=position, bytes[..rng.random_range(0..=7)].to_vec());
        }
        let mut mutated = [&file[..12], &(body.len() as u64).to_le_bytes(), &body].concat();
        mutated.extend(crc32fast::hash(&mutated).to_le_bytes());
        let static_index = Scan::<[f32], _>::load(&mutated[..], Euclidean);
        let updatable = Updatable::<Scan<[f32], _>>::load(&mutated[..], Euclidean);
        rejected_count += usize::from(static_index.is_err() && updatable.is_err());
    }
    assert!(rejected_count > 30_000, "{rejected_count}");
}
