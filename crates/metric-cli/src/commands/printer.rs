//! The columns of a command's output.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::Result;
use indicatif::ProgressBar;
use metric_core::items::{Store, Strings};
use metric_search::any::DistanceType;
use metric_search::input::{Dataset, MetricSpec};

use crate::cli::FileArgs;
use crate::invocation::{InputFile, Invocation};
use crate::row_writer::RowWriter;
use crate::terminal::create_progress_bar;

/// The number of rows between updates of the progress bar.
const PROGRESS_STEP: usize = 16;

/// The names of the output columns that describe one of the two items of a row.
pub struct SideColumns<'a> {
    pub file: &'a InputFile,
    pub position: &'a str,
    pub label: Option<&'a str>,
    /// The affixes of the names of the file's own columns.
    pub prefix: &'a str,
    pub suffix: &'a str,
}

impl<'a> SideColumns<'a> {
    pub fn new(file: &'a InputFile, position: &'a str) -> Self {
        Self { file, position, label: None, prefix: "", suffix: "" }
    }
}

enum TextSource<'a> {
    Labels(&'a Dataset),
    Column(&'a Strings),
}

/// Prints rows of two items, and optionally their distance.
pub struct Printer<'a> {
    writer: RowWriter,
    /// Each column of the user's text, with the index of its side.
    text_columns: Vec<(usize, TextSource<'a>)>,
    metric: MetricSpec,
    distance_type: DistanceType,
    has_distance: bool,
    has_similarity: bool,
    bar: ProgressBar,
    next_progress_update: usize,
}

impl<'a> Printer<'a> {
    pub fn new(
        invocation: &'a Invocation,
        files: &FileArgs,
        sides: [SideColumns<'a>; 2],
        has_distance: bool,
    ) -> Result<Self> {
        let mut names: Vec<String> = sides.iter().map(|side| side.position.into()).collect();
        names.extend(has_distance.then(|| "distance".into()));
        let mut text_columns = Vec::new();
        for (side_index, side) in sides.iter().enumerate() {
            if let Some(name) = side.label.filter(|_| side.file.dataset.has_labels()) {
                names.push(name.into());
                text_columns.push((side_index, TextSource::Labels(&side.file.dataset)));
            }
        }
        let has_similarity = has_distance && invocation.shows_similarity;
        // With no distance, the first side only names a group.
        for (side_index, side) in sides.iter().enumerate().skip(usize::from(!has_distance)) {
            for (name, values) in &side.file.dataset.metadata().output_columns {
                let name = format!("{}{name}{}", side.prefix, side.suffix);
                let is_taken = has_similarity && name == "similarity";
                names.push(if is_taken { format!("item_{name}") } else { name });
                text_columns.push((side_index, TextSource::Column(values)));
            }
        }
        names.extend(has_similarity.then(|| "similarity".into()));

        // Rows on the terminal show the progress themselves, and a bar would garble them.
        let mut bar = ProgressBar::hidden();
        if files.output.is_some() || !io::stdout().is_terminal() {
            bar = create_progress_bar("queries", "searching", sides[0].file.dataset.row_count());
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Ok(Self {
            writer: RowWriter::new(files, names)?,
            text_columns,
            metric: invocation.metric(),
            distance_type: invocation.space.distance_type(),
            has_distance,
            has_similarity,
            bar,
            next_progress_update: 0,
        })
    }

    /// Prints two row positions and their distance. A row with no `hit` has empty fields for it.
    pub fn print_row(&mut self, position: usize, hit: Option<(usize, f64)>) -> Result<()> {
        let (hit_position, distance) = hit.unzip();
        let positions = [Some(position), hit_position];
        positions.into_iter().try_for_each(|position| self.writer.write_number(position))?;
        if self.has_distance {
            self.writer
                .write_number(distance.map(|distance| self.distance_type.display(distance)))?;
        }
        for (side_index, source) in &self.text_columns {
            let text = positions[*side_index].and_then(|position| match source {
                TextSource::Labels(dataset) => dataset.get_label(position),
                TextSource::Column(values) => Some(values.get(position)),
            });
            self.writer.write_text(text)?;
        }
        if self.has_similarity {
            let compute_similarity =
                |distance| self.metric.compute_similarity(distance, self.distance_type);
            self.writer.write_number(distance.and_then(compute_similarity))?;
        }
        if position >= self.next_progress_update {
            self.bar.set_position(position as u64);
            self.next_progress_update = position + PROGRESS_STEP;
        }
        Ok(self.writer.end_row()?)
    }

    pub fn finish(self) -> Result<()> {
        Ok(self.writer.finish()?)
    }
}
