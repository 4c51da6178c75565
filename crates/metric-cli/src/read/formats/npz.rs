//! NumPy archives. `--columns` selects an array by name.

use std::io::{BufReader, Cursor, Read};

use anyhow::{Context, Result, ensure};
use zip::ZipArchive;

use super::npy::read_npy;
use crate::errors::create_ambiguity_error;
use crate::read::source::Source;
use crate::read::{LoadedTable, ReadContext};

pub(in crate::read) fn read_npz(
    mut source: Source,
    context: ReadContext<'_>,
) -> Result<LoadedTable> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes)?;
    let mut archive =
        ZipArchive::new(Cursor::new(bytes)).context("the file is not a .npz archive")?;
    let mut names = Vec::new();
    for index in 0..archive.len() {
        names.push(archive.by_index(index)?.name()?.trim_end_matches(".npy").to_owned());
    }
    ensure!(!names.is_empty(), "the file has no items");
    ensure!(
        !names.iter().any(|name| name == "indptr"),
        "sparse matrices are not supported; save a dense .npy"
    );
    let selected_index = match context.selected_columns() {
        [selector] => names.iter().position(|name| *name == selector.to_string()),
        _ => None,
    };
    let Some(index) = selected_index.or((names.len() == 1).then_some(0)) else {
        let option = if context.reference().is_some() { "--query-columns" } else { "--columns" };
        let choices: Vec<_> =
            names.iter().map(|name| (format!("{option} {name}"), "read that array")).collect();
        return Err(create_ambiguity_error("the archive has several arrays", &choices));
    };
    let mut table = read_npy(&mut BufReader::new(archive.by_index(index)?), context.row_limit())?;
    table.notes.push(format!("reading the array {:?}", names[index]));
    Ok(table)
}
