//! From bytes to lines of text.

use std::io::Read;

use anyhow::{Result, bail, ensure};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter, memrchr2};

use super::{MAX_LINE_LENGTH, check_row_count};

const CHUNK_SIZE: usize = 1 << 16;
/// The size of the [head](TextReader::read_head) of a text.
const HEAD_LINE_COUNT: usize = 200;
const MAX_HEAD_BYTES: usize = 1 << 20;

/// A buffer of complete lines in UTF-8, each of which ends with a line feed.
pub struct TextReader {
    source: Box<dyn Read>,
    /// Decoded bytes that do not yet make a complete line.
    pending: Vec<u8>,
    buffer: String,
    /// The start of the unconsumed text in `buffer`, and the number of its line.
    position: usize,
    line_number: u64,
    is_at_end: bool,
}

impl TextReader {
    /// Decodes UTF-8, `encoding`, or what a byte-order mark names.
    pub fn new(source: impl Read + 'static, encoding: Option<&'static Encoding>) -> Self {
        // Invalid UTF-8 is passed through, to be rejected with its line number.
        let encoding = encoding.filter(|&encoding| encoding != encoding_rs::UTF_8);
        let mut builder = DecodeReaderBytesBuilder::new();
        let source =
            Box::new(builder.encoding(encoding).utf8_passthru(true).strip_bom(true).build(source));
        Self {
            source,
            pending: Vec::new(),
            buffer: String::new(),
            position: 0,
            line_number: 1,
            is_at_end: false,
        }
    }

    /// The buffered lines that have not been consumed.
    #[inline]
    pub fn unconsumed(&self) -> &str {
        &self.buffer[self.position..]
    }

    #[inline]
    pub fn unconsumed_bytes(&self) -> &[u8] {
        &self.buffer.as_bytes()[self.position..]
    }

    /// The number of the first unconsumed line, from 1.
    pub fn line_number(&self) -> u64 {
        self.line_number
    }

    /// Consumes `line_count` lines, of `byte_count` bytes in total.
    #[inline]
    pub fn consume(&mut self, byte_count: usize, line_count: u64) {
        self.position += byte_count;
        self.line_number += line_count;
    }

    /// Buffers at least one more line, and returns whether there was one. A caller that needs many
    /// lines at once gets twice as many each time.
    pub fn fill(&mut self) -> Result<bool> {
        self.buffer.drain(..self.position);
        self.position = 0;
        let initial_length = self.buffer.len();
        while !self.is_at_end && self.buffer.len() <= 2 * initial_length {
            self.read_chunk()?;
        }
        Ok(self.buffer.len() > initial_length)
    }

    fn read_chunk(&mut self) -> Result<()> {
        let search_start = self.pending.len().saturating_sub(1);
        self.is_at_end =
            (&mut self.source).take(CHUNK_SIZE as u64).read_to_end(&mut self.pending)? == 0;
        // The last byte is left for the next chunk, in case it is the first half of CR LF.
        let searched = &self.pending[search_start..self.pending.len().saturating_sub(1)];
        let end = match memrchr2(b'\n', b'\r', searched).map(|index| search_start + index) {
            _ if self.is_at_end => self.pending.len(),
            Some(index) if self.pending[index..].starts_with(b"\r\n") => index + 2,
            Some(index) => index + 1,
            None => 0,
        };
        ensure!(
            end > 0 || self.pending.len() <= MAX_LINE_LENGTH,
            "line {}: the line exceeds the limit of {} MiB",
            self.get_pending_line_number(0),
            MAX_LINE_LENGTH >> 20
        );
        if let Some(index) = memchr(0, &self.pending[..end]) {
            bail!(
                "line {}: found a zero byte, so the file is binary or in another encoding; \
                 see --from and --encoding",
                self.get_pending_line_number(index)
            );
        }
        let lines = match str::from_utf8(&self.pending[..end]) {
            Ok(lines) => lines,
            Err(error) => bail!(
                "line {}: the text is not UTF-8; specify its encoding, as in --encoding latin1",
                self.get_pending_line_number(error.valid_up_to())
            ),
        };
        self.buffer.try_reserve(lines.len() + 1)?;
        if memchr(b'\r', lines.as_bytes()).is_some() {
            self.buffer.push_str(&normalize_line_ends(lines));
        } else {
            self.buffer.push_str(lines);
        }
        if !lines.is_empty() && !self.buffer.ends_with('\n') {
            self.buffer.push('\n');
        }
        self.pending.drain(..end);
        Ok(())
    }

    /// The number of the line that holds the byte at `index` in `pending`.
    fn get_pending_line_number(&self, index: usize) -> u64 {
        let preceding = normalize_line_ends(&String::from_utf8_lossy(&self.pending[..index]));
        let count_lines = |text: &str| memchr_iter(b'\n', text.as_bytes()).count() as u64;
        self.line_number + count_lines(self.unconsumed()) + count_lines(&preceding)
    }

    /// A copy of the first lines, from which the format is detected. They are not consumed.
    pub fn read_head(&mut self) -> Result<String> {
        loop {
            let text = self.unconsumed();
            let mut line_ends = memchr_iter(b'\n', text.as_bytes()).enumerate();
            let last = line_ends
                .find(|&(index, end)| index + 1 == HEAD_LINE_COUNT || end >= MAX_HEAD_BYTES);
            if let Some((_, end)) = last {
                return Ok(text[..=end].into());
            }
            if !self.fill()? {
                return Ok(self.unconsumed().into());
            }
        }
    }

    /// The first byte of the next line, without consuming it.
    #[inline]
    pub fn peek_byte(&mut self) -> Result<Option<u8>> {
        if self.position == self.buffer.len() {
            self.fill()?;
        }
        Ok(self.unconsumed_bytes().first().copied())
    }

    /// The number and the text of the next line.
    pub fn read_line(&mut self) -> Result<Option<(u64, &str)>> {
        self.peek_byte()?;
        let Some(length) = memchr(b'\n', self.unconsumed().as_bytes()) else { return Ok(None) };
        let start = self.position;
        self.consume(length + 1, 1);
        Ok(Some((self.line_number - 1, &self.buffer[start..start + length])))
    }

    /// All the unconsumed text.
    pub fn read_to_end(&mut self) -> Result<&str> {
        while self.fill()? {}
        Ok(self.unconsumed())
    }
}

fn normalize_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Counts the blank rows that are followed by data, and so change the positions of later rows.
#[derive(Default)]
pub struct BlankRows {
    first_line: Option<u64>,
    pending_count: usize,
    confirmed_count: usize,
}

impl BlankRows {
    pub fn record_blank(&mut self, line: u64) -> Result<()> {
        self.first_line.get_or_insert(line);
        self.pending_count += 1;
        check_row_count(self.pending_count)
    }

    #[inline]
    pub fn record_data(&mut self) {
        self.confirmed_count = self.pending_count;
    }

    pub fn create_note(&self) -> Option<String> {
        let line = self.first_line?;
        match self.confirmed_count {
            0 => None,
            1 => Some(format!("skipped 1 blank line (line {line}), which has no position")),
            count => Some(format!(
                "skipped {count} blank lines from line {line}, which have no positions"
            )),
        }
    }
}
