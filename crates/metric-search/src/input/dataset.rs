//! Items, with the row that each came from.

use std::fmt;
use std::sync::Arc;

use metric_core::Error;
use metric_core::items::Store;

use super::encode::{self, MAX_QUERY_ROUNDING};
use super::extract::{Elements, RawVectors};
use super::rows::{Positions, RowNaming};
use super::table::Precision;
use super::{
    Array, Column, ColumnSelector, DatasetBuilder, Header, InputError, InputOptions, InputSchema,
    MetricSpec, Preprocessing, Reference, Result, Role, RowMetadata, Table, precomputed,
};
use crate::any::{AnySpace, Items, Kind};

/// Valid items, each with its row position, label and blocking key. Clones share the items.
#[derive(Clone, Debug)]
pub struct Dataset {
    pub(super) header: Arc<Header>,
    pub(super) items: Items,
    /// The space of `items`, if validation created it.
    pub(super) space: Option<AnySpace>,
    pub(super) positions: Positions,
    pub(super) metadata: Arc<RowMetadata>,
    pub(super) naming: RowNaming,
    pub(super) notes: Vec<Note>,
}

/// Something that the user should know about how a table was read.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    /// A decision that followed from the data and the options.
    Info(String),
    /// An assumption that may be wrong.
    Warning(String),
    /// Consecutive rows that were skipped for one cause.
    Skipped {
        /// The name of the first row, such as "line 3".
        first_row: String,
        /// The number of rows.
        row_count: usize,
        /// The column and the cause, as text that can follow `first_row`.
        detail: String,
    },
}

impl Note {
    /// The error for a table with no valid row, which cites the first of its skipped rows.
    pub fn create_no_rows_error(notes: &[Self]) -> InputError {
        match notes.iter().find(|note| matches!(note, Self::Skipped { .. })) {
            Some(note) => InputError::new(format!("no row is valid: {note}")),
            None => InputError::new("the input has no items"),
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Info(text) | Self::Warning(text) => f.write_str(text),
            Self::Skipped { first_row, row_count: 1, detail } => {
                write!(f, "skipped {first_row}{detail}")
            }
            Self::Skipped { first_row, row_count, detail } => {
                write!(f, "skipped {row_count} rows from {first_row}{detail}")
            }
        }
    }
}

impl Dataset {
    /// Converts a whole table. [`DatasetBuilder`] converts one in batches.
    ///
    /// A table with no rows gives an empty dataset, whose schema the first added rows decide.
    pub fn from_table(table: Table, options: &InputOptions, role: Role) -> Result<Self> {
        let header = role.reference().map(|reference| reference.header.clone());
        let pending_options = header.as_ref().and_then(|header| header.pending_options.as_deref());
        match (&header, pending_options) {
            (None, _) if table.row_count == 0 => Self::create_pending(&table, options),
            (_, Some(options)) if matches!(role, Role::Additions(_)) => {
                Self::from_table(table, options, Role::Items)
            }
            (Some(header), _) if table.row_count == 0 || pending_options.is_some() => {
                let positions = Positions { by_id: Some(Vec::new()), row_count: table.row_count };
                let items = encode::create_empty_items(header.schema.kind.unwrap_or(Kind::F64));
                Ok(Self::from_parts(header.clone(), items, positions))
            }
            _ => {
                let mut builder = DatasetBuilder::new(&table, options, role)?;
                builder.append(table)?;
                builder.finish()
            }
        }
    }

    /// An empty dataset whose schema is provisional.
    fn create_pending(table: &Table, options: &InputOptions) -> Result<Self> {
        let default_metric = match options {
            InputOptions { tokens: Some(_), .. } => "jaccard",
            InputOptions { fold: true, .. } => "levenshtein",
            _ if let [Column { values: Array::Text(_), .. }] = &table.columns[..] => "levenshtein",
            _ => "euclidean",
        };
        let metric = options.metric.map_or_else(|| MetricSpec::from_name(default_metric), Ok)?;
        let kind = metric.kinds().last().ok_or_else(|| Note::create_no_rows_error(&[]))?;
        let header = Header {
            metric,
            schema: InputSchema { kind: Some(kind), ..InputSchema::default() },
            preprocessing: Preprocessing::default(),
            skip_invalid: options.skip_invalid,
            pending_options: Some(options.clone().into()),
        };
        Ok(Self::from_parts(header.into(), encode::create_empty_items(kind), Positions::default()))
    }

