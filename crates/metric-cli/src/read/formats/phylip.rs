//! PHYLIP distance matrices: a count, and then named rows, which may be wrapped.

use anyhow::{Context, Result, bail, ensure};
use metric_core::items::{Push, Strings};
use metric_search::input::{Array, Column, ItemType, Layout, LineNumbers, Table, quote};

use crate::read::text::TextReader;
use crate::read::{LoadedTable, check_byte_count};

/// The length of a name in the strict format, where it may contain spaces.
const FIXED_NAME_LENGTH: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Square,
    Lower,
    LowerWithDiagonal,
}

#[derive(Default)]
struct ParsedRows {
    names: Strings,
    distances: Vec<Vec<f64>>,
    line_numbers: LineNumbers,
}

/// The file does not declare its shape or the style of its names, so the first that fits is used.
pub(in crate::read) fn read_matrix(mut text: TextReader, row_limit: usize) -> Result<LoadedTable> {
    let mut lines =
        (1..).zip(text.read_to_end()?.lines()).filter(|(_, line)| !line.trim().is_empty());
    let (line_number, first_line) = lines.next().context("the file has no items")?;
    let count = first_line.split_whitespace().next().and_then(|word| word.parse::<usize>().ok());
    let count = count
        .filter(|&count| count > 0)
        .with_context(|| format!("line {line_number}: expected the number of items"))?;
    check_byte_count((count as u64).saturating_pow(2).saturating_mul(size_of::<f64>() as u64))?;

    // The error to report is that of the variant that read the most rows.
    let mut best_error = None;
    for has_fixed_names in [false, true] {
        for shape in [Shape::Square, Shape::Lower, Shape::LowerWithDiagonal] {
            let mut rows = ParsedRows::default();
            match rows.parse(lines.clone(), count, shape, has_fixed_names) {
                Ok(()) => return Ok(LoadedTable::new(rows.into_table(row_limit))),
                Err(_)
                    if best_error
                        .as_ref()
                        .is_some_and(|(row_count, _)| *row_count >= rows.distances.len()) => {}
                Err(error) => best_error = Some((rows.distances.len(), error)),
            }
        }
    }
    Err(best_error.context("the file has no items")?.1)
}

impl ParsedRows {
    fn parse<'a>(
        &mut self,
        mut lines: impl Iterator<Item = (u64, &'a str)>,
        count: usize,
        shape: Shape,
        has_fixed_names: bool,
    ) -> Result<()> {
        let describe_truncation =
            || format!("the file declares {count} items, but ends before their distances");
        for row in 0..count {
            let (mut line_number, line) = lines.next().with_context(describe_truncation)?;
            let (name, mut rest) = split_name(line, has_fixed_names);
            self.names.push(name.trim());
            self.line_numbers.push(row, line_number);
            let expected_count = match shape {
                Shape::Square => count,
                Shape::Lower => row,
                Shape::LowerWithDiagonal => row + 1,
            };
            let mut distances = Vec::new();
            loop {
                for word in rest.split_whitespace() {
                    let Ok(distance) = word.parse::<f64>() else {
                        bail!("line {line_number}: expected a distance, got {}", quote(word));
                    };
                    distances.push(distance);
                }
                if distances.len() >= expected_count {
                    break;
                }
                (line_number, rest) = lines.next().with_context(describe_truncation)?;
            }
            ensure!(
                distances.len() == expected_count,
                "line {line_number}: the row has too many distances"
            );
            // Otherwise a number that ends a name, as in "Strain 1", would pass for a distance.
            let is_zero = |distance: f64| distance.abs() < 1e-3;
            ensure!(
                shape != Shape::LowerWithDiagonal || is_zero(distances[row]),
                "line {line_number}: the diagonal is not 0"
            );
            self.distances.push(distances);
        }
        match lines.next() {
            Some((line_number, _)) => {
                bail!("line {line_number}: the file declares only {count} items")
            }
            None => Ok(()),
        }
    }

    fn into_table(self, row_limit: usize) -> Table {
        let rows = &self.distances;
        let width = rows.len();
        let get_distance =
            |a: usize, b: usize| rows[a].get(b).or(rows[b].get(a)).copied().unwrap_or(0.0);
        let row_count = width.min(row_limit);
        let elements: Vec<f64> =
            (0..row_count).flat_map(|a| (0..width).map(move |b| get_distance(a, b))).collect();
        let columns = vec![
            Column::new("distances", Array::Matrix { elements: elements.into(), width }),
            Column::new("name", Array::Text(self.names)),
        ];
        Table {
            row_count,
            line_numbers: self.line_numbers,
            ..Table::new(Layout::Labeled(ItemType::Vector), columns)
        }
    }
}

fn split_name(line: &str, has_fixed_length: bool) -> (&str, &str) {
    if has_fixed_length {
        return line.split_at(
            line.char_indices().nth(FIXED_NAME_LENGTH).map_or(line.len(), |(index, _)| index),
        );
    }
    line.trim_start().split_once(char::is_whitespace).unwrap_or((line, ""))
}
