//! FASTA and FASTQ. In both, a sequence may be wrapped over several lines.

use anyhow::{Context, Result, bail, ensure};
use metric_search::input::{ItemType, Layout};

use super::lines::{RecordParser, TextBatch, TextFormatReader};
use crate::read::TableReader;
use crate::read::text::TextReader;

pub(in crate::read) fn is_residue(character: char) -> bool {
    character.is_ascii_alphabetic() || matches!(character, '-' | '.' | '*' | '?')
}

pub(in crate::read) fn is_comment(line: &str) -> bool {
    line.starts_with([';', '#'])
}

pub(in crate::read) fn open_fasta(text: TextReader) -> Box<dyn TableReader> {
    open_sequences(text, false)
}

pub(in crate::read) fn open_fastq(text: TextReader) -> Box<dyn TableReader> {
    open_sequences(text, true)
}

fn open_sequences(text: TextReader, has_qualities: bool) -> Box<dyn TableReader> {
    let parser = SequenceParser { has_qualities, sequence: String::new() };
    Box::new(TextFormatReader {
        text,
        parser,
        layout: Layout::Labeled(ItemType::Sequence),
        column_name: "sequence",
    })
}

struct SequenceParser {
    has_qualities: bool,
    sequence: String,
}

impl RecordParser for SequenceParser {
    fn parse_next(&mut self, text: &mut TextReader, batch: &mut TextBatch) -> Result<bool> {
        let (name_marker, end_marker) = if self.has_qualities { ('@', b'+') } else { ('>', b'>') };
        let Some((name_line, line)) = text.read_line()? else { return Ok(false) };
        let line = line.trim();
        if line.is_empty() || is_comment(line) {
            return Ok(true);
        }
        let Some(name) = line.strip_prefix(name_marker).map(str::to_owned) else {
            bail!("line {name_line}: expected '{name_marker}' and a name");
        };

        self.sequence.clear();
        let mut invalid_character = None;
        while text.peek_byte()?.is_some_and(|byte| byte != end_marker)
            && let Some((line_number, line)) = text.read_line()?
        {
            for word in line.split_whitespace().filter(|_| !is_comment(line)) {
                if let Some(character) = word.chars().find(|&character| !is_residue(character)) {
                    invalid_character.get_or_insert((line_number, character));
                }
                self.sequence.try_reserve(word.len())?;
                self.sequence.push_str(word);
            }
        }
        if self.has_qualities {
            skip_qualities(text, self.sequence.len())
                .with_context(|| format!("line {name_line}"))?;
        }
        match invalid_character {
            Some((line_number, character)) => {
                batch.push_malformed(
                    line_number,
                    &name,
                    format!("{character:?} is not a residue of a sequence"),
                );
            }
            None if self.sequence.is_empty() => {
                batch.push_malformed(name_line, &name, "the name has no sequence".into())
            }
            None => batch.push(name_line, &self.sequence, &name),
        }
        Ok(true)
    }
}

/// Skips the `+` line and the quality scores. A score can be `@`, so only their count marks their end.
fn skip_qualities(text: &mut TextReader, expected_count: usize) -> Result<()> {
    const TRUNCATED: &str = "the read is truncated";
    text.read_line()?.context(TRUNCATED)?;
    let mut count = 0;
    while count < expected_count {
        count += text.read_line()?.context(TRUNCATED)?.1.trim().len();
    }
    ensure!(
        count == expected_count,
        "the read has {expected_count} residues, but another number of quality scores"
    );
    Ok(())
}
