//! The choice of the stored type of items, and the conversions to and from it.

use metric_core::items::{BitStrings, Store, Strings, Vectors};
use metric_core::prelude::*;
use metric_core::{Error, ItemError};

use super::extract::{Elements, RawItems, RawVectors};
use super::table::Precision;
use super::{
    Array, Header, InputError, InputSchema, ItemType, MetricSpec, NumberArray, OwnedValue, Result,
};
use crate::any::{Items, Kind};

/// The maximum absolute error of rounding a query to `f32`. It admits any embedding, and rejects
/// integers such as timestamps.
pub(super) const MAX_QUERY_ROUNDING: f64 = 0.5;
/// The maximum absolute error of rounding an added item to `f32`. It is stricter, because the loss
/// is permanent.
pub(super) const MAX_ITEM_ROUNDING: f64 = 1e-3;

/// Packs the low bit of each byte, eight to a byte. A last, partial byte has them in its low bits.
pub(super) fn pack_bits(bits: &[u8]) -> impl Iterator<Item = u8> {
    bits.chunks(8).map(|bits| bits.iter().fold(0, |byte, bit| byte << 1 | bit & 1))
}

fn unpack_bits(bytes: &[u8], bit_count: usize) -> impl Iterator<Item = bool> {
    bytes.iter().enumerate().flat_map(move |(index, &byte)| {
        let width = bit_count.saturating_sub(8 * index).min(8);
        (0..width).rev().map(move |shift| byte >> shift & 1 == 1)
    })
}

fn find_non_bit(elements: &Elements) -> Option<usize> {
    elements.position(|element| element != 0.0 && element != 1.0)
}

/// The index of the first element that `precision` would change by more than `max_rounding`.
/// Non-finite elements are left for the metric to reject.
pub(super) fn find_unrepresentable(
    elements: &Elements,
    precision: Precision,
    max_rounding: f64,
) -> Option<usize> {
    // No integer type reaches this magnitude, so a larger number is approximate already.
    const MAX_INTEGER: f64 = u64::MAX as f64;
    match precision {
        _ if precision >= elements.precision() => None,
        Precision::U8 => elements.position(|element| f64::from(element as u8) != element),
        _ => elements.position(|element| {
            (f64::from(element as f32) - element).abs() > max_rounding
                && element.abs() < MAX_INTEGER
        }),
    }
}

/// Records in `schema` the most compact of the metric's kinds that holds the items exactly.
pub(super) fn select_kind(
    metric: MetricSpec,
    items: &RawItems,
    schema: &mut InputSchema,
) -> Result<()> {
    let mut byte_width = None;
    match items {
        RawItems::Bits { width, .. } => byte_width = Some(*width),
        RawItems::Vectors(vectors) if metric.expected_content().accepts_bits() => {
            schema.is_boolean_vector = find_non_bit(&vectors.elements).is_none();
            if schema.is_boolean_vector {
                byte_width = Some(vectors.dimension.div_ceil(8));
            } else if vectors.elements.precision() == Precision::U8 {
                byte_width = Some(vectors.dimension);
            }
        }
        _ => {}
    }
    let is_suitable = |&kind: &Kind| match (kind, items) {
        (Kind::Text | Kind::Tokens, RawItems::Text(_)) | (Kind::Tokens, RawItems::Sets(_)) => true,
        (Kind::Hash, _) => byte_width == Some(size_of::<u64>()),
        (Kind::Bits, _) => byte_width.is_some(),
        (Kind::GeoPoint, RawItems::Vectors(vectors)) => vectors.dimension == 2,
        (_, RawItems::Vectors(_)) => Precision::from_kind(kind).is_some(),
        _ => false,
    };
    let is_exact = |&kind: &Kind| match (Precision::from_kind(kind), items) {
        (Some(precision), RawItems::Vectors(vectors)) => precision >= vectors.elements.precision(),
        _ => true,
    };
    let kinds = metric.kinds().filter(is_suitable);
    schema.kind = kinds.clone().find(is_exact).or(kinds.last());
    if schema.kind.is_some() {
        return Ok(());
    }
    let mut requirements: Vec<_> = metric.kinds().map(describe_requirement).collect();
    requirements.dedup();
    Err(InputError::new(format!(
        "metric {:?} requires {}, but the input holds {}",
        metric.name(),
        requirements.join(" or "),
        schema.item_type.description()
    )))
}

