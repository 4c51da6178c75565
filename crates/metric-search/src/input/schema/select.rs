//! The selection of the columns that make an item.

use std::collections::HashSet;

use super::identifiers::{is_named_id, may_be_identifier, may_be_numbers_as_text};
use super::names::find_each_name;
use super::{ValueClass, classify_values, find_geo_columns, match_column_names, parse_number};
use crate::input::error::ensure_input;
use crate::input::{
    Array, ColumnSelector, ExpectedContent, Header, InputError, InputOptions, ItemType, Layout,
    Remedy, Result, Setting, Table, Value,
};

/// The columns that make an item, and their interpretation.
pub(in crate::input) struct Selection {
    pub columns: Vec<usize>,
    pub item_type: ItemType,
}

/// Selects columns from the first rows of a table.
pub(in crate::input) struct Selector<'a> {
    pub(super) table: &'a Table,
    pub(super) options: &'a InputOptions,
    /// The header of the items, if the table must match them.
    pub(super) reference: Option<&'a Header>,
    pub(super) expected: ExpectedContent,
    pub(super) classes: Vec<ValueClass>,
}

impl<'a> Selector<'a> {
    pub fn new(table: &'a Table, options: &'a InputOptions, reference: Option<&'a Header>) -> Self {
        let expected = reference.map_or(options.expected_content(), Header::expected_content);
        let classify = |column: usize| match &table.columns[column].values {
            Array::Matrix { .. } => ValueClass::Vector,
            Array::Text(_) if table.layout == Layout::Sequence && !expected.accepts_bits() => {
                ValueClass::Text
            }
            values => match classify_values(table.sample_values(column), expected) {
                ValueClass::Null if matches!(values, Array::Numbers(_)) => ValueClass::Number,
                class => class,
            },
        };
        let classes = (0..table.columns.len()).map(classify).collect();
        Self { table, options, reference, expected, classes }
    }

    /// The only valid selection, or an error with a remedy for each candidate.
    pub fn select(&self) -> Result<Selection> {
        ensure_input!(!self.table.columns.is_empty(), "the table has no columns");
        let columns = match (self.find_requested_columns()?, self.table.layout) {
            (Some(columns), _) => columns,
            (None, Layout::Labeled(_)) => vec![0],
            _ if self.table.columns.len() == 1 => vec![0],
            _ => return self.infer_selection(),
        };
        match self.table.layout {
            Layout::Labeled(item_type) if columns == [0] => Ok(Selection { columns, item_type }),
            _ => self.infer_item_type(columns),
        }
    }

    /// Checks the names of the selected columns against those of the items. Returns whether the
    /// elements of a vector are matched by position because no name is shared.
    pub fn check_names(&self, selection: &Selection) -> Result<bool> {
        let Some(reference) = self.reference else { return Ok(false) };
        let expected = &reference.schema.column_names;
        let names = self.get_names(&selection.columns);
        if expected.len() < 2
            || names.contains(&"")
            || !self.table.layout.has_columns()
            || !self.options.query_columns.is_empty()
            || selection.item_type.is_numeric() && self.match_geo_columns(expected).is_some()
        {
            return Ok(false);
        }
        let is_unmatched = match_column_names(expected, &names)?.is_none();
        Ok(is_unmatched && names.len() > 1 && selection.item_type == ItemType::Vector)
    }

    /// The column of labels: the first unselected one of text, or else the first unselected scalar one.
    pub fn select_label(&self, selection: &Selection) -> Option<usize> {
        // A text is its own label.
        if selection.item_type == ItemType::Text || self.classes.len() == selection.columns.len() {
            return None;
        }
        let selected: HashSet<usize> = selection.columns.iter().copied().collect();
        let is_candidate = |column: &usize| {
            !selected.contains(column)
                && !matches!(self.classes[*column], ValueClass::Vector | ValueClass::Set)
        };
        let is_number_as_text = |value: Value<'_>| value.as_text().and_then(parse_number).is_some();
        let rank = |&column: &usize| match self.classes[column] {
            ValueClass::Text if !self.table.sample_values(column).all(is_number_as_text) => 0,
            ValueClass::Null => 2,
            _ => 1,
        };
        (0..self.classes.len()).filter(is_candidate).min_by_key(rank)
    }

