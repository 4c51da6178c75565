//! The conversion of batches of rows to a dataset.

use metric_core::Error;
use metric_core::items::{Store, Strings};

use super::decisions::{
    create_header, create_preprocessing, create_schema, describe_interpretation,
    select_default_metric, select_metadata,
};
use super::encode::{self, MAX_ITEM_ROUNDING, MAX_QUERY_ROUNDING};
use super::error::ensure_input;
use super::extract::{
    Conversion, Extractor, ExtractorSettings, RawItems, RowError, append_as_text,
};
use super::rows::Positions;
use super::schema::Selector;
use super::table::Precision;
use super::{
    Array, Dataset, Header, InputError, InputOptions, InputSchema, ItemType, Layout, Note,
    Preprocessing, Reference, Result, Role, RowMetadata, Table, precomputed,
};
use crate::any::Items;

/// Converts a table to a [`Dataset`], one batch at a time.
pub struct DatasetBuilder<'a> {
    options: &'a InputOptions,
    role: Role,
    layout: Layout,
    schema: InputSchema,
    preprocessing: Preprocessing,
    is_boolean: bool,
    item_columns: Vec<usize>,
    item_column_names: Vec<String>,
    /// The source of each of the [`RowMetadata::columns`].
    metadata_columns: Vec<usize>,
    extractor: Extractor,
    metadata: RowMetadata,
    row_count: usize,
    skipped_rows: Vec<usize>,
    notes: Vec<Note>,
}

impl<'a> DatasetBuilder<'a> {
    /// Selects the columns and the item type from `sample`, which holds the first rows of the table.
    /// Those rows must still be [appended](Self::append).
    pub fn new(sample: &Table, options: &'a InputOptions, role: Role) -> Result<Self> {
        let reference = role.reference().map(Reference::header);
        let selector = Selector::new(sample, options, reference);
        let selection = selector.select()?;
        let mut notes = Vec::new();
        if selector.check_names(&selection)? {
            notes.push(Note::Warning(
                "no column name matches those of the items, so columns are matched by position"
                    .into(),
            ));
        }
        let is_every_unnamed_column = selection.columns.len() == sample.columns.len()
            && sample.column_names().all(str::is_empty);
        if sample.layout == Layout::File && !is_every_unnamed_column {
            let columns = sample.describe_columns(&selection.columns);
            notes.push(Note::Info(format!(
                "reading {columns} as {}",
                selection.item_type.description()
            )));
        }

        let schema = create_schema(sample, &selection, options, &role);
        let preprocessing = match reference {
            Some(header) => header.preprocessing,
            None => create_preprocessing(sample, &selection, options)?,
        };
        let conversion = match sample.layout {
            _ if schema.is_item_type_explicit => Conversion::All,
            Layout::Sequence => Conversion::None,
            _ => Conversion::NumbersAndText,
        };
        let settings = ExtractorSettings {
            item_type: selection.item_type,
            preprocessing,
            reference: reference.map(|header| &header.schema),
            conversion,
        };
        let extractor =
            Extractor::new(settings, sample, &sample.columns[selection.columns[0]].values);
        let (metadata, metadata_columns) =
            select_metadata(sample, &schema, selector.select_label(&selection))?;
        Ok(Self {
            options,
            layout: sample.layout,
            schema,
            preprocessing,
            is_boolean: reference.is_none() && selector.is_boolean(&selection),
            item_column_names: selection
                .columns
                .iter()
                .map(|&column| sample.columns[column].name.clone())
                .collect(),
            item_columns: selection.columns,
            metadata_columns,
            extractor,
            metadata,
            row_count: 0,
            skipped_rows: Vec::new(),
            notes,
            role,
        })
    }

