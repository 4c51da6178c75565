//! The items and the queries that `compare` runs on when it is given none. The words' notice is in `sample/NOTICE`.

use std::path::Path;

use anyhow::{Result, ensure};
use metric_cli::cli::{CommonArgs, FileArgs};
use metric_cli::invocation::{InputFile, Invocation};
use metric_cli::terminal::print_message;
use metric_core::algorithm::Rng;
use metric_core::items::Strings;
use metric_search::input::{Array, Dataset, InputOptions, Layout, Role, Table};
use rand::{RngExt, SeedableRng};

const TYPO_COUNT: usize = 300;

/// English words, with typos of them unless there are `queries`.
pub fn create_invocation(queries: Option<&Path>, common: &CommonArgs) -> Result<Invocation> {
    let limit = common.limit.map_or(usize::MAX, usize::from);
    let words: Vec<_> = include_str!("../../sample/words.txt").lines().take(limit).collect();
    let options = common.create_input_options(&FileArgs::default());
    let data =
        create_file("the sample of English words", words.iter().collect(), &options, Role::Items)?;
    let mut invocation = Invocation::new(data, options.clone(), common)?;
    invocation.second = Some(match queries {
        Some(path) => invocation.read_queries(path, common)?,
        None => {
            let role = Role::Queries(invocation.data.dataset.reference()?);
            create_file("the list of typos", generate_typos(&words, common.seed), &options, role)?
        }
    });
    Ok(invocation)
}

fn create_file(
    name: &str,
    lines: Strings,
    options: &InputOptions,
    role: Role,
) -> Result<InputFile> {
    let table = Table::from_array(Layout::Lines, Array::Text(lines));
    Ok(InputFile { name: name.into(), dataset: Dataset::from_table(table, options, role)? })
}

/// Makes queries of some items, chosen at random.
pub fn hold_out(invocation: &mut Invocation, seed: u64) -> Result<()> {
    let data = &mut invocation.data;
    let mut is_query = vec![false; data.dataset.items().len()];
    let count = (is_query.len() / 10).clamp(1, 200);
    ensure!(is_query.len() > count, "{}: has one item, so give --queries", data.name);
    for index in rand::seq::index::sample(&mut Rng::seed_from_u64(seed), is_query.len(), count) {
        is_query[index] = true;
    }
    invocation.second.insert(data.clone()).dataset.retain(|index| is_query[index])?;
    data.dataset.retain(|index| !is_query[index])?;
    invocation.space = data.dataset.space().map_err(|error| data.explain_error(error))?;
    print_message(format_args!(
        "holding out {count} of the items as queries; --queries gives your own"
    ));
    Ok(())
}

/// Random words, each with one edit.
fn generate_typos(words: &[&str], seed: u64) -> Strings {
    let mut rng = Rng::seed_from_u64(seed);
    let generate_typo = |_| {
        let word = words[rng.random_range(..words.len())];
        let mut characters: Vec<char> = word.chars().collect();
        let index = rng.random_range(..characters.len());
        let replacement = rng.random_range('a'..='z');
        match rng.random_range(0..4) {
            0 if index > 0 => characters.swap(index - 1, index),
            1 if index > 0 => drop(characters.remove(index)),
            2 if characters[index] != replacement => characters[index] = replacement,
            _ => characters.insert(index, replacement),
        }
        String::from_iter(characters)
    };
    (0..TYPO_COUNT).map(generate_typo).collect()
}
