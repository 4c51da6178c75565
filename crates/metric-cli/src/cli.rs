//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use encoding_rs::Encoding;
use metric_search::catalogue::INDEXES;
use metric_search::input::{ColumnSelector, InputOptions, ItemType, MetricSpec};
use metric_search::text::Tokens;

use crate::read::{Delimiter, Format, ReadOptions};

const SEARCH_EXAMPLES: &str = "Examples:
  metric-search search words.txt --queries typos.txt -k 3
  metric-search search stores.csv --queries customers.csv --keep all
  metric-search search firms.csv --columns name --queries leads.xlsx --fold --radius 2 --unmatched
  metric-search search embeddings.npy --metric cosine -k 10";

const PAIRS_EXAMPLES: &str = "Examples:
  metric-search pairs photos.csv --columns phash --metric hamming --radius 8 --groups
  metric-search pairs titles.jsonl --columns title --fold --tokens 3grams --similarity 0.8
  metric-search pairs people.csv --columns first,last --same postcode --radius 1
  metric-search pairs molecules.fps --metric tanimoto --similarity 0.7 --clusters --order neighbors";

const BUILD_EXAMPLES: &str = "Examples:
  metric-search build stores.csv --keep store_id --output stores.index
  metric-search search stores.index --queries customers.csv";

/// Exact nearest neighbors, fuzzy joins and duplicates in your own files
#[derive(Parser)]
#[command(name = "metric-search", version, args_override_self = true)]
#[command(after_help = "Each command's --help has examples. A file named - is standard input.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: CommonArgs,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print the nearest items to each query
    #[command(after_help = SEARCH_EXAMPLES)]
    Search(SearchArgs),
    /// Print the pairs of items within a radius of each other
    #[command(after_help = PAIRS_EXAMPLES)]
    Pairs(PairsArgs),
    /// Save an index, for search and pairs to open as DATA
    #[command(after_help = BUILD_EXAMPLES, mut_arg("output", |output| output.required(true)))]
    Build(FileArgs),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct SearchArgs {
    #[command(flatten)]
    pub files: FileArgs,
    /// The queries [default: each item, among the others]
    #[arg(long, value_name = "FILE")]
    pub queries: Option<PathBuf>,
    /// Print a row with empty fields for a query with no hit
    #[arg(long)]
    pub unmatched: bool,
    /// Stop each query after N distance computations, with the best hits so far
    #[arg(long, value_name = "N")]
    pub budget: Option<u64>,
    /// Allow the i-th hit to be 1 + E times as far as the true i-th
    #[arg(long, value_name = "E", value_parser = parse_non_negative)]
    pub epsilon: Option<f64>,
    /// Print the number of distance computations, and of queries that were not exact
    #[arg(long)]
    pub stats: bool,
}

