//! Delimited text.
//!
//! One rule for quotes holds throughout a file: a field is quoted if it starts with `"`, doubles each
//! quote inside, and ends with `"`. Any other quote is a character. The `csv` crate cannot apply this
//! rule, because it silently repairs a field whose quotes are malformed.

use std::ops::Range;

use anyhow::{Result, ensure};
use memchr::{memchr, memchr_iter, memchr2};

use metric_search::input::{Array, MAX_DIMENSION, Value};

use super::delimiter::{Delimiter, DelimiterHint, detect_delimiter};
use super::header::{TextDialect, find_preamble};
use super::{GridReader, Record, RecordSource, read_sample};
use crate::errors::create_ambiguity_error;
use crate::read::text::TextReader;
use crate::read::text_column::TextColumn;
use crate::read::{MAX_LINE_LENGTH, ReadContext, TableReader};

pub(in crate::read) fn open_delimited(
    text: TextReader,
    head: &str,
    hint: DelimiterHint,
    context: ReadContext<'_>,
) -> Result<Box<dyn TableReader>> {
    let delimiter = context.file.delimiter.map_or_else(|| detect_delimiter(head, hint), Ok)?;
    let mut splitter = RecordSplitter::new(text, delimiter, context.file.quoting);
    let sample = read_sample(&mut splitter)?;
    let dialect = TextDialect { delimiter, hint, is_detected: context.file.delimiter.is_none() };
    let preamble = find_preamble(&sample, Some(dialect), context)?;
    let mut reader = GridReader::new(splitter, sample, preamble, context.input.skip_invalid);
    reader.has_decimal_commas = delimiter == Delimiter::SEMICOLON;
    Ok(Box::new(reader))
}

/// Splits text into records of trimmed fields.
pub(super) struct RecordSplitter {
    text: TextReader,
    delimiter: Delimiter,
    quoting: Option<bool>,
    record: SplitRecord,
}

/// The record at the start of the unconsumed text.
#[derive(Default)]
struct SplitRecord {
    fields: Vec<Field>,
    /// The content of the fields that had doubled quotes.
    unescaped: String,
    byte_count: usize,
    line_count: u64,
}

struct Field {
    range: Range<usize>,
    /// Whether `range` is in [`SplitRecord::unescaped`], not in the text.
    is_unescaped: bool,
}

/// What follows a quote at the start of a field.
enum Quote {
    /// A well-formed field: the indexes of its closing quote, and of the delimiter or the line feed after it.
    Closed {
        closing_index: usize,
        end: usize,
    },
    /// The next quote, at this index, does not end a field.
    Malformed(usize),
    Unclosed,
}

impl RecordSplitter {
    pub fn new(text: TextReader, delimiter: Delimiter, quoting: Option<bool>) -> Self {
        Self { text, delimiter, quoting, record: SplitRecord::default() }
    }

    /// Splits the next record. Returns `false` if its quoted field may end in text that is not yet buffered.
    #[inline]
    fn split_record(&mut self, previous_field_count: usize, may_need_more: bool) -> Result<bool> {
        let text = self.text.unconsumed();
        let bytes = text.as_bytes();
        let delimiter = self.delimiter.byte();
        let record = &mut self.record;
        record.fields.clear();
        record.unescaped.clear();
        record.line_count = 1;
        let mut has_quoted_separator = false;
        let mut start = 0;
        // The text ends with a line feed, which stops every scan.
        loop {
            while bytes[start] == b' ' {
                start += 1;
            }
            if bytes[start] == b'\n' && (record.fields.is_empty() || delimiter == b' ') {
                record.byte_count = start + 1;
                break;
            }
            let mut quoted_end = None;
            if bytes[start] == b'"' && self.quoting != Some(false) {
                let spans_lines = |end: usize| memchr(b'\n', &bytes[start..end]).is_some();
                // Files of commas and semicolons have quoting by convention, so a stray quote is a defect.
                let is_strict = self.quoting.unwrap_or(matches!(delimiter, b',' | b';'));
                match find_closing_quote(bytes, start, delimiter) {
                    Quote::Unclosed if may_need_more => return Ok(false),
                    Quote::Unclosed if is_strict => return Err(self.create_unclosed_error()),
                    Quote::Malformed(index) if is_strict && spans_lines(index) => {
                        return Err(self.create_unclosed_error());
                    }
                    Quote::Closed { closing_index, end }
                        if delimiter != b' ' || !spans_lines(end) =>
                    {
                        let content = start + 1..closing_index;
                        let line_feed_count = memchr_iter(b'\n', &bytes[content.clone()]).count();
                        record.line_count += line_feed_count as u64;
                        has_quoted_separator |= !is_strict
                            && (line_feed_count > 0
                                || memchr(delimiter, &bytes[content.clone()]).is_some());
                        record.push_quoted_field(text, content);
                        quoted_end = Some(end);
                    }
                    _ => {}
                }
            }
            let end = quoted_end.unwrap_or_else(|| {
                let end = find_field_end(bytes, start, delimiter);
                record
                    .fields
                    .push(Field { range: trim_range(text, start..end), is_unescaped: false });
                end
            });
            if bytes[end] == b'\n' {
                record.byte_count = end + 1;
                break;
            }
            start = end + 1;
        }
        if has_quoted_separator && delimiter != b' ' {
            self.check_quoting(previous_field_count)?;
        }
        Ok(true)
    }

    /// Fails if the lines of the current record would also be complete rows without quoting.
    fn check_quoting(&self, column_count: usize) -> Result<()> {
        let mut lines = self.text.unconsumed()[..self.record.byte_count].lines();
        let count_fields =
            |line: &str| memchr_iter(self.delimiter.byte(), line.as_bytes()).count() + 1;
        if column_count > 1 && lines.all(|line| count_fields(line) == column_count) {
            return Err(create_ambiguity_error(
                &format!("line {}: the quotes may enclose a field, or be characters", self.line()),
                &[
                    ("--quoting yes", "read one quoted field"),
                    ("--quoting no", "read every quote as a character"),
                ],
            ));
        }
        Ok(())
    }

