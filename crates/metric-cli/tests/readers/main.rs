//! Every format, as people save it and as they break it.

mod arrays;
mod columns;
mod delimited;
mod headers;
mod json;
mod lines;
mod mutations;
mod text;

use std::io::Write;
use std::path::Path;

use clap::Parser;
use flate2::Compression;
use flate2::write::GzEncoder;
use metric_cli::cli::{Cli, Command};
use metric_cli::errors::format_error;
use metric_cli::read::read_file;
use metric_search::Auto;
use metric_search::any::Kind;
use metric_search::input::{Dataset, DatasetIndex, Role};

/// What was read, in lists that are easy to compare.
#[derive(Debug, PartialEq)]
struct Content {
    /// The text form of each item, such as `[1.5, 2]`.
    items: Vec<String>,
    positions: Vec<usize>,
    labels: Vec<String>,
    lines: Vec<u64>,
    kind: Option<Kind>,
    metric: &'static str,
    notes: Vec<String>,
}

/// Reads `bytes` as a file named `name`, with command-line `options`. An error becomes its message.
fn read_dataset(
    name: &str,
    bytes: &[u8],
    options: &str,
    role: Role,
) -> Result<(Dataset, Vec<String>), String> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    read_path(&path, options, role)
}

fn read_path(path: &Path, options: &str, role: Role) -> Result<(Dataset, Vec<String>), String> {
    let arguments = ["metric-search", "search", "-"].into_iter().chain(options.split_whitespace());
    let Cli { command: Command::Search(search), common } = Cli::try_parse_from(arguments).unwrap()
    else {
        unreachable!("the subcommand is search");
    };
    let input_options = common.create_input_options(&search.files);
    read_file(path, &common.create_read_options(), &input_options, role, None)
        .map_err(|error| format_error(&error))
}

fn summarize((dataset, notes): (Dataset, Vec<String>)) -> Content {
    let index = DatasetIndex::build(&dataset, &Auto::builder().index("scan")).unwrap();
    let positions: Vec<usize> = index.positions().collect();
    let format_item = |&position: &usize| index.get_item(position).unwrap().as_value().to_string();
    Content {
        items: positions.iter().map(format_item).collect(),
        labels: positions
            .iter()
            .filter_map(|&row| dataset.get_label(row))
            .map(String::from)
            .collect(),
        lines: positions
            .iter()
            .filter_map(|&row| dataset.metadata().line_numbers.get(row))
            .collect(),
        kind: dataset.items().kind(),
        metric: dataset.header().metric.name(),
        positions,
        notes,
    }
}

fn try_read(name: &str, bytes: impl AsRef<[u8]>, options: &str) -> Result<Content, String> {
    read_dataset(name, bytes.as_ref(), options, Role::Items).map(summarize)
}

/// Reads `queries` against the items in a CSV file.
fn try_read_queries(
    items: &str,
    name: &str,
    queries: impl AsRef<[u8]>,
    options: &str,
) -> Result<Content, String> {
    let (items, _) = read_dataset("items.csv", items.as_bytes(), options, Role::Items)?;
    read_dataset(name, queries.as_ref(), options, Role::Queries(items.reference().unwrap()))
        .map(summarize)
}

#[track_caller]
fn read(name: &str, bytes: impl AsRef<[u8]>, options: &str) -> Content {
    let bytes = bytes.as_ref();
    match try_read(name, bytes, options) {
        Ok(content) => content,
        Err(message) => panic!("{message}\nin {:.300}", String::from_utf8_lossy(bytes)),
    }
}

#[track_caller]
fn assert_rejected(name: &str, bytes: impl AsRef<[u8]>, options: &str, cause: &str) {
    let text = String::from_utf8_lossy(bytes.as_ref());
    let message = try_read(name, &bytes, options).expect_err(&text);
    assert!(message.contains(name) && message.contains(cause), "{message}\nin {text:.300}");
}

fn compress(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

const TEXT_FILES: [(&str, &str); 5] = [
    ("words.txt", "café\nnaïve\n日本\n"),
    ("points.csv", "name,x,y\ncafé,1.5,-2\n\"b, c\",3,4e1\nd,0,0\n"),
    ("codes.hex", "00ff café\nf00f b\n1234 c\n"),
    ("genes.fasta", ">café\nACGT\nAC\n>b\nTT\n>c\nGG\n"),
    ("rows.jsonl", "{\"n\": \"café\", \"v\": [1, 2]}\n{\"v\": [3, 4]}\n{\"v\": [5, 6]}\n"),
];