fn describe_requirement(kind: Kind) -> &'static str {
    match kind {
        Kind::U8 | Kind::F32 | Kind::F64 => "vectors",
        Kind::GeoPoint => "geographic points (a latitude and a longitude, in degrees)",
        Kind::Hash | Kind::Bits => "bit strings (hashes, zeros and ones, or bits packed in uint8)",
        Kind::Text => "text",
        Kind::Tokens => "text or sets",
    }
}

/// Converts items to `kind`. An [`Error::Item`] names the first that would be changed.
pub(super) fn encode_items(
    items: RawItems,
    kind: Kind,
    header: &Header,
    max_rounding: f64,
) -> Result<Items> {
    match (items, kind) {
        (RawItems::Text(texts), Kind::Text | Kind::Tokens) => {
            let texts: Strings = match header.preprocessing.folding {
                Some(folding) => texts.iter().map(|text| folding.apply(text)).collect(),
                None => texts,
            };
            if kind == Kind::Text {
                return Ok(Items::new::<str>(texts));
            }
            let tokens = header.preprocessing.tokens.unwrap_or_default();
            Ok(Items::new::<TokenSet>(Vec::from_iter(texts.iter().map(|text| tokens.of(text)))))
        }
        (RawItems::Sets(sets), Kind::Tokens) => Ok(Items::new::<TokenSet>(sets)),
        (RawItems::Bits { bytes, width }, Kind::Hash | Kind::Bits) => {
            encode_bits(bytes, width, kind)
        }
        (RawItems::Vectors(vectors), Kind::Hash | Kind::Bits)
            if header.schema.is_boolean_vector =>
        {
            if let Some(index) = find_non_bit(&vectors.elements) {
                return Err(create_element_error(&vectors, index, "0 or 1, as in the items"));
            }
            let bits = vectors.elements.map(|element| element as u8);
            let bytes = bits.chunks(vectors.dimension).flat_map(pack_bits).collect();
            encode_bits(bytes, vectors.dimension.div_ceil(8), kind)
        }
        (RawItems::Vectors(vectors), Kind::Hash | Kind::Bits) => {
            if let Some(index) = find_unrepresentable(&vectors.elements, Precision::U8, 0.0) {
                return Err(create_element_error(&vectors, index, "a byte of packed bits"));
            }
            encode_bits(vectors.elements.map(|element| element as u8), vectors.dimension, kind)
        }
        (RawItems::Vectors(vectors), Kind::GeoPoint)
            if vectors.dimension == 2 || vectors.elements.len() == 0 =>
        {
            let degrees = vectors.elements.map(|element| element);
            let points = degrees.as_chunks().0.iter().map(|&[lat, lon]| LatLon { lat, lon });
            Ok(Items::new::<LatLon>(Vec::from_iter(points)))
        }
        (RawItems::Vectors(vectors), _) if let Some(precision) = Precision::from_kind(kind) => {
            encode_vectors(vectors, precision, max_rounding)
        }
        _ => Err(InputError::new(format!(
            "expected {}, as in the items",
            describe_requirement(kind)
        ))),
    }
}

pub(super) fn encode_vectors(
    vectors: RawVectors,
    precision: Precision,
    max_rounding: f64,
) -> Result<Items> {
    if let Some(index) = find_unrepresentable(&vectors.elements, precision, max_rounding) {
        let expected = match precision {
            Precision::U8 => {
                "an integer from 0 to 255, as the items are uint8; build the index on floats"
            }
            _ => "representable in float32, as the items are; build the index on float64",
        };
        return Err(create_element_error(&vectors, index, expected));
    }
    let dimension = vectors.dimension;
    Ok(match vectors.elements.cast(precision) {
        Elements::U8(elements) => Items::new::<[u8]>(Vectors::from_flat(elements, dimension)?),
        Elements::F32(elements) => Items::new::<[f32]>(Vectors::from_flat(elements, dimension)?),
        Elements::F64(elements) => Items::new::<[f64]>(Vectors::from_flat(elements, dimension)?),
    })
}