    /// Whether every selected value is a boolean, or a list of booleans.
    pub fn is_boolean(&self, selection: &Selection) -> bool {
        let is_boolean = |value: Value<'_>| match value {
            Value::List(list) => matches!(list.iter().next(), Some(Value::Boolean(_))),
            _ => matches!(value, Value::Boolean(_)),
        };
        let mut columns = selection.columns.iter();
        columns.all(|&column| self.table.sample_values(column).next().is_some_and(is_boolean))
    }

    pub(super) fn get_names(&self, columns: &[usize]) -> Vec<&'a str> {
        columns.iter().map(|&column| self.table.columns[column].name.as_str()).collect()
    }

    /// The columns that the options or the names of the items' columns specify.
    fn find_requested_columns(&self) -> Result<Option<Vec<usize>>> {
        let Some(reference) = self.reference else { return self.resolve(&self.options.columns) };
        if !self.options.query_columns.is_empty() {
            return self.resolve(&self.options.query_columns);
        }
        let expected = &reference.schema.column_names;
        if !expected.is_empty() && self.table.layout.has_columns() {
            let names: Vec<&str> = self.table.column_names().collect();
            let matches: Option<Vec<usize>> =
                find_each_name(expected, &names).into_iter().collect();
            if let Some(columns) = matches.or_else(|| self.match_geo_columns(expected)) {
                return Ok(Some(columns));
            }
        }
        // Queries may have other columns than the items, if they have only one interpretation.
        Ok(self.resolve(&self.options.columns).unwrap_or(None))
    }

    /// The table's latitude and longitude in the order of `expected`, if both have exactly one pair.
    fn match_geo_columns(&self, expected: &[String]) -> Option<Vec<usize>> {
        let [first, second] = expected else { return None };
        let accepts_axes = self.expected == ExpectedContent::GeoPoints;
        let expected_pairs = find_geo_columns(&[first, second], accepts_axes);
        let names: Vec<&str> = self.table.column_names().collect();
        match (&expected_pairs[..], &find_geo_columns(&names, accepts_axes)[..]) {
            (&[[0, 1]], &[[latitude, longitude]]) => Some(vec![latitude, longitude]),
            (&[[1, 0]], &[[latitude, longitude]]) => Some(vec![longitude, latitude]),
            _ => None,
        }
    }

    fn resolve(&self, selectors: &[ColumnSelector]) -> Result<Option<Vec<usize>>> {
        if selectors.is_empty() || self.table.layout == Layout::Array {
            return Ok(None);
        }
        let mut columns = Vec::new();
        for selector in selectors {
            columns.extend(selector.resolve(self.table)?);
        }
        let distinct_count = columns.iter().collect::<HashSet<_>>().len();
        ensure_input!(distinct_count == columns.len(), "`columns` selects a column twice");
        Ok(Some(columns))
    }

    fn find_columns(&self, is_match: impl Fn(ValueClass) -> bool) -> Vec<usize> {
        (0..self.classes.len()).filter(|&column| is_match(self.classes[column])).collect()
    }

    /// The only selection that suits the metric, when no column is specified.
    fn infer_selection(&self) -> Result<Selection> {
        let mut candidates = self.find_candidates()?;
        match candidates.len() {
            0 if self.expected.is_numeric() => Err(InputError::new(
                "the table has no numeric column; select columns of text with `columns` to parse them",
            )),
            0 => Err(InputError::new("the table has no column of text; select one with `columns`")),
            1 => {
                let candidate = candidates.remove(0);
                match candidate.item_type {
                    ItemType::GeoPoint => Ok(candidate),
                    // Numbers are read as text only on request.
                    ItemType::Vector if self.expected == ExpectedContent::Text => Ok(candidate),
                    _ => self.infer_item_type(candidate.columns),
                }
            }
            _ => Err(self.create_ambiguity_error(&candidates, true)),
        }
    }

    fn find_candidates(&self) -> Result<Vec<Selection>> {
        let expected = self.expected;
        let create_vector = |columns| vec![Selection { columns, item_type: ItemType::Vector }];
        let geo_points = self.find_geo_candidates();
        if expected == ExpectedContent::GeoPoints && !geo_points.is_empty() {
            return Ok(geo_points);
        }
        let dimension = self.reference.and_then(|header| header.schema.dimension);
        let is_numeric_frame = self.table.layout == Layout::Frame
            && self.classes.iter().all(|&class| class.is_numeric() || class == ValueClass::Null);
        if is_numeric_frame && expected != ExpectedContent::Text {
            let columns: Vec<usize> = (0..self.classes.len()).collect();
            if dimension != Some(columns.len()) {
                self.reject_identifiers(&columns, |column| is_named_id(self.table, column))?;
            }
            return Ok(create_vector(columns));
        }
        if !geo_points.is_empty() {
            return Ok(geo_points);
        }

        let numeric_columns = self.find_numeric_columns();
        let is_determined =
            expected == ExpectedContent::Matrix || dimension == Some(numeric_columns.len());
        if !numeric_columns.is_empty() && is_determined {
            return Ok(create_vector(numeric_columns));
        }
        let is_identifier = |column| may_be_identifier(self.table, column, &numeric_columns);
        let mut coordinates = numeric_columns.clone();
        coordinates.retain(|&column| !is_identifier(column));
        let has_coordinates = !coordinates.is_empty()
            && expected != ExpectedContent::Text
            && (!expected.accepts_bits() || self.has_only_bits(&coordinates));

        let mut candidates = self.find_single_column_candidates(has_coordinates, coordinates.len());
        // A spreadsheet often stores numbers as text. Leaving those out silently would drop a coordinate.
        let mut with_parsed_text = self.find_numbers_as_text();
        if !with_parsed_text.is_empty() && with_parsed_text.len() + coordinates.len() > 1 {
            with_parsed_text.extend(&coordinates);
            with_parsed_text.sort_unstable();
            candidates.extend(create_vector(with_parsed_text));
        }
        if has_coordinates {
            if candidates.is_empty() {
                self.reject_identifiers(&numeric_columns, is_identifier)?;
            }
            candidates.extend(create_vector(coordinates));
        } else if candidates.is_empty() && !numeric_columns.is_empty() {
            // If the metric rejects vectors, its error says what it accepts.
            candidates = create_vector(numeric_columns);
        }
        Ok(candidates)
    }

    fn find_geo_candidates(&self) -> Vec<Selection> {
        use ExpectedContent::{Any, GeoPoints, Numbers};
        let is_possible = match self.reference {
            Some(header) => {
                self.expected == GeoPoints || header.schema.item_type == ItemType::GeoPoint
            }
            None => matches!(self.expected, Any | Numbers | GeoPoints),
        };
        let names: Vec<&str> = self.table.column_names().filter(|_| is_possible).collect();
        let pairs = find_geo_columns(&names, self.expected == GeoPoints).into_iter();
        pairs
            .map(|pair| Selection { columns: pair.into(), item_type: ItemType::GeoPoint })
            .collect()
    }

    fn find_numbers_as_text(&self) -> Vec<usize> {
        let accepts_numbers = self.expected == ExpectedContent::Any || self.expected.is_numeric();
        let mut columns = self.find_columns(|class| class == ValueClass::Text && accepts_numbers);
        columns.retain(|&column| may_be_numbers_as_text(self.table, column));
        columns
    }

    /// Boolean columns beside numeric ones are attributes, unless the metric takes bits.
    fn find_numeric_columns(&self) -> Vec<usize> {
        let columns = self.find_columns(|class| match class {
            ValueClass::Number => true,
            ValueClass::Boolean => self.expected.accepts_bits(),
            class => class.is_numeric() && self.expected.is_numeric(),
        });
        if columns.is_empty() && self.find_columns(|class| class == ValueClass::Boolean).len() > 1 {
            return self.find_columns(|class| class == ValueClass::Boolean);
        }
        columns
    }

    /// The columns of vectors, sets, hashes or text that could each be the items.
    fn find_single_column_candidates(
        &self,
        has_coordinates: bool,
        coordinate_count: usize,
    ) -> Vec<Selection> {
        use ExpectedContent::{Any, BitsOrSets, Text};
        let expected = self.expected;
        let accepts_sets = matches!(expected, Any | BitsOrSets);
        let mut columns = self.find_columns(|class| match class {
            ValueClass::Vector => expected != Text,
            ValueClass::Set => accepts_sets,
            class => class.is_bits() && (expected == Any || expected.accepts_bits()),
        });
        let has_vectors = columns.iter().any(|&column| self.classes[column] == ValueClass::Vector);
        let accepts_text = match expected {
            Text => true,
            // One number beside a name is as likely to be its count or its price.
            Any => !has_vectors && coordinate_count <= 1,
            _ => expected.accepts_bits() && columns.is_empty() && !has_coordinates,
        };
        if accepts_text {
            columns.extend(self.find_columns(|class| class == ValueClass::Text));
        }
        let create_selection = |column: usize| Selection {
            columns: vec![column],
            item_type: self.classes[column].default_item_type(),
        };
        columns.into_iter().map(create_selection).collect()
    }

    pub(super) fn has_only_bits(&self, columns: &[usize]) -> bool {
        let mut values = columns.iter().flat_map(|&column| self.table.sample_values(column));
        values.all(|value| matches!(value.as_f64(), Some(0.0 | 1.0)))
    }

    /// Fails if some, but not all, of the `columns` may hold ids or classes.
    fn reject_identifiers(
        &self,
        columns: &[usize],
        is_identifier: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let (identifiers, coordinates): (Vec<usize>, Vec<usize>) =
            columns.iter().partition(|&&column| is_identifier(column));
        if identifiers.is_empty() || coordinates.is_empty() {
            return Ok(());
        }
        let create_remedy = |columns: &[usize], effect: &str| Remedy {
            settings: vec![self.create_columns_setting(columns)],
            effect: effect.into(),
        };
        let identifiers = self.table.describe_columns(&identifiers);
        Err(InputError::with_remedies(
            format!("{identifiers} may be an id or a class, not a coordinate"),
            vec![create_remedy(&coordinates, "leave it out"), create_remedy(columns, "measure it")],
        ))
    }

    fn create_columns_setting(&self, columns: &[usize]) -> Setting {
        let get_entry = |&column: &usize| (column, self.table.columns[column].name.clone());
        let entries = columns.iter().map(get_entry).collect();
        if self.reference.is_some() {
            Setting::QueryColumns(entries)
        } else {
            Setting::Columns(entries)
        }
    }

    /// The error for several `candidates`, which differ in their columns or else in their item type.
    pub(super) fn create_ambiguity_error(
        &self,
        candidates: &[Selection],
        differ_in_columns: bool,
    ) -> InputError {
        let create_remedy = |Selection { columns, item_type }: &Selection| {
            let mut settings = Vec::new();
            if differ_in_columns {
                settings.push(self.create_columns_setting(columns));
            }
            if self.expected == ExpectedContent::Any {
                settings.push(Setting::Metric(item_type.default_metric()));
            } else if !differ_in_columns {
                settings.push(Setting::ItemType(*item_type));
            }
            let columns = self.table.describe_columns(columns);
            Remedy { settings, effect: format!("read {columns} as {}", item_type.description()) }
        };
        InputError::ambiguous(candidates.iter().map(create_remedy).collect())
    }
}
