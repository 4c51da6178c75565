//! Randomly damaged files: each is rejected, or else gives consistent content.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::arrays::{create_bvecs, create_npy};
use crate::*;

const ROUND_COUNT: usize = 400;
const FRAGMENTS: &str = "\n~\r~\"~,~;~\t~ ~# ~>~-~.~0~0x~é~lat~id~nan~(~[~\u{feff}~99999999999";
const OPTIONS: [&str; 8] = [
    "--limit 1",
    "--header yes",
    "--header no",
    "--columns 2-",
    "--skip-bad",
    "--keep all",
    "--metric jaccard",
    "--metric precomputed",
];

fn mutate(bytes: &mut Vec<u8>, rng: &mut Xoshiro256PlusPlus) {
    let start = rng.random_range(..=bytes.len());
    let end = bytes.len().min(start + rng.random_range(..4_usize));
    let fragments: Vec<&str> = FRAGMENTS.split('~').collect();
    match rng.random_range(0..8) {
        0 => bytes.truncate(start),
        1 => bytes.extend_from_within(start..),
        2 => drop(bytes.drain(..start)),
        3 | 4 => bytes[start..end].fill(rng.random()),
        _ => drop(bytes.splice(start..end, fragments.choose(rng).unwrap().bytes())),
    }
}

#[test]
fn damaged_files_cause_no_panic_or_inconsistency() {
    let mut files: Vec<(&str, Vec<u8>)> = TEXT_FILES.map(|(name, text)| (name, text.into())).into();
    files.extend([
        ("points.csv", "Towns\n\nid;Lat;LNG\n1;59,9;10,7\n2;-3;4\n".into()),
        ("points.vec", "# a b\n0 7\n 1.5   2.5\n".into()),
        ("names.tsv", "id\tname\n1\t\"a\nb\"\n2\t\"c\n".into()),
        ("reads.fq", "@a\nAC\nG\n+\nIII\n@b\nTT\n+\nII\n".into()),
        ("matrix.dist", "2\na\nb 1\n".into()),
        ("rows.npy", create_npy("<i2", "False", "(2, 3)", &[1; 12])),
        ("columns.npy", create_npy("|u1", "True", "(2, 3, 2)", &[1; 12])),
        ("rows.bvecs", create_bvecs(&[&[1, 2], &[3, 4]])),
    ]);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for (name, original) in files {
        let mut accepted_count = 0;
        for _ in 0..ROUND_COUNT {
            let mut bytes = original.clone();
            (0..rng.random_range(1..4)).for_each(|_| mutate(&mut bytes, &mut rng));
            let options: Vec<&str> =
                OPTIONS.into_iter().filter(|_| rng.random_bool(0.12)).collect();
            if let Ok(Content { items, labels, lines, .. }) =
                try_read(name, &bytes, &options.join(" "))
            {
                let counts = [labels.len(), lines.len()];
                assert!(counts.iter().all(|count| [0, items.len()].contains(count)), "{bytes:?}");
                assert!(lines.is_sorted_by(|a, b| a < b), "{bytes:?}");
                accepted_count += 1;
            }
        }
        assert!((1..ROUND_COUNT).contains(&accepted_count), "{name}: {accepted_count} were read");
    }
}
