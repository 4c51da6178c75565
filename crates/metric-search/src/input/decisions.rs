//! The parts of a header that follow from the selected columns and the options.

use metric_core::items::Strings;

use super::error::ensure_input;
use super::extract::RawItems;
use super::schema::Selection;
use super::{
    ExpectedContent, Header, InputError, InputOptions, InputSchema, ItemType, Layout, MetricSpec,
    Preprocessing, Remedy, Result, Role, RowMetadata, Setting, Table, Value, encode, precomputed,
};
use crate::any::Kind;
use crate::text::Folding;

pub(super) fn create_schema(
    sample: &Table,
    selection: &Selection,
    options: &InputOptions,
    role: &Role,
) -> InputSchema {
    let mut column_names: Vec<String> =
        selection.columns.iter().map(|&column| sample.columns[column].name.clone()).collect();
    if !sample.layout.has_columns() || column_names.iter().any(String::is_empty) {
        column_names.clear();
    }
    let output_columns = match role {
        Role::Additions(reference) => &reference.header.schema.output_columns,
        _ => &options.output_columns,
    };
    let blocking_key = role
        .reference()
        .map_or(&options.blocking_key, |reference| &reference.header.schema.blocking_key);
    InputSchema {
        item_type: selection.item_type,
        is_item_type_explicit: options.item_type.is_some()
            || role
                .reference()
                .is_some_and(|reference| reference.header.schema.is_item_type_explicit),
        column_names,
        output_columns: output_columns.clone(),
        blocking_key: blocking_key.clone(),
        ..InputSchema::default()
    }
}

pub(super) fn create_preprocessing(
    sample: &Table,
    selection: &Selection,
    options: &InputOptions,
) -> Result<Preprocessing> {
    let preprocessing = Preprocessing {
        trims: sample.layout != Layout::Sequence,
        // A gap counts only where characters are compared by position.
        keeps_gaps: options.expected_content() == ExpectedContent::Bits,
        folding: options.fold.then_some(Folding::CURRENT),
        tokens: options.tokens,
    };
    let first_value = sample.sample_values(selection.columns[0]).next();
    let has_lists = matches!(first_value, Some(Value::List(_) | Value::Set(_)));
    ensure_input!(
        !preprocessing.requires_text() || selection.item_type.is_text() && !has_lists,
        "`fold` and `tokens` require each item to be a string, but the input holds {}",
        if has_lists { "lists or sets" } else { selection.item_type.description() }
    );
    Ok(preprocessing)
}

/// Empty metadata, and the source column of each of its lists.
pub(super) fn select_metadata(
    sample: &Table,
    schema: &InputSchema,
    label_column: Option<usize>,
) -> Result<(RowMetadata, Vec<usize>)> {
    let mut metadata =
        RowMetadata { labels: label_column.map(|_| Strings::default()), ..RowMetadata::default() };
    let mut columns = Vec::from_iter(label_column);
    if !matches!(sample.layout, Layout::Array | Layout::Sequence) {
        for column in
            schema.output_columns.iter().flat_map(|selector| selector.resolve(sample)).flatten()
        {
            let name = match sample.columns[column].name.as_str() {
                "" => format!("column_{}", column + 1),
                name => name.into(),
            };
            metadata.output_columns.push((name, Strings::default()));
            columns.push(column);
        }
    }
    if let Some(selector) = &schema.blocking_key {
        let key_columns = selector.resolve(sample).map_err(|error| {
            InputError::new(format!("the rows must have the blocking key: {error}"))
        })?;
        ensure_input!(
            key_columns.len() == 1,
            "the blocking key must be one column, got {selector}"
        );
        metadata.blocking_keys = Some(Strings::default());
        columns.push(key_columns.start);
    }
    Ok((metadata, columns))
}

pub(super) fn select_default_metric(
    items: &RawItems,
    item_type: ItemType,
    is_boolean: bool,
    layout: Layout,
    options: &InputOptions,
) -> Result<MetricSpec> {
    let name = match items {
        _ if options.tokens.is_some() => "jaccard",
        RawItems::Vectors(_) if is_boolean => "hamming",
        RawItems::Vectors(vectors)
            if !layout.is_in_memory() && precomputed::may_be_matrix(vectors) =>
        {
            let create_remedy = |metric, effect: &str| Remedy {
                settings: vec![Setting::Metric(metric)],
                effect: effect.into(),
            };
            return Err(InputError::ambiguous(vec![
                create_remedy("precomputed", "read it as a distance matrix"),
                create_remedy("euclidean", "read each row as a vector"),
            ]));
        }
        _ => item_type.default_metric(),
    };
    MetricSpec::from_name(name)
}

pub(super) fn create_header(
    metric: MetricSpec,
    mut schema: InputSchema,
    preprocessing: Preprocessing,
    items: &RawItems,
    options: &InputOptions,
) -> Result<Header> {
    ensure_input!(
        metric.is_precomputed() || options.tolerance.is_none(),
        "`tolerance` requires metric \"precomputed\""
    );
    if metric.is_precomputed() {
        let tolerance = options.tolerance.unwrap_or(0.0);
        ensure_input!(
            (0.0..=f64::MAX).contains(&tolerance),
            "invalid `tolerance`: expected a finite value >= 0, got {tolerance}"
        );
        ensure_input!(
            options.blocking_key.is_none(),
            "a distance matrix cannot have a blocking key"
        );
    } else {
        encode::select_kind(metric, items, &mut schema)?;
    }
    ensure_input!(
        options.tokens.is_none() || schema.kind == Some(Kind::Tokens),
        "`tokens` requires metric \"jaccard\", got {:?}",
        metric.name()
    );
    schema.is_item_label = schema.item_type == ItemType::Text
        && schema.kind == Some(Kind::Text)
        && preprocessing.folding.is_none();
    Ok(Header {
        metric,
        schema,
        preprocessing,
        skip_invalid: options.skip_invalid,
        pending_options: None,
    })
}

/// The decision that the user should be told about, if any.
pub(super) fn describe_interpretation(
    header: &Header,
    item_type: ItemType,
    options: &InputOptions,
    role: &Role,
) -> Option<String> {
    match (header.schema.kind, item_type) {
        _ if options.metric.is_none() && matches!(role, Role::Items) => Some(format!(
            "the default metric for these {} is {}",
            if item_type.is_text() { "strings" } else { item_type.description() },
            header.metric.name()
        )),
        (Some(Kind::GeoPoint), ItemType::Vector) => {
            Some("reading the latitude first, then the longitude".into())
        }
        (Some(Kind::Hash | Kind::Bits), ItemType::Vector) if header.schema.is_boolean_vector => {
            Some("reading each 0 or 1 as a bit".into())
        }
        (Some(Kind::Hash | Kind::Bits), ItemType::Vector) => {
            Some("reading each byte as eight bits".into())
        }
        _ => None,
    }
}