fn encode_bits(bytes: Vec<u8>, width: usize, kind: Kind) -> Result<Items> {
    if kind == Kind::Bits {
        return Ok(Items::new::<Bits>(BitStrings::new(Vectors::from_flat(bytes, width)?)));
    }
    if width != size_of::<u64>() && !bytes.is_empty() {
        return Err(InputError::new(format!(
            "expected 64 bits, as in the items, got {}",
            8 * width
        )));
    }
    let hashes = bytes.as_chunks().0.iter().copied().map(u64::from_be_bytes);
    Ok(Items::new::<u64>(Vec::from_iter(hashes)))
}

pub(super) fn create_element_error(
    vectors: &RawVectors,
    index: usize,
    expected: &'static str,
) -> InputError {
    let position = index % vectors.dimension;
    let flaw = ItemError::Number { position, value: vectors.elements.get(index), expected };
    Error::Item { id: index / vectors.dimension, cause: flaw }.into()
}

/// An empty list of `kind`.
pub(super) fn create_empty_items(kind: Kind) -> Items {
    match kind {
        Kind::U8 => Items::new::<[u8]>(Vectors::default()),
        Kind::F32 => Items::new::<[f32]>(Vectors::default()),
        Kind::F64 => Items::new::<[f64]>(Vectors::default()),
        Kind::GeoPoint => Items::new::<LatLon>(Vec::new()),
        Kind::Hash => Items::new::<u64>(Vec::new()),
        Kind::Bits => Items::new::<Bits>(BitStrings::default()),
        Kind::Text => Items::new::<str>(Strings::default()),
        Kind::Tokens => Items::new::<TokenSet>(Vec::new()),
    }
}

/// A stored item as a value of the schema's item type. A set is the hashes of its tokens.
pub(super) fn decode_item(items: &Items, id: usize, schema: &InputSchema) -> Result<OwnedValue> {
    let create_list = |numbers: NumberArray| OwnedValue::List(Array::Numbers(numbers).into());
    let decode_bits = |bytes: &[u8]| {
        let bits = || unpack_bits(bytes, schema.dimension.unwrap_or(8 * bytes.len()));
        match schema.item_type {
            ItemType::Hex => OwnedValue::Text(const_hex::encode(bytes)),
            ItemType::Binary => {
                OwnedValue::Text(bits().map(|bit| if bit { '1' } else { '0' }).collect())
            }
            ItemType::Integer if let Ok(bytes) = bytes.try_into() => {
                OwnedValue::Integer(u64::from_be_bytes(bytes).into())
            }
            ItemType::Bytes => OwnedValue::Bytes(bytes.into()),
            _ if schema.is_boolean_vector => create_list(Vec::from_iter(bits()).into()),
            _ => create_list(bytes.to_vec().into()),
        }
    };
    Ok(match items.kind() {
        Some(Kind::U8) => create_list(items.store::<[u8]>()?.get(id).to_vec().into()),
        Some(Kind::F32) => create_list(items.store::<[f32]>()?.get(id).to_vec().into()),
        Some(Kind::F64) => create_list(items.store::<[f64]>()?.get(id).to_vec().into()),
        Some(Kind::GeoPoint) => {
            let point = items.store::<LatLon>()?[id];
            create_list(vec![point.lat, point.lon].into())
        }
        Some(Kind::Hash) => decode_bits(&items.store::<u64>()?[id].to_be_bytes()),
        Some(Kind::Bits) => decode_bits(items.store::<Bits>()?.get(id).as_bytes()),
        Some(Kind::Text) if schema.item_type == ItemType::ByteText => OwnedValue::Bytes(
            items.store::<str>()?.get(id).chars().map(|byte| byte as u8).collect(),
        ),
        Some(Kind::Text) => OwnedValue::Text(items.store::<str>()?.get(id).into()),
        Some(Kind::Tokens) => {
            let hashes = items.store::<TokenSet>()?[id].hashes().to_vec();
            OwnedValue::Set(Array::Numbers(hashes.into()).into())
        }
        None => create_list(super::precomputed::get_distances(items, id)?.into()),
    })
}
