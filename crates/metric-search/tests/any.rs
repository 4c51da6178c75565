//! The index that is typed at run time answers as the typed ones do.

use metric_search::any::{AnyIndex, AnySpace, Items, Kind};
use metric_search::catalogue::{METRICS, MetricEntry};
use metric_search::{Auto, Error, prelude::*};

fn sample(kind: Kind) -> Items {
    let hashes: Vec<u64> =
        (1..=200_u64).map(|i| (i * i).wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
    let rows: Vec<_> = hashes.iter().map(|hash| hash.to_be_bytes()).collect();
    fn vectors<E: From<u8> + Clone + Send + Sync + 'static>(rows: &[[u8; 8]]) -> Items {
        let rows: Vec<_> = rows.iter().map(|row| row.map(E::from)).collect();
        Items::copied(rows.iter().map(|row| &row[..])).unwrap()
    }
    let place =
        |row: &[u8; 8]| LatLon { lat: f64::from(row[0]) / 3.0, lon: f64::from(row[1]) / 2.0 };
    let texts: Vec<_> = hashes.iter().map(|hash| format!("{hash:016x}")).collect();
    match kind {
        Kind::U8 => vectors::<u8>(&rows),
        Kind::F32 => vectors::<f32>(&rows),
        Kind::F64 => vectors::<f64>(&rows),
        Kind::GeoPoint => Items::new::<LatLon>(Vec::from_iter(rows.iter().map(place))),
        Kind::Hash => Items::new::<u64>(hashes),
        Kind::Bits => Items::copied(rows.iter().map(Bits::new)).unwrap(),
        Kind::Text => Items::copied(texts.iter().map(String::as_str)).unwrap(),
        Kind::Tokens => Items::new::<TokenSet>(Vec::from_iter(rows.iter().map(TokenSet::new))),
    }
}

#[test]
fn every_metric_builds_updates_saves_and_loads_on_each_of_its_kinds() {
    for (metric, kind) in METRICS.iter().flat_map(|it| it.kinds().map(move |kind| (it, kind))) {
        let (items, ids) = (sample(kind), Vec::from_iter(0..200));
        let (whole, first) = (metric.space(&items).unwrap(), items.select(&ids[..190]).unwrap());
        assert_eq!(whole.metric(), metric.name);
        let mut index = metric.space(&first).unwrap().build(&Auto::builder()).unwrap();
        assert_eq!(index.extend(&items.select(&ids[190..]).unwrap()).unwrap(), 190..200);
        assert!(index.remove(3));

        let mut file = Vec::new();
        index.save(&mut file, b"labels").unwrap();
        let (index, attachment) = AnyIndex::load(&file[..]).unwrap();
        assert_eq!(attachment, b"labels");
        let answers = index.search_batch(&items, 0..200, &Request::nearest(3)).unwrap();
        for query in 0..answers.len() {
            let answer = answers.to_answer::<f64>(query);
            let hit = |id| Neighbor { id, distance: whole.distance(&items, query, id).unwrap() };
            let mut expected: Vec<_> = index.ids().map(hit).collect();
            expected.sort_by(|a, b| a.distance.total_cmp(&b.distance));
            assert_eq!(answer.neighbors, expected[..3], "{} on {kind:?}", metric.name);
        }
    }
}

#[test]
fn mismatches_are_errors() {
    let levenshtein = MetricEntry::named("levenshtein").unwrap();
    let error = levenshtein.space(&sample(Kind::F32)).unwrap_err().to_string();
    assert!(error.contains("text") && error.contains("f32"), "{error}");
    let index = levenshtein.space(&sample(Kind::Text)).unwrap().build(&Auto::builder()).unwrap();
    assert!(index.search(&sample(Kind::Hash), 0, &Request::nearest(1)).is_err());
    assert!(index.pairs(-0.5).is_err());

    let (mut typed, mut any) = (Vec::new(), Vec::new());
    Auto::new(Space::new([1_u64], Hamming).unwrap()).unwrap().save(&mut typed).unwrap();
    index.save(&mut any, &[]).unwrap();
    for file in [&typed[..], &any[..any.len() - 1], &any[..30]] {
        assert!(matches!(AnyIndex::load(file), Err(Error::File(_))));
    }
}

#[test]
fn a_closure_is_served_but_not_saved() {
    let space = Space::new(0..50_u32, metric_fn(|a: &u32, b: &u32| a.abs_diff(*b))).unwrap();
    let index = AnySpace::new(space).build(&Auto::builder()).unwrap();
    assert_eq!(index.pairs(1.5).unwrap().count(), 49);
    assert!(index.save(Vec::new(), &[]).is_err());
}