    /// Items of a custom type, which are the rows of a sequence other than the ascending `skipped_rows`.
    /// `space` holds them under a custom metric, unless they are queries or additions.
    pub fn from_objects(items: Items, space: Option<AnySpace>, skipped_rows: &[usize]) -> Self {
        let header = Header {
            metric: MetricSpec::Custom,
            schema: InputSchema::default(),
            preprocessing: Preprocessing::default(),
            skip_invalid: false,
            pending_options: None,
        };
        let positions = Positions::without_rows(items.len() + skipped_rows.len(), skipped_rows);
        Self { space, ..Self::from_parts(header.into(), items, positions) }
    }

    pub(super) fn from_parts(header: Arc<Header>, items: Items, positions: Positions) -> Self {
        let metadata = Arc::default();
        Self {
            header,
            items,
            space: None,
            positions,
            metadata,
            naming: RowNaming::ITEMS,
            notes: Vec::new(),
        }
    }

    /// How the rows became items.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The valid items, in row order.
    pub fn items(&self) -> &Items {
        &self.items
    }

    /// The number of rows, including the skipped ones.
    pub fn row_count(&self) -> usize {
        self.positions.row_count
    }

    /// The row position of the item at `index`.
    #[inline]
    pub fn get_position(&self, index: usize) -> usize {
        self.positions.get(index)
    }

    /// The labels, output columns and blocking keys of the rows.
    pub fn metadata(&self) -> &RowMetadata {
        &self.metadata
    }

    /// What the user should know about how the table was read.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Whether the rows have labels.
    pub fn has_labels(&self) -> bool {
        self.metadata.labels.is_some() || self.header.schema.is_item_label
    }

    /// The label of the item at a row position.
    pub fn get_label(&self, position: usize) -> Option<&str> {
        match &self.metadata.labels {
            Some(labels) => Some(labels.get(position)),
            None if self.header.schema.is_item_label => {
                Some(self.items.store::<str>().ok()?.get(self.positions.find_id(position)?))
            }
            None => None,
        }
    }

    /// The items under the metric.
    pub fn space(&self) -> Result<AnySpace> {
        match &self.space {
            Some(space) => Ok(space.clone()),
            None => self
                .header
                .metric
                .create_space(&self.items)
                .map_err(|error| self.explain_error(error.into())),
        }
    }

    /// Like [`space`](Self::space), but a distance matrix is assumed to satisfy the triangle inequality,
    /// and is rejected if a sample violates it.
    pub fn metric_space(&self) -> Result<AnySpace> {
        if !self.header.metric.is_precomputed() {
            return self.space();
        }
        precomputed::create_space(&self.items, true)
            .map_err(|error| self.explain_error(error.into()))
    }

    /// The reference for reading queries against these items.
    pub fn reference(&self) -> Result<Reference> {
        Ok(Reference { header: self.header.clone(), space: Some(self.space()?) })
    }

    /// Keeps only the items whose index passes. They keep their positions.
    pub fn retain(&mut self, is_retained: impl Fn(usize) -> bool) -> Result<()> {
        let indexes: Vec<usize> =
            (0..self.items.len()).filter(|&index| is_retained(index)).collect();
        self.items = self.items.select(&indexes)?;
        self.positions = self.positions.select(&indexes);
        self.space = None;
        Ok(())
    }

    /// Keeps only the output columns that `selectors` name.
    pub fn select_output_columns(&mut self, selectors: &[ColumnSelector]) {
        let is_selected = |name: &str| selectors.iter().any(|selector| selector.may_select(name));
        if self.metadata.output_columns.iter().all(|(name, _)| is_selected(name)) {
            return;
        }
        Arc::make_mut(&mut self.metadata).output_columns.retain(|(name, _)| is_selected(name));
        Arc::make_mut(&mut self.header).schema.output_columns = selectors.into();
    }

    fn describe_item(&self, index: usize) -> String {
        self.naming.describe_row(&self.metadata.line_numbers, self.get_position(index))
    }