#[derive(Args)]
pub struct PairsArgs {
    #[command(flatten)]
    pub files: FileArgs,
    /// Pair each item (a) with the items of this file (b)
    #[arg(long, value_name = "FILE")]
    pub against: Option<PathBuf>,
    /// Print the connected components of the pairs
    #[arg(long, conflicts_with = "against")]
    pub groups: bool,
    /// Print leader clusters: each unassigned item takes the unassigned ones within the radius
    #[arg(long, conflicts_with_all = ["against", "groups"])]
    pub clusters: bool,
    /// The order in which items become leaders [default: file]
    #[arg(long, requires = "clusters")]
    pub order: Option<Order>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Order {
    /// In the order of the file
    File,
    /// Those with the most neighbors first, which gives Butina's clusters
    Neighbors,
}

#[derive(Args, Default)]
pub struct FileArgs {
    /// The items: a file, or a saved .index
    pub data: PathBuf,
    /// The output columns: those of either file to print beside each hit, or `all`
    #[arg(long = "keep", value_name = "COLUMN,...", value_delimiter = ',')]
    #[arg(value_parser = ColumnSelector::parse_output_column)]
    pub output_columns: Vec<ColumnSelector>,
    /// The blocking key: only rows with equal values in this column match
    #[arg(long = "same", value_name = "COLUMN")]
    pub blocking_key: Option<ColumnSelector>,
    /// Tune an approximate graph on the sample queries in this file
    #[arg(long, value_name = "FILE")]
    pub tune: Option<PathBuf>,
    /// The file to write, atomically [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The output format [default: by the extension of --output, or else tsv]
    #[arg(long, value_name = "FORMAT")]
    pub to: Option<OutputFormat>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum OutputFormat {
    Tsv,
    Csv,
    Jsonl,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct CommonArgs {
    /// The metric [default: by the item type]
    #[arg(long, global = true, value_name = "NAME")]
    #[arg(value_parser = PossibleValuesParser::new(MetricSpec::names()).try_map(|name| MetricSpec::from_name(&name)))]
    pub metric: Option<MetricSpec>,
    /// The number of neighbors to find [default: 1, or all within the radius]
    #[arg(short, global = true)]
    pub k: Option<usize>,
    /// Find only items within this distance, inclusive
    #[arg(long, global = true, value_name = "R", allow_negative_numbers = true, value_parser = parse_non_negative)]
    pub radius: Option<f64>,
    /// A radius, given as the minimum similarity, for a metric that has one
    #[arg(long, global = true, value_name = "S", allow_negative_numbers = true)]
    #[arg(conflicts_with = "radius")]
    pub similarity: Option<f64>,
    /// The index to use [default: auto; all for compare]
    #[arg(long, global = true, value_name = "NAME,...", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(INDEXES.iter().map(|index| index.name)), hide_possible_values = true)]
    pub index: Vec<String>,
    /// Read only the first N items of DATA
    #[arg(long, global = true, value_name = "N")]
    pub limit: Option<NonZeroUsize>,
    /// The columns that make an item: names, positions from 1, or ranges such as 2-5 and 2-
    #[arg(long, global = true, value_name = "COLUMN,...", value_delimiter = ',')]
    pub columns: Vec<ColumnSelector>,
    /// The columns of the second file, if their names differ
    #[arg(long, global = true, value_name = "COLUMN,...", value_delimiter = ',')]
    pub query_columns: Vec<ColumnSelector>,
    /// The item type, where the values leave it ambiguous
    #[arg(long = "as", global = true, value_name = "TYPE")]
    #[arg(value_parser = PossibleValuesParser::new(ItemType::SELECTABLE.map(|entry| entry.0)).try_map(|name| name.parse::<ItemType>()))]
    pub item_type: Option<ItemType>,
    /// Normalize text: ignore case, diacritics and punctuation
    #[arg(long, global = true)]
    pub fold: bool,
    /// Split each text into a set of tokens, for jaccard
    #[arg(long, global = true, value_name = "words|2grams|3grams")]
    pub tokens: Option<Tokens>,
    /// Skip null and invalid rows, and list them; the other rows keep their positions
    #[arg(long = "skip-bad", global = true)]
    pub skip_invalid: bool,
    /// The format of a file whose extension does not give it
    #[arg(long, global = true, value_name = "FORMAT", ignore_case = true)]
    pub from: Option<Format>,
    /// The field delimiter of a table: a character, tab, space or none [default: detected]
    #[arg(long, global = true, value_name = "CHARACTER")]
    pub delimiter: Option<Delimiter>,
    /// Whether double quotes can enclose a field [default: yes, unless the file is ambiguous]
    #[arg(long, global = true, value_name = "yes|no", hide_possible_values = true)]
    #[arg(value_parser = BoolishValueParser::new())]
    pub quoting: Option<bool>,
    /// The encoding of text that is not UTF-8, such as latin1
    #[arg(long, global = true, value_name = "NAME", value_parser = parse_encoding)]
    pub encoding: Option<&'static Encoding>,
    /// The sheet of a workbook that has several
    #[arg(long, global = true, value_name = "NAME")]
    pub sheet: Option<String>,
    /// Whether a table's first row is a header [default: by its values]
    #[arg(long, global = true, value_name = "yes|no", hide_possible_values = true)]
    #[arg(value_parser = BoolishValueParser::new())]
    pub header: Option<bool>,
    /// The rounding error of a precomputed distance [default: by its decimals]
    #[arg(long, global = true, value_name = "T", value_parser = parse_non_negative)]
    pub tolerance: Option<f64>,
    /// Allow an approximate index, which finds this fraction of the true hits [default: exact; 0.95 for graph and lsh]
    #[arg(long, global = true, value_name = "P", value_parser = parse_recall)]
    pub recall: Option<f64>,
    /// The number of threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// The seed of every random choice
    #[arg(long, global = true, value_name = "S", default_value_t = 0)]
    pub seed: u64,
}

impl CommonArgs {
    /// The settings of the input layer.
    pub fn create_input_options(&self, files: &FileArgs) -> InputOptions {
        InputOptions {
            metric: self.metric,
            tolerance: self.tolerance,
            columns: self.columns.clone(),
            query_columns: self.query_columns.clone(),
            item_type: self.item_type,
            fold: self.fold,
            tokens: self.tokens,
            skip_invalid: self.skip_invalid,
            output_columns: files.output_columns.clone(),
            blocking_key: files.blocking_key.clone(),
            row_limit: self.limit.map(usize::from),
            first_row_number: 0,
        }
    }

    /// The settings of the file readers.
    pub fn create_read_options(&self) -> ReadOptions {
        ReadOptions {
            format: self.from,
            encoding: self.encoding,
            delimiter: self.delimiter,
            quoting: self.quoting,
            sheet: self.sheet.clone(),
            has_header: self.header,
        }
    }
}

/// Parses a label of the WHATWG Encoding Standard, or a Windows code page such as `cp932`.
fn parse_encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    let name = name.to_ascii_lowercase();
    let name = name.trim_end_matches("-sig");
    let find_label = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    let find_code_page = || {
        let number = name.trim_start_matches(|character: char| !character.is_ascii_digit());
        codepage::to_encoding_no_replacement(number.parse().ok()?)
    };
    let labels = [name, &name.replace('_', "-"), &name.replace(['-', '_'], "")];
    let encoding = labels.into_iter().find_map(find_label).or_else(find_code_page);
    encoding.ok_or("expected a name such as latin1, cp1252 or shift_jis")
}

fn parse_non_negative(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&number| number >= 0.0).ok_or("expected a number >= 0")
}

fn parse_recall(text: &str) -> Result<f64, &'static str> {
    let recall = text.parse().ok().filter(|&recall| 0.0 < recall && recall < 1.0);
    recall.ok_or("expected a number above 0 and below 1")
}
