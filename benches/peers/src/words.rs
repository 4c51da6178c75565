//! Spelling indexes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, ensure};
use bk_tree::BKTree;
use fst::{IntoStreamer, automaton::Levenshtein};
use symscan::{CachedRef, NeighborPairs};
use symspell_rs::{Suggestion, SymSpell, Verbosity};

use crate::bench::{build, lines};
use crate::protocol::{Ask, Job};

pub fn fst(job: &Job) -> Result<()> {
    let (words, radius) = (lines(&job.items)?, job.radius()? as u32);
    let sorted = || words.iter().zip(0..).collect::<BTreeMap<_, u64>>();
    let built = build(|| Ok(fst::Map::from_iter(sorted())?))?;
    let search = |query: &&str| {
        let automaton = Levenshtein::new_with_limit(query, radius, usize::MAX).expect("no limit");
        built.index.search(automaton).into_stream().into_values()
    };
    let ids = |ids: Vec<u64>| ids.iter().map(|&id| id as usize).collect();
    job.trial("automaton", &built, &lines(&job.queries)?, search, ids).map(drop)
}

/// Our distance code, which is several times faster than the tree's own.
struct Edits;

impl bk_tree::Metric<&str> for Edits {
    fn distance(&self, a: &&str, b: &&str) -> u32 {
        metric_core::Metric::distance(&metric_core::metrics::Levenshtein, *a, *b)
    }

    fn threshold_distance(&self, a: &&str, b: &&str, threshold: u32) -> Option<u32> {
        Some(self.distance(a, b)).filter(|&distance| distance <= threshold)
    }
}

pub fn bk_tree(job: &Job) -> Result<()> {
    let (words, radius) = (lines(&job.items)?, job.radius()? as u32);
    let built = build(|| {
        let mut tree = BKTree::new(Edits);
        tree.extend(words.iter().copied());
        Ok(tree)
    })?;
    let id_of: HashMap<&str, usize> = words.iter().copied().zip(0..).collect();
    let search = |query: &&'static str| built.index.find(query, radius).map(|hit| *hit.1).collect();
    let ids = |hits: Vec<&str>| hits.iter().map(|word| id_of[word]).collect();
    job.trial("our distance", &built, &lines(&job.queries)?, search, ids).map(drop)
}

/// It ignores case and counts a swap as one edit, so it finds more than was asked for.
pub fn symspell(job: &Job) -> Result<()> {
    let (words, radius) = (lines(&job.items)?, job.radius()? as usize);
    let mut ids_of = HashMap::<String, Vec<usize>>::new();
    for (id, word) in words.iter().enumerate() {
        ids_of.entry(word.to_lowercase()).or_default().push(id);
    }
    for prefix in [7, 10] {
        let built = build(|| {
            let mut dictionary = SymSpell::new(radius, None, prefix, 1);
            for &word in &words {
                dictionary.create_dictionary_entry(word, 1);
            }
            Ok(dictionary)
        })?;
        let search =
            |query: &&str| built.index.lookup(query, Verbosity::All, radius, &None, None, false);
        let ids = |hits: Vec<Suggestion>| {
            hits.iter().flat_map(|hit| &ids_of[&hit.term]).copied().collect()
        };
        job.trial(format!("prefix {prefix}"), &built, &lines(&job.queries)?, search, ids)?;
    }
    Ok(())
}

/// It takes only ASCII, so each letter is given a code of its own there, off the clock.
pub fn symscan(job: &Job) -> Result<()> {
    let texts = [lines(&job.items)?, lines(&job.queries)?];
    let letters: BTreeSet<char> = texts.iter().flatten().flat_map(|text| text.chars()).collect();
    ensure!(letters.len() < 128, "symscan takes only ASCII");
    let codes: HashMap<char, char> = letters.into_iter().zip('\x01'..).collect();
    let recode = |text: &&str| text.chars().map(|letter| codes[&letter]).collect::<String>();
    let [words, queries] = texts.map(|texts| texts.iter().map(recode).collect::<Vec<_>>());

    let ids = |pairs: Result<NeighborPairs, _>, count: usize| {
        let (NeighborPairs { row, col, .. }, mut hits) =
            (pairs.expect("ASCII"), vec![vec![]; count]);
        row.into_iter().zip(col).for_each(|(a, b)| hits[a as usize].push(b as usize));
        hits
    };
    if let Ask::Pairs(radius) = job.ask {
        let search = |words: &[String]| symscan::get_neighbors_within(words, radius as u8);
        return job.trial_of_batch("within", &build(|| Ok(()))?, &words, search, ids).map(drop);
    }
    let radius = job.radius()? as u8;
    let built = build(|| Ok(CachedRef::new(&words, radius)?))?;
    let search = |queries: &[String]| built.index.get_neighbors_across(queries, radius);
    job.trial_of_batch("cached, one batch", &built, &queries, search, ids).map(drop)
}