    /// Rewrites an error about these items so that it names their rows.
    pub fn explain_error(&self, error: InputError) -> InputError {
        match error {
            InputError::Index(Error::Item { id, cause: flaw }) => {
                InputError::new(format!("{}: the item {flaw}", self.describe_item(id)))
            }
            InputError::Index(Error::NotAMetric { items, evidence })
                if self.header.metric.is_precomputed() =>
            {
                let rows: Vec<String> = ('a'..)
                    .zip(items)
                    .map(|(variable, id)| format!("{variable} is {}", self.describe_item(id)))
                    .collect();
                InputError::new(format!(
                    "the matrix is not a metric: {evidence}, where {}; set `tolerance` if rounding is the cause",
                    rows.join(", ")
                ))
            }
            error => error,
        }
    }

    /// Rejects or skips the items that the metric does not accept.
    pub(super) fn validate(&mut self, role: &Role, skip_invalid: bool) -> Result<()> {
        if let Some(space) = role.reference().and_then(|reference| reference.space.as_ref()) {
            let noun = if matches!(role, Role::Queries(_)) { "query" } else { "item" };
            return self.validate_against(space, noun, skip_invalid);
        }
        let metric = self.header.metric;
        match metric.create_space(&self.items) {
            Err(Error::Item { id, cause: flaw }) if !skip_invalid => {
                return Err(InputError::invalid_row(format!(
                    "{}: the item {flaw}",
                    self.describe_item(id)
                )));
            }
            Err(error @ Error::Item { .. }) => {
                let create_singleton =
                    |index| metric.create_space(&self.items.select(&[index]).ok()?).ok();
                let space = (0..self.items.len()).find_map(create_singleton);
                let space = space.ok_or_else(|| self.explain_error(error.into()))?;
                self.validate_against(&space, "item", true)?;
                self.space = Some(self.space()?);
            }
            result => self.space = Some(result.map_err(|error| self.explain_error(error.into()))?),
        }
        Ok(())
    }

    fn validate_against(&mut self, space: &AnySpace, noun: &str, skip_invalid: bool) -> Result<()> {
        let invalid_items = space.find_invalid_queries(&self.items)?;
        for (index, flaw) in &invalid_items {
            let first_row = self.describe_item(*index);
            let detail = format!(": the {noun} {flaw}");
            if !skip_invalid {
                return Err(InputError::invalid_row(format!("{first_row}{detail}")));
            }
            self.notes.push(Note::Skipped { first_row, row_count: 1, detail });
        }
        if invalid_items.is_empty() {
            return Ok(());
        }
        self.retain(|index| {
            invalid_items.binary_search_by_key(&index, |invalid| invalid.0).is_err()
        })
    }

    /// Converts the items to the narrowest of the metric's kinds that also holds `queries`.
    pub(super) fn widen(&mut self, queries: &Elements) -> Result<()> {
        let items = match self.header.schema.kind {
            None => precomputed::widen_matrix(&self.items, queries),
            Some(kind) => self.widen_vectors(kind, queries)?,
        };
        if let Some(items) = items {
            Arc::make_mut(&mut self.header).schema.kind = items.kind();
            self.items = items;
            self.space = None;
            self.space = Some(self.space()?);
        }
        Ok(())
    }

    fn widen_vectors(&self, kind: Kind, queries: &Elements) -> Result<Option<Items>> {
        let Some(current) = Precision::from_kind(kind) else { return Ok(None) };
        let is_sufficient = |&precision: &Precision| {
            precision >= current
                && encode::find_unrepresentable(queries, precision, MAX_QUERY_ROUNDING).is_none()
        };
        let precision =
            self.header.metric.kinds().filter_map(Precision::from_kind).find(is_sufficient);
        let Some(precision) = precision.filter(|&precision| precision > current) else {
            return Ok(None);
        };
        let elements = match current {
            Precision::U8 => Elements::U8(self.items.store::<[u8]>()?.as_flat().to_vec()),
            _ => Elements::F32(self.items.store::<[f32]>()?.as_flat().to_vec()),
        };
        let dimension = elements.len() / self.items.len();
        encode::encode_vectors(RawVectors { elements, dimension }, precision, 0.0).map(Some)
    }
}
