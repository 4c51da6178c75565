//! Rows of results, as TSV, CSV or JSON Lines.

use std::fmt::{Display, Write as _};
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use clap::ValueEnum;

use crate::cli::{FileArgs, OutputFormat};
use crate::output_file::{FileSignature, Sink};

pub const RESULTS_SIGNATURE: FileSignature = FileSignature {
    extensions: &["tsv", "csv", "jsonl", "txt"],
    prefixes: &["query\t", "a\tb\t", "group\t", "cluster\t"],
};

pub struct RowWriter {
    writer: Writer,
    field: String,
}

enum Writer {
    Delimited(Box<csv::Writer<Sink>>),
    /// With each column's key and its punctuation, and how many fields of this row are written.
    Json(BufWriter<Sink>, Vec<String>, usize),
}

impl RowWriter {
    /// Starts the output. A column's name gets a prefix if it is taken, so that all are distinct.
    pub fn new(files: &FileArgs, mut names: Vec<String>) -> Result<Self> {
        for index in 1..names.len() {
            while names[..index].contains(&names[index]) {
                names[index].insert_str(0, "item_");
            }
        }
        let detect_format =
            || OutputFormat::from_str(files.output.as_ref()?.extension()?.to_str()?, true).ok();
        let format = files.to.or_else(detect_format);
        let sink = Sink::open(files.output.as_deref())?;
        if format == Some(OutputFormat::Jsonl) {
            let format_key = |(index, name): (usize, String)| {
                format!("{}{}:", if index == 0 { '{' } else { ',' }, serde_json::json!(name))
            };
            let keys = names.into_iter().enumerate().map(format_key).collect();
            return Ok(Self {
                writer: Writer::Json(BufWriter::with_capacity(1 << 16, sink), keys, 0),
                field: String::new(),
            });
        }
        let delimiter = if format == Some(OutputFormat::Csv) { b',' } else { b'\t' };
        let writer = csv::WriterBuilder::new()
            .delimiter(delimiter)
            .buffer_capacity(1 << 16)
            .from_writer(sink);
        let mut rows = Self { writer: Writer::Delimited(writer.into()), field: String::new() };
        names.iter().try_for_each(|name| rows.write_text(Some(name)))?;
        rows.end_row()?;
        Ok(rows)
    }

    pub fn write_number(&mut self, value: Option<impl Display>) -> io::Result<()> {
        self.field.clear();
        let _ = value.map(|value| write!(self.field, "{value}"));
        self.write_field()
    }

    /// Writes the user's text, so that it stays text in any reader.
    pub fn write_text(&mut self, text: Option<&str>) -> io::Result<()> {
        self.field.clear();
        match (text, &self.writer) {
            (None, _) => {}
            (Some(text), Writer::Json(..)) => self.field = serde_json::to_string(text)?,
            (Some(text), Writer::Delimited(_)) => {
                // A spreadsheet would run such text as a formula, unless it is a negative number.
                let is_negative = text.starts_with('-') && text.parse().is_ok_and(f64::is_finite);
                if text.starts_with(['=', '+', '-', '@']) && !is_negative {
                    self.field.push('\'');
                }
                self.field.extend(
                    text.chars()
                        .map(|character| if character.is_control() { ' ' } else { character }),
                );
            }
        }
        self.write_field()
    }

    fn write_field(&mut self) -> io::Result<()> {
        match &mut self.writer {
            Writer::Delimited(writer) => writer.write_field(&self.field).map_err(convert_error),
            Writer::Json(writer, keys, field_count) => {
                *field_count += 1;
                write!(
                    writer,
                    "{}{}",
                    keys[*field_count - 1],
                    if self.field.is_empty() { "null" } else { &self.field }
                )
            }
        }
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        match &mut self.writer {
            Writer::Delimited(writer) => writer.write_record(None::<&[u8]>).map_err(convert_error),
            Writer::Json(writer, _, field_count) => {
                *field_count = 0;
                writer.write_all(b"}\n")
            }
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self.writer {
            Writer::Delimited(writer) => {
                writer.into_inner().map_err(|error| error.into_error())?.finish()
            }
            Writer::Json(writer, ..) => writer.into_inner()?.finish(),
        }
    }
}

/// Keeps the kind of the error, so that a closed pipe is still known as one.
fn convert_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
