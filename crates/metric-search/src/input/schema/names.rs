//! What the names of columns say.

use std::collections::HashMap;

use crate::input::{InputError, Result, quote};
use crate::text::composed;

fn normalize_name(name: &str) -> String {
    composed(name.trim()).to_lowercase()
}

/// Whether two column names are equal, ignoring case and surrounding white space.
pub fn is_same_name(a: &str, b: &str) -> bool {
    normalize_name(a) == normalize_name(b)
}

/// For each of the `expected` names, the index of its column among `names`. An exact match is
/// preferred, and repeated names are matched in order.
pub(super) fn find_each_name(expected: &[String], names: &[&str]) -> Vec<Option<usize>> {
    let mut matches = vec![None; expected.len()];
    let mut is_matched = vec![false; names.len()];
    for create_key in [str::to_owned, normalize_name] {
        let mut unmatched: HashMap<String, Vec<usize>> = HashMap::new();
        for column in (0..names.len()).rev().filter(|&column| !is_matched[column]) {
            unmatched.entry(create_key(names[column])).or_default().push(column);
        }
        for (name, found) in expected.iter().zip(&mut matches).filter(|entry| entry.1.is_none()) {
            *found = unmatched.get_mut(&create_key(name)).and_then(Vec::pop);
            if let Some(column) = *found {
                is_matched[column] = true;
            }
        }
    }
    matches
}

/// The columns among `names` that have the `expected` names, in the expected order.
///
/// Returns `None` if no name matches, and an error if only some do.
pub fn match_column_names(expected: &[String], names: &[&str]) -> Result<Option<Vec<usize>>> {
    let matches = find_each_name(expected, names);
    if matches.iter().all(Option::is_none) {
        return Ok(None);
    }
    match matches.iter().position(Option::is_none) {
        None => Ok(Some(matches.into_iter().flatten().collect())),
        Some(index) => Err(InputError::new(format!(
            "no column is named {}, but the items were read from a column with that name",
            quote(&expected[index])
        ))),
    }
}

/// The words of a name such as `pickup_lat` or `decimalLatitude`, in lower case.
pub(super) fn split_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in name.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphabetic() { character } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// The indexes of each latitude and longitude among `names`. With `accepts_axes`, Y and X qualify too.
pub fn find_geo_columns(names: &[&str], accepts_axes: bool) -> Vec<[usize; 2]> {
    let words: Vec<Vec<String>> = names.iter().map(|name| split_words(name)).collect();
    let has_word = |column: usize, candidates: &[&str]| {
        words[column].iter().any(|word| candidates.contains(&word.trim_start_matches("decimal")))
    };
    let find_pairs = |latitudes: &[&str], longitudes: &[&str]| -> Vec<[usize; 2]> {
        let find_columns = |included: &[&str], excluded: &[&str]| -> Vec<usize> {
            let columns = 0..names.len();
            columns
                .filter(|&column| has_word(column, included) && !has_word(column, excluded))
                .collect()
        };
        let latitude_columns = find_columns(latitudes, longitudes);
        let longitude_columns = find_columns(longitudes, latitudes);
        latitude_columns.into_iter().zip(longitude_columns).map(<[usize; 2]>::from).collect()
    };
    let pairs = find_pairs(&["lat", "latitude"], &["lon", "lng", "long", "longitude"]);
    if pairs.is_empty() && accepts_axes { find_pairs(&["y"], &["x"]) } else { pairs }
}