    /// The indexes of the columns that [`append`](Self::append) reads, ascending.
    pub fn required_columns(&self) -> Vec<usize> {
        let mut columns = [&self.item_columns[..], &self.metadata_columns].concat();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// How many more valid rows the row limit allows.
    pub fn remaining_row_count(&self) -> usize {
        let item_count = self.row_count - self.skipped_rows.len();
        self.options.row_limit.unwrap_or(usize::MAX).saturating_sub(item_count)
    }

    /// Converts the next batch of rows, up to the row limit.
    pub fn append(&mut self, mut batch: Table) -> Result<()> {
        let first_row = self.row_count;
        self.metadata.line_numbers.append(&batch.line_numbers, first_row);
        if self.take_matrix(&mut batch)? {
            self.row_count += batch.row_count;
        } else {
            self.extract_items(&batch)?;
        }
        let row_count = self.row_count - first_row;
        for (output, &column) in self.metadata.columns_mut().zip(&self.metadata_columns) {
            append_as_text(output, &batch.columns[column].values, row_count)?;
        }
        Ok(())
    }

    fn take_matrix(&mut self, batch: &mut Table) -> Result<bool> {
        // A null must be found before the elements are converted to bits or bytes.
        let needs_null_check =
            self.role.expected_content(self.options).accepts_bits() || self.options.skip_invalid;
        let has_bytes = |batch: &Table| batch.columns[0].values.precision() == Precision::U8;
        let is_possible = batch.columns.len() == 1
            && (!needs_null_check || has_bytes(batch))
            && self.metadata_columns.is_empty()
            && batch.row_count <= self.remaining_row_count();
        match &mut self.extractor {
            Extractor::Vectors(extractor) if is_possible => {
                extractor.take_matrix(&mut batch.columns[0].values)
            }
            _ => Ok(false),
        }
    }

    fn extract_items(&mut self, batch: &Table) -> Result<()> {
        let columns: Vec<&Array> =
            self.item_columns.iter().map(|&column| &batch.columns[column].values).collect();
        self.extractor.reserve(&columns, batch.row_count)?;
        let is_complete = batch.malformed_rows.is_empty()
            && batch.row_count <= self.remaining_row_count()
            && columns.iter().all(|column| column.len() == batch.row_count);
        if is_complete && self.extractor.try_push_batch(&columns, batch.row_count) {
            self.row_count += batch.row_count;
            return Ok(());
        }
        let mut malformed_rows = batch.malformed_rows.iter().peekable();
        for row in 0..batch.row_count {
            if self.remaining_row_count() == 0 {
                break;
            }
            if let Some((_, cause)) = malformed_rows.next_if(|malformed| malformed.0 == row) {
                self.reject_row(format!(": {cause}"))?;
            } else if let Err(error) = self.extractor.push(&columns, row, self.row_count) {
                self.reject_row(self.describe_error(&error))?;
            }
            self.row_count += 1;
        }
        Ok(())
    }

    fn describe_row(&self, position: usize) -> String {
        let naming = self.role.create_row_naming(self.layout, self.options);
        naming.describe_row(&self.metadata.line_numbers, position)
    }

    /// The column and the cause, as text that can follow the name of a row.
    fn describe_error(&self, error: &RowError) -> String {
        if !self.layout.has_columns() {
            return format!(": {}", error.cause);
        }
        let name = &self.item_column_names[error.field_index];
        format!(
            ", {}: {}",
            self.layout.describe_column(self.item_columns[error.field_index], name),
            error.cause
        )
    }

    /// Skips the current row or fails. `detail` follows the name of the row in the message.
    #[cold]
    fn reject_row(&mut self, detail: String) -> Result<()> {
        let row = self.describe_row(self.row_count);
        if !self.options.skip_invalid {
            return Err(InputError::invalid_row(format!("{row}{detail}")));
        }
        let follows_skipped_row =
            self.skipped_rows.last().is_some_and(|last| last + 1 == self.row_count);
        match self.notes.last_mut() {
            Some(Note::Skipped { detail: last_detail, row_count, .. })
                if follows_skipped_row && *last_detail == detail =>
            {
                *row_count += 1;
            }
            _ => self.notes.push(Note::Skipped { first_row: row, row_count: 1, detail }),
        }
        self.skipped_rows.try_reserve(1)?;
        self.skipped_rows.push(self.row_count);
        Ok(())
    }

    /// Converts `items` to a wider element type if their own cannot hold these queries.
    pub fn widen_items(&mut self, items: &mut Dataset) -> Result<()> {
        if let Extractor::Vectors(extractor) = &self.extractor {
            items.widen(extractor.elements())?;
            self.role = Role::Queries(items.reference()?);
        }
        Ok(())
    }

    /// Converts the items to their stored type, and validates them under the metric.
    pub fn finish(self) -> Result<Dataset> {
        if let Extractor::Vectors(extractor) = &self.extractor
            && let Some((position, error)) = extractor.find_ambiguous_comma()
        {
            return Err(InputError::new(format!(
                "{}{}",
                self.describe_row(position),
                self.describe_error(&error)
            )));
        }
        let Self { options, role, layout, mut schema, mut metadata, mut notes, .. } = self;
        let raw_items = self.extractor.finish(&mut schema);
        let positions = Positions::without_rows(self.row_count, &self.skipped_rows);
        let has_items = self.skipped_rows.len() < self.row_count;
        let item_type = schema.item_type;
        let header = match role.reference() {
            Some(reference) => reference.header.clone(),
            None => {
                if !has_items {
                    return Err(Note::create_no_rows_error(&notes));
                }
                let metric = match options.metric {
                    Some(metric) => metric,
                    None => select_default_metric(
                        &raw_items,
                        item_type,
                        self.is_boolean,
                        layout,
                        options,
                    )?,
                };
                create_header(metric, schema, self.preprocessing, &raw_items, options)?.into()
            }
        };
        if matches!(role, Role::Items) || item_type != header.schema.item_type {
            notes.extend(
                describe_interpretation(&header, item_type, options, &role).map(Note::Info),
            );
        }

        metadata.labels.take_if(|labels| labels.byte_len() == 0);
        let is_own_label = item_type == ItemType::Text || matches!(role, Role::Queries(_));
        if let RawItems::Text(texts) = &raw_items
            && is_own_label
            && metadata.labels.is_none()
            && !header.schema.is_item_label
        {
            metadata.labels = Some(spread_over_rows(texts, &positions));
        }
        let naming = role.create_row_naming(layout, options);
        let items =
            encode_items(raw_items, &header, &positions, &role, options).map_err(|error| {
                match error {
                    InputError::Index(Error::Item { id, cause: flaw }) => {
                        let row = naming.describe_row(&metadata.line_numbers, positions.get(id));
                        InputError::new(format!("{row}: the item {flaw}"))
                    }
                    error => error,
                }
            })?;
        let metadata = metadata.into();
        let mut dataset =
            Dataset { header, items, space: None, positions, metadata, naming, notes };
        dataset.validate(&role, options.skip_invalid)?;
        Ok(dataset)
    }
}

/// The text of each item at its row position. A skipped row has empty text.
fn spread_over_rows(texts: &Strings, positions: &Positions) -> Strings {
    let get_text = |row| positions.find_id(row).map_or("", |id| texts.get(id));
    (0..positions.row_count).map(get_text).collect()
}

fn encode_items(
    raw_items: RawItems,
    header: &Header,
    positions: &Positions,
    role: &Role,
    options: &InputOptions,
) -> Result<Items> {
    let max_rounding =
        if matches!(role, Role::Queries(_)) { MAX_QUERY_ROUNDING } else { MAX_ITEM_ROUNDING };
    match (header.schema.kind, raw_items, role) {
        (Some(kind), raw_items, _) => encode::encode_items(raw_items, kind, header, max_rounding),
        (None, RawItems::Vectors(matrix), Role::Items) => {
            ensure_input!(positions.by_id.is_none(), "a distance matrix cannot skip rows");
            precomputed::encode_matrix(matrix, options)
        }
        (None, RawItems::Vectors(queries), Role::Queries(Reference { space: Some(space), .. })) => {
            precomputed::encode_queries(queries, &space.items())
        }
        (None, _, Role::Additions(_)) => {
            Err(InputError::new("a distance matrix cannot be extended"))
        }
        (None, ..) => Err(InputError::new("a distance matrix must hold numbers")),
    }
}
