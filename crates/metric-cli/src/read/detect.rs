//! The choice of a reader, by a file's extension or by its first bytes.

use std::io::BufRead;
use std::path::Path;

use anyhow::{Result, bail};
use metric_search::input::{
    DatasetBuilder, ExpectedContent, InputError, ItemType, SAMPLE_ROW_COUNT, Value, ValueClass,
    is_same_name, parse_hex_digits,
};

use super::formats::{json, lines, npy, npz, phylip, sequences, vecs};
use super::grid::{self, DelimiterHint};
use super::source::{Source, open_source};
use super::text::TextReader;
use super::{Format, ReadContext, TableReader};
use crate::errors::{create_ambiguity_error, format_settings};

pub(super) fn open_reader(path: &Path, context: ReadContext<'_>) -> Result<Box<dyn TableReader>> {
    let mut source = open_source(path, context.input.row_limit.is_some())?;
    let mut format = context.file.format.or(Format::from_path(path));
    if format.is_none() {
        Format::reject_unsupported(path)?;
        format = detect_binary_format(&mut source)?;
    }
    let row_limit = context.row_limit();
    Ok(match format {
        Some(Format::Npy) => Box::new(npy::read_npy(&mut source, row_limit)?),
        Some(Format::Npz) => Box::new(npz::read_npz(source, context)?),
        Some(Format::Fvecs) => Box::new(vecs::read_vecs(source, row_limit, f32::from_le_bytes)?),
        Some(Format::Bvecs) => Box::new(vecs::read_vecs(source, row_limit, u8::from_le_bytes)?),
        Some(Format::Ivecs) => Box::new(vecs::read_vecs(source, row_limit, i32::from_le_bytes)?),
        Some(Format::Xlsx) => grid::open_workbook(source, context)?,
        #[cfg(feature = "parquet")]
        Some(Format::Parquet) => {
            Box::new(super::formats::parquet::ParquetReader::open(path, context)?)
        }
        #[cfg(not(feature = "parquet"))]
        Some(Format::Parquet) => {
            bail!("Parquet needs the `parquet` feature, which the installed command has")
        }
        _ => {
            open_text_reader(TextReader::new(source, context.file.encoding), path, format, context)?
        }
    })
}

fn detect_binary_format(source: &mut Source) -> Result<Option<Format>> {
    match source.fill_buf()? {
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Ok(Some(Format::Npy)),
        [b'P', b'A', b'R', b'1', 0x15, ..] => Ok(Some(Format::Parquet)),
        [b'P', b'K', 3, 4, ..] => {
            bail!("the file is a zip archive; pass --from xlsx or --from npz if it is one of those")
        }
        [0x89, b'M', b'E', b'T', b'R', b'I', b'C', ..] => {
            bail!("the file is a saved index, which must be DATA, and have the extension .index")
        }
        _ => Ok(None),
    }
}

fn open_text_reader(
    mut text: TextReader,
    path: &Path,
    mut format: Option<Format>,
    context: ReadContext<'_>,
) -> Result<Box<dyn TableReader>> {
    let head = text.read_head()?;
    let hint = match (format, Format::from_path(path)) {
        (Some(Format::Tsv), _) | (Some(Format::Table), Some(Format::Tsv)) => DelimiterHint::Tab,
        (Some(Format::Csv), _) | (Some(Format::Table), Some(Format::Csv)) => DelimiterHint::Comma,
        _ => DelimiterHint::Unknown,
    };
    // `--from table` may be meant for the items alone, beside a plain list of queries.
    let may_be_list = context.reference().is_some()
        && context.expected_content() == ExpectedContent::Text
        && Format::from_path(path).is_none();
    if may_be_list
        && matches!(format, Some(Format::Table | Format::Csv))
        && !is_table(&head, context)
    {
        format = None;
    }
    Ok(match format.or_else(|| detect_text_format(&head, context)) {
        Some(Format::Dist) => Box::new(phylip::read_matrix(text, context.row_limit())?),
        Some(Format::Lines) => lines::open_lines(text),
        Some(format @ (Format::Hex | Format::Fps)) => lines::open_hex(text, format),
        Some(Format::Fasta) => sequences::open_fasta(text),
        Some(Format::Fastq) => sequences::open_fastq(text),
        Some(Format::Jsonl) => Box::new(json::JsonReader::open(text, &head)?),
        Some(_) => grid::open_delimited(text, &head, hint, context)?,
        None if is_table(&head, context) => grid::open_delimited(text, &head, hint, context)?,
        None if grid::has_regular_columns(&head) => {
            return Err(create_lines_or_table_error(text, &head, context));
        }
        None => lines::open_lines(text),
    })
}