    fn create_unclosed_error(&self) -> anyhow::Error {
        let cause = format!("line {}: a quote is never closed", self.line());
        create_ambiguity_error(&cause, &[("--quoting no", "read every quote as a character")])
    }
}

impl SplitRecord {
    fn push_quoted_field(&mut self, text: &str, content: Range<usize>) {
        let range = trim_range(text, content);
        if memchr(b'"', text[range.clone()].as_bytes()).is_none() {
            return self.fields.push(Field { range, is_unescaped: false });
        }
        let start = self.unescaped.len();
        self.unescaped.push_str(&text[range].replace("\"\"", "\""));
        self.fields.push(Field { range: start..self.unescaped.len(), is_unescaped: true });
    }
}

/// The index of the first delimiter or line feed from `start`. It tests eight bytes at a time, since most
/// fields are too short to repay a call of `memchr`.
#[inline(always)]
fn find_field_end(bytes: &[u8], start: usize, delimiter: u8) -> usize {
    const LOW_BITS: u64 = u64::from_le_bytes([0x01; 8]);
    const HIGH_BITS: u64 = u64::from_le_bytes([0x80; 8]);
    // The lowest set bit is in the first byte of `word` that equals `byte`.
    let find_byte = |word: u64, byte: u8| {
        let differences = word ^ (LOW_BITS * u64::from(byte));
        differences.wrapping_sub(LOW_BITS) & !differences & HIGH_BITS
    };
    let mut position = start;
    while let Some(chunk) = bytes[position..].first_chunk() {
        let word = u64::from_le_bytes(*chunk);
        let matches = find_byte(word, delimiter) | find_byte(word, b'\n');
        if matches != 0 {
            return position + matches.trailing_zeros() as usize / 8;
        }
        position += 8;
    }
    position + memchr2(delimiter, b'\n', &bytes[position..]).unwrap_or(0)
}

fn find_closing_quote(bytes: &[u8], opening_index: usize, delimiter: u8) -> Quote {
    let mut position = opening_index + 1;
    while let Some(offset) = memchr(b'"', &bytes[position..]) {
        let closing_index = position + offset;
        if bytes[closing_index + 1] == b'"' {
            position = closing_index + 2;
            continue;
        }
        let mut end = closing_index + 1;
        while bytes[end] == b' ' && delimiter != b' ' {
            end += 1;
        }
        let ends_field = bytes[end] == delimiter || bytes[end] == b'\n';
        return if ends_field {
            Quote::Closed { closing_index, end }
        } else {
            Quote::Malformed(closing_index)
        };
    }
    Quote::Unclosed
}

/// `range` without the white space at its ends.
#[inline(always)]
fn trim_range(text: &str, range: Range<usize>) -> Range<usize> {
    let bytes = &text.as_bytes()[range.clone()];
    if bytes.first().is_some_and(u8::is_ascii_graphic)
        && bytes.last().is_some_and(u8::is_ascii_graphic)
    {
        return range;
    }
    // DOS programs end a file with Ctrl-Z.
    let field = text[range.clone()].trim_start();
    let start = range.end - field.len();
    start..start + field.trim_end_matches('\u{1a}').trim_end().len()
}

impl Record for RecordSplitter {
    fn line(&self) -> u64 {
        self.text.line_number()
    }

    #[inline]
    fn field_count(&self) -> usize {
        self.record.fields.len()
    }

    #[inline(always)]
    fn get(&self, column: usize) -> Value<'_> {
        match self.record.fields.get(column).filter(|field| !field.range.is_empty()) {
            Some(Field { range, is_unescaped: true }) => {
                Value::Untyped(&self.record.unescaped[range.clone()])
            }
            Some(Field { range, .. }) => Value::Untyped(&self.text.unconsumed()[range.clone()]),
            None => Value::Null,
        }
    }

    fn byte_count(&self) -> usize {
        self.record.byte_count
    }
}

impl RecordSource for RecordSplitter {
    type Buffer = TextColumn;

    #[inline]
    fn advance(&mut self) -> Result<bool> {
        let previous_field_count = self.record.fields.len();
        self.text.consume(self.record.byte_count, self.record.line_count);
        self.record.byte_count = 0;
        self.record.line_count = 0;
        if self.text.peek_byte()?.is_none() {
            return Ok(false);
        }
        let mut may_need_more = true;
        while !self.split_record(previous_field_count, may_need_more)? {
            may_need_more = self.text.unconsumed().len() <= MAX_LINE_LENGTH && self.text.fill()?;
        }
        ensure!(
            self.field_count() <= MAX_DIMENSION,
            "line {}: the row exceeds the limit of {MAX_DIMENSION} fields",
            self.line()
        );
        Ok(true)
    }

    /// Copies bytes, which skips the checks of character boundaries.
    #[inline(always)]
    fn push_field(&self, buffer: &mut TextColumn, column: usize) {
        match self.record.fields.get(column) {
            Some(Field { range, is_unescaped: false }) => {
                buffer.push(&self.text.unconsumed_bytes()[range.clone()])
            }
            _ => Self::push_value(buffer, self.get(column)),
        }
    }

    fn push_value(buffer: &mut TextColumn, value: Value<'_>) {
        buffer.push(value.as_text().unwrap_or_default().as_bytes());
    }

    fn finish_column(buffer: TextColumn) -> Result<Array> {
        buffer.finish().map(Array::Untyped)
    }
}
