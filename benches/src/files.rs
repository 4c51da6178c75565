//! Benchmark data, read by the command's readers.

use std::path::Path;

use anyhow::{Context, Result};
use metric_cli::read::read_items;
use metric_core::items::Store;
use metric_search::any::Storable;
use metric_search::input::InputOptions;

/// The first `row_limit` items of a file, which must be of type `T`, each mapped by `convert`.
pub fn read_file<T: Storable + ?Sized, I>(
    path: &Path,
    row_limit: Option<usize>,
    convert: impl Fn(&T) -> I,
) -> Result<Vec<I>> {
    let dataset = read_items(path, &InputOptions { row_limit, ..InputOptions::default() })?;
    let items = dataset.items().store::<T>().with_context(|| path.display().to_string())?;
    Ok((0..items.len()).map(|id| convert(items.get(id))).collect())
}