/// The format of a text whose first lines leave no doubt.
fn detect_text_format(head: &str, context: ReadContext<'_>) -> Option<Format> {
    let lines = head.lines().map(str::trim).filter(|line| !line.is_empty());
    let first_line = lines.clone().next()?;
    let lines: Vec<&str> = lines.filter(|line| !sequences::is_comment(line)).collect();
    let is_sequence = |line: &str| line.chars().all(sequences::is_residue);
    let get_first_word = |line| str::split(line, [' ', '\t', ',', ';']).next().unwrap_or_default();
    let expects_hex =
        context.reference().is_some_and(|header| header.schema.item_type == ItemType::Hex);
    let is_vector = ValueClass::from_value(Value::Untyped(first_line), ExpectedContent::Any)
        == ValueClass::Vector;
    match lines[..] {
        _ if first_line == "#FPS1" => Some(Format::Fps),
        [name, residues, ..] if name.starts_with('>') && is_sequence(residues) => {
            Some(Format::Fasta)
        }
        [name, residues, ref rest @ ..]
            if name.starts_with('@')
                && is_sequence(residues)
                && rest
                    .iter()
                    .find(|line| !is_sequence(line))
                    .is_some_and(|line| line.starts_with('+')) =>
        {
            Some(Format::Fastq)
        }
        _ if first_line.starts_with("{\"") || first_line.starts_with("[{") || first_line == "[" => {
            Some(Format::Jsonl)
        }
        _ if expects_hex
            && parse_hex_digits(get_first_word(first_line)).is_some()
            && context.input.columns.is_empty() =>
        {
            Some(Format::Hex)
        }
        _ if is_vector => Some(Format::Lines),
        [count, row, ..]
            if context.expected_content() == ExpectedContent::Matrix
                && count.parse::<usize>().is_ok()
                && get_first_word(row).parse::<f64>().is_err() =>
        {
            Some(Format::Dist)
        }
        _ => None,
    }
}

/// Whether the options show that a text with no known extension is a table.
fn is_table(head: &str, context: ReadContext<'_>) -> bool {
    let input = context.input;
    let is_items = context.reference().is_none();
    let requested_names = context.collect_requested_names();
    let is_requested = |field: &str| {
        !field.contains(char::is_numeric)
            && requested_names.iter().any(|name| is_same_name(field, name))
    };
    // Options for the table of items do not make a table of a plain list of queries.
    let has_table_options = !input.columns.is_empty()
        || context.file.delimiter.is_some()
        || context.file.format.is_some();
    let blocking_key =
        context.reference().map_or(&input.blocking_key, |header| &header.schema.blocking_key);
    grid::split_first_record(head).iter().any(|field| is_requested(field))
        || has_table_options && (is_items || grid::has_regular_columns(head))
        || !is_items && !input.query_columns.is_empty()
        || is_items && context.file.has_header.is_some()
        || context.expected_content().is_numeric()
        || blocking_key.is_some()
}

/// The error for a text that could be a table, or one item on each line.
fn create_lines_or_table_error(
    text: TextReader,
    head: &str,
    context: ReadContext<'_>,
) -> anyhow::Error {
    let select_columns = || -> Result<()> {
        let mut reader = grid::open_delimited(text, head, DelimiterHint::Unknown, context)?;
        if let Some(sample) = reader.read_batch(SAMPLE_ROW_COUNT)? {
            DatasetBuilder::new(&sample, context.input, context.role.clone())?;
        }
        Ok(())
    };
    let mut choices = match select_columns().map_err(anyhow::Error::downcast) {
        Err(Ok(InputError::Invalid { remedies, .. })) if remedies.len() > 1 => remedies
            .into_iter()
            .map(|remedy| {
                (format!("--from table {}", format_settings(&remedy.settings)), remedy.effect)
            })
            .collect(),
        _ => vec![("--from table".to_owned(), "read it as a table".to_owned())],
    };
    choices.push(("--from lines".into(), "read each line as text".into()));
    create_ambiguity_error("the input can be read in more than one way", &choices)
}
